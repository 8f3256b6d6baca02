//! Applies the rule in `decision`, and carries out what the rule asks for.

use super::decision::{self, Access, Situation, TableRequest};
use super::doubt::Doubt;
use super::forecast;
use super::state::Link;
use super::{Authority, AuthorityInputs};
use crate::engine::model::settings::Settings;
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::Urgency;
use crate::stored::identity::{Identity, LedgerId, LedgerVersion};

impl Authority {
    /// Decides again whether this server may issue IDs. Saves and logs what has changed.
    pub fn update_access(
        &mut self,
        inputs: AuthorityInputs,
        settings: &Settings,
        driver: &mut dyn Driver,
    ) {
        let progress = driver.file().progress();
        self.state.last_file_write = progress.last_write;
        self.end_outdated_move(driver);
        let situation = self.situation(inputs, settings);
        let (mut access, request) = decision::decide_and_apply(&mut self.state, situation);
        if let Some(request) = request {
            self.ask_database(request, driver);
        }
        let issues_with_own_node =
            |doubt| forecast::issues_with_own_node(&self.state, doubt, settings);
        let may_issue = access.has_authority() || access.doubt().is_some_and(issues_with_own_node);
        if inputs.has_generators && may_issue {
            let persistent = &mut self.state.persistent;
            persistent
                .node_users
                .add(settings.node_id, persistent.lineage);
        }
        self.state.note_site();
        self.save(inputs, driver);
        if !inputs.is_loading {
            self.allow_move_once_noted(driver);
        }
        if matches!(access, Access::Table(_)) && progress.synced < self.new_table_ticket {
            access = Access::Pending;
        }
        let before = std::mem::replace(&mut self.access, access);
        match (before, access) {
            _ if before == access => return,
            (_, Access::Doubt(doubt)) => driver.warn(&doubt.to_string()),
            (Access::Doubt(_), _) => driver.notice("this server is no longer in doubt"),
            _ => {}
        }
        // In this doubt, the server reserves ranges that are safe only for IDs with its own node ID in them. No range
        // may be carried into that doubt or out of it.
        if [before, access].contains(&Access::Doubt(Doubt::Promoted)) {
            self.end_reserve_generation();
        }
    }

    pub(super) fn situation(&self, inputs: AuthorityInputs, settings: &Settings) -> Situation {
        Situation {
            is_loading: inputs.is_loading,
            has_names: inputs.has_names,
            has_generators: inputs.has_generators,
            holds_first_start: settings.holds_first_start,
            complete_table: match self.access {
                Access::Table(id) if inputs.is_table_complete => Some(id),
                _ => None,
            },
        }
    }

    /// Does nothing while an earlier request is under way.
    fn ask_database(&mut self, request: TableRequest, driver: &mut dyn Driver) {
        let Link::Reached(found) = self.state.link.clone() else {
            return;
        };
        let identity = match request {
            TableRequest::Open(identity) => identity,
            TableRequest::Make {
                stage,
                predecessors,
            } => Identity {
                id: LedgerId(driver.random()),
                stage,
                predecessors,
            },
        };
        let table = driver.table().expect("a server with a URL has a table");
        table.set_identity(found.clone(), identity);
        self.state.link = Link::SettingIdentity(found);
    }

    fn save(&mut self, inputs: AuthorityInputs, driver: &mut dyn Driver) {
        if self.state.persistent == self.saved && inputs.losses_fixed == self.saved_losses {
            return;
        }
        let before = std::mem::replace(&mut self.saved, self.state.persistent.clone());
        self.saved_losses = inputs.losses_fixed;
        let file = driver.file();
        self.saved_ticket = file.save_persistent_state(self.saved.clone(), self.saved_losses);
        let is_new = |ledger_version: LedgerVersion| {
            before
                .used_ledgers
                .iter()
                .all(|it| it.ledger_version != ledger_version)
        };
        let mut ledger_versions = self.saved.used_ledgers.iter().map(|it| it.ledger_version);
        if ledger_versions.any(|ledger_version| ledger_version.is_table() && is_new(ledger_version))
        {
            self.new_table_ticket = self.saved_ticket;
            file.submit(Urgency::Awaited);
        }
    }
}
