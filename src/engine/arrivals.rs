//! Records that come from outside the table: by a load, replication, RESTORE, or from another name.
//! Each is merged into the table and the file ledger, on any role.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::NaiveDate;

use super::core::Core;
use super::driver::{Driver, Key, KeyChange, Replicated};
use super::generator::{Generator, MergeResult};
use super::keys::{KeyState, wrong_type};
use super::table::{KeyValue, NameIndex};
use crate::id::error::{Cause, Error, Result, invalid, quoted};
use crate::stored::name::Name;
use crate::stored::record::{Origin, Record};
use crate::stored::roll_call::Part;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// This server's RDB or AOF.
    Disk,
    Primary,
}

struct Load {
    source: Source,
    /// Names for which the files hold a state that has been dropped since.
    outdated: Vec<NameIndex>,
    /// Names that the ledger gets when the load ends.
    changed: Vec<NameIndex>,
}

#[derive(Default)]
pub struct Arrivals {
    load: Option<Load>,
    /// Databases whose keys may stand for the names of another.
    swapped: BTreeSet<u32>,
    /// Whether a client has brought a record that must be synced before its reply leaves, because the
    /// source of a migration deletes its key on that reply.
    pub needs_sync: bool,
    /// Whether a DROP in a dump or an RDB may be that of another server with the same shared ledger.
    pub distrusts_drops: bool,
}

impl Arrivals {
    pub fn is_loading(&self) -> bool {
        self.load.is_some()
    }

    pub fn is_loading_own_disk(&self) -> bool {
        self.loading_from() == Some(Source::Disk)
    }

    pub fn note_swapped(&mut self, dbs: [u32; 2]) {
        self.swapped.extend(dbs);
    }

    pub fn swapped_with(&self, db: u32) -> Vec<u32> {
        let others = self.swapped.iter().copied().filter(|&other| other != db);
        others.filter(|_| self.swapped.contains(&db)).collect()
    }

    fn loading_from(&self) -> Option<Source> {
        self.load.as_ref().map(|load| load.source)
    }

    fn origin(&self, from_disk: Origin, outside_a_load: Origin) -> Origin {
        match self.loading_from() {
            Some(Source::Disk) => from_disk,
            Some(Source::Primary) => Origin::Primary,
            None => outside_a_load,
        }
    }
}

impl Core {
    pub fn begin_load(&mut self, source: Source) {
        let changed = (self.arrivals.load.take()).map(|unfinished| unfinished.changed);
        self.arrivals.load = Some(Load {
            source,
            outdated: Vec::new(),
            changed: changed.unwrap_or_default(),
        });
        if source == Source::Primary {
            self.replicas.begin_new_stream(self.table.len());
        }
    }

    /// Writes what the load has changed, and removes the keys of dropped names that it has brought back.
    pub fn end_load(&mut self, is_complete: bool, driver: &mut dyn Driver) {
        self.key_checks.forget_all();
        self.strings.walk = Some(0);
        let Some(mut load) = self.arrivals.load.take() else {
            return;
        };
        load.changed.sort_unstable();
        load.changed.dedup();
        for index in load.changed {
            self.write(index, driver);
        }
        if load.source == Source::Primary && is_complete {
            self.doubt.note_has_everything(self.last_ticket);
        }
        for entry in load.outdated.iter().map(|&index| self.table.entry(index)) {
            if !entry.generator.record().is_live()
                && let Key::Generator(value) = driver.key(&entry.name)
                && *value.contents(&self.table).0 == entry.name
                && !driver.change_key(&entry.name, KeyChange::Delete)
            {
                let key = quoted(entry.name.parts().1);
                driver.warn(&format!("the server refused to delete the key {key}"));
            }
        }
    }

    /// A value from an RDB or RESTORE, which was saved under the name `home` and now lies under `name`.
    pub fn receive_value(
        &mut self,
        name: &Name,
        home: Name,
        record: Record,
        driver: &mut dyn Driver,
    ) -> KeyValue {
        let origin = self.arrivals.origin(Origin::Snapshot, Origin::Client);
        // Redis 7.0 reports database 0 for every key of a diskless load.
        let is_own = *name == home || origin == Origin::Primary && name.parts().1 == home.parts().1;
        if !is_own && self.table.check_name(name.parts()).is_err() {
            return KeyValue::Detached(Arc::new((home, record)));
        }
        self.arrivals.needs_sync |= origin == Origin::Client && !self.is_replica;
        match is_own {
            true => self.receive_own(&home, record, origin, driver),
            false => KeyValue::Bound(self.receive_seed(name, record.into_seed(), driver)),
        }
    }

    /// A name that had no key when an RDB was saved.
    pub fn receive_keyless(&mut self, name: &Name, record: Record, driver: &mut dyn Driver) {
        let origin = self.arrivals.origin(Origin::Snapshot, Origin::Client);
        self.receive(name, record, origin, driver);
    }

    /// IDGEN.MERGE. The key ends up as it was on the server that wrote the record, so that later commands
    /// of an AOF find what they found then.
    pub fn merge(
        &mut self,
        name: &Name,
        encoded: &[u8],
        is_from_primary: bool,
        driver: &mut dyn Driver,
    ) -> Result<()> {
        let outside_a_load = match is_from_primary {
            true => Origin::Primary,
            false => Origin::Client,
        };
        let origin = self.arrivals.origin(Origin::Log, outside_a_load);
        if origin == Origin::Client {
            self.check_is_primary()?;
            if let KeyState::String(_) | KeyState::Served(Some(_)) = self.key_state(name, driver)? {
                return Err(wrong_type());
            }
        }
        self.bind_swapped(name, driver);
        let record = Record::decode(encoded).inspect_err(|error| {
            if is_from_primary {
                self.doubt.miss_record(&error.message);
            }
        })?;
        self.arrivals.needs_sync |= origin == Origin::Client;
        let has_key = record.is_live();
        let value = self.receive_own(name, record, origin, driver);

        // What a client sent may have been taken only in part, and the replicas must end up the same.
        let own = (!is_from_primary).then(|| value.contents(&self.table).1.encode());
        self.table.forget_key(name.parts());
        let keeps_ttl = false;
        let change = match (matches!(driver.key(name), Key::Generator(_)), has_key) {
            (true, true) => Some(KeyChange::Rebind(value)),
            (false, true) => Some(KeyChange::Set { value, keeps_ttl }),
            (true, false) => Some(KeyChange::Delete),
            (false, false) => None,
        };
        let is_changed = change.is_none_or(|change| driver.change_key(name, change));
        let record = own.as_deref().unwrap_or(encoded);
        if !(driver.replicate(Replicated::Merge(name, record)) && is_changed) {
            return Err(Cause::Internal
                .error("the state was merged, but the server refused to store or replicate it"));
        }
        Ok(())
    }

    /// The records in a barrier's argument. Says whether the primary may count on a sync after them.
    pub fn receive_part(&mut self, argument: &[u8], driver: &mut dyn Driver) -> Result<bool> {
        let damaged = || -> Error { invalid!("the primary's roll call has an unknown format") };
        let part = Part::decode(argument).ok_or_else(damaged)?;
        if part.is_first {
            self.doubt.begin_whole_roll_call();
        }
        for (name, record) in &part.records {
            let name = Name::from_bytes(name).ok_or_else(damaged)?;
            let origin = self.arrivals.origin(Origin::Log, Origin::Primary);
            self.receive(&name, Record::decode(record)?, origin, driver);
        }
        if part.is_last {
            self.doubt.end_roll_call(self.last_ticket);
        }
        Ok(part.may_be_barrier())
    }

    pub fn receive_seed(
        &mut self,
        name: &Name,
        seed: Record,
        driver: &mut dyn Driver,
    ) -> NameIndex {
        let origin = self.arrivals.origin(Origin::Snapshot, Origin::Client);
        let index = self.receive(name, seed, origin, driver);
        if !origin.is_own_disk() {
            // The other name may have issued from anywhere below its ceiling.
            self.table.update(index, Generator::restart_above_ceiling);
        }
        index
    }

    /// Receives a name's own record, and gives the value for its key.
    fn receive_own(
        &mut self,
        name: &Name,
        record: Record,
        origin: Origin,
        driver: &mut dyn Driver,
    ) -> KeyValue {
        let as_saved = origin.is_own_disk().then(|| record.clone());
        let index = self.receive(name, record, origin, driver);
        let is_alive = |saved| (self.table.record(index).incarnations()).any(|live| live == saved);
        match (as_saved, &mut self.arrivals.load) {
            // The AOF may go on to rename the key, from before the DROP.
            (Some(record), Some(load)) if !record.incarnations().any(is_alive) => {
                load.outdated.push(index);
                KeyValue::Detached(Arc::new((name.clone(), record)))
            }
            _ => KeyValue::Bound(index),
        }
    }

    fn receive(
        &mut self,
        name: &Name,
        mut record: Record,
        origin: Origin,
        driver: &mut dyn Driver,
    ) -> NameIndex {
        let index = self.table.find_or_add(name.parts());
        self.table.share_definitions(&mut record.states);
        let arrived = (origin != Origin::Client).then(|| record.with_counts_since(None));
        // The DROP may be an unrelated server's, and this one cannot tell how far the generator has come.
        let distrusts_drops = match origin {
            Origin::Client => self.arrivals.distrusts_drops || self.doubt.is_in_doubt(),
            Origin::Snapshot => self.arrivals.distrusts_drops,
            _ => false,
        };
        if distrusts_drops {
            record.tombstones.clear();
        }
        self.generator(index);
        let result = (self.table).update(index, |generator| generator.receive(record, origin));
        if arrived.is_some_and(|arrived| self.table.record(index).has_same_reserves(&arrived)) {
            self.replicas.note_sent(index, true);
        }
        match (result, &mut self.arrivals.load) {
            (MergeResult::Unchanged, _) => {}
            // The dataset holds that much, and a start would otherwise rewrite most of the ledger.
            (MergeResult::CountsOnly, Some(load)) if load.source == Source::Disk => {
                self.generator(index).note_unpublished(NaiveDate::MIN)
            }
            (_, Some(load)) => load.changed.push(index),
            (_, None) => _ = self.write(index, driver),
        }
        index
    }
}
