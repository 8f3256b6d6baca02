//! What this server says about its ledgers to its replicas and in its RDB, and what a promoted replica would then do.

use super::forecast::Forecast;
use super::state::AuthorityState;
use super::{Authority, AuthorityInputs};
use crate::engine::model::settings::Settings;
use crate::engine::ports::driver::Driver;
use crate::stored::identity::{LedgerId, LedgerVersions};
use crate::stored::message::Announcement;
use crate::stored::persistent_state::{LastPrimary, PersistentState};

impl Authority {
    /// The ledgers that this server's IDs have come from.
    pub fn ledger_versions(&self) -> LedgerVersions {
        // A server that loads data which names no ledger would take that for a first start. So a server in doubt that
        // knows no ledger at least names its own file.
        let knows_no_other = self.state.persistent.used_ledgers.is_empty() && !self.uses_table();
        let own = (self.state.persistent.is_marked_as_ledger || knows_no_other)
            .then(|| self.state.file_version());
        let used_ledgers = self
            .state
            .persistent
            .used_ledgers
            .iter()
            .map(|used| used.ledger_version);
        own.into_iter().chain(used_ledgers).collect()
    }

    pub fn announcement(&self, settings: &Settings) -> Announcement {
        let own = LastPrimary {
            node_id: settings.node_id,
            has_url: self.has_url(),
            has_authority: self.has_authority(),
        };
        Announcement {
            ledger_versions: self.ledger_versions(),
            taken_over: self.state.persistent.taken_over.clone(),
            listed: self.state.persistent.listed.clone(),
            newly_listed: self.state.persistent.newly_listed.clone(),
            node_users: self.state.persistent.node_users.clone(),
            site: self.state.persistent.site,
            has_all_records: !self.is_replica() || self.hand_over.has_all_records(),
            primary: if self.is_replica() {
                self.state.persistent.primary
            } else {
                Some(own)
            },
        }
    }

    /// What this replica would do if it were promoted now.
    pub fn forecast_as_replica(
        &self,
        inputs: AuthorityInputs,
        settings: &Settings,
        driver: &dyn Driver,
    ) -> Forecast {
        let is_synced = self.hand_over.has_sync_marker_of(&driver.replication().id);
        Forecast::of(
            &self.state,
            is_synced,
            self.situation(inputs, settings),
            settings,
        )
    }

    /// What a replica of this primary would do if it were promoted now. Assumes that the replica has the same settings,
    /// and has received all that was sent.
    pub fn forecast_for_replicas(
        &self,
        has_sent_sync_marker: bool,
        inputs: AuthorityInputs,
        settings: &Settings,
    ) -> Forecast {
        let mut replica = AuthorityState {
            persistent: PersistentState::new(LedgerId(!self.state.persistent.file.0)),
            link: self.state.link.clone(),
            site: self.state.site,
            last_file_write: 0,
        };
        replica.take_announcement(&self.announcement(settings));
        Forecast::of(
            &replica,
            has_sent_sync_marker,
            self.situation(inputs, settings),
            settings,
        )
    }
}
