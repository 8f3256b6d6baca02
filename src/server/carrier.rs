//! The value of a key, and what it brings when RENAME, MOVE, COPY or SWAPDB puts it under another name.
//!
//! The new name is seeded on the keyspace event. SWAPDB has none, and on Valkey they cannot be used, so
//! it is otherwise seeded when it is next used or saved.

use super::Module;
use super::table::Slot;
use crate::core::name::Name;
use crate::core::record::{Origin, Record};

pub enum Carrier {
    /// Stands for an entry of the table: the key's own, unless SWAPDB has moved the key.
    Bound(Slot),
    /// A name's record as it was when the value left that name.
    Detached(Box<(Name, Record)>),
    /// The same from RESTORE, until its event says that the command has succeeded.
    Restored(Box<(Name, Record)>),
}

impl Module {
    /// Makes `carrier` stand for `name`, after seeding that name with what it carried.
    #[cold]
    pub(super) fn bind(&mut self, name: Name, carrier: &mut Carrier) -> Slot {
        if let Carrier::Restored(restored) = carrier {
            let (home, record) = (restored.0.clone(), std::mem::take(&mut restored.1));
            *carrier = self.receive_value(name.clone(), &home, record);
        }
        // In an AOF's replay the source has its latest state, and the ledger has the seed of the time.
        let is_seeded = self.origin() == Origin::Disk && self.table.find(&name).is_some();
        let slot = match self.seed(&name, carrier).filter(|_| !is_seeded) {
            Some(seed) => self.receive_seed(name, seed),
            None => self.table.find_or_add(name),
        };
        *carrier = Carrier::Bound(slot);
        slot
    }

    /// What the value under `name` takes along, so that a later DROP of `name` does not reach it.
    pub(super) fn detach(&mut self, name: Name, carrier: &mut Carrier) -> Carrier {
        self.sightings.void();
        if self.carried(carrier).0 != &name {
            self.bind(name, carrier);
        }
        let (name, record) = self.carried(carrier);
        Carrier::Detached(Box::new((name.clone(), record.clone())))
    }

    /// What `carrier` brings to `name`; `None` if it comes from that name.
    pub(super) fn seed(&self, name: &Name, carrier: &Carrier) -> Option<Record> {
        let (home, record) = self.carried(carrier);
        (home != name).then(|| record.clone().into_seed())
    }

    pub(super) fn carried<'a>(&'a self, carrier: &'a Carrier) -> (&'a Name, &'a Record) {
        match carrier {
            Carrier::Detached(saved) | Carrier::Restored(saved) => (&saved.0, &saved.1),
            Carrier::Bound(slot) => {
                let entry = self.table.entry(*slot);
                (&entry.name, entry.generator.record())
            }
        }
    }
}
