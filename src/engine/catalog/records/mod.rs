//! Keeps each name's record in step in memory, in the file, in its key and on the replicas.

mod load;
mod trust;

pub use load::LoadSource;

use std::collections::BTreeSet;

use super::hashed_tombstones::HashedTombstones;
use super::names::{NameIndex, Names};
use crate::engine::context::Context;
use crate::engine::model::generator::Generator;
use crate::engine::model::key::{KeyChange, KeyState, KeyValue, wrong_type};
use crate::engine::ports::driver::{Audience, Driver};
use crate::engine::ports::store::RowVersion;
use crate::id::error::Result;
use crate::stored::Stored;
use crate::stored::incarnation::Incarnation;
use crate::stored::message::{KeyEffect, Message};
use crate::stored::name::Name;
use crate::stored::packed::Packed;
use crate::stored::record::{Origin, Record};
use load::Load;

const SEEDED_STEP: usize = 250;

#[derive(Default)]
pub struct Records {
    names: Names,
    hashed_tombstones: HashedTombstones,
    load: Option<Load>,
    /// The names whose records have changed outside of a claim, so that the table has yet to get them.
    unsent: BTreeSet<NameIndex>,
    /// The names that a client has given another name's generator, which the replicas may not have noticed.
    seeded: BTreeSet<NameIndex>,
}

impl Records {
    pub fn of(names: Names, hashed_tombstones: HashedTombstones) -> Self {
        Self {
            names,
            hashed_tombstones,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn names(&self) -> &Names {
        &self.names
    }

    #[inline(always)]
    pub fn names_mut(&mut self) -> &mut Names {
        &mut self.names
    }

    pub fn generator(&mut self, index: NameIndex, cx: &Context) -> &mut Generator {
        let generator = &mut self.names.decode(index).generator;
        generator.refresh(
            cx.authority.reserve_generation(),
            &cx.settings.horizon,
            cx.now.wall_ms,
        );
        generator
    }

    pub fn find(&mut self, name: &Name, cx: &Context) -> Option<&mut Generator> {
        let index = self.names.find(name.parts())?;
        Some(self.generator(index, cx))
    }

    pub fn find_live(&mut self, name: &Name, cx: &Context) -> Option<&mut Generator> {
        self.find(name, cx).filter(|it| it.record().is_live())
    }

    /// A copy of the name's generator to try a change on, so that a refusal changes nothing.
    pub fn draft(&mut self, name: &Name, cx: &Context) -> Generator {
        let mut draft = self.find(name, cx).cloned().unwrap_or_default();
        draft.refresh(
            cx.authority.reserve_generation(),
            &cx.settings.horizon,
            cx.now.wall_ms,
        );
        // In doubt nothing shows that a release has not been taken.
        if cx.authority.doubt().is_some() {
            draft.withdraw_release();
        }
        draft
    }

    /// Changes the name's generator in memory, and tells nobody.
    pub fn update<R>(
        &mut self,
        name: &Name,
        cx: &Context,
        change: impl FnOnce(&mut Generator) -> R,
    ) -> (NameIndex, R) {
        let index = self.names.find_or_add(name.parts());
        self.generator(index, cx);
        (index, self.names.update(index, change))
    }

    /// Writes a record to the file outside of a claim.
    pub fn save(&mut self, index: NameIndex, driver: &mut dyn Driver) {
        self.names.note_save(index);
        let packed = self.names.packed(index);
        let name = Name::from(packed.name());
        driver.file().save(&name, packed.record_bytes().into());
    }

    /// Brings the name's key, the replicas and the AOF up to date. They have the counts of `before` already.
    /// A command itself is never replicated, since it reads the clock.
    pub fn publish(&mut self, index: NameIndex, before: &Record, key: KeyEffect, cx: &mut Context) {
        let name = Name::from(self.names.name(index));
        let record = self.names.record(index).into_owned();
        self.change_key(&name, key, &record, cx.driver);
        let message = Message::Record {
            record: record.without_counts_of(before).encode(),
            key,
            ledger_versions: cx.authority.ledger_versions(),
        };
        cx.driver
            .replicate(Some(&name), &message.encode(), Audience::ReplicasAndAof);
    }

    /// Raises the remembered number of a listed key, in memory, in the file and on the replicas.
    pub fn remember(&mut self, name: &Name, number: i64, cx: &mut Context) {
        self.apply_hashed_tombstone(name, cx);
        let incarnation = Incarnation(cx.driver.random());
        let (index, before) = self.update(name, cx, |generator| {
            let before = generator.record().clone();
            if generator.is_jump_to(number) {
                generator.outdate_ranges();
            }
            generator.remember(number, incarnation);
            before
        });
        self.save(index, cx.driver);
        if cx.authority.may_replicate() {
            self.publish(index, &before, KeyEffect::Leave, cx);
        }
        self.note_unsent(index, cx);
    }

    fn note_unsent(&mut self, index: NameIndex, cx: &Context) {
        if cx.authority.has_url() {
            self.unsent.insert(index);
        }
    }

    pub fn has_seeded(&self) -> bool {
        !self.seeded.is_empty()
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn take_unsent(&mut self) -> Option<NameIndex> {
        self.unsent.pop_first()
    }

    /// Tells the replicas of some of the names that RENAME or its like has seeded. Says whether there are more.
    pub fn publish_seeded(&mut self, cx: &mut Context) -> bool {
        for _ in 0..SEEDED_STEP {
            let Some(index) = self.seeded.pop_first() else {
                return false;
            };
            if cx.authority.may_replicate() {
                let effect = if has_own_key(&self.names.name(index).into(), cx.driver) {
                    effect_on_own_key(&self.names.record(index))
                } else {
                    KeyEffect::Leave
                };
                self.publish(index, &Record::default(), effect, cx);
            }
        }
        true
    }

    // Hashed tombstones.

    /// For one that has come from the table or from the primary.
    pub fn receive_hashed_tombstone(
        &mut self,
        hashed_tombstone: Name,
        record: Vec<u8>,
        driver: &mut dyn Driver,
    ) {
        driver.file().save(&hashed_tombstone, record.clone());
        self.hashed_tombstones.add(hashed_tombstone, record);
    }

    /// Says whether there is more to do.
    pub fn apply_some_hashed_tombstones(&mut self, cx: &mut Context) -> bool {
        for index in self.hashed_tombstones.step(self.names.len()) {
            self.apply_hashed_tombstone(&self.names.name(index).into(), cx);
        }
        !self.hashed_tombstones.is_empty()
    }

    /// Lays the name's hashed tombstone over it, if one is waiting. Every call and arrival passes here first.
    fn apply_hashed_tombstone(&mut self, name: &Name, cx: &mut Context) {
        if self.hashed_tombstones.is_empty() {
            return;
        }
        let Some(index) = self.names.find(name.parts()) else {
            return;
        };
        let Some(hashed_tombstone) = self.hashed_tombstones.take(name) else {
            return;
        };
        let before = self.names.record(index).into_owned();
        self.merge(name, hashed_tombstone, Origin::Log, cx);
        let may_publish =
            cx.authority.may_replicate() && self.load.is_none() && !cx.driver.is_paused();
        if may_publish && before.is_in_use() && !self.names.summary(index).is_in_use() {
            let effect = if has_own_key(name, cx.driver) {
                KeyEffect::Delete
            } else {
                KeyEffect::Leave
            };
            self.publish(index, &before, effect, cx);
        }
    }

    /// RESTORE brings a dropped generator back as another creation, so it has to know that it was dropped.
    fn fetch_hashed_tombstone(&mut self, name: &Name, arrived: &Record, cx: &mut Context) {
        let is_live_here = |index| self.names.record(index).is_same_generator(arrived);
        let file = cx.driver.file();
        if !file.progress().has_hashed_tombstones
            || self.names.find(name.parts()).is_some_and(is_live_here)
        {
            return;
        }
        let hashed_tombstone = name.hashed_tombstone();
        let page = file.hashed_tombstones(&hashed_tombstone, 1, cx.settings.timeout);
        if let Some((found, record)) = page.unwrap_or_default().pop()
            && found == hashed_tombstone
        {
            self.hashed_tombstones.add(hashed_tombstone, record);
        }
    }

    // Keys.

    /// A value that has come from another name seeds this one first.
    pub fn key_state(&mut self, name: &Name, cx: &mut Context) -> Result<KeyState> {
        self.names.check_name(name.parts())?;
        self.apply_hashed_tombstone(name, cx);
        match cx.driver.key(name) {
            KeyValue::Generator(value) => {
                if value.name() != name.parts() {
                    self.receive_key(name, &value, cx);
                }
                Ok(KeyState::Generator)
            }
            KeyValue::Missing if cx.is_listed(name) => Ok(KeyState::Listed(None)),
            KeyValue::String(value @ Some(_)) if cx.is_listed(name) => Ok(KeyState::Listed(value)),
            KeyValue::Missing => Ok(KeyState::Missing),
            KeyValue::String(value) => Ok(KeyState::String(value)),
            KeyValue::Elsewhere => Ok(KeyState::Foreign),
            KeyValue::OtherType => Err(wrong_type()),
        }
    }

    pub fn change_key(
        &mut self,
        name: &Name,
        effect: KeyEffect,
        record: &Record,
        driver: &mut dyn Driver,
    ) {
        let change = match effect {
            KeyEffect::Leave => return,
            KeyEffect::Delete => KeyChange::Delete,
            KeyEffect::Set { keeps_ttl } => {
                let value = self.names.pack_for_key(name, record);
                match driver.key(name) {
                    KeyValue::Generator(_) => {
                        return driver.change_key(name, KeyChange::Refresh(value));
                    }
                    _ => KeyChange::Set { value, keeps_ttl },
                }
            }
        };
        self.names.forget_key(name.parts());
        driver.change_key(name, change);
    }

    // Records that come by a load, replication or RESTORE, or from another name.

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

    /// Saves what the load has changed. Updates the keys that it has left behind the file, and removes those of
    /// dropped names.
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

    /// The name's own bytes, if the disk that is being loaded has the same `record`. Then there is nothing to merge.
    pub fn same_as_loaded(&self, name: &Name, record: &[u8]) -> Option<Packed> {
        if self.loading_from() != Some(LoadSource::Disk) || self.hashed_tombstones.has(name) {
            return None;
        }
        let known = self.names.packed(self.names.find(name.parts())?);
        (known.record_bytes() == record).then_some(known)
    }

    /// Merges the value that RESTORE, RENAME or their like have put under `name`.
    pub fn receive_key(&mut self, name: &Name, value: &Packed, cx: &mut Context) {
        let value = self.receive_value(name, &value.name().into(), value.record(), cx);
        cx.driver.change_key(name, KeyChange::Refresh(value));
    }

    /// Merges a record that was made for `home` and now lies under `name`. Gives the key's value.
    pub fn receive_value(
        &mut self,
        name: &Name,
        home: &Name,
        record: Record,
        cx: &mut Context,
    ) -> Packed {
        let origin = self.origin(Origin::Snapshot, Origin::Client);
        if name == home
            && origin == Origin::Client
            && let Some(index) = self.names.find(name.parts())
            && self.names.record(index).has_taken_back(&record)
        {
            return self.names.packed(index);
        }
        // Redis 7.0 reports database 0 for every key of a diskless load.
        if name == home || origin == Origin::Primary && name.parts().1 == home.parts().1 {
            let for_key = self.receive(home, record, origin, cx);
            return self.names.pack_for_key(home, &for_key);
        }
        if self.names.check_name(name.parts()).is_err() {
            return Packed::new(home.parts(), &record);
        }
        let mut seed = record.into_seed();
        seed.withdraw_releases();
        let for_key = self.receive(name, seed, origin, cx);
        if !origin.is_own_disk() {
            // The other name may have issued from anywhere below its high-water mark.
            let (index, ()) = self.update(name, cx, Generator::restart_above_high_water);
            if origin == Origin::Client && !cx.authority.is_replica() {
                self.seeded.insert(index);
                cx.driver.ask_for_turn();
            }
        }
        self.names.pack_for_key(name, &for_key)
    }

    /// Where a record comes from, given where it would come from in a load of the disk, and outside of any load.
    pub fn origin(&self, from_disk: Origin, otherwise: Origin) -> Origin {
        match self.loading_from() {
            Some(LoadSource::Disk) => from_disk,
            Some(LoadSource::Primary) => Origin::Primary,
            None => otherwise,
        }
    }

    /// Merges a record into memory and the file. Gives the record for the name's key: in a replay of the disk that
    /// is the one of its time, since later commands may rename the key, and otherwise all that is known.
    pub fn receive(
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
            self.merge(name, hashed_tombstone, Origin::Log, cx);
        }
        self.merge(name, record, origin, cx)
    }

    /// Merges `record`, which is the name's row, into memory. What is not trusted is first taken out of `record`
    /// itself. Gives the name's own record as it was before.
    pub fn receive_row(
        &mut self,
        name: &Name,
        record: &mut Record,
        row_version: RowVersion,
        cx: &Context,
    ) -> (NameIndex, Record) {
        self.prepare(name, record, Origin::Row, cx);
        self.update(name, cx, |generator| {
            let before = generator.receive_row(record.clone(), row_version, cx.now.wall_ms);
            // The row's release may offer positions that this server's file has issued or skipped.
            let is_lowered = generator.record().reservable_from() < before.reservable_from();
            if is_lowered && cx.authority.is_ahead_of_table() {
                generator.withdraw_release();
            }
            before
        })
    }

    fn prepare(&mut self, name: &Name, record: &mut Record, origin: Origin, cx: &Context) {
        self.names.share_definitions(&mut record.states);
        trust::strip(name, record, origin, &self.names, cx);
    }

    fn merge(
        &mut self,
        name: &Name,
        mut record: Record,
        origin: Origin,
        cx: &mut Context,
    ) -> Record {
        let as_stored = origin.is_own_disk().then(|| record.clone());
        self.prepare(name, &mut record, origin, cx);
        let now_ms = cx.now.wall_ms;
        let (index, is_changed) = self.update(name, cx, |it| it.receive(record, origin, now_ms));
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

/// Whether the name's key holds its generator, and not one that RENAME or its like has brought.
fn has_own_key(name: &Name, driver: &mut dyn Driver) -> bool {
    matches!(driver.key(name), KeyValue::Generator(value) if value.name() == name.parts())
}

/// For a key that holds the name's generator.
pub fn effect_on_own_key(record: &Record) -> KeyEffect {
    if record.is_live() {
        KeyEffect::Set { keeps_ttl: false }
    } else {
        KeyEffect::Delete
    }
}
