//! What the server saves of the generators. It may run in a forked child, so it uses no driver.

use super::key::KeyValue;
use super::names::Names;
use crate::stored::name::{Name, NameRef};
use crate::stored::record::{Origin, Record};

#[derive(Default)]
pub struct Snapshot {
    /// While an RDB is written: by index, whether a key has carried the name.
    is_saved: Vec<bool>,
}

impl Snapshot {
    pub fn begin(&mut self, names: &Names) {
        self.is_saved = vec![false; names.len()];
    }

    /// The name and the record to save for the key at `place`. That is all that is known of the name, which may
    /// be more than the key holds.
    pub fn value(
        &mut self,
        names: &Names,
        place: Option<NameRef>,
        value: &KeyValue,
    ) -> (Name, Record) {
        let place = place.filter(|&it| names.check_name(it).is_ok());
        let place = place.unwrap_or(value.home());
        let index = names.find(place);
        if let Some(is_saved) = index.and_then(|it| self.is_saved.get_mut(it.number())) {
            *is_saved = true;
        }
        let mut record = index.map(|it| names.record(it).clone()).unwrap_or_default();
        if index.is_none() || value.home() != place {
            let mut seed = value.record().into_seed();
            seed.withdraw_hand_backs();
            record.receive(seed, Origin::Client);
        }
        (place.into(), record)
    }

    /// Gives `save` the generators that no key has carried, so that a full sync brings a replica everything.
    pub fn end(&mut self, names: &Names, mut save: impl FnMut(&Name, &Record)) {
        let is_saved = std::mem::take(&mut self.is_saved);
        for index in names.indexes_from(0) {
            if is_saved.get(index.number()) != Some(&true) && names.record(index).is_live() {
                save(&names.entry(index).name, names.record(index));
            }
        }
    }
}
