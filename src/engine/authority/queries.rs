//! What the other parts can ask about this server: its role, its ledger, and whether it may issue.

use super::Authority;
use super::decision::Access;
use super::doubt::Doubt;
use super::forecast;
use super::state::Link;
use crate::engine::model::generator::{Clock, Node, Request, ReserveGeneration};
use crate::engine::model::settings::Settings;
use crate::engine::ports::store::{FileProgress, Found};
use crate::id::definition::Definition;
use crate::id::error::{Cause, Result};
use crate::stored::identity::{LedgerId, LedgerVersion};
use crate::stored::persistent_state::{Role, UsedLedger};

impl Authority {
    pub fn access(&self) -> Access {
        self.access
    }

    pub fn doubt(&self) -> Option<Doubt> {
        self.access.doubt()
    }

    #[inline]
    pub fn is_replica(&self) -> bool {
        self.state.persistent.role == Role::Replica
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    pub fn may_replicate(&self) -> bool {
        !(self.is_replica() || self.is_stopping)
    }

    pub fn has_url(&self) -> bool {
        self.state.link.has_url()
    }

    pub fn has_authority(&self) -> bool {
        self.access.has_authority()
    }

    /// Whether ledger writes go to the table, or wait until it is reached. The table may know more than this server
    /// does.
    pub fn uses_table(&self) -> bool {
        self.state.link != Link::NoUrl && self.doubt().is_none()
    }

    /// The table that takes this server's ledger writes. A replica writes only to release the IDs that it reserved
    /// while it was a primary.
    pub fn table(&self) -> Option<LedgerId> {
        match (self.access, self.state.link.found()) {
            (Access::Table(id), _) => Some(id),
            (Access::Replica, Some(Found::Table(table))) if self.state.can_use(table) => {
                Some(table.id)
            }
            _ => None,
        }
    }

    /// Whether no ledger knows more than this server: its file is the ledger, or its primary uses a local ledger and
    /// has sent the sync-complete marker.
    pub fn knows_every_record(&self) -> bool {
        let has_other_ledger = self
            .state
            .persistent
            .used_ledgers
            .iter()
            .any(|it| !it.ledger_version.is_legacy());
        let has_file_every_record = self.state.persistent.is_marked_as_ledger && !has_other_ledger;
        !self.has_url() && (has_file_every_record || self.hand_over.has_sync_marker())
    }

    pub fn is_filling_table(&self) -> bool {
        self.state.is_filling_table()
    }

    pub fn is_ahead_of_table(&self) -> bool {
        self.state.is_ahead_of_table()
    }

    /// Whether the file was lost while in use, and a restart would not yet find a complete new file.
    pub fn is_file_incomplete(&self, file: FileProgress) -> bool {
        file.losses > 0 && (self.saved_losses < file.losses || file.synced < self.saved_ticket)
    }

    pub fn may_write_ledger(&self) -> bool {
        matches!(self.access, Access::File | Access::Doubt(_)) || self.table().is_some()
    }

    #[inline(always)]
    pub fn reserve_generation(&self) -> ReserveGeneration {
        self.reserve_generation
    }

    #[inline(always)]
    pub fn clock_at(&self, now_ms: i64) -> Clock {
        Clock {
            now_ms,
            fresh_second_ms: self.fresh_second_ms,
        }
    }

    pub fn check_is_primary(&self) -> Result<()> {
        // Redis refuses write commands on a replica by itself, but not with `replica-read-only no`.
        if self.is_replica() {
            return Err(Cause::ReadOnly.error(
                "this server is a replica, and cannot issue IDs or change generators. Send the call to the primary",
            ));
        }
        Ok(())
    }

    /// Whether `request` may take IDs from a range that has already been reserved.
    #[inline(always)]
    pub fn may_use_range(&self, request: &Request, of: &Definition, settings: &Settings) -> bool {
        match self.access {
            Access::Replica => false,
            Access::Doubt(Doubt::Promoted) => self.has_own_node(request, of, settings),
            // A ledger has durably given the range to this process alone, and a later doubt, such as a missing table,
            // does not take that back. A promotion, and data from a ledger that is not covered, do make ranges unsafe.
            // Both end the reserve generation, so no range is left to use.
            _ => true,
        }
    }

    /// Refuses a new range for `request` if this server is in doubt.
    pub fn check_doubt_allows_range(
        &self,
        request: &Request,
        of: &Definition,
        settings: &Settings,
    ) -> Result<()> {
        match self.doubt() {
            Some(Doubt::Promoted) if self.has_own_node(request, of, settings) => Ok(()),
            Some(doubt) => Err(doubt.error()),
            None => Ok(()),
        }
    }

    /// Whether the IDs would contain this server's own node ID, so that it may issue them in spite of its doubt.
    fn has_own_node(&self, request: &Request, of: &Definition, settings: &Settings) -> bool {
        matches!(request.node, Node::Server(_))
            && of.limits().max_node.is_some()
            && self.issues_with_own_node(settings)
    }

    fn issues_with_own_node(&self, settings: &Settings) -> bool {
        self.doubt()
            .is_some_and(|doubt| forecast::issues_with_own_node(&self.state, doubt, settings))
    }

    /// Whether this server has a node ID of its own, but a server with another ledger file has used that ID. The node
    /// ID then does not let this server issue IDs after a promotion.
    pub fn is_node_id_used_elsewhere(&self, settings: &Settings) -> bool {
        let persistent = &self.state.persistent;
        settings.has_own_node_id
            && !persistent
                .node_users
                .is_only_user(settings.node_id, persistent.lineage)
    }

    /// Whether `failover-skip` applies.
    pub fn skips_ahead(&self, settings: &Settings) -> bool {
        !self.is_stopping
            && self
                .doubt()
                .is_some_and(|doubt| forecast::skips_ahead(&self.state, doubt, settings))
    }

    /// Whether this replica has to tell a FAILOVER from other promotions. With local ledgers, a FAILOVER hands the
    /// authority over. With the SQL ledger and listed keys, the new primary waits for the old primary to release the
    /// unused IDs of its counters.
    pub fn awaits_hand_over(&self) -> bool {
        let has_counters = !self.state.persistent.listed.is_empty();
        self.is_replica()
            && self
                .state
                .persistent
                .primary
                .is_some_and(|it| !it.has_url || has_counters)
    }

    /// Whether only one of this replica and its primary has a URL.
    pub fn differs_from_primary_in_url(&self) -> bool {
        self.is_replica()
            && self
                .state
                .persistent
                .primary
                .is_some_and(|it| it.has_url != self.has_url())
    }

    pub fn file_version(&self) -> LedgerVersion {
        self.state.file_version()
    }

    pub fn used_ledgers(&self) -> &[UsedLedger] {
        &self.state.persistent.used_ledgers
    }

    /// Whether the last primary that this server has heard from could issue IDs.
    pub fn primary_had_authority(&self) -> bool {
        self.state
            .persistent
            .primary
            .is_some_and(|it| it.has_authority)
    }

    /// The table at the URL, whether or not this server may use it.
    pub fn table_found(&self) -> Option<LedgerId> {
        match self.state.link.found() {
            Some(Found::Table(table)) => Some(table.id),
            _ => None,
        }
    }

    /// How many announcements have come from a primary since the start.
    pub fn announcements(&self) -> u64 {
        self.announcements
    }

    pub fn has_heard_of_primary(&self) -> bool {
        self.state.persistent.primary.is_some()
    }

    /// Whether the file is the ledger, and has yet to be checked against data from before 2.0.
    pub fn must_check_file(&self) -> bool {
        self.state.persistent.is_marked_as_ledger && self.state.lists_used_legacy_ledger()
    }
}
