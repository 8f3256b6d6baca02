//! When an ID may leave: the whole rule, with no Redis, clock, I/O, globals or `unsafe` of its own.
//!
//! A generator issues from memory, up to a position that is *confirmed*. `policy` says what that means
//! for each kind of ledger, and `generator::cursor` checks it for every ID.

mod arrivals;
mod at_once;
mod call;
mod core;
mod counters;
mod doubt;
pub mod driver;
mod generator;
pub mod glob;
mod keys;
mod log_limit;
mod persistence;
mod policy;
mod replicas;
mod served_keys;
mod settings;
mod streak;
mod strings;
mod table;
#[cfg(test)]
pub mod testing;
mod views;

use std::time::Duration;

pub use arrivals::Source;
pub use call::{Answer, Call, CallId, HeldIds};
pub use doubt::Mark;
pub use generator::{
    AdvanceTo, Form, Issued, Node, Operation, Request, TuningChange, Wanted, not_an_integer,
};
pub use log_limit::LogLimit;
pub use persistence::Saved;
pub use replicas::{Link, Replication, Resyncs};
pub use served_keys::ServedKeys;
pub use settings::Settings;
pub use table::KeyValue;
pub use views::Trouble;

use self::core::Core;
use crate::id::error::Result;
use crate::stored::name::Name;
use crate::stored::roll_call::PLAIN_BARRIER;
use doubt::Doubt;
use driver::{Driver, Patience};
use policy::{DatabasePolicy, FilePolicy, LedgerPolicy, SCRIPT_ADVICE};
use streak::Streak;

/// The pause between the steps of a walk over the table.
const WALK_PAUSE: Duration = Duration::from_millis(1);
/// How often work is tried again while writes are paused.
const PAUSE_POLL: Duration = Duration::from_millis(10);

pub struct Start {
    pub settings: Settings,
    pub uses_shared_ledger: bool,
    pub is_replica: bool,
    pub seed: u64,
}

pub enum ServerEvent {
    RoleChanged {
        is_replica: bool,
    },
    ReplicaOnline,
    /// This replica's link is up, and it has never refused a command.
    LinkIsWhole,
    LoadBegan(Source),
    LoadEnded {
        is_complete: bool,
    },
    Flushed,
    Swapped([u32; 2]),
    /// By RESTORE, RENAME, MOVE or COPY.
    KeyArrived(Name),
    /// A served key's string has come by RESTORE, or in the stream of a slot's old owner.
    StringArrived(Name),
}

/// A driver gives it inputs, in this order:
///
/// 1. [`Self::start`].
/// 2. Whatever the server does, as it happens:
///    - A client's command is [`Self::issue_at_once`] or, failing that, [`Self::call`]. IDs that were an
///      answer go to [`Self::note_sent`] as they leave.
///    - A served GET or SET also needs the inputs in `counters`.
///    - The servers' own commands are [`Self::merge`] and [`Self::barrier`].
///    - The data type's callbacks are in `persistence`, and the views for reading commands in `views`.
///    - The rest is [`Self::handle`], [`Self::configure`] and [`Self::resume`].
/// 3. Before the server's loop sleeps, [`Self::end_turn`]. Then step 2 again.
/// 4. [`Self::stop`].
///
/// Each input asks the [`Driver`] for what it needs, and has done its part when it returns.
pub struct Engine {
    core: Core,
    policy: Box<dyn LedgerPolicy>,
    streak: Streak,
    /// How long the server has waited for the ledger in this turn, which `timeout-ms` bounds.
    waited: Duration,
    /// Whether the log has said that a restored generator is not synced, since the file last caught up.
    has_warned_of_arrivals: bool,
    /// While an RDB is written: by index, whether a key has carried the name.
    snapshot: Vec<bool>,
}

impl Engine {
    pub fn start(
        saved: Saved,
        start: Start,
        driver: &mut dyn Driver,
    ) -> std::result::Result<Self, String> {
        let doubt = Doubt::start(saved.mark, saved.is_new, start.uses_shared_ledger, driver)?;
        let mut core = Core::new(saved.table, doubt, start.settings, start.seed, driver.now());
        let policy: Box<dyn LedgerPolicy> = match start.uses_shared_ledger {
            true => Box::<DatabasePolicy>::default(),
            false => Box::<FilePolicy>::default(),
        };
        if !policy.owns_reserves() {
            // The directory may be a copy, so a bookmark says nothing of what this process has won.
            core.term.forget_cursors();
            core.arrivals.distrusts_drops = true;
        }
        if start.is_replica {
            core.change_role(true);
        }
        let engine = Self {
            core,
            policy,
            streak: Streak::default(),
            waited: Duration::ZERO,
            has_warned_of_arrivals: false,
            snapshot: Vec::new(),
        };
        engine.warn_if_uncovered(driver);
        driver.ask_for_turn();
        Ok(engine)
    }

    /// Any command that writes. `None` if the driver has held its client, which it releases later.
    pub fn call(&mut self, call: Call, driver: &mut dyn Driver) -> Option<Result<Answer>> {
        self.observe(driver);
        let reply = match self.admit(&call, driver) {
            Ok(()) => self.run(call, driver),
            Err(error) => Some(Err(error)),
        };
        self.end_input(driver);
        reply
    }

    fn admit(&mut self, call: &Call, driver: &mut dyn Driver) -> Result<()> {
        let core = &mut self.core;
        core.check_is_primary()?;
        let key = core.key_for(call, driver)?;
        if matches!(call.operation, Operation::Drop | Operation::Repair { .. }) {
            core.bind_swapped(&call.name, driver);
        }
        (core.doubt).start_serving(core.table.is_empty(), &core.settings);
        if call.operation.shows_ids() {
            core.doubt.check(&core.settings)?;
        }
        call.operation.counter_to_adopt(key).map(drop)
    }

    fn run(&mut self, call: Call, driver: &mut dyn Driver) -> Option<Result<Answer>> {
        let (name, can_hold, core) = (call.name.clone(), call.can_hold, &mut self.core);
        let id = (core.calls).push(call, core.now.steady + core.settings.timeout);
        if core.calls.first(&name).is_some_and(|first| first.0 == id) {
            self.policy.serve(core, &name, driver);
        }
        if core.calls.is_waiting(id) && !self.policy.is_usable(core) {
            self.policy.give_up(core, id, &name, "");
        }
        if core.calls.is_waiting(id) {
            if can_hold && driver.hold(id) {
                core.stats.held_replies += 1;
                return None;
            }
            self.wait_inline(id, &name, driver);
        }
        self.core.calls.take_reply(id)
    }

    /// MULTI and scripts cannot be held, so the server itself waits: for `timeout-ms` in all, in each turn.
    fn wait_inline(&mut self, id: CallId, name: &Name, driver: &mut dyn Driver) {
        self.core.stats.inline_waits += 1;
        while self.core.calls.is_waiting(id) {
            let (started, patience) = (self.core.now.steady, self.patience_left());
            // Only a GET can come while writes are paused, and an answer might have to be replicated.
            let has_progress =
                !driver.is_paused() && self.policy.wait(&mut self.core, name, patience, driver);
            self.observe(driver);
            self.waited += self.core.now.steady - started;
            if has_progress {
                self.policy.serve(&mut self.core, name, driver);
            }
            if !has_progress || self.patience_left().is_zero() {
                self.policy.give_up(&mut self.core, id, name, SCRIPT_ADVICE);
            }
        }
    }

    fn patience_left(&self) -> Duration {
        self.core.settings.timeout.saturating_sub(self.waited)
    }

    /// Counts IDs as they leave, so that those of a client that has gone are not counted.
    pub fn note_sent(&mut self, ids: &HeldIds) {
        let generator = &mut self.core.table.entry_mut(ids.index).generator;
        if (generator.record().incarnations()).any(|each| Some(each) == ids.incarnation) {
            generator.count(&ids.issued);
        }
        self.core.stats.ids_issued = self.core.stats.ids_issued.wrapping_add(ids.issued.ids);
    }

    /// IDGEN.MERGE.
    pub fn merge(
        &mut self,
        name: &Name,
        record: &[u8],
        is_from_primary: bool,
        driver: &mut dyn Driver,
    ) -> Result<()> {
        let merged = self.core.merge(name, record, is_from_primary, driver);
        self.end_input(driver);
        merged
    }

    /// IDGEN.BARRIER from the primary or the AOF. Says whether the server should acknowledge at once.
    pub fn barrier(&mut self, argument: &[u8], driver: &mut dyn Driver) -> bool {
        let (core, is_plain) = (&mut self.core, argument == PLAIN_BARRIER);
        if core.arrivals.is_loading_own_disk() {
            if let Err(error) = core.receive_part(argument, driver) {
                driver.warn(&format!("a record in the AOF is left out: {error}"));
            }
            return false;
        }
        if !core.is_replica {
            return false;
        }
        let needs_sync = is_plain
            || core.receive_part(argument, driver).unwrap_or_else(|error| {
                core.doubt.miss_record(&error.message);
                true
            });
        if needs_sync {
            let patience = Patience::AtMost(core.settings.timeout);
            self.sync_to_acknowledge(patience, is_plain, driver);
        }
        self.end_input(driver);
        needs_sync
    }

    /// Under either ledger, since the primary may have the other.
    fn sync_to_acknowledge(
        &mut self,
        patience: Patience,
        is_counted_on: bool,
        driver: &mut dyn Driver,
    ) {
        driver.sync(patience);
        self.observe(driver);
        let core = &mut self.core;
        if core.is_replica {
            let unsynced = (!core.is_synced()).then_some(core.last_ticket);
            core.doubt.acknowledge(unsynced, is_counted_on);
        }
    }

    pub fn handle(&mut self, event: ServerEvent, driver: &mut dyn Driver) {
        let core = &mut self.core;
        core.now = driver.now();
        match event {
            ServerEvent::RoleChanged { is_replica } => {
                core.change_role(is_replica);
                self.policy.change_role(core);
            }
            ServerEvent::ReplicaOnline => {
                (core.replicas).note_attached(driver.resyncs(), &core.settings);
                self.warn_if_uncovered(driver);
            }
            // A primary with no generators sends no roll call, so a replica with none has all that there is.
            ServerEvent::LinkIsWhole if core.table.is_empty() => {
                core.doubt.note_has_everything(core.last_ticket)
            }
            ServerEvent::LinkIsWhole => {}
            ServerEvent::LoadBegan(source) => core.begin_load(source),
            // A replica acknowledges a full sync after this, so it waits for the file: once for all keys.
            ServerEvent::LoadEnded { is_complete } => {
                core.end_load(is_complete, driver);
                self.sync_to_acknowledge(Patience::WhileItWorks, false, driver);
            }
            ServerEvent::Flushed => core.key_checks.forget_all(),
            ServerEvent::Swapped(dbs) => {
                core.key_checks.forget_all();
                core.arrivals.note_swapped(dbs);
            }
            // A key of another type has nothing to bind.
            ServerEvent::KeyArrived(name) => _ = core.key_state(&name, driver),
            ServerEvent::StringArrived(name) => {
                if core.is_replica || !(self.policy.owns_reserves() && core.is_served(&name)) {
                    return;
                }
                core.adopt_arrival(&name, driver)
            }
        }
        self.end_input(driver);
    }

    pub fn configure(&mut self, settings: Settings, driver: &mut dyn Driver) {
        let core = &mut self.core;
        let before = std::mem::replace(&mut core.settings, settings);
        let confirmation = |each: &Settings| (each.min_replicas, each.holds_in_doubt);
        if self.policy.owns_reserves() && confirmation(&before) != confirmation(&core.settings) {
            core.term.forget_confirmations();
            core.replicas.require_barrier(&core.settings);
        }
        if before.served != core.settings.served {
            core.change_served_keys(&before.served);
        }
        if before.min_replicas != core.settings.min_replicas {
            self.warn_if_uncovered(driver);
        }
        self.end_input(driver);
    }

    /// IDGEN.RESUME. The roll call ends the doubt of the replicas too.
    pub fn resume(&mut self, driver: &mut dyn Driver) -> Result<()> {
        self.core.check_is_primary()?;
        self.core.doubt.resume();
        self.policy.resume(driver);
        self.core.replicas.begin_whole_roll_call();
        self.end_input(driver);
        Ok(())
    }

    /// The server has run a batch of commands. Unless it `has_work`, because the engine has asked for the
    /// turn, a ledger has come further or the time is up, nothing is due. Says when to come again.
    #[inline(always)]
    pub fn end_turn(&mut self, has_work: bool, driver: &mut dyn Driver) -> Option<Duration> {
        self.core.term.turn = self.core.term.turn.wrapping_add(1);
        let due = has_work.then(|| self.do_what_is_due(driver)).flatten();
        self.waited = Duration::ZERO;
        due
    }

    #[inline(never)]
    fn do_what_is_due(&mut self, driver: &mut dyn Driver) -> Option<Duration> {
        self.sync_arrivals(driver);
        self.observe(driver);
        let (now, core) = (self.core.now.steady, &mut self.core);
        (core.doubt).start_serving(core.table.is_empty(), &core.settings);
        let has_more = core.walk(driver)
            | (!driver.is_paused() && core.walk_strings(self.policy.owns_reserves(), driver));
        let next_step = has_more.then_some(now + WALK_PAUSE);
        let [policy_due, replicas_due] = match driver.is_paused() {
            true => [Some(now + PAUSE_POLL), None],
            false => [
                self.policy.turn(core, driver),
                send_to_replicas(core, driver),
            ],
        };
        while let Some((id, name, deadline)) = core.calls.earliest_deadline()
            && deadline <= now
        {
            let name = name.clone();
            self.policy.give_up(core, id, &name, "");
            core.stats.timeouts += 1;
        }
        core.end_turn_of_strings();
        let deadline = core.calls.earliest_deadline().map(|earliest| earliest.2);
        self.release_replies(driver);
        ([next_step, policy_due, replicas_due, deadline]
            .into_iter()
            .flatten())
        .min()
    }

    /// Records the counts and the cursors, so that the next start leaves no gap.
    pub fn stop(&mut self, driver: &mut dyn Driver) {
        self.observe(driver);
        // Only a primary that has read the table knows all that the database does.
        let is_whole = !(self.core.is_replica
            || self.core.is_refilling_file()
            || self.policy.is_refilling(&self.core));
        self.policy.stop(&mut self.core, driver);
        let notes = self.core.stop_notes(self.policy.owns_reserves(), driver);
        if !driver.write_last(notes) {
            driver.warn("the ledger could not be written at shutdown: the next start leaves a gap, as after a crash");
        } else if is_whole && driver.progress().file.losses == self.core.progress.file.losses {
            self.core.doubt.note_clean_stop(driver);
        }
    }

    /// Takes in how the ledgers and the replicas stand.
    fn observe(&mut self, driver: &mut dyn Driver) {
        self.streak.end();
        let core = &mut self.core;
        core.observe(driver);
        let has_work = !core.is_replica && core.replicas.has_work(&core.table, &core.settings);
        let replication = has_work.then(|| driver.replication());
        (core.replicas).observe(replication, core.settings.min_replicas, core.published);
        self.has_warned_of_arrivals &= !core.is_synced();
        self.policy.observe(core);
    }

    /// Comes last in every input but a turn.
    fn end_input(&mut self, driver: &mut dyn Driver) {
        self.streak.end();
        // One sync at the end of the turn does for all, unless a reply could leave before that.
        if self.core.arrivals.needs_sync && driver.may_reply_at_once() {
            self.sync_arrivals(driver);
        }
        self.release_replies(driver);
        driver.ask_for_turn();
    }

    fn release_replies(&mut self, driver: &mut dyn Driver) {
        self.core.settle_doubt(driver);
        for (id, reply) in self.core.calls.take_replies() {
            driver.release(id, reply);
        }
    }

    /// The reply to RESTORE cannot be held.
    fn sync_arrivals(&mut self, driver: &mut dyn Driver) {
        if !std::mem::take(&mut self.core.arrivals.needs_sync) {
            return;
        }
        let started = driver.now().steady;
        self.core.stats.inline_waits += 1;
        driver.sync(Patience::AtMost(self.patience_left()));
        self.observe(driver);
        self.waited += self.core.now.steady - started;
        if !self.core.is_synced() && !std::mem::replace(&mut self.has_warned_of_arrivals, true) {
            driver.warn("a restored generator is not in the ledger yet, so a crash now can lose it: stop any migration");
        }
    }

    fn warn_if_uncovered(&self, driver: &mut dyn Driver) {
        if self.failover_cover(driver) == "uncovered" {
            driver.warn(
                "replicas are attached and idgen.min-replicas is 0, so a failover can repeat IDs: set idgen.ledger-url, \
                 or set min-replicas to the number of replicas that can be promoted, or use IDs with a node field and \
                 give each server its own idgen.node-id",
            );
        }
    }
}

fn send_to_replicas(core: &mut Core, driver: &mut dyn Driver) -> Option<Duration> {
    if core.is_replica || !core.replicas.has_work(&core.table, &core.settings) {
        return None;
    }
    let (needed, now) = (core.settings.min_replicas, core.now.steady);
    let sent = (core.replicas).turn(&core.table, (needed, core.published), now, driver);
    sent.unwrap_or_else(|()| {
        core.note_replication_failed(driver);
        Some(now + PAUSE_POLL)
    })
}
