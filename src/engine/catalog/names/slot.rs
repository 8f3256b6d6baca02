//! What is kept of one name, and how it changes between its packed and its decoded form.

use std::sync::Arc;

use crate::engine::model::generator::{Generator, HotGeneration, Notes};
use crate::id::definition::Definition;
use crate::stored::packed::Packed;
use crate::stored::state::State;

const SHARED_DEFINITIONS: usize = 16;

/// A coarse time that upkeep sets, so that a call need not read a clock.
pub type Tick = u32;

pub struct Slot {
    /// While the name is decoded, this record may be out of date.
    pub packed: Packed,
    pub form: SlotForm,
    /// How often the record has been saved to the ledger file outside a ledger write.
    pub saves: u32,
    /// Whether the name is in `Names::in_use`.
    pub is_in_use_queue: bool,
    /// Whether upkeep is waiting for the generator to become idle.
    pub is_in_idle_queue: bool,
}

pub enum SlotForm {
    Packed(Notes),
    Decoded(Box<DecodedName>),
}

#[derive(Default)]
pub struct DecodedName {
    /// The hot generation in which the key was last seen to hold this generator, or 0.
    pub key_seen_in: HotGeneration,
    /// When the generator last issued an ID or reserved a range.
    pub used_at: Tick,
    pub(super) is_recent: bool,
    pub(super) has_hot_entry: bool,
    /// A change that may create or drop the generator has to go through `Names::update`, which keeps the totals.
    pub generator: Generator,
}

impl Slot {
    pub fn from_packed(packed: Packed) -> Self {
        Self {
            packed,
            form: SlotForm::Packed(Notes::default()),
            saves: 0,
            is_in_use_queue: false,
            is_in_idle_queue: false,
        }
    }

    pub fn decoded(&self) -> Option<&DecodedName> {
        match &self.form {
            SlotForm::Packed(_) => None,
            SlotForm::Decoded(entry) => Some(entry),
        }
    }

    /// The name with its present record.
    pub fn current(&self) -> Packed {
        match self.decoded() {
            Some(entry) => Packed::new(self.packed.name(), entry.generator.record()),
            None => self.packed.clone(),
        }
    }

    pub fn decode(&mut self, definitions: &mut SharedDefinitions) -> &mut DecodedName {
        if let SlotForm::Packed(notes) = &self.form {
            let mut record = self.packed.record();
            definitions.share(&mut record.states);
            self.form = SlotForm::Decoded(Box::new(DecodedName {
                generator: Generator::of(record, notes.clone()),
                ..DecodedName::default()
            }));
        }
        match &mut self.form {
            SlotForm::Decoded(entry) => entry,
            SlotForm::Packed(_) => unreachable!("the name has just been decoded"),
        }
    }

    /// Packs a name that is no longer recent, unless it has a range or counts. Such a name becomes recent again with
    /// its next change, such as the release of its range, and is packed after that.
    pub fn pack(&mut self) {
        let SlotForm::Decoded(entry) = &mut self.form else {
            return;
        };
        entry.is_recent = false;
        if entry.has_hot_entry || !entry.generator.is_at_rest() {
            return;
        }
        let notes = entry.generator.notes().clone();
        let current = self.current();
        // Keep the old bytes if they are equal, because the Redis key may share them.
        if self.packed != current {
            self.packed = current;
        }
        self.form = SlotForm::Packed(notes);
    }
}

/// Most generators have one of a few definitions, and can point to the same copy.
#[derive(Default)]
pub struct SharedDefinitions(Vec<Arc<Definition>>);

impl SharedDefinitions {
    pub fn share(&mut self, states: &mut [State]) {
        for state in states {
            match self.0.iter().find(|known| **known == state.definition) {
                Some(known) => state.definition = known.clone(),
                None => {
                    self.0.insert(0, state.definition.clone());
                    self.0.truncate(SHARED_DEFINITIONS);
                }
            }
        }
    }
}
