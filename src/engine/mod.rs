//! When an ID may leave: the whole rule, with no Redis, clock, I/O, globals or `unsafe` of its own.
//!
//! An ID comes only from a range that this process has won in its ledger (`claims`), and a server that cannot show
//! its ledger wins none (`right`). [`Engine`] only passes each input on to the parts, which own their state.

mod adopted;
pub mod allowance;
mod arrivals;
mod calls;
mod claims;
mod context;
mod dataset;
pub mod driver;
mod fast_path;
mod generator;
pub mod glob;
mod graves;
mod hand_back;
mod inline_waits;
pub mod key;
mod key_search;
mod ledger_work;
mod log_limit;
mod names;
mod operation;
mod records;
mod recovery;
mod refill;
mod replicas;
mod report;
mod resume;
mod right;
mod served;
mod settings;
mod snapshot;
pub mod store;
mod survey;
#[cfg(test)]
pub mod testing;
mod upkeep;
mod views;

use std::time::Duration;

pub use arrivals::Arrivals;
pub use calls::{Answer, Call, CallId, HeldIds};
pub use generator::{Form, Issued, MAX_LEAD_MS, Node, Request};
pub use graves::Graves;
pub use log_limit::LogLimit;
pub use names::Names;
pub use operation::{AdvanceTo, Operation, TuningChange, Wanted, not_an_integer};
pub use records::LoadSource;
pub use replicas::Failover;
pub use report::Report;
pub use right::{Access, FailoverRequest, Outcome};
pub use served::{Counters, Holding, MAX_REMEMBERED, Write, WriteKind, spelling};
pub use settings::Settings;
pub use views::{Interest, Trouble};

use crate::id::error::Result;
use crate::stored::message::Announcement;
use crate::stored::name::Name;
use crate::stored::recovery::RecordPage;
use crate::stored::standing::{ServedKeys, Standing};
use adopted::AdoptedStrings;
use claims::Claims;
use context::{Context, WALK_PAUSE};
use dataset::Dataset;
use driver::Driver;
use fast_path::{FastPath, Rounds};
use inline_waits::InlineWaits;
use ledger_work::LedgerWork;
use records::Records;
use recovery::Recovery;
use replicas::Replicas;
use right::Right;
use served::{Patterns, Sightings, Strings};
use snapshot::Snapshot;
use store::{Awaited, Move};
use survey::{Keys, Survey};
use upkeep::Upkeep;
use views::Views;

/// How often work is tried again while writes are paused.
const PAUSE_POLL: Duration = Duration::from_millis(10);
/// How long a shutdown waits for the table to take back what is unused.
const STOP_PATIENCE: Duration = Duration::from_secs(2);
/// How long a load or a shutdown waits for one commit of the file. No client is being served then.
const LONG_PATIENCE: Duration = Duration::from_secs(30);

/// What the file held at the start.
pub struct Saved {
    pub names: Names,
    pub graves: Graves,
    pub standing: Standing,
    /// Whether the file is a copy, or was restored.
    pub is_copy: bool,
}

impl Saved {
    /// The move that a stop or a crash has interrupted, with the URL of its old table. A copy of the file may be from
    /// long ago, so it takes no move up again.
    pub fn unfinished_move(&self) -> Option<(&str, Move)> {
        let note = self
            .standing
            .unfinished_move
            .as_ref()
            .filter(|_| !self.is_copy)?;
        Some((&note.url, right::plan_move(&self.standing)?))
    }
}

pub enum ServerEvent {
    Demoted,
    /// With the request of the FAILOVER that has caused it, if one has.
    Promoted(Option<FailoverRequest>),
    ReplicaOnline,
    LoadBegan(LoadSource),
    LoadEnded,
    LoadFailed,
    /// FLUSHALL or FLUSHDB.
    KeysFlushed,
    /// SWAPDB, or more writes to keys than the host could report one by one.
    KeysMoved,
}

/// A driver gives it inputs, in this order:
///
/// 1. [`Self::start`].
/// 2. Whatever the server does, as it happens. A client's command tries [`Self::fast_path`], and otherwise makes a
///    [`Self::call`]. IDs that were an answer go to [`Self::note_sent`] as they leave.
/// 3. Before the server's loop sleeps, [`Self::begin_next_turn`]. If the engine has asked for the turn, a store has
///    news or the time is up, [`Self::work`] and [`Self::time_out`] come before that. Then step 2 again.
/// 4. [`Self::stop`].
pub struct Engine {
    settings: Settings,
    right: Right,
    patterns: Patterns,
    data: Dataset,
    ledger: LedgerWork,
    inline_waits: InlineWaits,
    adopted_strings: AdoptedStrings,
    upkeep: Upkeep,
    replicas: Replicas,
    recovery: Recovery,
    rounds: Rounds,
    snapshot: Snapshot,
    survey: Survey,
    held_replies: u64,
    timeouts: u64,
}

impl Engine {
    pub fn start(
        saved: Saved,
        settings: Settings,
        has_url: bool,
        is_replica: bool,
        driver: &mut dyn Driver,
    ) -> Self {
        let mut engine = Self {
            patterns: Patterns::start(&settings.served, &saved.standing.served, driver),
            settings,
            right: Right::start(saved.standing, saved.is_copy, has_url, driver),
            data: Dataset {
                records: Records::of(saved.names, saved.graves),
                strings: Strings::default(),
                sightings: Sightings::default(),
            },
            ledger: LedgerWork::of(Claims::after(driver.file().progress().last_claim)),
            inline_waits: InlineWaits::default(),
            adopted_strings: AdoptedStrings::default(),
            upkeep: Upkeep::default(),
            replicas: Replicas::default(),
            recovery: Recovery::new(driver.random()),
            rounds: Rounds::default(),
            snapshot: Snapshot::default(),
            survey: Survey::default(),
            held_replies: 0,
            timeouts: 0,
        };
        engine.survey.start_over();
        // After MODULE LOAD, the keys are there already.
        engine.adopted_strings.start_after_load();
        engine.settle_patterns(false, driver);
        engine.search_listed_keys();
        // No event tells of the role or the replicas that the server had before the module was loaded.
        if is_replica {
            engine.handle(ServerEvent::Demoted, driver);
        } else if driver.replication().replicas > 0 {
            engine.handle(ServerEvent::ReplicaOnline, driver);
        }
        driver.ask_for_turn();
        engine
    }

    // What can be asked of it.

    #[inline]
    pub fn right(&self) -> &Right {
        &self.right
    }

    #[inline]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// What `incr-prefixes` and `incr-keys` are to show. Those that are being left are served too.
    pub fn patterns_set(&self) -> &ServedKeys {
        self.patterns.set()
    }

    /// Whether more names are about to come from the table.
    pub fn is_reading_table(&mut self, driver: &mut dyn Driver) -> bool {
        let mut cx = Context::new(&self.settings, &mut self.right, driver);
        self.ledger.has_unread_table(&cx) && cx.is_store_usable()
    }

    /// Whether more names are about to come from a walk over the keys.
    pub fn is_walking_keys(&mut self, driver: &mut dyn Driver) -> bool {
        let mut cx = Context::new(&self.settings, &mut self.right, driver);
        self.ledger.key_search.is_walking() && cx.is_store_usable() && !cx.driver.is_paused()
    }

    /// Whether the host has to report keys that RENAME and its like write, listed or not.
    pub fn has_generators(&self) -> bool {
        self.data.records.names().totals().generators > 0
    }

    /// What an RDB says of itself; `None` while there is no generator and no remembered number.
    pub fn snapshot_header(&self) -> Option<Announcement> {
        let has_records = self.data.records.names().totals().in_use() > 0;
        has_records.then(|| self.right.announcement(&self.settings))
    }

    pub fn snapshot(&mut self) -> (&mut Snapshot, &Names) {
        (&mut self.snapshot, self.data.records.names())
    }

    pub fn views<'a>(&'a mut self, driver: &'a mut dyn Driver) -> Views<'a> {
        Views {
            data: &mut self.data,
            cx: Context::new(&self.settings, &mut self.right, driver),
        }
    }

    pub fn report(&mut self, driver: &mut dyn Driver) -> Report {
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let (failover, forecast) = self.replicas.forecast(self.ledger.facts(&self.data), cx);
        let names = self.data.records.names_mut();
        self.survey.ask(names, cx);
        let found = self.survey.found();
        let lowerings = &self.data.strings.lowerings;
        let totals = names.totals();
        let left_out = &self.data.sightings.left_out;
        if !left_out.is_empty() {
            // There may be room again, and no event tells of a new `maxmemory`.
            cx.driver.ask_for_turn();
        }
        Report {
            ids_issued: names.ids_issued(),
            held_replies: self.held_replies,
            inline_waits: self.inline_waits.count(),
            timeouts: self.timeouts,
            reservations: self.ledger.claims.ranges_won(),
            counters_lowered: lowerings.total(),
            generators: totals.generators,
            remembered_keys: totals.remembered,
            dropped_names: names.len() - totals.in_use(),
            is_finding_keys: self.ledger.key_search.is_running() && !cx.settings.served.is_empty(),
            patterns_over_limit: left_out.keys().cloned().collect(),
            generators_near_end: self.survey.generators_near_end(names, cx),
            name_bytes: names.bytes(),
            generators_in_conflict: totals.in_conflict,
            suspects: served::suspects(&found.gone, lowerings, cx),
            patterns_added: self.patterns.added().clone(),
            waiting_calls: self.ledger.claims.calls.len(),
            max_clock_lead_ms: (names.reached_ms() - cx.now.wall_ms).max(0),
            count_lag_ms: upkeep::count_lag(names, cx).as_millis(),
            failover,
            forecast,
            is_node_id_used_elsewhere: cx.right.is_node_id_used_elsewhere(cx.settings),
            access: cx.right.access(),
            is_refilling: self.ledger.is_refilling(cx),
            is_refilling_file: cx.right.is_file_incomplete(cx.driver.file().progress()),
        }
    }

    // Clients' commands.

    #[inline(always)]
    pub fn fast_path(&mut self) -> FastPath<'_> {
        FastPath {
            names: self.data.records.names_mut(),
            rounds: &mut self.rounds,
            calls: &self.ledger.claims.calls,
            right: &self.right,
            settings: &self.settings,
        }
    }

    /// Any command that writes. `None` if the driver has held its client, which it releases later.
    pub fn call(&mut self, call: Call, driver: &mut dyn Driver) -> Option<Result<Answer>> {
        if let Err(error) = self.right.check_is_primary() {
            return Some(Err(error));
        }
        driver.ask_for_turn();
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let Self { ledger, data, .. } = self;
        upkeep::set_clock(data.records.names_mut(), cx.now.steady);
        if cx.right.access() == Access::Pending {
            ledger.settle(data, cx);
        }
        let can_hold = call.can_hold;
        let id = ledger.claims.add_call(call, data, cx);
        if ledger.claims.calls.is_waiting(id) {
            if can_hold && cx.driver.hold(id) {
                self.held_replies += 1;
            } else {
                self.inline_waits.wait_for_call(id, ledger, data, cx);
            }
        }
        let reply = ledger.claims.calls.take_reply(id);
        ledger.claims.release_replies(cx);
        reply
    }

    /// Counts IDs as they leave, so that those of a client that has gone are not counted.
    pub fn note_sent(&mut self, ids: &HeldIds) {
        let names = self.data.records.names_mut();
        let generator = &mut names.wake(ids.index).generator;
        let is_theirs = |incarnation| Some(incarnation) == ids.incarnation;
        if generator.record().incarnations().any(is_theirs) {
            generator.count(&ids.issued);
        }
        names.note_use(ids.index);
        names.note_issued(ids.issued.ids);
    }

    /// IDGEN.RESUME. `None` if the driver has held its client.
    pub fn resume(
        &mut self,
        skip: u64,
        can_hold: bool,
        driver: &mut dyn Driver,
    ) -> Option<Result<Answer>> {
        if let Err(error) = self.right.check_is_primary() {
            return Some(Err(error));
        }
        driver.ask_for_turn();
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let Self { ledger, data, .. } = self;
        ledger.settle(data, cx);
        if cx.right.has_right() && !ledger.resume.is_under_way() {
            return Some(resume::reply_without_doubt(cx));
        }
        if let Err(error) = ledger.resume.ask(skip, cx) {
            return Some(Err(error));
        }
        let id = ledger.claims.calls.next_id();
        if can_hold && cx.driver.hold(id) {
            ledger.resume.add_caller(id);
            return None;
        }
        self.inline_waits.wait_for_resume(ledger, data, cx);
        Some(ledger.resume.reply_now(cx))
    }

    /// IDGEN.RECORDS.
    pub fn record_page(&self, start: usize) -> RecordPage {
        self.recovery.page(start, &self.data.records, &self.right)
    }

    /// IDGEN.RECOVER with CHECK.
    pub fn check_recovery(&self, page: &RecordPage) -> Result<()> {
        recovery::check_sender(&page.sender, &self.right)
    }

    /// IDGEN.RECOVER. The last page ends the doubt, as [`Self::resume`] does. `None` if the driver has held its client.
    pub fn recover(
        &mut self,
        page: &RecordPage,
        can_hold: bool,
        driver: &mut dyn Driver,
    ) -> Option<Result<Answer>> {
        driver.ask_for_turn();
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        self.ledger.settle(&self.data, cx);
        if let Err(error) = self.recovery.merge(page, &mut self.data.records, cx) {
            return Some(Err(error));
        }
        if page.is_last {
            return self.resume(0, can_hold, driver);
        }
        Some(Ok(Answer::Ok))
    }

    // The server's own commands on served keys.

    pub fn counters<'a>(&'a mut self, driver: &'a mut dyn Driver) -> Counters<'a> {
        Counters {
            records: &mut self.data.records,
            strings: &mut self.data.strings,
            sightings: &mut self.data.sightings,
            cx: Context::new(&self.settings, &mut self.right, driver),
        }
    }

    /// The command has run. An error takes the place of its reply.
    pub fn end_write(
        &mut self,
        name: &Name,
        write: Option<Write>,
        driver: &mut dyn Driver,
    ) -> Result<()> {
        let result = self.counters(driver).end_write(name, write);
        if !self.data.records.names().summary_of(name).is_live() {
            return result;
        }
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        if let Some(generator) = self.data.records.find(name, cx)
            && generator.has_range()
        {
            self.ledger.claims.claim_ahead_if_low(name, generator, cx);
        }
        result
    }

    /// A client that was held before its command has had its reply, so the name's next call may run.
    pub fn end_held_write(&mut self, name: &Name, driver: &mut dyn Driver) {
        let claims = &mut self.ledger.claims;
        claims.calls.note_written(name);
        if claims.calls.has_any_for(name) && !driver.is_paused() {
            driver.ask_for_turn();
            let cx = &mut Context::new(&self.settings, &mut self.right, driver);
            claims.serve(name, &mut self.data, cx);
            claims.release_replies(cx);
        }
    }

    /// A transaction is about to wait for the ledger, and has queued these further increments, each with its amount.
    /// Their claims go out now, so that all of them share one write.
    pub fn claim_in_advance(&mut self, increments: &[(Name, u64)], driver: &mut dyn Driver) {
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        if cx.right.has_right() && cx.is_store_usable() && cx.may_reserve() {
            for (name, ids) in increments {
                self.ledger
                    .claims
                    .claim_in_advance(name, *ids, &mut self.data, cx);
            }
        }
    }

    /// Any other command may have written these keys, such as MSET or RENAME.
    pub fn look_at_keys(&mut self, names: impl Iterator<Item = Name>, driver: &mut dyn Driver) {
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        if cx.right.may_replicate() {
            names.for_each(|name| key_search::look_at(&name, &mut self.data, cx));
        }
    }

    // What happens to the server.

    /// For records and evidence from outside.
    pub fn receive<R>(
        &mut self,
        driver: &mut dyn Driver,
        input: impl FnOnce(&mut Arrivals) -> R,
    ) -> R {
        let mut arrivals = Arrivals {
            records: &mut self.data.records,
            cx: Context::new(&self.settings, &mut self.right, driver),
        };
        let result = input(&mut arrivals);
        let Arrivals { records, mut cx } = arrivals;
        if records.loading_from().is_some() {
            return result;
        }
        cx.driver.ask_for_turn();
        if !(cx.right.is_replica() || cx.right.uses_table()) {
            self.inline_waits.note_arrival();
            // One sync at the end of the turn does for all, unless a reply could leave before that.
            if cx.driver.may_reply_at_once() {
                self.inline_waits.sync_arrivals(&mut cx);
            }
        }
        result
    }

    pub fn handle(&mut self, event: ServerEvent, driver: &mut dyn Driver) {
        driver.ask_for_turn();
        self.settle_patterns(false, driver);
        match event {
            ServerEvent::Demoted => self.demote(driver),
            ServerEvent::Promoted(request) => self.promote(request, driver),
            ServerEvent::ReplicaOnline => {
                self.replicas
                    .note_attached(self.data.records.names(), &self.right, driver)
            }
            ServerEvent::LoadBegan(source) => {
                // A load of its own disk, as by DEBUG RELOAD, takes no record away from a replica.
                if source == LoadSource::Primary {
                    self.right.hand_over().void();
                }
                self.data.records.begin_load(source);
            }
            ServerEvent::LoadEnded => self.end_load(driver),
            ServerEvent::LoadFailed => {
                self.right.hand_over().void();
                self.end_load(driver);
            }
            ServerEvent::KeysFlushed => self.rounds.begin_next(),
            ServerEvent::KeysMoved => {
                self.rounds.begin_next();
                self.search_listed_keys();
                if self.has_generators() && !self.right.is_replica() {
                    self.ledger.key_search.ask_for_walk();
                }
            }
        }
    }

    pub fn configure(&mut self, settings: Settings, driver: &mut dyn Driver) {
        if *self.patterns.set() != settings.served {
            self.data.strings.start_walk();
        }
        // Other primaries may have given higher numbers of the keys that are left.
        if !self.patterns.set().without(&settings.served).is_empty() {
            self.ledger.refill_table();
        }
        let has_added = !settings.served.without(self.patterns.set()).is_empty();
        self.patterns.change(&settings.served);
        self.settings = settings;
        self.settle_patterns(false, driver);
        if has_added {
            self.search_listed_keys();
        }
        driver.ask_for_turn();
    }

    /// CONFIG SET has changed the URL from `old_url`. Gives the move that has to come first, if there is one. The driver
    /// hands both to the database's thread, and then calls [`Self::finish_url_change`].
    pub fn change_url(
        &mut self,
        old_url: Option<&str>,
        has_url: bool,
        driver: &mut dyn Driver,
    ) -> Option<Move> {
        self.right.change_url(old_url, has_url, driver)
    }

    /// The file has noted a move before CONFIG SET replies, because a CONFIG REWRITE may follow at once. A crash would
    /// then leave no trace of the old URL.
    pub fn finish_url_change(&mut self, driver: &mut dyn Driver) {
        driver.ask_for_turn();
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        self.ledger.settle(&self.data, cx);
        if cx.right.is_moving() {
            cx.driver.file().sync(cx.settings.timeout);
        }
    }

    /// Comes before [`Self::stop`], while the driver can still look at keys.
    pub fn remember_last_numbers(&mut self, driver: &mut dyn Driver) {
        self.right.stop();
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        key_search::write_sightings(Duration::MAX, usize::MAX, &mut self.data, cx);
    }

    /// Gives the ledger the counts and what is unused, so that the next start leaves no gap.
    pub fn stop(&mut self, driver: &mut dyn Driver) {
        self.right.stop();
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let Self { ledger, data, .. } = self;
        ledger.refuse_waiting_calls(cx);
        if !cx.right.is_replica() {
            ledger.start_hand_back(data, cx);
        }
        let deadline = cx.now.steady + STOP_PATIENCE;
        loop {
            let has_more = ledger.step(Awaited::Anything, data, cx);
            cx.read_clock();
            let patience = if cx.right.uses_table() {
                deadline.saturating_sub(cx.now.steady)
            } else {
                LONG_PATIENCE
            };
            let has_updates = ledger.has_updates(data, cx) && cx.can_claim();
            let goes_on = (ledger.hand_back.is_running(&ledger.claims) || has_updates)
                && !patience.is_zero()
                && (has_more || ledger.wait_for_news(Awaited::Anything, patience, data, cx));
            if !goes_on {
                break;
            }
        }
        if !ledger.settle_and_sync(LONG_PATIENCE, data, cx) {
            cx.driver.warn(
                "the ledger could not be written at shutdown: the next start leaves a gap, as after a crash",
            );
        }
    }

    fn demote(&mut self, driver: &mut dyn Driver) {
        let access = self.right.access();
        let was_replica = self.right.is_replica();
        self.right.demote(driver.now());
        if was_replica {
            return;
        }
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let Self { ledger, data, .. } = self;
        ledger.refuse_waiting_calls(cx);
        ledger.claims.drop_chores();
        // The new primary walks over the keys itself.
        ledger.key_search.stop();
        data.sightings = Sightings::default();
        let has_offered_file = self.replicas.take_offer();
        let may_hand_over = if let Access::Table(_) = access {
            ledger.settle(data, cx);
            ledger.start_hand_back(data, cx);
            false
        } else {
            ledger.settle_and_sync(cx.settings.timeout, data, cx) && access == Access::File
        };
        // The replica would issue beside this server's table, or beside its file after a crash.
        if has_offered_file && !may_hand_over {
            cx.driver.warn(
                "the ledger has just changed, or cannot note that this server has become a replica, so a FAILOVER \
                 is aborted",
            );
            cx.driver.abort_failover();
        }
    }

    fn promote(&mut self, request: Option<FailoverRequest>, driver: &mut dyn Driver) {
        let is_planned = request.is_some();
        self.right.promote(request, driver);
        self.settle_patterns(false, driver);
        self.search_listed_keys();
        self.adopted_strings.start_after_promotion();
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let Self { ledger, data, .. } = self;
        if is_planned && cx.right.has_url() && !cx.settings.served.is_empty() {
            ledger.wait_for_old_primary(cx);
        }
        ledger.hand_back.stop(&mut ledger.claims);
        data.strings.start_walk();
        ledger.settle(data, cx);
        // With no table, this file is all that a later IDGEN.RESUME can go on from.
        if !cx.right.has_url() {
            cx.driver.file().sync(cx.settings.timeout);
        }
    }

    fn search_listed_keys(&mut self) {
        if !(self.settings.served.is_empty() || self.right.is_replica()) {
            self.ledger.key_search.ask_for_walk();
        }
    }

    fn end_load(&mut self, driver: &mut dyn Driver) {
        self.search_listed_keys();
        self.adopted_strings.start_after_load();
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let Self { ledger, data, .. } = self;
        if cx.right.must_check_file() {
            let has_unknown = data.records.has_loaded_unknown_generators();
            cx.right.note_checked(has_unknown, cx.driver);
        }
        // The evidence goes to the file before the records, which would hide it after a crash.
        ledger.settle(data, cx);
        data.records.end_load(cx.driver);
        data.strings.start_walk();
        self.rounds.begin_next();
        self.survey.start_over();
        self.replicas.forget_announced();
        ledger.settle_and_sync(LONG_PATIENCE, data, cx);
    }

    /// A primary stops serving what its settings no longer name, if that `is_left`.
    fn settle_patterns(&mut self, is_left: bool, driver: &mut dyn Driver) {
        let Self {
            settings, right, ..
        } = self;
        if self.patterns.settle(is_left, settings, right, driver) {
            let cx = &mut Context::new(settings, right, driver);
            self.ledger.settle(&self.data, cx);
            cx.driver.file().submit(true);
        }
    }

    // The end of a turn.

    /// Does what is due, and says when to come again.
    pub fn work(&mut self, driver: &mut dyn Driver) -> Option<Duration> {
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let Self { ledger, data, .. } = self;
        data.strings.forget_told();
        ledger.claims.calls.forget_writes();
        ledger.claims.release_replies(cx);
        self.inline_waits.sync_arrivals(cx);
        let now = cx.now.steady;
        upkeep::set_clock(data.records.names_mut(), now);
        if cx.driver.is_paused() || data.records.loading_from().is_some() {
            ledger.claims.submit(cx);
            return Some(now + PAUSE_POLL);
        }
        self.replicas.note_what_was_heard(cx);
        let mut has_more = self.adopted_strings.step(data, cx);
        let next_search = ledger.search_keys(data, cx);
        // A generator that has moved is in the file before the reply to its RENAME leaves.
        if data.records.has_seeded() {
            self.inline_waits.note_arrival();
            self.inline_waits.sync_arrivals(cx);
        }
        has_more |= data.records.publish_seeded(cx);
        let names = data.records.names_mut();
        self.survey.step(Keys::Check, names, cx);
        self.upkeep.step(names, &mut ledger.claims, cx);
        has_more |= ledger.step(Awaited::Anything, data, cx);
        has_more |= self.step_strings(driver);

        // That step may have changed the settings.
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let records = &mut self.data.records;
        has_more |= records.bury_some(cx);
        let next_steps = [
            has_more.then_some(now + WALK_PAUSE),
            self.replicas.send(records.names(), cx),
            self.upkeep.next_step(records.names(), cx.right),
            self.survey.next_step(now),
            self.ledger.next_step(),
            next_search,
        ];
        self.ledger.claims.release_replies(cx);
        next_steps.into_iter().flatten().min()
    }

    /// Says whether there is more to do at once.
    fn step_strings(&mut self, driver: &mut dyn Driver) -> bool {
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let Dataset {
            records, strings, ..
        } = &mut self.data;
        let mut has_more = strings.raise_moved(records, cx);
        if self.ledger.has_unread_table(cx) {
            strings.start_walk();
            return has_more;
        }
        has_more |= strings.step(self.patterns.set(), records, cx);
        let is_leaving = |name: &Name| cx.settings.leaving.contains(name.parts().1);
        let is_awaited = self.ledger.claims.calls.names().any(is_leaving);
        let is_left = cx.right.has_right() && !has_more && !is_awaited;
        self.settle_patterns(is_left, driver);
        has_more
    }

    /// Refuses the calls that have waited too long, and says when the next one will have. It is an input of its
    /// own, so that a panic in [`Self::work`] cannot keep a client waiting.
    pub fn time_out(&mut self, driver: &mut dyn Driver) -> Option<Duration> {
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        let LedgerWork { claims, resume, .. } = &mut self.ledger;
        while let Some((id, deadline)) = claims.calls.oldest()
            && deadline <= cx.now.steady
        {
            claims.give_up(id, cx.unconfirmed());
            self.timeouts += 1;
        }
        resume.time_out(cx);
        claims.release_replies(cx);
        let next_call = claims.calls.oldest().map(|(_, deadline)| deadline);
        next_call.into_iter().chain(resume.deadline()).min()
    }

    #[inline(always)]
    pub fn begin_next_turn(&mut self) {
        self.inline_waits.begin_turn();
    }
}
