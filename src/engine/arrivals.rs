//! Records that come from outside the table: by a load, replication, RESTORE, or from another name.
//! Each is merged into the table and the file ledger, on any role.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::NaiveDate;

use super::core::Core;
use super::generator::{Generator, News};
use super::key_value::KeyValue;
use super::table::Slot;
use crate::id::error::{Error, Result, invalid};
use crate::stored::name::Name;
use crate::stored::record::{Origin, Record};
use crate::stored::roll_call::{PLAIN_BARRIER, Part};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// This server's RDB or AOF.
    Disk,
    Primary,
}

struct Load {
    source: Source,
    /// Names for which the files hold a state that has been dropped since.
    outdated: Vec<Slot>,
    /// Names that the ledger gets when the load ends.
    changed: Vec<Slot>,
}

#[derive(Default)]
pub struct Arrivals {
    load: Option<Load>,
    /// Databases whose keys may stand for the names of another.
    swapped: BTreeSet<u32>,
    /// Whether a client has brought a record that must be synced before its reply leaves.
    needs_sync: bool,
}

impl Arrivals {
    pub fn loading_from(&self) -> Option<Source> {
        self.load.as_ref().map(|load| load.source)
    }

    pub fn begin_load(&mut self, source: Source) {
        let changed = self.load.take().map(|unfinished| unfinished.changed);
        self.load = Some(Load {
            source,
            outdated: Vec::new(),
            changed: changed.unwrap_or_default(),
        });
    }

    /// Writes what the load has changed, and gives the dropped names whose keys it has brought back.
    pub fn end_load(&mut self, core: &mut Core, is_complete: bool) -> Vec<Name> {
        let Some(mut load) = self.load.take() else {
            return Vec::new();
        };
        load.changed.sort_unstable();
        load.changed.dedup();
        for slot in load.changed {
            core.write(slot);
        }
        if load.source == Source::Primary && is_complete {
            core.doubt.catch_up(core.last_ticket);
        }
        let entries = load.outdated.iter().map(|&slot| core.table.entry(slot));
        let dropped = entries.filter(|entry| !entry.generator.record().is_live());
        dropped.map(|entry| entry.name.into()).collect()
    }

    pub fn note_swapped(&mut self, dbs: [u32; 2]) {
        self.swapped.extend(dbs);
    }

    /// Before a name can be dropped, its key in each of these databases must be [bound](Self::bind),
    /// or a value that SWAPDB took there would lose its ceiling.
    pub fn swapped_with(&self, db: u32) -> Vec<u32> {
        let others = self.swapped.iter().copied().filter(|&other| other != db);
        others.filter(|_| self.swapped.contains(&db)).collect()
    }

    pub fn needs_sync(&self) -> bool {
        self.needs_sync
    }

    /// A value could not be read. On a replica that may have been its primary's RESTORE.
    pub fn note_refused(&self, core: &mut Core, error: &Error) {
        if core.is_replica() {
            core.doubt.miss_record(&error.message);
        }
    }

    /// The source of a migration deletes its key on our reply, so the driver syncs before that leaves.
    pub fn take_needs_sync(&mut self) -> bool {
        std::mem::take(&mut self.needs_sync)
    }

    /// A value from an RDB or RESTORE, which was saved under the name `home` and now lies under `name`.
    pub fn receive_value(
        &mut self,
        core: &mut Core,
        name: Name,
        home: Name,
        record: Record,
    ) -> KeyValue {
        let origin = self.origin(Origin::Snapshot, Origin::Client);
        // Redis 7.0 reports database 0 for every key of a diskless load.
        if name == home || self.loading_from() == Some(Source::Primary) && is_same_key(&name, &home)
        {
            self.needs_sync |= origin == Origin::Client && !core.is_replica();
            return self.receive_own(core, home, record, origin);
        }
        if core.table.check_name(name.parts()).is_err() {
            return KeyValue::Detached(Arc::new((home, record)));
        }
        self.needs_sync |= origin == Origin::Client && !core.is_replica();
        KeyValue::Bound(self.receive_seed(core, name, record.into_seed()))
    }

    /// A name that had no key when an RDB was saved.
    pub fn receive_keyless(&mut self, core: &mut Core, name: Name, record: Record) {
        let origin = self.origin(Origin::Snapshot, Origin::Client);
        self.receive(core, name, record, origin);
    }

    /// IDGEN.MERGE. Gives the value for the key, and whether the key is to exist. It ends up as it was on
    /// the server that wrote the record, so that later commands of an AOF find what they found then.
    pub fn merge(
        &mut self,
        core: &mut Core,
        name: Name,
        encoded: &[u8],
        is_from_primary: bool,
    ) -> Result<(KeyValue, bool)> {
        let record = Record::decode(encoded).inspect_err(|error| {
            if is_from_primary {
                core.doubt.miss_record(&error.message);
            }
        })?;
        let outside_a_load = if is_from_primary {
            Origin::Primary
        } else {
            Origin::Client
        };
        let origin = self.origin(Origin::Log, outside_a_load);
        self.needs_sync |= origin == Origin::Client;
        let has_key = record.is_live();
        Ok((self.receive_own(core, name, record, origin), has_key))
    }

    /// IDGEN.BARRIER from the primary. The driver then syncs, and calls [`Self::acknowledge`].
    pub fn receive_barrier(&mut self, core: &mut Core, argument: &[u8]) {
        if argument != PLAIN_BARRIER
            && let Err(error) = self.receive_roll_call(core, argument)
        {
            core.doubt.miss_record(&error.message);
        }
    }

    fn receive_roll_call(&mut self, core: &mut Core, argument: &[u8]) -> Result<()> {
        let damaged = || -> Error { invalid!("the primary's roll call has an unknown format") };
        let part = Part::decode(argument).ok_or_else(damaged)?;
        if part.is_first {
            core.doubt.begin_roll_call();
        }
        for (name, record) in &part.records {
            let name = Name::from_bytes(name).ok_or_else(damaged)?;
            self.receive(core, name, Record::decode(record)?, Origin::Primary);
        }
        if part.is_last {
            core.doubt.end_roll_call(core.last_ticket);
        }
        Ok(())
    }

    /// This replica is about to acknowledge, and has no way to tell its primary of a sync that failed.
    pub fn acknowledge(&self, core: &mut Core) {
        if core.file.synced < core.last_ticket {
            core.doubt.miss_sync(core.last_ticket);
        }
    }

    /// This replica's link is up, and it has never refused a command. A primary with no generators
    /// sends no roll call, so a replica with none has all that there is.
    pub fn link_is_whole(&self, core: &mut Core) {
        if core.table.is_empty() {
            core.doubt.catch_up(core.last_ticket);
        }
    }

    /// Makes `value` stand for `name`, after seeding that name with what it carried.
    pub fn bind(&mut self, core: &mut Core, name: Name, value: &mut KeyValue) -> Result<Slot> {
        core.table.check_name(name.parts())?;
        if let KeyValue::Restored(restored) = value {
            let (home, record) = (**restored).clone();
            *value = self.receive_value(core, name.clone(), home, record);
        }
        // In an AOF's replay the source has its latest state, and the ledger has the seed of the time.
        let is_seeded =
            self.loading_from() == Some(Source::Disk) && core.table.find(name.parts()).is_some();
        let slot = match value.seed(&core.table, name.parts()).filter(|_| !is_seeded) {
            Some(seed) => self.receive_seed(core, name, seed),
            None => core.table.find_or_add(name.parts()),
        };
        *value = KeyValue::Bound(slot);
        Ok(slot)
    }

    /// What the value under `name` takes along, so that a later DROP of `name` does not reach it.
    pub fn detach(&mut self, core: &mut Core, name: Name, value: &mut KeyValue) -> KeyValue {
        if value.contents(&core.table).0 != name.parts() && self.bind(core, name, value).is_err() {
            return value.clone();
        }
        value.end_run(&mut core.table);
        let (name, record) = value.contents(&core.table);
        KeyValue::Detached(Arc::new((name.into(), record.clone())))
    }

    fn origin(&self, from_disk: Origin, outside_a_load: Origin) -> Origin {
        match self.loading_from() {
            Some(Source::Disk) => from_disk,
            Some(Source::Primary) => Origin::Primary,
            None => outside_a_load,
        }
    }

    fn receive_seed(&mut self, core: &mut Core, name: Name, seed: Record) -> Slot {
        let origin = self.origin(Origin::Snapshot, Origin::Client);
        let slot = self.receive(core, name, seed, origin);
        if !origin.is_own_disk() {
            // The other name may have issued from anywhere below its ceiling.
            core.table.update(slot, Generator::restart_above_ceiling);
        }
        slot
    }

    /// Receives a name's own record, and gives the value for its key.
    fn receive_own(
        &mut self,
        core: &mut Core,
        name: Name,
        record: Record,
        origin: Origin,
    ) -> KeyValue {
        let as_saved = origin.is_own_disk().then(|| record.clone());
        let slot = self.receive(core, name, record, origin);
        let entry = core.table.entry(slot);
        let is_alive = |saved| (entry.generator.record().incarnations()).any(|live| live == saved);
        match (as_saved, &mut self.load) {
            // The AOF may go on to rename the key, from before the DROP.
            (Some(record), Some(load)) if !record.incarnations().any(is_alive) => {
                load.outdated.push(slot);
                KeyValue::Detached(Arc::new((entry.name.into(), record)))
            }
            _ => KeyValue::Bound(slot),
        }
    }

    fn receive(&mut self, core: &mut Core, name: Name, mut record: Record, origin: Origin) -> Slot {
        let (slot, term) = (core.table.find_or_add(name.parts()), core.term);
        core.table.share_definitions(&mut record);
        // The DROP may be an unrelated server's, and this one cannot tell how far the generator has come.
        let distrusts_drops = match origin {
            Origin::Client => term.is_shared || core.is_in_doubt(),
            Origin::Snapshot => term.is_shared,
            _ => false,
        };
        if distrusts_drops {
            record.tombstones.clear();
        }
        let news = core.table.update(slot, |generator| {
            generator.catch_up(&term);
            generator.receive(record, origin)
        });
        match (news, &mut self.load) {
            (News::Nothing, _) => {}
            // The dataset holds that much, and a start would otherwise rewrite most of the ledger.
            (News::Use, Some(load)) if load.source == Source::Disk => {
                core.table.generator(slot).note_unpublished(NaiveDate::MIN)
            }
            (_, Some(load)) => load.changed.push(slot),
            (_, None) => _ = core.write(slot),
        }
        slot
    }
}

fn is_same_key(a: &Name, b: &Name) -> bool {
    a.parts().1 == b.parts().1
}
