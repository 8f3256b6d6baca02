//! States that come from outside the table: by load, replication, RESTORE, or from another name.
//! Each is merged into the table and the ledger, on any role.

use std::time::Duration;

use super::carrier::Carrier;
use super::ffi::{self, Arg, Ctx, Value};
use super::keys::wrong_type;
use super::table::Slot;
use super::{Module, settings};
use crate::core::error::Result;
use crate::core::generator::Generator;
use crate::core::name::Name;
use crate::core::record::{Origin, Record};

/// How long a load or a shutdown waits for one commit. No client is being served then.
pub const LONG_PATIENCE: Duration = Duration::from_secs(30);

pub struct Loading {
    origin: Origin,
    /// Names for which the files hold a state that has been dropped since.
    outdated: Vec<Slot>,
    /// Names that the ledger gets when the load ends.
    changed: Vec<Slot>,
}

impl Module {
    pub(super) fn begin_loading(&mut self, origin: Origin) {
        let changed = self.loading.take().map(|unfinished| unfinished.changed);
        self.loading = Some(Loading {
            origin,
            outdated: Vec::new(),
            changed: changed.unwrap_or_default(),
        });
    }

    /// A replica acknowledges a full sync after this, so it waits for the ledger: once for all keys.
    pub(super) fn end_loading(&mut self, ctx: Ctx) {
        let Some(loading) = self.loading.take() else {
            return;
        };
        for slot in loading.outdated {
            let entry = self.table.entry(slot);
            let (db, key) = entry.name.parts();
            let is_its_own = |value: Value| matches!(value, Value::Generator(carrier) if self.carried(carrier).0 == &entry.name);
            if !entry.generator.record().is_live() && ctx.select(db) {
                ffi::with_arg(key, |key| {
                    if ctx.with_value(key, is_its_own) {
                        ctx.delete(key);
                    }
                });
            }
        }
        if loading.origin == Origin::Disk {
            self.warn_if_ledger_is_new();
        }
        for slot in self.table.in_name_order(loading.changed) {
            self.write_whole(slot);
        }
        self.ledger.flush(LONG_PATIENCE);
    }

    /// A value from an RDB or from RESTORE, which was saved under the name `home`.
    pub(super) fn load_value(&mut self, name: Option<Name>, home: Name, record: Record) -> Carrier {
        match name {
            Some(name) if self.loading.is_some() || !ffi::has_key_events() => {
                self.receive_value(name, &home, record)
            }
            // RESTORE can still fail, and should then have changed nothing.
            _ => Carrier::Restored(Box::new((home, record))),
        }
    }

    pub(super) fn receive_value(&mut self, name: Name, home: &Name, record: Record) -> Carrier {
        let carrier = match name == *home {
            true => self.receive_own(name, record),
            false => Carrier::Bound(self.receive_seed(name, record.into_seed())),
        };
        self.sync_migrated();
        carrier
    }

    pub(super) fn load_keyless(&mut self, name: Name, record: Record) {
        self.receive(name, record);
    }

    /// IDGEN.MERGE. The key ends up as it was on the server that wrote the record, whatever the table
    /// knows by now, so that later commands of an AOF find what they found then.
    pub fn merge(&mut self, ctx: Ctx, key: Arg, encoded: &[u8]) -> Result<()> {
        let record = Record::decode(encoded)?;
        let (is_replay, has_key) = (
            self.loading.is_some() || ctx.is_from_primary(),
            record.is_live(),
        );
        if !is_replay {
            self.begin_write()?;
            let is_ours = ctx.with_value(key, |value| {
                matches!(value, Value::Generator(_) | Value::Missing)
            });
            is_ours.then_some(()).ok_or_else(wrong_type)?;
        }
        self.sightings.void();
        let mut carrier = Some(self.receive_own(Name::new(ctx.db(), key.bytes()), record));
        ctx.with_value(key, |value| {
            if let Value::Generator(present) = value {
                *present = carrier.take().expect("it was just set");
            }
        });
        match (carrier, has_key) {
            (Some(carrier), true) => ctx.set_carrier(key, carrier),
            (None, false) => ctx.delete(key),
            _ => {}
        }
        ctx.replicate_this_command();
        self.sync_migrated();
        ctx.reply_ok();
        Ok(())
    }

    /// IDGEN.BARRIER. The primary counts only acknowledgements that come after it.
    pub fn barrier(&mut self, ctx: Ctx) {
        if self.is_replica && ctx.is_from_primary() {
            self.ledger.flush(settings::timeout());
            ctx.acknowledge_now();
        }
        ctx.reply_ok();
    }

    pub(super) fn origin(&self) -> Origin {
        match &self.loading {
            Some(loading) => loading.origin,
            None if self.is_replica => Origin::Primary,
            None => Origin::Client,
        }
    }

    pub(super) fn receive_seed(&mut self, name: Name, seed: Record) -> Slot {
        let slot = self.receive(name, seed);
        if self.origin() != Origin::Disk {
            // The other name may have issued from anywhere below its ceiling.
            self.table.update(slot, Generator::restart_above_ceiling);
        }
        slot
    }

    /// Receives a name's own record, and gives the value for its key.
    fn receive_own(&mut self, name: Name, record: Record) -> Carrier {
        let as_saved = (self.origin() == Origin::Disk).then(|| record.clone());
        let slot = self.receive(name, record);
        let entry = self.table.entry(slot);
        let is_alive = |saved| {
            entry
                .generator
                .record()
                .incarnations()
                .any(|live| live == saved)
        };
        match (as_saved, &mut self.loading) {
            // The AOF may go on to rename the key, from before the DROP.
            (Some(record), Some(loading)) if !record.incarnations().any(is_alive) => {
                loading.outdated.push(slot);
                Carrier::Detached(Box::new((entry.name.clone(), record)))
            }
            _ => Carrier::Bound(slot),
        }
    }

    fn receive(&mut self, name: Name, mut record: Record) -> Slot {
        let (slot, origin) = (self.table.find_or_add(name), self.origin());
        self.table.share_definitions(&mut record);
        let changed = self.table.update(slot, |generator| {
            generator.catch_up(self.confirmer.progress());
            generator.receive(record, origin)
        });
        match &mut self.loading {
            _ if !changed => {}
            Some(loading) => loading.changed.push(slot),
            None => self.write_whole(slot),
        }
        slot
    }

    pub(super) fn write_whole(&mut self, slot: Slot) {
        let entry = self.table.entry(slot);
        (self.ledger).write(entry.name.clone(), entry.generator.record().clone());
    }

    /// The source of a migration deletes its key on our reply, and that reply cannot be held.
    fn sync_migrated(&mut self) {
        if self.origin() == Origin::Client {
            self.stats.inline_waits += 1;
            self.ledger.flush(settings::timeout());
        }
    }
}
