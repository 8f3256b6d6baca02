//! Start, shutdown, and the changes in between: of role and of settings.

use std::path::Path;

use super::alarm::Alarm;
use super::arrivals::LONG_PATIENCE;
use super::ffi::{self, Ctx, Replication};
use super::sightings::Sightings;
use super::table::Table;
use super::{Module, settings};
use crate::core::generator::Generator;
use crate::ledger::Ledger;

impl Module {
    pub fn open(ctx: Ctx, ledger_file: &Path) -> Result<Self, String> {
        let alarm =
            Alarm::start(ffi::wake).map_err(|error| format!("cannot start a thread: {error}"))?;
        let mut table = Table::default();
        let resume = |name, mut record, bookmark| {
            table.share_definitions(&mut record);
            let slot = table.find_or_add(name);
            table.update(slot, |generator| {
                *generator = Generator::resume(record, bookmark)
            });
        };
        let ledger = match Ledger::open(ledger_file, resume, ffi::wake) {
            Ok(ledger) => ledger,
            Err(message) => {
                alarm.stop();
                return Err(message);
            }
        };
        ffi::notice(&match ledger.was_created() {
            true => format!("created the ledger {}", ledger.shown_path()),
            false => format!(
                "the ledger {} has {} generators",
                ledger.shown_path(),
                table.live()
            ),
        });
        let mut module = Self {
            table,
            ledger,
            alarm,
            sightings: Sightings::new(),
            confirmer: Default::default(),
            holds: Vec::new(),
            ledger_watch: Default::default(),
            loading: None,
            snapshot: None,
            is_replica: false,
            fresh_second_ms: next_second_ms(),
            stats: Default::default(),
            scratch: Vec::new(),
        };
        // No role event fires at start-up.
        if ctx.is_replica() {
            module.change_role(true);
        }
        module
            .confirmer
            .set_min_replicas(settings::MIN_REPLICAS.get() as usize);
        module.warn_if_uncovered();
        Ok(module)
    }

    /// Records the counts and the cursors, so that the next start leaves no gap.
    pub(super) fn shut_down(mut self) {
        for slot in self.table.in_name_order(self.table.slots(0, usize::MAX)) {
            self.table
                .generator(slot)
                .catch_up(self.confirmer.progress());
            let entry = self.table.entry(slot);
            let generator = &entry.generator;
            let record = (generator.has_unpublished_counts()).then(|| generator.record().clone());
            if record.is_some() || generator.bookmark().is_some() {
                (self.ledger).write_with_bookmark(entry.name.clone(), record, generator.bookmark());
            }
        }
        self.alarm.stop();
        if !self.ledger.close(LONG_PATIENCE) {
            ffi::warn(
                "the ledger could not be written at shutdown: the next start leaves a gap, as after a crash",
            );
        }
    }

    pub(super) fn change_role(&mut self, is_replica: bool) {
        self.is_replica = is_replica;
        self.fresh_second_ms = next_second_ms();
        self.refuse_holds("not confirmed: this server's role has changed; retry on the primary");
        self.confirmer.change_role();
    }

    pub(super) fn apply_settings(&mut self) {
        let min_replicas = settings::MIN_REPLICAS.get() as usize;
        if min_replicas != self.confirmer.min_replicas() {
            self.confirmer.set_min_replicas(min_replicas);
            self.warn_if_uncovered();
            ffi::wake();
        }
    }

    pub(super) fn warn_if_uncovered(&self) {
        let has_replicas = || !Replication::read().replica_offsets.is_empty();
        if !self.is_replica && self.confirmer.min_replicas() == 0 && has_replicas() {
            ffi::warn(
                "replicas are attached and idgen.min-replicas is 0, so a failover can repeat IDs: set it to the number \
                 of replicas that can be promoted, or use IDs with a node field and give each server its own idgen.node-id",
            );
        }
    }
}

fn next_second_ms() -> i64 {
    (ffi::now_ms() / 1000 + 1) * 1000
}
