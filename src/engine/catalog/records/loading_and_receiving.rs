//! Merging the records that arrive from outside: by a load, replication, RESTORE, RENAME or a row of the SQL ledger.

use super::keys::has_own_key;
use super::load_state::{Load, LoadSource};
use super::{Records, trust};
use crate::engine::catalog::names::NameIndex;
use crate::engine::context::Context;
use crate::engine::model::generator::Generator;
use crate::engine::model::key::KeyChange;
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::RowVersion;
use crate::stored::name::Name;
use crate::stored::packed::Packed;
use crate::stored::record::{Origin, Record};

impl Records {
    pub fn loading_from(&self) -> Option<LoadSource> {
        self.load.as_ref().map(|load| load.source)
    }

    pub fn begin_load(&mut self, source: LoadSource) {
        self.load = Some(Load::begin(source, &self.names, self.load.take()));
    }

    pub fn has_loaded_unknown_generators(&self) -> bool {
        let load = self.load.as_ref();
        load.is_some_and(|load| load.has_unknown_generators(&self.names))
    }

    /// Saves the records that the load has changed. A key that was loaded with an old record gets the present record,
    /// or is deleted if its generator has been dropped.
    pub fn end_load(&mut self, driver: &mut dyn Driver) {
        let Some(mut load) = self.load.take() else {
            return;
        };
        load.remove_repeats();
        for index in load.changed {
            self.save(index, driver);
        }
        for index in load.outdated {
            let name = Name::from(self.names.name(index));
            if has_own_key(&name, driver) {
                let change = if self.names.is_live(index) {
                    KeyChange::Refresh(self.names.packed(index))
                } else {
                    KeyChange::Delete
                };
                driver.change_key(&name, change);
            }
        }
    }

    /// The catalog's packed record, if the RDB or AOF that is being loaded has the same bytes. Then there is nothing to
    /// merge.
    pub fn same_as_loaded(&self, name: &Name, record: &[u8]) -> Option<Packed> {
        if self.loading_from() != Some(LoadSource::Disk) || self.hashed_tombstones.has(name) {
            return None;
        }
        let known = self.names.packed(self.names.find(name.parts())?);
        (known.record_bytes() == record).then_some(known)
    }

    /// Merges the value that RESTORE, RENAME or the like has put into the key.
    pub fn receive_key(&mut self, name: &Name, value: &Packed, cx: &mut Context) {
        let value = self.receive_value(name, &value.name().into(), value.record(), cx);
        cx.driver.change_key(name, KeyChange::Refresh(value));
    }

    /// Merges a record that was saved under the name `home`, and has arrived in the key `name`. Gives the value for
    /// that key.
    pub fn receive_value(
        &mut self,
        name: &Name,
        home: &Name,
        record: Record,
        cx: &mut Context,
    ) -> Packed {
        let origin = self.origin_of_value();
        // RESTORE of a dump from before a REWIND must not bring the mistaken number back.
        if name == home
            && origin == Origin::Client
            && let Some(index) = self.names.find(name.parts())
            && self.names.record(index).has_taken_back(&record)
        {
            return self.names.packed(index);
        }
        // Redis 7.0 reports database 0 for every key of a diskless load.
        if name == home || origin == Origin::Primary && name.parts().1 == home.parts().1 {
            let for_key = self.receive_record(home, record, origin, cx);
            return self.names.pack_for_key(home, &for_key);
        }
        if self.names.check_name(name.parts()).is_err() {
            return Packed::new(home.parts(), &record);
        }
        let mut copy = record.into_generators();
        copy.withdraw_releases();
        let for_key = self.receive_record(name, copy, origin, cx);
        if !origin.is_own_disk() {
            // The generator at `home` may have issued from anywhere below its high-water mark.
            let (index, ()) = self.update(name, cx, Generator::restart_above_high_water);
            if origin == Origin::Client && !cx.authority.is_replica() {
                self.unpublished_copies.insert(index);
                cx.driver.ask_for_turn();
            }
        }
        self.names.pack_for_key(name, &for_key)
    }

    /// Where a serialized value comes from. Outside a load, a client has brought it with RESTORE, RENAME or the like.
    pub fn origin_of_value(&self) -> Origin {
        match self.loading_from() {
            Some(LoadSource::Disk) => Origin::Snapshot,
            Some(LoadSource::Primary) => Origin::Primary,
            None => Origin::Client,
        }
    }

    /// Merges a record into memory and the ledger file, and gives the record for the key.
    ///
    /// During a load of the disk, the key gets the record as it was stored, because a later command of the AOF may
    /// rename the key. Otherwise the key gets the merged record.
    pub fn receive_record(
        &mut self,
        name: &Name,
        record: Record,
        origin: Origin,
        cx: &mut Context,
    ) -> Record {
        if origin == Origin::Client {
            self.fetch_hashed_tombstone(name, &record, cx);
        }
        if let Some(hashed_tombstone) = self.hashed_tombstones.take(name) {
            self.merge(name, hashed_tombstone, Origin::Replayed, cx);
        }
        self.merge(name, record, origin, cx)
    }

    /// Merges a row of the SQL ledger into memory, and gives the generator's record as it was before. The parts that
    /// are not trusted are first removed from `record` itself.
    pub fn receive_row(
        &mut self,
        name: &Name,
        record: &mut Record,
        row_version: RowVersion,
        cx: &Context,
    ) -> (NameIndex, Record) {
        self.prepare_for_merge(name, record, Origin::Row, cx);
        self.update(name, cx, |generator| {
            let before = generator.merge_ledger_row(record.clone(), row_version, cx.now.wall_ms);
            // The ledger file has writes that the SQL ledger may lack, such as an ADVANCE made in doubt. The row's
            // release could then offer positions that those writes have issued or skipped.
            let is_lowered = generator.record().reservable_from() < before.reservable_from();
            if is_lowered && cx.authority.is_ahead_of_table() {
                generator.withdraw_release();
            }
            before
        })
    }

    fn prepare_for_merge(
        &mut self,
        name: &Name,
        record: &mut Record,
        origin: Origin,
        cx: &Context,
    ) {
        self.names.share_definitions(&mut record.states);
        trust::remove_untrusted(name, record, origin, &self.names, cx);
    }

    /// Gives the record for the key, as [`Self::receive_record`] describes.
    pub(super) fn merge(
        &mut self,
        name: &Name,
        mut record: Record,
        origin: Origin,
        cx: &mut Context,
    ) -> Record {
        let as_stored = origin.is_own_disk().then(|| record.clone());
        self.prepare_for_merge(name, &mut record, origin, cx);
        let now_ms = cx.now.wall_ms;
        let (index, is_changed) =
            self.update(name, cx, |it| it.merge_arrival(record, origin, now_ms));
        let known = self.names.record(index);
        let is_outdated = as_stored.as_ref().is_some_and(|it| *it != *known);
        let for_key = as_stored.unwrap_or_else(|| known.into_owned());
        match &mut self.load {
            Some(load) => {
                load.changed.extend(is_changed.then_some(index));
                load.outdated.extend(is_outdated.then_some(index));
            }
            None if is_changed => {
                self.save(index, cx.driver);
                if origin == Origin::Client && !cx.authority.is_replica() {
                    self.note_unsent(index, cx);
                }
            }
            None => {}
        }
        for_key
    }
}
