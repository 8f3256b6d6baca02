//! What an RDB holds of the generators. This code may run in a forked child, so it uses no driver.

use super::names::Names;
use crate::stored::name::NameRef;
use crate::stored::packed::Packed;
use crate::stored::record::Origin;

#[derive(Default)]
pub struct Snapshot {
    /// While an RDB is written: for each name's index, whether its record has been saved with a key.
    is_saved: Vec<bool>,
}

impl Snapshot {
    pub fn begin(&mut self, names: &Names) {
        self.is_saved = vec![false; names.len()];
    }

    /// The name and the record to save for the key at `place`, which holds `value`. The record has all that the catalog
    /// knows, which may be more than `value` has.
    pub fn value(&mut self, names: &Names, place: Option<NameRef>, value: &Packed) -> Packed {
        let place = place.filter(|&it| names.check_name(it).is_ok());
        let place = place.unwrap_or(value.name());
        let index = names.find(place);
        if let Some(is_saved) = index.and_then(|it| self.is_saved.get_mut(it.number())) {
            *is_saved = true;
        }
        if let Some(index) = index.filter(|_| value.name() == place) {
            return names.packed(index);
        }
        // RENAME or the like has brought this generator from another key. Save what the merge of the two would give.
        let mut record = index
            .map(|it| names.record(it).into_owned())
            .unwrap_or_default();
        let mut copy = value.record().into_generators();
        copy.withdraw_releases();
        record.merge_by_origin(copy, Origin::Client);
        Packed::new(place, &record)
    }

    /// Passes to `save` each generator and remembered number that was not saved with a key, so that a full sync brings
    /// a replica every record.
    pub fn end(&mut self, names: &Names, mut save: impl FnMut(&Packed)) {
        let is_saved = std::mem::take(&mut self.is_saved);
        for index in names.indexes_from(0) {
            if is_saved.get(index.number()) != Some(&true) && names.summary(index).is_in_use() {
                save(&names.packed(index));
            }
        }
    }
}
