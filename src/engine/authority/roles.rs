//! Demotion, promotion, IDGEN.RESUME and shutdown. Each takes effect at the next `update_access`.

use super::decision::Access;
use super::hand_over::FailoverRequest;
use super::state::{Link, Promotion};
use super::{Authority, next_second_ms};
use crate::engine::ports::driver::{Driver, Now};
use crate::engine::ports::store::Found;
use crate::stored::identity::{LedgerId, LedgerVersion, Stage};
use crate::stored::persistent_state::{Evidence, Role};

impl Authority {
    /// Makes every generator forget the ranges that it has reserved.
    pub fn end_reserve_generation(&mut self) {
        self.reserve_generation += 1;
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
    }

    /// The file stops being a ledger, because the new primary will issue IDs that this file does not know. The caller
    /// must sync that before the server goes on.
    pub fn note_demotion(&mut self, now: Now) {
        if self.state.persistent.is_marked_as_ledger && self.state.last_file_write > 0 {
            self.state
                .persistent
                .add_used_ledger(self.state.file_version(), Evidence::Own);
        }
        // A server that uses the SQL ledger first releases its unused IDs. `Release` ends the reserve generation after
        // that.
        if !matches!(self.access, Access::Table(_) | Access::Replica) {
            self.end_reserve_generation();
        }
        if self.state.persistent.role == Role::Primary {
            self.state.persistent.primary = None;
        }
        self.state.persistent.is_marked_as_ledger = false;
        // REPLICAOF on a server that is already a replica is no change of role, so its proof for a hand-over stays.
        if std::mem::replace(&mut self.state.persistent.role, Role::Replica) != Role::Replica {
            self.note_new_role(now);
        }
    }

    /// `request` is there if a FAILOVER has caused the promotion.
    pub fn note_promotion(&mut self, request: Option<FailoverRequest>, driver: &mut dyn Driver) {
        let offset = driver.replication().offset;
        let has_handed_over =
            request.is_some_and(|request| self.hand_over.is_complete(&request, offset));
        self.state
            .set_promoted_role(Promotion::with_hand_over_if(has_handed_over));
        // What this server found at the URL as a replica may be out of date: the table may have been created since. So
        // it looks again before it decides that it is in doubt.
        if self.table().is_none() {
            if self.state.link.found().is_some() {
                self.state.link = Link::Connecting;
            }
            self.look_again(driver);
        }
        self.end_reserve_generation();
        self.note_new_role(driver.now());
    }

    /// IDGEN.RESUME: the operator declares that this server's records cover every used ledger.
    pub fn resume(&mut self, driver: &mut dyn Driver) {
        self.state.make_file_the_ledger();
        self.state
            .persistent
            .taken_over
            .extend([self.state.file_version()]);
        // The file gets a new identity. A table that covers the old identity then does not pass for having the records
        // that the operator has raised.
        self.state.persistent.file = LedgerId(driver.random());
        match self.state.link.found() {
            // The server joins an open table. Any other table is marked as left, and is then filled anew under a new
            // identity. That lets the other servers tell a copy of a table from its original.
            Some(Found::Table(table))
                if table.stage == Stage::Open && !self.state.is_table_a_copy() =>
            {
                self.state
                    .persistent
                    .add_used_ledger(LedgerVersion::Table(table.id), Evidence::Own);
            }
            Some(Found::Table(table)) => self
                .state
                .persistent
                .taken_over
                .extend([LedgerVersion::Table(table.id)]),
            _ => {}
        }
        self.end_reserve_generation();
    }

    fn note_new_role(&mut self, now: Now) {
        self.hand_over.void();
        self.fresh_second_ms = next_second_ms(now);
    }
}
