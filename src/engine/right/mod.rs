//! May this server issue, and from which ledger?
//!
//! `decision` has the rule. [`Right`] gathers the evidence for it, keeps that in the file so that a doubt outlasts a
//! restart, and carries out what the rule asks for.

mod decision;
mod doubt;
mod forecast;
mod hand_over;
mod moves;
mod state;

pub use decision::Access;
#[cfg(test)]
pub use doubt::Advice;
pub use doubt::Doubt;
pub use forecast::{Forecast, Outcome};
pub use hand_over::FailoverRequest;
pub use moves::plan_move;

use super::driver::{Driver, Now};
use super::generator::{Clock, Node, Request, Term};
use super::settings::Settings;
use super::store::{FileProgress, Found, Ticket};
use crate::id::definition::Definition;
use crate::id::error::{Cause, Result};
use crate::stored::identity::{Identity, LedgerId, Mark, Marks, Stage};
use crate::stored::message::Announcement;
use crate::stored::site::Site;
use crate::stored::standing::{Evidence, LastPrimary, Role, ServedKeys, Source, Standing};
use decision::{Situation, TableRequest};
use hand_over::HandOver;
use state::{Link, State};

/// What a decision needs to know of the other parts.
#[derive(Clone, Copy)]
pub struct Facts {
    pub is_loading: bool,
    pub has_names: bool,
    pub has_generators: bool,
    /// The file can be deleted while in use. This counts the times that its replacement has been sent every record.
    pub losses_mended: u64,
    /// Whether the table has every record of this server's.
    pub is_table_complete: bool,
}

pub struct Right {
    state: State,
    access: Access,
    /// Whether the settings have a URL. During a move, the state's link still leads to the old table.
    is_url_set: bool,
    /// The standing and the `losses_mended` that were last queued for the file, and the ticket of that write.
    saved: Standing,
    saved_losses: u64,
    saved_by: Ticket,
    /// The write that notes a new table in the file. No ID comes from that table before it is synced.
    table_noted: Ticket,
    hand_over: HandOver,
    announcements: u64,
    is_stopping: bool,
    term: Term,
    /// The second after this server started or changed its role.
    fresh_second_ms: i64,
}

impl Right {
    /// `is_copy` if the file is not the one that has saved `standing`.
    pub fn start(
        mut standing: Standing,
        is_copy: bool,
        has_url: bool,
        driver: &mut dyn Driver,
    ) -> Self {
        let saved = standing.clone();
        standing.unfinished_move.take_if(|_| is_copy);
        let mut state = State {
            link: Link::new(has_url || standing.unfinished_move.is_some()),
            standing,
            site: None,
            last_file_claim: driver.file().progress().last_claim,
        };
        if is_copy {
            // A copy that was only ever a table's client has nothing that the table lacks.
            if state.standing.is_ledger || !has_url && !state.has_table_source() {
                state
                    .standing
                    .add_source(state.file_mark(), Evidence::CopiedFile);
            }
            state.standing.is_ledger = false;
            state.standing.file = LedgerId(driver.random());
            state.standing.lineage = state.standing.file;
        }
        if state.standing.role == Role::Replica {
            state.promote(false);
        }
        Self {
            state,
            access: Access::Pending,
            is_url_set: has_url,
            saved,
            saved_losses: 0,
            saved_by: 0,
            table_noted: 0,
            hand_over: HandOver::default(),
            announcements: 0,
            is_stopping: false,
            term: 1,
            fresh_second_ms: next_second_ms(driver.now()),
        }
    }

    pub fn access(&self) -> Access {
        self.access
    }

    pub fn doubt(&self) -> Option<Doubt> {
        self.access.doubt()
    }

    #[inline]
    pub fn is_replica(&self) -> bool {
        self.state.standing.role == Role::Replica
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

    pub fn has_right(&self) -> bool {
        self.access.has_right()
    }

    /// Whether calls wait for the table, which may know more than this server does.
    pub fn uses_table(&self) -> bool {
        self.state.link != Link::NoUrl && self.doubt().is_none()
    }

    /// The table that takes this server's claims. A replica's only claims hand back what it won as a primary.
    pub fn table(&self) -> Option<LedgerId> {
        match (self.access, self.state.link.found()) {
            (Access::Table(id), _) => Some(id),
            (Access::Replica, Some(Found::Table(table))) if self.state.fits(table) => {
                Some(table.id)
            }
            _ => None,
        }
    }

    /// Whether no ledger knows more than this server: its file is the ledger, or its primary's has vouched for it.
    pub fn knows_every_record(&self) -> bool {
        let has_other_source = self
            .state
            .standing
            .sources
            .iter()
            .any(|it| !it.mark.is_earlier());
        let is_ledger = self.state.standing.is_ledger && !has_other_source;
        !self.has_url() && (is_ledger || self.hand_over.has_voucher())
    }

    pub fn is_filling_table(&self) -> bool {
        self.state.is_filling_table()
    }

    pub fn is_ahead_of_table(&self) -> bool {
        self.state.is_ahead_of_table()
    }

    /// Whether the file has been lost in use, and would not yet be taken for whole at a start.
    pub fn is_file_incomplete(&self, file: FileProgress) -> bool {
        file.losses > 0 && (self.saved_losses < file.losses || file.synced < self.saved_by)
    }

    pub fn may_claim(&self) -> bool {
        matches!(self.access, Access::File | Access::Doubt(_)) || self.table().is_some()
    }

    #[inline(always)]
    pub fn term(&self) -> Term {
        self.term
    }

    #[inline(always)]
    pub fn clock_at(&self, now_ms: i64) -> Clock {
        Clock {
            now_ms,
            fresh_second_ms: self.fresh_second_ms,
        }
    }

    pub fn check_is_primary(&self) -> Result<()> {
        // The server itself refuses these commands only on a read-only replica.
        if self.is_replica() {
            return Err(Cause::ReadOnly
                .error("a replica cannot issue IDs or change generators: use the primary"));
        }
        Ok(())
    }

    /// Whether `request` may take IDs of a range that has been won already.
    #[inline(always)]
    pub fn may_use_range(&self, request: &Request, of: &Definition, settings: &Settings) -> bool {
        match self.access {
            Access::Replica => false,
            Access::Doubt(Doubt::Promoted) => self.has_own_node(request, of, settings),
            _ => true,
        }
    }

    /// Refuses a new range for `request` if this server is in doubt.
    pub fn check_may_claim(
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

    /// Whether the IDs get a node field that lets this server issue them in spite of its doubt.
    fn has_own_node(&self, request: &Request, of: &Definition, settings: &Settings) -> bool {
        matches!(request.node, Node::Server(_))
            && of.limits().max_node.is_some()
            && self.serves_own_node(settings)
    }

    fn serves_own_node(&self, settings: &Settings) -> bool {
        self.doubt()
            .is_some_and(|doubt| forecast::serves_own_node(&self.state, doubt, settings))
    }

    /// Whether this server's node ID would count after a promotion, if another ledger file had not used it.
    pub fn is_node_id_used_elsewhere(&self, settings: &Settings) -> bool {
        let standing = &self.state.standing;
        settings.has_own_node_id
            && !standing
                .node_users
                .is_only_user(settings.node_id, standing.lineage)
    }

    /// Whether `failover-skip` applies.
    pub fn skips_ahead(&self, settings: &Settings) -> bool {
        !self.is_stopping
            && self
                .doubt()
                .is_some_and(|doubt| forecast::skips_ahead(&self.state, doubt, settings))
    }

    /// Whether this replica has to know a FAILOVER from other promotions. With the file, a FAILOVER hands the right to
    /// issue over. With a table, the old primary is about to hand back the reserves of its counters.
    pub fn awaits_hand_over(&self) -> bool {
        let has_counters = !self.state.standing.served.is_empty();
        self.is_replica()
            && self
                .state
                .standing
                .primary
                .is_some_and(|it| !it.has_url || has_counters)
    }

    /// Whether only one of this replica and its primary has a URL.
    pub fn differs_from_primary_in_url(&self) -> bool {
        self.is_replica()
            && self
                .state
                .standing
                .primary
                .is_some_and(|it| it.has_url != self.has_url())
    }

    /// What this replica would do if it were promoted now.
    pub fn forecast_as_replica(
        &self,
        facts: Facts,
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
        facts: Facts,
        settings: &Settings,
    ) -> Forecast {
        let mut replica = State {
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

    pub fn file_mark(&self) -> Mark {
        self.state.file_mark()
    }

    pub fn sources(&self) -> &[Source] {
        &self.state.standing.sources
    }

    /// Whether the last primary that this server has heard from could issue.
    pub fn had_primary_the_right(&self) -> bool {
        self.state.standing.primary.is_some_and(|it| it.has_right)
    }

    /// The table that lies at the URL, whether or not this server may use it.
    pub fn table_found(&self) -> Option<LedgerId> {
        match self.state.link.found() {
            Some(Found::Table(table)) => Some(table.id),
            _ => None,
        }
    }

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

    /// The served keys that the file remembers, and that a primary announces.
    pub fn served(&self) -> &ServedKeys {
        &self.state.standing.served
    }

    /// The part of those whose existing keys have not all been remembered yet.
    pub fn newly_served(&self) -> &ServedKeys {
        &self.state.standing.newly_served
    }

    pub fn keep_served(&mut self, served: ServedKeys, added: &ServedKeys) {
        let new = self.state.standing.newly_served.with(added);
        let removed = new.without(&served);
        self.state.standing.newly_served = new.without(&removed);
        self.state.standing.served = served;
    }

    pub fn note_keys_remembered(&mut self, listed: &ServedKeys) {
        self.state.standing.newly_served = self.state.standing.newly_served.without(listed);
    }

    // Evidence. It takes effect at the next `settle`.

    /// Makes every generator forget the ranges that it has won.
    pub fn end_term(&mut self) {
        self.term += 1;
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
    }

    /// From this server's own RDB or AOF.
    pub fn note_data(&mut self, marks: impl Iterator<Item = Mark>) {
        let evidence = match self.state.standing.role {
            Role::Replica => Evidence::Primary,
            _ => Evidence::Data,
        };
        for mark in marks {
            let is_covered =
                self.state.file_mark().covers(mark) || self.state.standing.taken_over.covers(mark);
            if !is_covered && self.state.standing.add_source(mark, evidence) {
                self.end_term();
                // Its primary has not vouched for this data.
                self.hand_over.void();
            }
        }
    }

    /// From the stream of this replica's primary.
    pub fn note_stream(&mut self, marks: impl Iterator<Item = Mark>) {
        marks.for_each(|mark| _ = self.state.standing.add_source(mark, Evidence::Primary));
    }

    pub fn note_announcement(&mut self, announcement: &Announcement, driver: &mut dyn Driver) {
        if !announcement
            .primary
            .is_some_and(|it| it.has_right && !it.has_url)
        {
            self.hand_over.void();
        }
        self.state.take_announcement(announcement);
        self.announcements += 1;
        if self.table().is_none() {
            self.look_again(driver);
        }
    }

    /// How many have come from a primary since the start.
    pub fn announcements(&self) -> u64 {
        self.announcements
    }

    pub fn has_heard_of_primary(&self) -> bool {
        self.state.standing.primary.is_some()
    }

    pub fn hand_over(&mut self) -> &mut HandOver {
        &mut self.hand_over
    }

    /// Whether data from before 2.0 has to be checked against the file, which is the ledger.
    pub fn must_check_file(&self) -> bool {
        self.state.standing.is_ledger
            && self
                .state
                .standing
                .sources
                .iter()
                .any(|it| it.mark.is_earlier())
    }

    /// Data from before 2.0 names no ledger, so it counts as another's only if it has generators that this
    /// one has never known.
    pub fn note_checked(&mut self, has_unknown_generators: bool, driver: &mut dyn Driver) {
        self.state
            .standing
            .sources
            .retain(|it| !it.mark.is_earlier());
        if has_unknown_generators {
            self.state
                .standing
                .add_unknown_source(Evidence::UnknownGenerators, driver.random());
        }
    }

    pub fn note_found(&mut self, found: Found, site: Option<Site>) {
        if self.state.link.has_url() {
            self.state.link = Link::Reached(found);
            self.state.site = site;
        }
    }

    /// The file gives up its right here. The caller syncs that before the server goes on.
    pub fn demote(&mut self, now: Now) {
        if self.state.standing.is_ledger && self.state.last_file_claim > 0 {
            self.state
                .standing
                .add_source(self.state.file_mark(), Evidence::Own);
        }
        // A table takes back what is left of its ranges, and the term ends after that.
        if !matches!(self.access, Access::Table(_) | Access::Replica) {
            self.end_term();
        }
        if self.state.standing.role == Role::Primary {
            self.state.standing.primary = None;
        }
        self.state.standing.is_ledger = false;
        // A replica that is given another address keeps what it has taken from the stream.
        if std::mem::replace(&mut self.state.standing.role, Role::Replica) != Role::Replica {
            self.note_new_role(now);
        }
    }

    pub fn promote(&mut self, request: Option<FailoverRequest>, driver: &mut dyn Driver) {
        let offset = driver.replication().offset;
        let has_handed_over =
            request.is_some_and(|request| self.hand_over.is_complete(&request, offset));
        self.state.promote(has_handed_over);
        // What this server saw as a replica may be out of date, and is no reason for doubt.
        if self.table().is_none() {
            if self.state.link.found().is_some() {
                self.state.link = Link::Connecting;
            }
            self.look_again(driver);
        }
        self.end_term();
        self.note_new_role(driver.now());
    }

    /// IDGEN.RESUME: the operator answers for every source.
    pub fn resume(&mut self, driver: &mut dyn Driver) {
        self.state.make_file_the_ledger();
        self.state
            .standing
            .taken_over
            .extend([self.state.file_mark()]);
        self.state.standing.file = LedgerId(driver.random());
        match self.state.link.found() {
            // A copy gets a new identity, so that the other servers can tell it from its original.
            Some(Found::Table(table)) if table.stage == Stage::Open && !self.state.is_at_copy() => {
                self.state
                    .standing
                    .add_source(Mark::Table(table.id), Evidence::Own);
            }
            Some(Found::Table(table)) => self
                .state
                .standing
                .taken_over
                .extend([Mark::Table(table.id)]),
            _ => {}
        }
        self.end_term();
    }

    // The decision.

    /// Decides anew, and saves and logs what has changed.
    pub fn settle(&mut self, facts: Facts, settings: &Settings, driver: &mut dyn Driver) {
        let progress = driver.file().progress();
        self.state.last_file_claim = progress.last_claim;
        self.end_outdated_move(driver);
        let situation = self.situation(facts, settings);
        let (mut access, request) = decision::settle(&mut self.state, situation);
        if let Some(request) = request {
            self.ask_database(request, driver);
        }
        let serves_own_node = |doubt| forecast::serves_own_node(&self.state, doubt, settings);
        if facts.has_generators
            && (access.has_right() || access.doubt().is_some_and(serves_own_node))
        {
            let standing = &mut self.state.standing;
            standing.node_users.add(settings.node_id, standing.lineage);
        }
        self.state.note_site();
        self.save(facts, driver);
        if !facts.is_loading {
            self.allow_move_once_noted(driver);
        }
        if matches!(access, Access::Table(_)) && progress.synced < self.table_noted {
            access = Access::Pending;
        }
        let before = std::mem::replace(&mut self.access, access);
        match (before, access) {
            _ if before == access => return,
            (_, Access::Doubt(doubt)) => driver.warn(&doubt.to_string()),
            (Access::Doubt(_), _) => driver.notice("this server is no longer in doubt"),
            _ => {}
        }
        // Ranges that are unique only by their node field serve no other call, and the reverse.
        if [before, access].contains(&Access::Doubt(Doubt::Promoted)) {
            self.end_term();
        }
    }

    fn situation(&self, facts: Facts, settings: &Settings) -> Situation {
        Situation {
            is_loading: facts.is_loading,
            has_names: facts.has_names,
            has_generators: facts.has_generators,
            holds_first_start: settings.holds_first_start,
            complete_table: match self.access {
                Access::Table(id) if facts.is_table_complete => Some(id),
                _ => None,
            },
        }
    }

    /// One request is under way at most.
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
        self.state.link = Link::Naming(found);
    }

    fn save(&mut self, facts: Facts, driver: &mut dyn Driver) {
        if self.state.standing == self.saved && facts.losses_mended == self.saved_losses {
            return;
        }
        let before = std::mem::replace(&mut self.saved, self.state.standing.clone());
        self.saved_losses = facts.losses_mended;
        let file = driver.file();
        self.saved_by = file.save_standing(self.saved.clone(), self.saved_losses);
        let is_new = |mark: Mark| before.sources.iter().all(|it| it.mark != mark);
        let mut marks = self.saved.sources.iter().map(|it| it.mark);
        if marks.any(|mark| mark.is_table() && is_new(mark)) {
            self.table_noted = self.saved_by;
            file.submit(true);
        }
    }

    fn note_new_role(&mut self, now: Now) {
        self.hand_over.void();
        self.fresh_second_ms = next_second_ms(now);
    }

    fn look_again(&self, driver: &mut dyn Driver) {
        if let Some(table) = driver.table() {
            table.look_again();
        }
    }
}

fn next_second_ms(now: Now) -> i64 {
    (now.wall_ms / 1000 + 1) * 1000
}
