//! Collects evidence about ledgers from loaded data, from a primary and from the database. The evidence takes effect at
//! the next `update_access`.

use super::Authority;
use super::hand_over::HandOver;
use super::state::Link;
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::Found;
use crate::stored::identity::LedgerVersion;
use crate::stored::message::Announcement;
use crate::stored::persistent_state::{Evidence, Role};
use crate::stored::site::Site;

impl Authority {
    /// Notes the ledgers that this server's own RDB or AOF names. A version that the file does not cover becomes a used
    /// ledger. This is where a file that is older than the data is noticed: `decide` does not repeat the comparison.
    pub fn note_data(&mut self, ledger_versions: impl Iterator<Item = LedgerVersion>) {
        let evidence = match self.state.persistent.role {
            Role::Replica => Evidence::Primary,
            _ => Evidence::Data,
        };
        for ledger_version in ledger_versions {
            let is_covered = self.state.file_version().covers(ledger_version)
                || self.state.persistent.taken_over.covers(ledger_version);
            if !is_covered
                && self
                    .state
                    .persistent
                    .add_used_ledger(ledger_version, evidence)
            {
                self.end_reserve_generation();
                // This data has not come from the primary, so the primary's sync-complete marker does not cover it.
                self.hand_over.void();
            }
        }
    }

    /// Notes the ledgers that this replica's primary names in the replication stream.
    pub fn note_stream(&mut self, ledger_versions: impl Iterator<Item = LedgerVersion>) {
        ledger_versions.for_each(|ledger_version| {
            _ = self
                .state
                .persistent
                .add_used_ledger(ledger_version, Evidence::Primary)
        });
    }

    pub fn note_announcement(&mut self, announcement: &Announcement, driver: &mut dyn Driver) {
        // Only a primary that issues IDs from its local ledger has an authority to hand over.
        if !announcement
            .primary
            .is_some_and(|it| it.has_authority && !it.has_url)
        {
            self.hand_over.void();
        }
        self.state.take_announcement(announcement);
        self.announcements += 1;
        if self.table().is_none() {
            self.look_again(driver);
        }
    }

    pub fn hand_over(&mut self) -> &mut HandOver {
        &mut self.hand_over
    }

    /// Ends the check of data from before 2.0. Such data names no ledger, so it counts as another ledger's data only if
    /// it has generators that this server's ledger has never known.
    pub fn note_checked(&mut self, has_unknown_generators: bool, driver: &mut dyn Driver) {
        self.state
            .persistent
            .used_ledgers
            .retain(|it| !it.ledger_version.is_legacy());
        if has_unknown_generators {
            self.state
                .persistent
                .add_unknown_ledger(Evidence::UnknownGenerators, driver.random());
        }
    }

    pub fn note_found(&mut self, found: Found, site: Option<Site>) {
        if self.state.link.has_url() {
            self.state.link = Link::Reached(found);
            self.state.site = site;
        }
    }

    pub(super) fn look_again(&self, driver: &mut dyn Driver) {
        if let Some(table) = driver.table() {
            table.look_again();
        }
    }
}
