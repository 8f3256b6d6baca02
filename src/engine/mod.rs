//! When an ID may leave: the whole rule, with no Redis, clock, I/O, globals or `unsafe` of its own.
//!
//! An ID comes only from a range that this process has won in its ledger (`claims`), and a server that cannot show
//! its ledger wins none (`right`). [`Engine`] only passes each input on to the parts, which own their state.

pub mod allowance;
mod arrivals;
mod calls;
mod claims;
mod context;
pub mod driver;
mod fast_path;
mod generator;
pub mod glob;
mod graves;
pub mod key;
mod ledger_work;
mod log_limit;
mod names;
mod operation;
mod records;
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
pub use report::Report;
pub use right::{Access, FailoverRequest};
pub use served::{Counters, Holding, Write};
pub use settings::Settings;
pub use views::{Interest, Trouble};

use crate::id::error::{Cause, Result};
use crate::stored::identity::{LedgerId, Marks};
use crate::stored::message::Announcement;
use crate::stored::name::Name;
use crate::stored::standing::{ServedKeys, Standing};
use allowance::Allowance;
use calls::WaitingCalls;
use claims::{Chore, Claims};
use context::{Context, WALK_PAUSE};
use driver::Driver;
use fast_path::{Epochs, FastPath};
use ledger_work::{LedgerWork, Parts};
use records::Records;
use replicas::Replicas;
use report::Stats;
use resume::Resume;
use right::Right;
use served::{Patterns, Strings};
use snapshot::Snapshot;
use store::{News, Outcome};
use survey::Survey;
use upkeep::Upkeep;
use views::Views;

/// How often work is tried again while writes are paused.
const PAUSE_POLL: Duration = Duration::from_millis(10);
/// How long a shutdown waits for the table to take back what is unused.
const STOP_PATIENCE: Duration = Duration::from_secs(2);
/// How long a load or a shutdown waits for one commit of the file. No client is being served then.
const LONG_PATIENCE: Duration = Duration::from_secs(30);
const SCRIPT_ADVICE: &str = "A script that stops at this error gets past only some new names in each try, so \
    one with many cannot succeed soon: use redis.pcall for each, or use them once outside of it";

/// What the file held at the start.
pub struct Saved {
    pub names: Names,
    pub graves: Graves,
    pub standing: Standing,
    /// Whether the file is a copy, or was restored.
    pub is_copy: bool,
}

pub enum ServerEvent {
    Demoted,
    /// With the request of the FAILOVER that has caused it, if one has.
    Promoted(Option<FailoverRequest>),
    ReplicaOnline,
    LoadBegan(LoadSource),
    LoadEnded,
    /// FLUSHALL, FLUSHDB or SWAPDB.
    KeysReplaced,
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
    records: Records,
    strings: Strings,
    patterns: Patterns,
    calls: WaitingCalls,
    claims: Claims,
    ledger_work: LedgerWork,
    upkeep: Upkeep,
    replicas: Replicas,
    resume: Resume,
    epochs: Epochs,
    snapshot: Snapshot,
    survey: Survey,
    stats: Stats,
    /// How many names there were when the last load began.
    names_before_load: usize,
    /// Whether RESTORE has brought a record that is not synced. The source of a migration deletes its key on the reply.
    has_unsynced_arrival: bool,
    arrival_warnings: LogLimit,
    allowance: Allowance,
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
            settings,
            right: Right::start(saved.standing, saved.is_copy, has_url, driver),
            records: Records::of(saved.names, saved.graves),
            strings: Strings::default(),
            patterns: Patterns::default(),
            calls: WaitingCalls::default(),
            claims: Claims::after(driver.file().progress().last_claim),
            ledger_work: LedgerWork::default(),
            upkeep: Upkeep::default(),
            replicas: Replicas::default(),
            resume: Resume::default(),
            epochs: Epochs::default(),
            snapshot: Snapshot::default(),
            survey: Survey::default(),
            stats: Stats::default(),
            names_before_load: 0,
            has_unsynced_arrival: false,
            arrival_warnings: LogLimit::default(),
            allowance: Allowance::default(),
        };
        engine.survey.start();
        engine.patterns.set = engine.settings.served.clone();
        engine.patterns.follow(engine.right.served(), driver);
        engine.settle_patterns(false, driver);
        // No event tells of the role or the replicas that the server had before the module was loaded.
        if is_replica {
            engine.handle(ServerEvent::Demoted, driver);
        } else if driver.replication().replicas > 0 {
            engine.handle(ServerEvent::ReplicaOnline, driver);
        }
        driver.ask_for_turn();
        engine
    }

    #[inline]
    pub fn is_replica(&self) -> bool {
        self.right.is_replica()
    }

    #[cfg(test)]
    pub fn access(&self) -> Access {
        self.right.access()
    }

    pub fn check_is_primary(&self) -> Result<()> {
        self.right.check_is_primary()
    }

    /// Whether the driver has to watch for the request of a FAILOVER.
    pub fn awaits_hand_over(&self) -> bool {
        self.right.awaits_hand_over()
    }

    #[inline]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Whether more names are about to come from the table.
    pub fn is_reading_table(&self, driver: &mut dyn Driver) -> bool {
        let mut cx = Context::new(&self.settings, &self.right, driver);
        !self.is_replica()
            && self.right.uses_table()
            && !self.ledger_work.has_read_table()
            && cx.is_store_usable()
    }

    #[inline(always)]
    pub fn fast_path(&mut self) -> FastPath<'_> {
        FastPath {
            names: self.records.names_mut(),
            epochs: &mut self.epochs,
            ids_issued: &mut self.stats.ids_issued,
            calls: &self.calls,
            right: &self.right,
            settings: &self.settings,
        }
    }

    pub fn views<'a>(&'a mut self, driver: &'a mut dyn Driver) -> Views<'a> {
        Views {
            records: &mut self.records,
            cx: Context::new(&self.settings, &self.right, driver),
        }
    }

    pub fn counters<'a>(&'a mut self, driver: &'a mut dyn Driver) -> Counters<'a> {
        Counters {
            records: &mut self.records,
            strings: &mut self.strings,
            ids_issued: &mut self.stats.ids_issued,
            cx: Context::new(&self.settings, &self.right, driver),
        }
    }

    /// The server's own command has run on a served key that held `before`. An error takes the place of its reply.
    pub fn end_write(
        &mut self,
        name: &Name,
        before: Holding,
        driver: &mut dyn Driver,
    ) -> Result<()> {
        let result = self.counters(driver).end_write(name, before);
        let cx = Context::new(&self.settings, &self.right, driver);
        if (self.records.find(name, &cx)).is_some_and(|it| {
            it.has_range() && it.is_running_low(it.position(), &cx.settings.horizon, cx.now.wall_ms)
        }) {
            self.claims.add_chore(name, Chore::Range);
            driver.ask_for_turn();
        }
        result
    }

    /// A client that was held before the server's own command has had its reply, so the name's next call may run.
    pub fn end_held_write(&mut self, name: &Name, driver: &mut dyn Driver) {
        self.calls.note_written(name);
        if self.calls.has_any_for(name) && !driver.is_paused() {
            driver.ask_for_turn();
            self.serve(name, driver);
            self.release_replies(driver);
        }
    }

    /// What `incr-prefixes` and `incr-keys` are to show. Those that are being left are served too.
    pub fn patterns_set(&self) -> &ServedKeys {
        &self.patterns.set
    }

    /// For records and evidence from outside.
    pub fn receive<R>(
        &mut self,
        driver: &mut dyn Driver,
        input: impl FnOnce(&mut Arrivals) -> R,
    ) -> R {
        let result = input(&mut Arrivals {
            records: &mut self.records,
            right: &mut self.right,
            settings: &self.settings,
            driver,
        });
        if self.records.loading_from().is_none() {
            self.has_unsynced_arrival |= !(self.is_replica() || self.right.uses_table());
            // One sync at the end of the turn does for all, unless a reply could leave before that.
            if self.has_unsynced_arrival && driver.may_reply_at_once() {
                self.sync_arrivals(driver);
            }
            driver.ask_for_turn();
        }
        result
    }

    /// What an RDB says of itself; `None` while there is no generator.
    pub fn snapshot_header(&self) -> Option<Announcement> {
        (self.records.names().live() > 0).then(|| self.right.announcement(&self.settings))
    }

    pub fn marks(&self) -> Marks {
        self.right.marks()
    }

    pub fn snapshot(&mut self) -> (&mut Snapshot, &Names) {
        (&mut self.snapshot, self.records.names())
    }

    /// Any command that writes. `None` if the driver has held its client, which it releases later.
    pub fn call(&mut self, call: Call, driver: &mut dyn Driver) -> Option<Result<Answer>> {
        if let Err(error) = self.right.check_is_primary() {
            return Some(Err(error));
        }
        driver.ask_for_turn();
        upkeep::set_clock(self.records.names_mut(), driver.now().steady);
        let (name, can_hold) = (call.name.clone(), call.can_hold);
        let id = (self.calls).push(call, driver.now().steady + self.settings.timeout);
        if self.right.access() == Access::Pending {
            self.settle(driver);
        }
        if self.calls.first(&name).is_some_and(|first| first.0 == id) {
            self.serve(&name, driver);
        }
        if self.calls.is_waiting(id) {
            let mut cx = Context::new(&self.settings, &self.right, driver);
            if !cx.is_store_usable() || self.claims.is_stuck(&name, &cx) {
                self.calls.reply(id, Err(cx.unconfirmed()));
            } else if can_hold && driver.hold(id) {
                self.stats.held_replies += 1;
            } else {
                self.wait_inline(id, &name, driver);
            }
        }
        let reply = self.calls.take_reply(id);
        self.release_replies(driver);
        reply
    }

    /// Counts IDs as they leave, so that those of a client that has gone are not counted.
    pub fn note_sent(&mut self, ids: &HeldIds) {
        let generator = &mut self.records.names_mut().wake(ids.index).generator;
        if (generator.record().incarnations()).any(|each| Some(each) == ids.incarnation) {
            generator.count(&ids.issued);
        }
        self.records.names_mut().note_use(ids.index);
        self.stats.ids_issued = self.stats.ids_issued.wrapping_add(ids.issued.ids);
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
        self.settle(driver);
        let id = self.calls.next_id();
        self.resume
            .ask(skip, &Context::new(&self.settings, &self.right, driver));
        if self.resume.is_under_way() && can_hold && driver.hold(id) {
            self.resume.add_caller(id);
            return None;
        }
        while self.resume.is_under_way() && !self.patience_left(driver).is_zero() {
            let started = driver.now().steady;
            let has_more = self.step_ledger(driver);
            let has_progress = self.wait_for_ledger(has_more, driver);
            self.allowance.note_wait(driver.now().steady - started);
            if !has_progress {
                self.step_ledger(driver);
                break;
            }
        }
        let mut cx = Context::new(&self.settings, &self.right, driver);
        Some(if self.resume.is_under_way() {
            Err(cx.unconfirmed())
        } else {
            Ok(Answer::Ok)
        })
    }

    pub fn handle(&mut self, event: ServerEvent, driver: &mut dyn Driver) {
        driver.ask_for_turn();
        self.settle_patterns(false, driver);
        match event {
            ServerEvent::Demoted => self.demote(driver),
            ServerEvent::Promoted(request) => {
                self.right.promote(request, driver);
                self.ledger_work.stop_hand_back();
                self.claims.drop_chores();
                self.strings.start_walk();
                self.settle(driver);
                // With no table, this file is all that a later IDGEN.RESUME can go on from.
                if !self.right.has_url() {
                    self.sync_standing(self.settings.timeout, driver);
                }
            }
            ServerEvent::ReplicaOnline if self.is_replica() => {}
            ServerEvent::ReplicaOnline => (self.replicas).note_attached(&mut Context::new(
                &self.settings,
                &self.right,
                driver,
            )),
            ServerEvent::LoadBegan(source) => {
                self.names_before_load = self.records.names().len();
                self.right.hand_over().void();
                self.records.begin_load(source);
            }
            ServerEvent::LoadEnded => self.end_load(driver),
            ServerEvent::KeysReplaced => self.epochs.begin_next(),
        }
    }

    pub fn configure(&mut self, settings: Settings, driver: &mut dyn Driver) {
        let before = std::mem::replace(&mut self.patterns.set, settings.served.clone());
        self.settings = settings;
        self.settle_patterns(false, driver);
        if before != self.patterns.set {
            self.patterns.added = ServedKeys::default();
            self.strings.start_walk();
        }
        // Other primaries may have given higher numbers of the keys that are left.
        if !before.without(&self.patterns.set).is_empty() {
            self.ledger_work.refill_table();
        }
        driver.ask_for_turn();
    }

    /// CONFIG SET has changed the URL. Gives the table that the driver retires if the new one is another.
    pub fn change_url(&mut self, has_url: bool, driver: &mut dyn Driver) -> Option<LedgerId> {
        self.ledger_work.note_new_url();
        let table = self.right.change_url(has_url);
        self.settle(driver);
        table
    }

    /// Does what is due, and says when to come again.
    pub fn work(&mut self, driver: &mut dyn Driver) -> Option<Duration> {
        self.strings.forget_told();
        self.calls.forget_writes();
        self.release_replies(driver);
        self.sync_arrivals(driver);
        let now = driver.now();
        upkeep::set_clock(self.records.names_mut(), now.steady);
        if driver.is_paused() || self.records.loading_from().is_some() {
            self.submit(driver);
            return Some(now.steady + PAUSE_POLL);
        }
        let mut cx = Context::new(&self.settings, &self.right, driver);
        self.survey.step(self.records.names_mut(), &mut cx);
        (self.upkeep).step(self.records.names_mut(), &mut self.claims, &mut cx);
        let mut has_more = self.step_ledger(driver);
        let next_upkeep = self.upkeep.next_step(self.records.names(), &self.right);
        has_more |= self.step_strings(driver);
        let mut cx = Context::new(&self.settings, &self.right, driver);
        has_more |= self.records.bury_some(&mut cx);
        let next_part = self.replicas.send(self.records.names(), &mut cx);
        self.release_replies(driver);
        (has_more.then_some(now.steady + WALK_PAUSE).into_iter())
            .chain(next_part)
            .chain(next_upkeep)
            .chain(self.survey.next_step(now.steady))
            .min()
    }

    /// Refuses the calls that have waited too long, and says when the next one will have. It is an input of its
    /// own, so that a panic in [`Self::work`] cannot keep a client waiting.
    pub fn time_out(&mut self, driver: &mut dyn Driver) -> Option<Duration> {
        let mut cx = Context::new(&self.settings, &self.right, driver);
        while let Some((id, deadline)) = self.calls.oldest()
            && deadline <= cx.now.steady
        {
            self.claims.note_call_gave_up(self.calls.name_of(id));
            self.calls.reply(id, Err(cx.unconfirmed()));
            self.stats.timeouts += 1;
        }
        if (self.resume.deadline()).is_some_and(|deadline| deadline <= cx.now.steady) {
            self.resume.reply(&Err(cx.unconfirmed()), &mut cx);
        }
        self.release_replies(driver);
        let next_call = self.calls.oldest().map(|(_, deadline)| deadline);
        next_call.into_iter().chain(self.resume.deadline()).min()
    }

    #[inline(always)]
    pub fn begin_next_turn(&mut self) {
        self.allowance.begin_turn();
    }

    /// Gives the ledger the counts and what is unused, so that the next start leaves no gap.
    pub fn stop(&mut self, driver: &mut dyn Driver) {
        self.right.stop();
        self.refuse_waiting_calls(driver);
        if !self.is_replica() {
            self.ledger_work.start_hand_back(&mut self.claims);
        }
        let deadline = driver.now().steady + STOP_PATIENCE;
        loop {
            let (work, mut parts) = self.parts(driver);
            let has_more = work.step(&mut parts);
            let patience = if parts.right.uses_table() {
                deadline.saturating_sub(parts.driver.now().steady)
            } else {
                LONG_PATIENCE
            };
            if !work.is_handing_back(parts.claims) || patience.is_zero() {
                break;
            }
            parts.with_claims(|claims, _, _, cx| claims.submit(true, cx));
            if !has_more && !work.wait_for_news(patience, &mut parts) {
                break;
            }
        }
        if !self.sync_standing(LONG_PATIENCE, driver) {
            driver.warn("the ledger could not be written at shutdown: the next start leaves a gap, as after a crash");
        }
    }

    pub fn report(&mut self, driver: &mut dyn Driver) -> Report {
        let mut cx = Context::new(&self.settings, &self.right, driver);
        self.survey.ask(self.records.names_mut(), &mut cx);
        let (found, clock) = (self.survey.found().clone(), cx.clock());
        let (work, mut parts) = self.parts(driver);
        let facts = work.facts(&mut parts);
        let file = driver.file().progress();
        let is_refilling_file =
            facts.is_file_incomplete || file.losses > 0 && !self.right.is_saved(file.synced);
        let (names, access) = (self.records.names(), self.right.access());
        Report {
            stats: self.stats,
            reservations: self.claims.ranges_won(),
            counters_lowered: self.strings.lowered.values().sum(),
            generators: names.live(),
            dropped_names: names.len() - names.live(),
            generators_near_end: found.near_end,
            is_surveying: self.survey.next_step(driver.now().steady).is_some(),
            generators_in_conflict: names.in_conflict(),
            suspects: served::suspects(&self.settings.served, &found.gone, &self.strings.lowered),
            patterns_added: self.patterns.added.clone(),
            waiting_calls: self.calls.len(),
            max_clock_lead_ms: (names.reached_ms() - clock.now_ms).max(0),
            count_lag_ms: if self.is_replica() {
                0
            } else {
                upkeep::count_lag(names, driver.now().steady).as_millis()
            },
            failover: self.replicas.failover(&self.right, driver),
            access,
            is_refilling: match access {
                Access::Table(_) | Access::Checking => {
                    !facts.is_table_complete || self.right.is_filling_table()
                }
                _ => !self.right.has_url() && is_refilling_file,
            },
            is_refilling_file,
        }
    }

    fn parts<'a>(&'a mut self, driver: &'a mut dyn Driver) -> (&'a mut LedgerWork, Parts<'a>) {
        let parts = Parts {
            settings: &self.settings,
            right: &mut self.right,
            records: &mut self.records,
            strings: &mut self.strings,
            calls: &mut self.calls,
            claims: &mut self.claims,
            driver,
        };
        (&mut self.ledger_work, parts)
    }

    fn settle(&mut self, driver: &mut dyn Driver) {
        let (work, mut parts) = self.parts(driver);
        work.settle(&mut parts);
    }

    /// Says whether there is more to do at once.
    fn step_strings(&mut self, driver: &mut dyn Driver) -> bool {
        if !self.is_replica() && self.right.uses_table() && !self.ledger_work.has_read_table() {
            self.strings.start_walk();
            return false;
        }
        let mut cx = Context::new(&self.settings, &self.right, driver);
        let has_more = (self.strings).step(&self.patterns.set, &mut self.records, &mut cx);
        let leaving = &self.settings.leaving;
        let is_awaited = (self.calls.names()).any(|name| leaving.contains(name.parts().1));
        self.settle_patterns(self.right.has_right() && !has_more && !is_awaited, driver);
        has_more
    }

    /// A primary stops serving what its settings no longer name, if that `is_left`.
    fn settle_patterns(&mut self, is_left: bool, driver: &mut dyn Driver) {
        let before = self.right.served().clone();
        if self.is_replica() {
            self.patterns.follow(&before, driver);
        } else {
            self.patterns.lead(self.right.served(), is_left);
        }
        self.settings.served = self.patterns.served();
        self.settings.leaving = self.patterns.leaving();
        if *self.right.served() != before {
            self.settle(driver);
            driver.file().submit(true);
        }
    }

    fn serve(&mut self, name: &Name, driver: &mut dyn Driver) {
        (self.parts(driver).1)
            .with_claims(|claims, calls, generators, cx| claims.serve(name, calls, generators, cx));
    }

    fn submit(&mut self, driver: &mut dyn Driver) {
        let is_awaited = self.calls.len() > 0;
        (self.claims).submit(
            is_awaited,
            &mut Context::new(&self.settings, &self.right, driver),
        );
    }

    /// Says whether there is more to do at once.
    fn step_ledger(&mut self, driver: &mut dyn Driver) -> bool {
        let (work, mut parts) = self.parts(driver);
        let has_more = work.step(&mut parts);
        let is_complete = work.facts(&mut parts).is_table_complete;
        let (resume, right) = (&mut self.resume, &mut self.right);
        if resume.step(
            is_complete,
            &mut self.records,
            &mut Context::new(&self.settings, right, driver),
        ) {
            right.resume(driver);
            self.ledger_work.refill_table();
            self.strings.start_walk();
            self.settle(driver);
            self.submit(driver);
            return true;
        }
        self.submit(driver);
        has_more || self.resume.is_skipping()
    }

    /// MULTI and scripts cannot be held, so the server itself waits: for `timeout-ms` in all, in each turn.
    fn wait_inline(&mut self, id: CallId, name: &Name, driver: &mut dyn Driver) {
        self.stats.inline_waits += 1;
        let began = driver.now().steady;
        // Only a GET can come while writes are paused, and what the store says might have to be replicated.
        let mut has_progress = !driver.is_paused();
        while has_progress && self.calls.is_waiting(id) && !self.patience_left(driver).is_zero() {
            let (started, patience) = (driver.now().steady, self.patience_left(driver));
            has_progress = if self.claims.is_under_way(name) {
                self.wait_for_verdict(name, patience, driver)
            } else {
                let has_more = self.step_ledger(driver);
                self.serve(name, driver);
                self.claims.is_under_way(name)
                    || !self.calls.is_waiting(id)
                    || self.wait_for_ledger(has_more, driver)
            };
            self.allowance.note_wait(driver.now().steady - started);
        }
        if self.calls.is_waiting(id) {
            let now = driver.now().steady;
            self.allowance.note_wasted(now - began, now);
            self.claims.note_call_gave_up(name);
            let error = Context::new(&self.settings, &self.right, driver).unconfirmed();
            self.calls.reply(id, Err(error.followed_by(SCRIPT_ADVICE)));
        }
    }

    /// Other news is left for the turn, unless the store has not run the claim. Then it says why.
    fn wait_for_verdict(
        &mut self,
        name: &Name,
        patience: Duration,
        driver: &mut dyn Driver,
    ) -> bool {
        let (work, mut parts) = self.parts(driver);
        let verdict =
            parts.with_claims(|claims, _, _, cx| claims.wait_for_verdict(name, patience, cx));
        let Some(verdict) = verdict else {
            return false;
        };
        if matches!(verdict.outcome, Outcome::NotRun) {
            work.step(&mut parts);
        }
        work.take_in(News::Verdict(verdict), &mut parts);
        true
    }

    /// Stops the server until a store has come further; `false` if none has.
    fn wait_for_ledger(&mut self, has_more: bool, driver: &mut dyn Driver) -> bool {
        let (patience, file) = (self.patience_left(driver), driver.file().progress());
        if file.synced < file.queued && driver.file().sync(patience) {
            return true;
        }
        let (work, mut parts) = self.parts(driver);
        parts.context().is_store_usable()
            && (has_more || parts.right.uses_table() && work.wait_for_news(patience, &mut parts))
    }

    fn patience_left(&self, driver: &dyn Driver) -> Duration {
        (self.allowance).left(self.settings.timeout, driver.now().steady)
    }

    fn demote(&mut self, driver: &mut dyn Driver) {
        let (was_replica, access) = (self.is_replica(), self.right.access());
        self.right.demote(driver.now());
        if was_replica {
            return;
        }
        self.refuse_waiting_calls(driver);
        self.claims.drop_chores();
        self.replicas.forget_announced();
        self.settle(driver);
        if let Access::Table(_) = access {
            self.ledger_work.start_hand_back(&mut self.claims);
        } else if !self.sync_standing(self.settings.timeout, driver) && access == Access::File {
            // After a crash this file would issue again, beside the replica that had taken over.
            driver.warn("the ledger cannot note that this server has become a replica, so a FAILOVER is aborted");
            driver.abort_failover();
        }
    }

    fn end_load(&mut self, driver: &mut dyn Driver) {
        if self.right.must_check_file() {
            let was_in_file = |index: names::NameIndex| index.number() < self.names_before_load;
            let has_unknown = self.records.names().has_unknown_generators(was_in_file);
            self.right.note_checked(has_unknown, driver);
        }
        // The evidence goes to the file before the records, which would hide it after a crash.
        self.settle(driver);
        self.records.end_load(driver);
        self.settle(driver);
        self.epochs.begin_next();
        self.strings.start_walk();
        self.survey.start();
        driver.file().sync(LONG_PATIENCE);
    }

    fn sync_standing(&mut self, patience: Duration, driver: &mut dyn Driver) -> bool {
        self.settle(driver);
        driver.file().sync(patience)
    }

    /// The reply to RESTORE cannot be held.
    fn sync_arrivals(&mut self, driver: &mut dyn Driver) {
        let file = driver.file().progress();
        if !std::mem::take(&mut self.has_unsynced_arrival) || file.synced == file.queued {
            return;
        }
        let started = driver.now().steady;
        self.stats.inline_waits += 1;
        let patience = self.patience_left(driver);
        if !driver.file().sync(patience) && self.arrival_warnings.allows_line(started) {
            driver.warn("a restored generator is not in the ledger yet, so a crash now can lose it: stop any migration");
        }
        self.allowance.note_wait(driver.now().steady - started);
    }

    fn refuse_waiting_calls(&mut self, driver: &mut dyn Driver) {
        let error = Cause::Replicas
            .error("not confirmed: this server's role has changed; retry on the primary");
        while let Some((id, _)) = self.calls.oldest() {
            self.calls.reply(id, Err(error.clone()));
        }
        (self.resume).end(
            &Err(error),
            &mut Context::new(&self.settings, &self.right, driver),
        );
        self.release_replies(driver);
    }

    fn release_replies(&mut self, driver: &mut dyn Driver) {
        for (id, reply) in self.calls.take_replies() {
            driver.release(id, reply);
        }
    }
}
