//! Which published tickets are confirmed: synced to the ledger, and acknowledged by `min-replicas`.

use std::time::{Duration, Instant};

use super::ffi::{self, Ctx, Replication};
use super::settings;
use crate::core::Ticket;
use crate::core::acks::Acks;
use crate::core::error::{Cause, Error, Result};
use crate::core::generator::Progress;
use crate::ledger::Ledger;

/// Acknowledgements are polled at a quarter of the time waited so far, within these limits.
const MIN_POLL: Duration = Duration::from_micros(200);
const MAX_POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Confirmer {
    progress: Progress,
    min_replicas: usize,
    published: Ticket,
    acks: Acks,
    /// The last ticket before the last barrier.
    behind_barrier: Ticket,
    timer_set_at: Option<Instant>,
    /// An unconfirmed ticket, and since when it has been so.
    watched: Option<(Ticket, Instant)>,
}

impl Confirmer {
    #[inline]
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub fn min_replicas(&self) -> usize {
        self.min_replicas
    }

    pub fn has_confirmed(&self, ticket: Option<Ticket>) -> bool {
        ticket.is_some_and(|ticket| ticket <= self.progress.confirmed)
    }

    pub fn set_min_replicas(&mut self, min_replicas: usize) {
        self.min_replicas = min_replicas;
        self.progress.forget_confirmations();
    }

    pub fn change_role(&mut self) {
        self.progress.forget_cursors();
        // Nothing waits for the old role's tickets any more.
        self.acks.waive_through(self.published);
        self.watched = None;
    }

    pub fn note_published(&mut self, ticket: Ticket) {
        self.published = ticket;
        self.watched.get_or_insert_with(|| (ticket, Instant::now()));
    }

    pub fn refresh(&mut self, ledger: &Ledger) {
        if self.min_replicas == 0 {
            self.acks.waive_through(self.published);
        } else if self.acks.has_checkpoint() {
            (self.acks).observe(&Replication::read().replica_offsets, self.min_replicas);
        }
        self.progress.confirmed = ledger.health().synced.min(self.acks.acknowledged());
        if self.has_confirmed(self.watched.map(|watched| watched.0)) {
            let is_waiting = self.progress.confirmed < self.published;
            self.watched = is_waiting.then(|| (self.published, Instant::now()));
        }
    }

    /// Refuses while confirmation is known to be failing, so that retries burn no IDs.
    pub fn check_health(&self, ledger: &Ledger) -> Result<()> {
        let is_overdue =
            (self.watched).is_some_and(|(_, since)| since.elapsed() >= settings::timeout());
        if is_overdue || ledger.health().failure.is_some() || self.missing_replicas().is_some() {
            return Err(self.why_unconfirmed(ledger, self.watched.map_or(0, |watched| watched.0)));
        }
        Ok(())
    }

    pub fn why_unconfirmed(&self, ledger: &Ledger, ticket: Ticket) -> Error {
        let (health, needed) = (ledger.health(), self.min_replicas);
        if let Some(failure) = health.failure {
            Cause::Ledger.error(format!("not confirmed: {failure}"))
        } else if let Some(online) = self.missing_replicas() {
            Cause::Replicas.error(format!(
                "not confirmed: idgen.min-replicas is {needed}, and the replicas online are {online}; retry when more are"
            ))
        } else if health.synced < ticket || needed == 0 {
            Cause::Ledger.error("not confirmed: the ledger has not synced within idgen.timeout-ms; check its disk, and retry")
        } else {
            Cause::Replicas.error(format!(
                "not confirmed: fewer replicas than idgen.min-replicas ({needed}) have acknowledged in time; check them, and retry"
            ))
        }
    }

    /// When to look for acknowledgements again, if any are awaited.
    pub fn next_poll(&self) -> Option<Instant> {
        let (_, since) = self.watched.filter(|_| self.awaits_replicas())?;
        Some(Instant::now() + (since.elapsed() / 4).clamp(MIN_POLL, MAX_POLL))
    }

    /// Whether to set a timer for [`Self::step_barrier`]. Timers follow the wall clock and stall when
    /// it steps back, so one that has not fired is replaced.
    pub fn claim_timer(&mut self) -> bool {
        let is_due =
            self.needs_barrier() && self.timer_set_at.is_none_or(|at| at.elapsed() >= MAX_POLL);
        if is_due {
            self.timer_set_at = Some(Instant::now());
        }
        is_due
    }

    /// Takes the checkpoint of the last barrier, and sends the next, at which the replicas acknowledge
    /// it. The offset includes a barrier only after the callback that sent it has returned.
    pub fn step_barrier(&mut self, ctx: Ctx) {
        if !self.needs_barrier() || ffi::is_paused() || self.missing_replicas().is_some() {
            return;
        }
        self.timer_set_at = None;
        if self.behind_barrier > self.acks.acknowledged() {
            (self.acks).set_checkpoint(self.behind_barrier, Replication::read().offset);
        }
        ctx.replicate_barrier();
        self.behind_barrier = self.published;
    }

    fn needs_barrier(&self) -> bool {
        self.awaits_replicas() && !self.acks.has_checkpoint()
    }

    /// Never true on a replica, which publishes nothing.
    fn awaits_replicas(&self) -> bool {
        self.min_replicas > 0 && self.acks.acknowledged() < self.published
    }

    /// The number of replicas online, if that is too few.
    fn missing_replicas(&self) -> Option<usize> {
        let online = || Replication::read().replica_offsets.len();
        ((self.min_replicas > 0).then(online)).filter(|&online| online < self.min_replicas)
    }
}
