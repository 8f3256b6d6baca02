//! What is kept of one name, and how it changes between its quiet and its awake form.

use std::sync::Arc;

use crate::engine::model::generator::{Generator, Notes, Round};
use crate::id::definition::Definition;
use crate::stored::packed::Packed;
use crate::stored::state::State;

const SHARED_DEFINITIONS: usize = 16;

/// A coarse time, which costs a call nothing to read.
pub type Tick = u32;

pub struct Slot {
    /// While the name is awake, this record may be out of date.
    pub packed: Packed,
    pub form: SlotForm,
    /// How often its record has been saved to the file outside of a claim.
    pub saves: u32,
    /// Whether it is among the names in use, and among those that are watched for going quiet.
    pub is_listed: bool,
    pub is_watched: bool,
}

pub enum SlotForm {
    Quiet(Notes),
    Awake(Box<DecodedName>),
}

/// A name that is awake.
#[derive(Default)]
pub struct DecodedName {
    /// When its key was last seen in place.
    pub key_seen_in: Round,
    /// When it last gave an ID or won a range.
    pub used_at: Tick,
    pub(super) is_recent: bool,
    pub(super) has_streak: bool,
    /// What may create or drop it goes through `Names::update`.
    pub generator: Generator,
}

impl Slot {
    pub fn quiet(packed: Packed) -> Self {
        Self {
            packed,
            form: SlotForm::Quiet(Notes::default()),
            saves: 0,
            is_listed: false,
            is_watched: false,
        }
    }

    pub fn awake(&self) -> Option<&DecodedName> {
        match &self.form {
            SlotForm::Quiet(_) => None,
            SlotForm::Awake(entry) => Some(entry),
        }
    }

    /// The name with its present record.
    pub fn current(&self) -> Packed {
        match self.awake() {
            Some(entry) => Packed::new(self.packed.name(), entry.generator.record()),
            None => self.packed.clone(),
        }
    }

    pub fn wake(&mut self, definitions: &mut SharedDefinitions) -> &mut DecodedName {
        if let SlotForm::Quiet(notes) = &self.form {
            let mut record = self.packed.record();
            definitions.share(&mut record.states);
            self.form = SlotForm::Awake(Box::new(DecodedName {
                generator: Generator::of(record, notes.clone()),
                ..DecodedName::default()
            }));
        }
        match &mut self.form {
            SlotForm::Awake(entry) => entry,
            SlotForm::Quiet(_) => unreachable!("it has just been woken"),
        }
    }

    /// For a name that is no longer recent. One that has to stay awake is recent again after its next change, such as
    /// its hand-back.
    pub fn quieten(&mut self) {
        let SlotForm::Awake(entry) = &mut self.form else {
            return;
        };
        entry.is_recent = false;
        if entry.has_streak || !entry.generator.is_at_rest() {
            return;
        }
        let notes = entry.generator.notes().clone();
        let current = self.current();
        // The bytes that it has may be its key's too.
        if self.packed != current {
            self.packed = current;
        }
        self.form = SlotForm::Quiet(notes);
    }
}

/// Most names have one of a few definitions, and can point to the same copy.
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
