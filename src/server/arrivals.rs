//! States that come from outside the table: by load, replication, RESTORE, RENAME, MOVE or COPY.
//! Each is merged into the table and the ledger, on any role.

use std::time::Duration;

use super::ffi::{self, Arg, Ctx, Value};
use super::keys::{Carrier, wrong_type};
use super::table::Slot;
use super::{Module, settings};
use crate::core::error::{Result, require};
use crate::core::name::Name;
use crate::core::record::{Origin, Record};

/// How long a load or a shutdown waits for one commit. No client is being served then.
pub const LONG_PATIENCE: Duration = Duration::from_secs(30);

pub struct Loading {
    origin: Origin,
    /// Names whose key may have come back although they are dropped.
    dropped: Vec<Slot>,
}

impl Module {
    pub(super) fn begin_loading(&mut self, origin: Origin) {
        let dropped = Vec::new();
        self.loading = Some(Loading { origin, dropped });
    }

    /// A replica acknowledges a full sync after this, so it waits for the ledger: once for all keys.
    pub(super) fn end_loading(&mut self, ctx: Ctx) {
        let Some(loading) = self.loading.take() else {
            return;
        };
        for slot in loading.dropped {
            let entry = self.table.entry(slot);
            let (db, key) = entry.name.parts();
            if !entry.generator.record().is_live() && ctx.select(db) {
                ffi::with_arg(key, |key| {
                    if ctx.with_value(key, |value| matches!(value, Value::Generator(_))) {
                        ctx.delete(key);
                    }
                });
            }
        }
        if loading.origin == Origin::Disk {
            self.warn_if_ledger_is_new();
        }
        self.ledger.flush(LONG_PATIENCE);
    }

    pub(super) fn load_value(&mut self, name: Option<Name>, home: Name, record: Record) -> Carrier {
        match name {
            Some(name) if self.loading.is_some() => {
                let record = if home == name {
                    record
                } else {
                    record.into_seed()
                };
                Carrier::Bound(self.receive(name, record))
            }
            // RESTORE can still fail, and must then have changed nothing.
            _ => Carrier::Restored(Box::new((home, record))),
        }
    }

    pub(super) fn load_keyless(&mut self, name: Name, record: Record) {
        self.receive(name, record);
    }

    /// After RESTORE, RENAME, MOVE or COPY of any key.
    pub(super) fn key_arrived(&mut self, ctx: Ctx, key: Arg) {
        ctx.with_value(key, |value| {
            if let Value::Generator(carrier) = value {
                let is_restored = matches!(carrier, Carrier::Restored(_));
                self.bind(Name::new(ctx.db(), key.bytes()), carrier);
                if is_restored {
                    self.sync_migrated();
                }
            }
        });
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
        let slot = self.receive(Name::new(ctx.db(), key.bytes()), record);
        let had_key = ctx.with_value(key, |value| match value {
            Value::Generator(carrier) => {
                *carrier = Carrier::Bound(slot);
                true
            }
            _ => false,
        });
        match (had_key, has_key) {
            (false, true) => ctx.set_carrier(key, Carrier::Bound(slot)),
            (true, false) => ctx.delete(key),
            _ => {}
        }
        ctx.replicate_this_command();
        self.sync_migrated();
        ctx.reply_ok();
        Ok(())
    }

    /// IDGEN.BARRIER. The primary counts only acknowledgements that come after it.
    pub fn barrier(&mut self, ctx: Ctx) -> Result<()> {
        require!(
            ctx.is_from_primary(),
            "IDGEN.BARRIER is only for a primary to send to its replicas"
        );
        self.ledger.flush(settings::timeout());
        ctx.reply_ok();
        Ok(())
    }

    /// Makes `carrier` stand for `name`, after seeding that name with what it carried.
    #[cold]
    pub(super) fn bind(&mut self, name: Name, carrier: &mut Carrier) -> Slot {
        // Replaying an AOF, the source has its latest state and not that of the time. The ledger has
        // the seed of the time already.
        let is_seeded = self.origin() == Origin::Disk && self.table.find(&name).is_some();
        let seed = self.seed(&name, carrier).filter(|_| !is_seeded);
        let slot = self.receive(name, seed.unwrap_or_default());
        *carrier = Carrier::Bound(slot);
        slot
    }

    /// What `carrier` brings to `name`; `None` if it stands for that name already.
    pub(super) fn seed(&self, name: &Name, carrier: &Carrier) -> Option<Record> {
        let (home, record) = self.carried(carrier);
        match carrier {
            _ if home != name => Some(record.clone().into_seed()),
            Carrier::Restored(_) => Some(record.clone()),
            Carrier::Bound(_) => None,
        }
    }

    pub(super) fn carried<'a>(&'a self, carrier: &'a Carrier) -> (&'a Name, &'a Record) {
        match carrier {
            Carrier::Restored(restored) => (&restored.0, &restored.1),
            Carrier::Bound(slot) => {
                let entry = self.table.entry(*slot);
                (&entry.name, entry.generator.record())
            }
        }
    }

    pub(super) fn origin(&self) -> Origin {
        match &self.loading {
            Some(loading) => loading.origin,
            None if self.is_replica => Origin::Primary,
            None => Origin::Client,
        }
    }

    fn receive(&mut self, name: Name, mut record: Record) -> Slot {
        let (slot, origin) = (self.table.find_or_add(name), self.origin());
        self.table.share_definitions(&mut record);
        let changed = self.table.update(slot, |generator| {
            generator.catch_up(self.confirmer.progress());
            generator.receive(record, origin)
        });
        let entry = self.table.entry(slot);
        if changed {
            (self.ledger).write(entry.name.clone(), entry.generator.record().clone());
        }
        if let Some(loading) = &mut self.loading
            && origin == Origin::Disk
            && !entry.generator.record().is_live()
        {
            loading.dropped.push(slot);
        }
        slot
    }

    /// The source of a migration deletes its key on our reply, and that reply cannot be held.
    fn sync_migrated(&mut self) {
        if self.origin() == Origin::Client {
            self.stats.inline_waits += 1;
            self.ledger.flush(settings::timeout());
        }
    }
}
