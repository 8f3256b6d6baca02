//! May this server issue, and from which ledger?
//!
//! One rule decides: its ledger must cover every *source*, which is any other ledger that has issued IDs of its
//! generators. Otherwise it is in doubt. The file remembers the sources, so a doubt outlasts a restart.

mod doubt;
mod hand_over;

pub use doubt::Doubt;
pub use hand_over::FailoverRequest;

use super::driver::{Driver, Now};
use super::generator::{Clock, Node, Request, Term};
use super::settings::Settings;
use super::store::{ClaimNumber, FileProgress, Found, Ticket};
use crate::id::definition::Definition;
use crate::id::error::{Cause, Result};
use crate::stored::identity::{Identity, LedgerId, Mark, Marks, Stage};
use crate::stored::message::Announcement;
use crate::stored::standing::{Evidence, LastPrimary, Role, ServedKeys, Source, Standing};
use hand_over::HandOver;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    File,
    Table(LedgerId),
    /// The data has not been loaded, or the table has not been reached. Calls wait.
    Pending,
    /// The table has to be read first, to see whether it knows the generators from before 2.0. Calls wait.
    Checking,
    /// Changes such as ADVANCE go to the file meanwhile.
    Doubt(Doubt),
    Replica,
}

impl Access {
    pub fn doubt(self) -> Option<Doubt> {
        match self {
            Self::Doubt(doubt) => Some(doubt),
            _ => None,
        }
    }

    /// Whether the server has the right to issue.
    pub fn has_right(self) -> bool {
        matches!(self, Self::File | Self::Table(_))
    }
}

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
    standing: Standing,
    /// The standing and the `losses_mended` that were last queued for the file, and the ticket of that write.
    saved: Standing,
    saved_losses: u64,
    saved_by: Ticket,
    /// The write that notes a new table in the file. No ID comes from that table before it is synced.
    table_noted: Ticket,
    last_file_claim: ClaimNumber,
    access: Access,
    has_url: bool,
    /// What lies at the URL, once that is known.
    found: Option<Found>,
    /// Whether the table has yet to answer a change of the URL, or of its identity.
    is_leaving_table: bool,
    is_naming_table: bool,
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
        standing: Standing,
        is_copy: bool,
        has_url: bool,
        driver: &mut dyn Driver,
    ) -> Self {
        let mut right = Self {
            saved: standing.clone(),
            standing,
            saved_losses: 0,
            saved_by: 0,
            table_noted: 0,
            last_file_claim: driver.file().progress().last_claim,
            access: Access::Pending,
            has_url,
            found: None,
            is_leaving_table: false,
            is_naming_table: false,
            hand_over: HandOver::default(),
            announcements: 0,
            is_stopping: false,
            term: 1,
            fresh_second_ms: next_second_ms(driver.now()),
        };
        if is_copy {
            // A copy that was only ever a table's client has nothing that the table lacks.
            if right.standing.is_ledger || !has_url && !right.has_table_source() {
                let original = right.file_mark();
                right.standing.add_source(original, Evidence::CopiedFile);
            }
            right.standing.is_ledger = false;
            right.standing.file = LedgerId(driver.random());
        }
        if right.standing.role == Role::Replica {
            right.standing.role = Role::Promoted;
        }
        right
    }

    pub fn access(&self) -> Access {
        self.access
    }

    pub fn doubt(&self) -> Option<Doubt> {
        self.access.doubt()
    }

    #[inline]
    pub fn is_replica(&self) -> bool {
        self.standing.role == Role::Replica
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    pub fn may_replicate(&self) -> bool {
        !(self.is_replica() || self.is_stopping)
    }

    pub fn has_url(&self) -> bool {
        self.has_url
    }

    pub fn has_right(&self) -> bool {
        self.access.has_right()
    }

    /// Whether calls wait for the table, which may know more than this server does.
    pub fn uses_table(&self) -> bool {
        (self.has_url || self.is_leaving_table) && self.doubt().is_none()
    }

    /// The table that takes this server's claims. A replica's only claims hand back what it won as a primary.
    pub fn table(&self) -> Option<LedgerId> {
        match (self.access, &self.found) {
            (Access::Table(id), _) => Some(id),
            (Access::Replica, Some(Found::Table(table))) if self.matches(table) => Some(table.id),
            _ => None,
        }
    }

    /// Whether no ledger knows more than this server: its file is the ledger, or its primary's has vouched for it.
    pub fn knows_every_record(&self) -> bool {
        let has_other_source = self.standing.sources.iter().any(|it| !it.mark.is_earlier());
        let is_ledger = self.standing.is_ledger && !has_other_source;
        !self.has_url && (is_ledger || self.hand_over.has_voucher())
    }

    /// Whether the table has yet to say that it has all of the file's records.
    pub fn is_filling_table(&self) -> bool {
        self.has_url && self.standing.is_ledger
    }

    /// Whether the file has claims or a RESUME that the table may not have been given yet.
    pub fn is_ahead_of_table(&self) -> bool {
        let is_copied = self.standing.taken_over.covers(self.file_mark());
        self.is_filling_table() || self.last_file_claim > 0 && !is_copied
    }

    /// Whether a replica with the same URL could take over. During a change of ledger it could not.
    pub fn is_covered_by_table(&self) -> bool {
        self.uses_table() && !self.is_leaving_table && !self.is_filling_table()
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

    /// Whether the IDs get a node field that the last primary's did not have. That is enough only if the file knows
    /// every ID that this server has issued. A claim in a table reaches the file later, and a crash can lose it there.
    fn has_own_node(&self, request: &Request, of: &Definition, settings: &Settings) -> bool {
        let is_other_node = |primary: LastPrimary| primary.node_id != settings.node_id;
        matches!(request.node, Node::Server(_))
            && of.limits().max_node.is_some()
            && settings.has_own_node_id
            && self.standing.primary.is_some_and(is_other_node)
            && !self.has_table_source()
    }

    /// Whether `failover-skip` applies.
    pub fn may_bet(&self) -> bool {
        let had_right = self.standing.primary.is_some_and(|it| it.has_right);
        had_right && self.doubt() == Some(Doubt::Promoted) && !self.is_stopping
    }

    /// Whether this replica has to know a FAILOVER from other promotions. With the file, a FAILOVER hands the right to
    /// issue over. With a table, the old primary is about to hand back the reserves of its counters.
    pub fn awaits_hand_over(&self) -> bool {
        let has_counters = !self.standing.served.is_empty();
        self.is_replica()
            && self
                .standing
                .primary
                .is_some_and(|it| !it.has_url || has_counters)
    }

    /// Whether this replica is known to have another ledger than its primary.
    pub fn is_mismatched(&self) -> bool {
        let Some(primary) = self.standing.primary.filter(|_| self.is_replica()) else {
            return false;
        };
        match &self.found {
            _ if primary.has_url != self.has_url => true,
            Some(Found::Table(table)) => !self.matches(table),
            found => found.is_some(),
        }
    }

    /// The ledgers that this server's IDs have come from.
    pub fn marks(&self) -> Marks {
        // Data with no mark would pass for a first start elsewhere, so a server in doubt gives its file's at least.
        let knows_no_other = self.standing.sources.is_empty() && !self.uses_table();
        let own = (self.standing.is_ledger || knows_no_other).then(|| self.file_mark());
        let sources = self.standing.sources.iter().map(|source| source.mark);
        own.into_iter().chain(sources).collect()
    }

    pub fn announcement(&self, settings: &Settings) -> Announcement {
        let own = LastPrimary {
            node_id: settings.node_id,
            has_url: self.has_url,
            has_right: self.has_right(),
        };
        Announcement {
            marks: self.marks(),
            taken_over: self.standing.taken_over.clone(),
            served: self.standing.served.clone(),
            newly_served: self.standing.newly_served.clone(),
            primary: if self.is_replica() {
                self.standing.primary
            } else {
                Some(own)
            },
        }
    }

    /// The served keys that the file remembers, and that a primary announces.
    pub fn served(&self) -> &ServedKeys {
        &self.standing.served
    }

    /// The part of those whose existing keys have not all been remembered yet.
    pub fn newly_served(&self) -> &ServedKeys {
        &self.standing.newly_served
    }

    pub fn keep_served(&mut self, served: ServedKeys, added: &ServedKeys) {
        let new = self.standing.newly_served.with(added);
        let removed = new.without(&served);
        self.standing.newly_served = new.without(&removed);
        self.standing.served = served;
    }

    pub fn note_keys_remembered(&mut self, listed: &ServedKeys) {
        self.standing.newly_served = self.standing.newly_served.without(listed);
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
        let evidence = match self.standing.role {
            Role::Replica => Evidence::Primary,
            _ => Evidence::Data,
        };
        for mark in marks {
            let is_covered = self.file_mark().covers(mark) || self.standing.taken_over.covers(mark);
            if !is_covered && self.standing.add_source(mark, evidence) {
                self.end_term();
            }
        }
    }

    /// From the stream of this replica's primary.
    pub fn note_stream(&mut self, marks: impl Iterator<Item = Mark>) {
        marks.for_each(|mark| _ = self.standing.add_source(mark, Evidence::Primary));
    }

    /// A primary that has the right to issue answers for all that its replica has known before.
    pub fn note_announcement(&mut self, announcement: &Announcement, driver: &mut dyn Driver) {
        let primary = announcement.primary;
        if primary.is_some_and(|it| it.has_right) {
            self.standing.take_over_sources();
        }
        if !primary.is_some_and(|it| it.has_right && !it.has_url) {
            self.hand_over.void();
        }
        self.note_stream(announcement.marks.iter());
        self.standing
            .taken_over
            .extend(announcement.taken_over.iter());
        self.standing.primary = primary;
        self.standing.served = announcement.served.clone();
        self.standing.newly_served = announcement.newly_served.clone();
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
        self.standing.primary.is_some()
    }

    pub fn hand_over(&mut self) -> &mut HandOver {
        &mut self.hand_over
    }

    /// Whether data from before 2.0 has to be checked against the file, which is the ledger.
    pub fn must_check_file(&self) -> bool {
        self.standing.is_ledger && self.standing.sources.iter().any(|it| it.mark.is_earlier())
    }

    /// Data from before 2.0 names no ledger, so it counts as another's only if it has generators that this
    /// one has never known.
    pub fn note_checked(&mut self, has_unknown_generators: bool, driver: &mut dyn Driver) {
        self.standing.sources.retain(|it| !it.mark.is_earlier());
        if has_unknown_generators {
            self.standing
                .add_unknown_source(Evidence::UnknownGenerators, driver.random());
        }
    }

    pub fn note_found(&mut self, found: Found) {
        self.found = Some(found).filter(|_| self.has_url && !self.is_leaving_table);
        self.is_naming_table = false;
    }

    /// CONFIG SET has changed the URL. Gives the table to retire if the new one proves to be another.
    pub fn change_url(&mut self, has_url: bool) -> Option<LedgerId> {
        self.has_url = has_url;
        self.found = None;
        self.is_leaving_table = true;
        match self.standing.sources[..] {
            [
                Source {
                    mark: Mark::Table(id),
                    ..
                },
            ] if !self.is_replica() => Some(id),
            _ => None,
        }
    }

    /// A server that `has_every_row` of a table that it has retired is now the only one to know them. So its
    /// file is the ledger, until it has filled the table at its new URL.
    pub fn note_left(&mut self, has_every_row: bool) {
        self.is_leaving_table = false;
        if has_every_row && !self.is_replica() {
            self.make_file_the_ledger();
        }
    }

    /// The file gives up its right here. The caller syncs that before the server goes on.
    pub fn demote(&mut self, now: Now) {
        if self.standing.is_ledger && self.last_file_claim > 0 {
            self.standing.add_source(self.file_mark(), Evidence::Own);
        }
        // A table takes back what is left of its ranges, and the term ends after that.
        if !matches!(self.access, Access::Table(_) | Access::Replica) {
            self.end_term();
        }
        if self.standing.role == Role::Primary {
            self.standing.primary = None;
        }
        self.standing.is_ledger = false;
        self.change_role(Role::Replica, now);
    }

    pub fn promote(&mut self, request: Option<FailoverRequest>, driver: &mut dyn Driver) {
        let offset = driver.replication().offset;
        if request.is_some_and(|request| self.hand_over.is_complete(&request, offset)) {
            self.make_file_the_ledger();
        }
        // What this server saw as a replica may be out of date, and is no reason for doubt.
        if self.table().is_none() {
            self.found = None;
            self.look_again(driver);
        }
        self.end_term();
        self.change_role(Role::Promoted, driver.now());
    }

    /// IDGEN.RESUME: the operator answers for every source.
    pub fn resume(&mut self, driver: &mut dyn Driver) {
        self.make_file_the_ledger();
        self.standing.taken_over.extend([self.file_mark()]);
        self.standing.file = LedgerId(driver.random());
        match &self.found {
            Some(Found::Table(table)) if table.stage == Stage::Open => {
                self.standing
                    .add_source(Mark::Table(table.id), Evidence::Own);
            }
            Some(Found::Table(table)) => self.standing.taken_over.extend([Mark::Table(table.id)]),
            _ => {}
        }
        self.end_term();
    }

    // The decision.

    /// Decides anew, and saves and logs what has changed.
    pub fn settle(&mut self, facts: Facts, settings: &Settings, driver: &mut dyn Driver) {
        let progress = driver.file().progress();
        self.last_file_claim = progress.last_claim;
        let mut access = self.decide(facts, settings, driver);
        if access.has_right() {
            self.standing.role = Role::Primary;
        }
        self.save(facts, driver);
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

    fn decide(&mut self, facts: Facts, settings: &Settings, driver: &mut dyn Driver) -> Access {
        if self.is_replica() {
            return Access::Replica;
        }
        if facts.is_loading || self.is_leaving_table || self.has_url && self.found.is_none() {
            return Access::Pending;
        }
        // A server can begin its life as a replica: of a primary without idgen, or because an operator starts all its
        // pods so. If nothing has told it of a ledger or a generator, its promotion is the first start.
        let knows_nothing = self.standing.sources.is_empty()
            && self.standing.taken_over.iter().next().is_none()
            && !facts.has_generators;
        if knows_nothing && self.found == Some(Found::Missing) {
            self.standing.role = Role::Primary;
        }
        let has_no_evidence =
            self.standing.role == Role::Primary && self.standing.sources.is_empty();
        let finds_nothing = matches!(self.found, None | Some(Found::Missing));
        if has_no_evidence && finds_nothing && !settings.holds_first_start {
            self.standing.is_ledger = true;
        }
        let is_file_the_ledger = self.standing.is_ledger && self.standing.sources.is_empty();
        let has_only_earlier = self.standing.sources.iter().all(|it| it.mark.is_earlier());
        let doubt = match self.found.clone() {
            None if is_file_the_ledger => return Access::File,
            None => self.reason(|_| false, Doubt::UrlRemoved),
            Some(Found::Earlier) if has_only_earlier => {
                let identity = Identity {
                    id: LedgerId(driver.random()),
                    stage: Stage::Open,
                    predecessors: Marks::default(),
                };
                return self.name_table(identity, driver);
            }
            Some(Found::Missing | Found::Emptied) if is_file_the_ledger => {
                return self.begin_new_table(facts, driver);
            }
            // The table has been left before, so it lacks what has been issued since.
            Some(Found::Table(table))
                if is_file_the_ledger && self.standing.taken_over.covers(Mark::Table(table.id)) =>
            {
                return self.begin_new_table(facts, driver);
            }
            Some(Found::Table(table)) if self.matches(&table) => {
                return self.use_table(table, facts, driver);
            }
            Some(Found::Table(table)) => match table.stage {
                Stage::Open => self.reason(|mark| table.covers(mark), Doubt::OtherTable),
                Stage::Filling(_) => Doubt::TableFilling,
                Stage::Retired => Doubt::TableRetired,
            },
            Some(Found::Earlier) => self.reason(|_| false, Doubt::OtherTable),
            Some(Found::Missing) if self.has_table_source() => Doubt::TableMissing,
            Some(Found::Missing) => self.reason(|_| false, Doubt::TableMissing),
            Some(Found::Emptied) => Doubt::TableEmptied,
        };
        Access::Doubt(doubt)
    }

    /// The reason for doubt, given which sources the ledger `covers`. It is `own_reason` if the only other one
    /// is a ledger that this server has issued from itself.
    fn reason(&self, covers: impl Fn(Mark) -> bool, own_reason: Doubt) -> Doubt {
        let uncovered = self.standing.sources.iter().filter(|it| !covers(it.mark));
        let mut reasons = uncovered.filter_map(|source| match source.evidence {
            Evidence::Own | Evidence::Primary => None,
            Evidence::Data => Some(Doubt::OtherData),
            Evidence::CopiedFile => Some(Doubt::CopiedFile),
            Evidence::LostFile => Some(Doubt::LostFile),
            Evidence::UnknownGenerators => Some(Doubt::UnknownGenerators),
            Evidence::EarlierDoubt => Some(Doubt::BeforeUpgrade),
        });
        match reasons.next() {
            Some(reason) => reason,
            None if self.standing.role == Role::Promoted => Doubt::Promoted,
            None if self.standing.sources.is_empty() => Doubt::NothingFound,
            None => own_reason,
        }
    }

    /// Whether this server could issue from the table, once any data from before 2.0 has been checked.
    fn matches(&self, table: &Identity) -> bool {
        let is_covered = |source: &Source| source.mark.is_earlier() || table.covers(source.mark);
        let has_begun =
            |it: &Source| (it.mark, it.evidence) == (Mark::Table(table.id), Evidence::Own);
        let standing = &self.standing;
        let sources = &self.standing.sources;
        // A crash may have taken from the file what it was about to fill the table with.
        let can_fill = table.stage == Stage::Filling(standing.file)
            && (standing.is_ledger || sources.iter().any(has_begun));
        (table.stage == Stage::Open || can_fill) && sources.iter().all(is_covered)
    }

    fn use_table(&mut self, table: Identity, facts: Facts, driver: &mut dyn Driver) -> Access {
        let id = table.id;
        let sources = &mut self.standing.sources;
        if sources.iter().any(|source| source.mark.is_earlier()) {
            return Access::Checking;
        }
        sources.retain(|source| source.mark != Mark::Table(id));
        self.standing.take_over_sources();
        self.standing.add_source(Mark::Table(id), Evidence::Own);
        // The file stays a ledger until the table has all its records, and says so.
        self.standing.is_ledger |= table.stage != Stage::Open;
        let is_complete = facts.is_table_complete && self.access == Access::Table(id);
        if !self.standing.is_ledger {
            if is_complete && self.is_ahead_of_table() {
                self.standing.taken_over.extend([self.file_mark()]);
            }
            return Access::Table(id);
        }
        if table.stage == Stage::Open && table.covers(self.file_mark()) {
            self.standing.is_ledger = false;
        } else if is_complete {
            let mut identity = Identity {
                stage: Stage::Open,
                ..table
            };
            identity.predecessors.extend(self.own_and_taken_over());
            self.name_table(identity, driver);
        }
        Access::Table(id)
    }

    fn begin_new_table(&mut self, facts: Facts, driver: &mut dyn Driver) -> Access {
        let identity = Identity {
            id: LedgerId(driver.random()),
            stage: if facts.has_names {
                Stage::Filling(self.standing.file)
            } else {
                Stage::Open
            },
            predecessors: self.own_and_taken_over().collect(),
        };
        self.name_table(identity, driver)
    }

    fn name_table(&mut self, identity: Identity, driver: &mut dyn Driver) -> Access {
        if let (Some(found), Some(table)) = (&self.found, driver.table())
            && !self.is_naming_table
        {
            table.set_identity(found.clone(), identity);
            self.is_naming_table = true;
        }
        Access::Pending
    }

    fn save(&mut self, facts: Facts, driver: &mut dyn Driver) {
        if self.standing == self.saved && facts.losses_mended == self.saved_losses {
            return;
        }
        let before = std::mem::replace(&mut self.saved, self.standing.clone());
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

    fn change_role(&mut self, role: Role, now: Now) {
        self.standing.role = role;
        self.hand_over.void();
        self.fresh_second_ms = next_second_ms(now);
    }

    fn make_file_the_ledger(&mut self) {
        self.standing.take_over_sources();
        self.standing.is_ledger = true;
    }

    fn look_again(&self, driver: &mut dyn Driver) {
        if let Some(table) = driver.table() {
            table.look_again();
        }
    }

    fn file_mark(&self) -> Mark {
        Mark::File(self.standing.file, self.last_file_claim)
    }

    fn own_and_taken_over(&self) -> impl Iterator<Item = Mark> {
        self.standing.taken_over.iter().chain([self.file_mark()])
    }

    fn has_table_source(&self) -> bool {
        self.standing.sources.iter().any(|it| it.mark.is_table())
    }
}

fn next_second_ms(now: Now) -> i64 {
    (now.wall_ms / 1000 + 1) * 1000
}
