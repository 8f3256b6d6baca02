//! Keeping an eye on the ledger: logging its faults, and refilling a file that was lost.

use std::sync::Arc;

use super::waiting::WALK_STEP;
use super::{Module, ffi};
use crate::core::Ticket;
use crate::ledger::Health;

/// What the server's thread has seen of the ledger's health.
#[derive(Default)]
pub struct LedgerWatch {
    failure: Option<Arc<str>>,
    losses: u64,
    /// Where the walk that writes every record to a new file goes on.
    refill: Option<usize>,
    /// The last write of that walk.
    refill_ticket: Ticket,
    has_checked_dataset: bool,
}

impl LedgerWatch {
    pub fn status(&self, health: &Health) -> &'static str {
        let is_refilled = health.losses == self.losses
            && self.refill.is_none()
            && health.synced >= self.refill_ticket;
        match health.failure {
            Some(_) => "failing",
            None if is_refilled => "ok",
            None => "refilling",
        }
    }
}

impl Module {
    pub(super) fn warn_if_ledger_is_new(&mut self) {
        let is_first_load = !std::mem::replace(&mut self.ledger_watch.has_checked_dataset, true);
        if is_first_load && self.ledger.was_created() && self.table.live() > 0 {
            ffi::warn(&format!(
                "the ledger {} is new, but the dataset already has generators. If the dataset is older than their \
                 last use they will repeat IDs: IDGEN.ADVANCE each past the highest ID in use",
                self.ledger.shown_path()
            ));
        }
    }

    /// Logs what has changed, and refills a file that was lost, as fast as it takes the records.
    pub(super) fn watch_ledger(&mut self) {
        let (health, watch) = (self.ledger.health(), &mut self.ledger_watch);
        let backlog = self.ledger.backlog(&health);
        if health.failure != watch.failure {
            match &health.failure {
                Some(failure) => ffi::warn(failure),
                None => ffi::notice("the ledger works again"),
            }
            watch.failure = health.failure;
        }
        if health.losses != watch.losses {
            ffi::warn(&format!(
                "the ledger {} was deleted or replaced while in use: writing every generator to it again",
                self.ledger.shown_path()
            ));
            (watch.losses, watch.refill) = (health.losses, Some(0));
        }
        if let Some(start) = watch.refill
            && backlog < WALK_STEP as u64
        {
            watch.refill = Some(start + WALK_STEP).filter(|&next| next < self.table.len());
            for slot in self.table.slots(start, WALK_STEP) {
                self.write_whole(slot);
            }
            self.ledger_watch.refill_ticket = self.ledger.next_ticket() - 1;
        }
    }
}
