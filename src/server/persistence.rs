//! What the server saves of a generator. Much of this runs in a forked child, so none of it may
//! touch the ledger or a lock.

use super::Module;
use super::carrier::Carrier;
use super::table::Entry;
use crate::core::name::Name;
use crate::core::record::{Origin, Record};

impl Module {
    /// Saves what the table knows of `name`, which may be more than the key was loaded with.
    pub(super) fn save_value(
        &mut self,
        name: Option<Name>,
        carrier: &Carrier,
        save: impl FnOnce(&Name, &Record),
    ) {
        let name = name.unwrap_or_else(|| self.carried(carrier).0.clone());
        let slot = self.table.find(&name);
        if let (Some(slot), Some(saved)) = (slot, &mut self.snapshot)
            && let Some(is_saved) = saved.get_mut(slot.index())
        {
            *is_saved = true;
        }
        let unknown = Record::default();
        let known = slot.map_or(&unknown, |slot| self.table.entry(slot).generator.record());
        let Some(seed) = self.seed(&name, carrier) else {
            return save(&name, known);
        };
        let mut seeded = known.clone();
        seeded.receive(seed, Origin::Client);
        save(&name, &seeded);
    }

    pub(super) fn begin_snapshot(&mut self) {
        self.snapshot = Some(vec![false; self.table.len()]);
    }

    /// Saves the names that no key has carried, so that a full sync brings a replica everything.
    pub(super) fn end_snapshot(&mut self, mut save: impl FnMut(&Name, &Record)) {
        let saved = self.snapshot.take().unwrap_or_default();
        for slot in self.table.slots(0, usize::MAX) {
            if saved.get(slot.index()) != Some(&true) {
                let entry = self.table.entry(slot);
                save(&entry.name, entry.generator.record());
            }
        }
    }

    pub(super) fn memory_usage(&self, carrier: &Carrier) -> usize {
        let (name, record) = self.carried(carrier);
        size_of::<Carrier>() + size_of::<Entry>() + name.as_bytes().len() + record.heap_bytes()
    }

    /// Leaves out what a primary knows before its replicas do: the counts and the time floor.
    pub(super) fn digest(&self, carrier: &Carrier) -> Vec<u8> {
        let states = self.carried(carrier).1.states.iter();
        let mut lines: Vec<_> = states
            .map(|state| {
                format!(
                    "{} {} {}",
                    state.definition, state.ceiling.period, state.ceiling.count
                )
            })
            .collect();
        lines.sort();
        lines.join("\n").into_bytes()
    }
}
