//! What this server tells its replicas and its RDB about itself, and what a replica would make of that.

use super::forecast::Forecast;
use super::state::AuthorityState;
use super::{AuthorityInputs, Right};
use crate::engine::model::settings::Settings;
use crate::engine::ports::driver::Driver;
use crate::stored::identity::{LedgerId, Marks};
use crate::stored::message::Announcement;
use crate::stored::standing::{LastPrimary, Standing};

impl Right {
    /// The ledgers that this server's IDs have come from.
    pub fn marks(&self) -> Marks {
        // Data with no mark would pass for a first start elsewhere, so a server in doubt gives its file's at least.
        let knows_no_other = self.state.standing.sources.is_empty() && !self.uses_table();
        let own = (self.state.standing.is_ledger || knows_no_other).then(|| self.state.file_mark());
        let sources = self.state.standing.sources.iter().map(|source| source.mark);
        own.into_iter().chain(sources).collect()
    }

    pub fn announcement(&self, settings: &Settings) -> Announcement {
        let own = LastPrimary {
            node_id: settings.node_id,
            has_url: self.has_url(),
            has_right: self.has_right(),
        };
        Announcement {
            marks: self.marks(),
            taken_over: self.state.standing.taken_over.clone(),
            served: self.state.standing.served.clone(),
            newly_served: self.state.standing.newly_served.clone(),
            node_users: self.state.standing.node_users.clone(),
            site: self.state.standing.site,
            is_whole: !self.is_replica() || self.hand_over.is_whole(),
            primary: if self.is_replica() {
                self.state.standing.primary
            } else {
                Some(own)
            },
        }
    }

    /// What this replica would do if it were promoted now.
    pub fn forecast_as_replica(
        &self,
        facts: AuthorityInputs,
        settings: &Settings,
        driver: &dyn Driver,
    ) -> Forecast {
        let is_vouched_for = self.hand_over.is_vouched_for_by(&driver.replication().id);
        Forecast::of(
            &self.state,
            is_vouched_for,
            self.situation(facts, settings),
            settings,
        )
    }

    /// The same for a replica of this primary that has the same settings, and all that it has been sent.
    pub fn forecast_for_replicas(
        &self,
        has_vouched: bool,
        facts: AuthorityInputs,
        settings: &Settings,
    ) -> Forecast {
        let mut replica = AuthorityState {
            standing: Standing::new(LedgerId(!self.state.standing.file.0)),
            link: self.state.link.clone(),
            site: self.state.site,
            last_file_claim: 0,
        };
        replica.take_announcement(&self.announcement(settings));
        Forecast::of(
            &replica,
            has_vouched,
            self.situation(facts, settings),
            settings,
        )
    }
}
