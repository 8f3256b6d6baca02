//! Replies that wait for confirmation: held for a client that can block, inline for one that cannot.

use std::time::{Duration, Instant};

use super::answer::Answer;
use super::ffi::{self, Blocked, Ctx};
use super::table::Slot;
use super::{Module, settings};
use crate::core::Ticket;
use crate::core::error::{Cause, Result};

/// The entries that one step of a walk over the table visits, and the pause after it.
pub const WALK_STEP: usize = 2000;
const WALK_PAUSE: Duration = Duration::from_millis(1);

pub struct Hold {
    client: Blocked,
    answer: Answer,
    ticket: Ticket,
    deadline: Instant,
}

impl Module {
    /// `true` if the generator's published state is confirmed, `false` if the reply must be held.
    /// MULTI and scripts cannot be held: for them this waits for the ledger, or refuses.
    pub(super) fn confirm_unless_held(&mut self, ctx: Ctx, slot: Slot) -> Result<bool> {
        let ticket = self.table.entry(slot).generator.ticket();
        if self.confirmer.has_confirmed(ticket) {
            return Ok(true);
        }
        if ctx.can_block() {
            return Ok(false);
        }
        if self.confirmer.min_replicas() > 0 {
            return Err(Cause::Replicas.error(
                "not confirmed: MULTI and scripts cannot wait for replicas; the confirmation has started, so retry",
            ));
        }
        self.stats.inline_waits += 1;
        self.ledger.flush(settings::timeout());
        self.confirmer.refresh(&self.ledger);
        if !self.confirmer.has_confirmed(ticket) {
            return Err(self
                .confirmer
                .why_unconfirmed(&self.ledger, ticket.unwrap_or(Ticket::MAX)));
        }
        Ok(true)
    }

    /// Blocks the client until the generator's published state is confirmed.
    pub(super) fn hold(&mut self, ctx: Ctx, slot: Slot, answer: Answer) {
        let deadline = Instant::now() + settings::timeout();
        self.holds.push(Hold {
            client: ctx.block(),
            answer,
            ticket: self
                .table
                .entry(slot)
                .generator
                .ticket()
                .unwrap_or(Ticket::MAX),
            deadline,
        });
        self.stats.held_replies += 1;
        self.ledger.hurry();
        self.alarm.ring_by(deadline);
    }

    /// Does whatever is due. The ledger's thread and the alarm cause this call; it replicates nothing,
    /// because it also runs in the middle of a long script or a load.
    pub(super) fn pump(&mut self) {
        self.alarm.reset();
        self.confirmer.refresh(&self.ledger);
        let (now, confirmed) = (Instant::now(), self.confirmer.progress().confirmed);
        let is_over = |hold: &mut Hold| hold.ticket <= confirmed || hold.deadline <= now;
        for hold in self.holds.extract_if(.., is_over) {
            if hold.ticket <= confirmed {
                hold.client.release(Ok(hold.answer));
            } else {
                self.stats.timeouts += 1;
                (hold.client).release(Err(self
                    .confirmer
                    .why_unconfirmed(&self.ledger, hold.ticket)));
            }
        }
        if let Some(deadline) = self.holds.iter().map(|hold| hold.deadline).min() {
            self.alarm.ring_by(deadline);
        }
        self.watch_ledger();
        if self.table.walk_lead(WALK_STEP) {
            self.alarm.ring_by(now + WALK_PAUSE);
        }
        self.schedule();
    }

    pub(super) fn step_barrier(&mut self, ctx: Ctx) {
        self.confirmer.step_barrier(ctx);
        self.schedule();
    }

    /// Sets the timer and the alarm that waiting for replicas needs.
    pub(super) fn schedule(&mut self) {
        if self.confirmer.claim_timer() {
            ffi::soon(self);
        }
        if let Some(time) = self.confirmer.next_poll() {
            self.alarm.ring_by(time);
        }
    }

    pub(super) fn refuse_holds(&mut self, reason: &str) {
        for hold in self.holds.drain(..) {
            hold.client.release(Err(Cause::Replicas.error(reason)));
        }
    }
}
