//! The counters, and `INFO idgen`.

use super::Module;
use super::ffi::{Ctx, InfoSection, Replication};
use crate::core::error::{Cause, Error};

#[derive(Default)]
pub struct Stats {
    ids_issued: u64,
    pub reservations: u64,
    pub held_replies: u64,
    pub inline_waits: u64,
    pub timeouts: u64,
    refusals: [u64; Cause::ALL.len()],
}

impl Stats {
    #[inline]
    pub fn note_issued(&mut self, ids: u64) {
        self.ids_issued = self.ids_issued.wrapping_add(ids);
    }
}

impl Module {
    #[cold]
    pub(super) fn refuse(&mut self, ctx: Ctx, error: &Error) {
        self.stats.refusals[error.cause as usize] += 1;
        ctx.reply_error(error);
    }

    pub(super) fn report(&self, info: &InfoSection) {
        let (stats, health) = (&self.stats, self.ledger.health());
        info.field("generators", self.table.live());
        info.field("dropped_names", self.table.len() - self.table.live());
        info.field("ids_issued", stats.ids_issued);
        info.field("reservations", stats.reservations);
        info.field("held_replies", stats.held_replies);
        info.field("held_replies_now", self.holds.len());
        info.field("inline_waits", stats.inline_waits);
        info.field("timeouts", stats.timeouts);
        for (cause, name) in Cause::ALL {
            info.field(&format!("refused_{name}"), stats.refusals[cause as usize]);
        }
        info.field("ledger_status", self.ledger_watch.status(&health));
        info.field("ledger_bytes", health.file_bytes);
        info.field("ledger_commits", health.commits);
        info.field("ledger_queued_writes", self.ledger.backlog(&health));
        info.field("ledger_last_sync_unix_ms", health.last_sync_unix_ms);
        info.field("ledger_last_sync_us", health.last_sync_took.as_micros());
        info.field(
            "max_clock_lead_ms",
            (self.table.reached_ms() - self.clock().now_ms).max(0),
        );
        info.field("failover", self.failover_cover());
    }

    fn failover_cover(&self) -> &'static str {
        let online = Replication::read().replica_offsets.len();
        match self.confirmer.min_replicas() {
            _ if self.is_replica => "replica",
            0 if online == 0 => "no_replicas",
            0 => "uncovered",
            needed if online < needed => "too_few_replicas",
            needed if online > needed => "partly_covered",
            _ => "covered",
        }
    }
}
