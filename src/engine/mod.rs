//! When an ID may leave: the whole rule, as one value with no I/O.
//!
//! [`Engine`] takes inputs (a call, a record that has arrived, a ledger's answer, the replicas'
//! offsets, a role change, the time) and queues [`Effect`]s. The server and the simulation are two
//! drivers of it. No Redis, clock, I/O, globals or `unsafe`.
//!
//! A generator issues from memory, up to a position that is *confirmed*. There are two rules for that:
//! `confirming` for the file ledger, and `claiming` for the shared one.

mod advancing;
pub mod arrivals;
mod chunks;
mod claiming;
mod confirming;
mod core;
pub mod doubt;
pub mod effect;
pub mod generator;
pub mod grant;
mod head;
pub mod key_value;
pub mod operation;
pub mod replicas;
pub mod reserve;
mod run;
pub mod settings;
mod status;
mod survey;
pub mod table;

use std::time::Duration;

pub use self::core::Core;
use crate::id::definition::Definition;
use crate::id::error::{Cause, Error, Result};
use crate::stored::name::Name;
use arrivals::Arrivals;
use claiming::Claiming;
use confirming::Confirming;
use doubt::Mark;
use effect::{Answer, CallId, ClaimOutcome, Effect, HeldIds, KeyState, Progress};
use grant::{Form, Grant, Request};
use operation::Operation;
use replicas::Replication;
use run::Run;
use settings::Settings;
use table::Slot;

/// The pause between the steps of a walk over the table.
const WALK_PAUSE: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub wall_ms: i64,
    /// A clock that never steps, for timeouts.
    pub steady: Duration,
}

pub struct Call {
    pub name: Name,
    pub operation: Operation,
    pub key: KeyState,
    /// `false` in MULTI and scripts, where the server itself has to wait.
    pub can_hold: bool,
}

pub enum Outcome {
    Done(Answer),
    /// An [`Effect::Reply`] follows, unless the driver calls [`Engine::give_up`].
    Waiting(CallId),
}

pub struct Start {
    pub settings: Settings,
    pub is_shared: bool,
    pub is_replica: bool,
    pub is_ledger_new: bool,
    /// The mark of doubt that lay beside the ledger.
    pub mark: Option<Mark>,
    pub seed: u64,
}

enum Rule {
    File(Confirming),
    Shared(Claiming),
}

pub struct Engine {
    pub core: Core,
    pub arrivals: Arrivals,
    rule: Rule,
    last_call: CallId,
    /// The second, the term and the node that the table's round is for.
    round: (i64, u32, u64),
}

impl Engine {
    /// `table` holds what the file ledger had.
    pub fn new(table: table::Table, start: Start, now: Now) -> Self {
        let mut engine = Self {
            core: Core::new(table, &start, now),
            arrivals: Arrivals::default(),
            rule: match start.is_shared {
                true => Rule::Shared(Claiming::new()),
                false => Rule::File(Confirming::new()),
            },
            last_call: CallId(0),
            round: (0, 0, 0),
        };
        if start.is_replica {
            engine.change_role(true, now);
        }
        engine
    }

    /// The fastest path: the next number of the name's run. Every issuing call must try it first, since it
    /// also ends the round when that is due.
    #[inline(always)]
    pub fn issue_from_run(&mut self, slot: Slot, request: &Request, now_ms: i64) -> Option<u64> {
        let node = request.node_for_run();
        let round = (
            now_ms / 1000,
            self.core.term.number(),
            node.unwrap_or(self.round.2),
        );
        if round != self.round {
            self.round = round;
            self.core.table.begin_round();
        }
        let number = node.and_then(|_| {
            self.core
                .table
                .take_from_run(slot, request.form == Form::Counter)
        })?;
        self.core.stats.ids_issued = self.core.stats.ids_issued.wrapping_add(1);
        Some(number)
    }

    /// The fast path: passes the IDs to `send` if they are confirmed and no reservation is due. It has
    /// no effect and allocates nothing. A replica never has a confirmed reserve, so it needs no check.
    #[inline(always)]
    pub fn issue_at_once(
        &mut self,
        slot: Slot,
        request: &Request,
        now_ms: i64,
        send: impl FnOnce(&Definition, &Grant),
    ) -> bool {
        let (clock, core) = (self.core.clock(now_ms), &mut self.core);
        let generator = core.table.generator(slot);
        generator.catch_up(&core.term);
        let Ok(grant) = generator.plan(request, clock) else {
            return false;
        };
        if !generator.may_issue_at_once(&grant, &core.term, &core.settings.horizon, now_ms) {
            return false;
        }
        generator.take(&grant, &core.term);
        generator.count(&grant);
        let Some(state) = generator.record().states.first() else {
            return false;
        };
        send(&state.definition, &grant);
        let reached_ms = state.reached_ms(grant.end);
        if request.node_for_run().is_some()
            && let ids @ 1.. =
                generator.run_length(&grant, &core.term, &core.settings.horizon, now_ms)
        {
            let (first, is_counter) = (
                grant.number(&state.definition, 1),
                state.definition.is_counter(),
            );
            core.table.begin_run(slot, Run::new(first, ids, is_counter));
        }
        core.table.note_reached(reached_ms);
        core.stats.ids_issued = core.stats.ids_issued.wrapping_add(grant.ids);
        true
    }

    /// Any command that writes.
    pub fn call(&mut self, call: Call, now: Now) -> Result<Outcome> {
        self.core.check_is_primary()?;
        self.core.table.check_name(call.name.parts())?;
        (self.core.doubt).start_serving(&self.core.table, &self.core.settings);
        if matches!(call.operation, Operation::Issue(_)) {
            self.core.doubt.check(&self.core.settings)?;
        }
        self.last_call.0 += 1;
        match &mut self.rule {
            Rule::File(rule) => rule.call(&mut self.core, self.last_call, call, now),
            Rule::Shared(rule) => rule.call(&mut self.core, self.last_call, call, now),
        }
    }

    /// Ends the wait of a call that cannot be held, and says why it has no answer.
    pub fn give_up(&mut self, id: CallId) -> Error {
        match &mut self.rule {
            Rule::File(rule) => rule.give_up(&self.core, id),
            Rule::Shared(rule) => rule.give_up(&mut self.core, id),
        }
    }

    /// Counts IDs as they leave, so that those of a client that has gone are not counted.
    pub fn note_sent(&mut self, ids: &HeldIds) {
        let generator = self.core.table.generator(ids.slot);
        if (generator.record().incarnations()).any(|each| Some(each) == ids.incarnation) {
            generator.count(&ids.grant);
        }
        self.core.stats.ids_issued = self.core.stats.ids_issued.wrapping_add(ids.grant.ids);
    }

    /// What the driver sees now. It comes before each call and turn, and after a wait for the ledger.
    /// `replication` is needed only while [`Self::watches_replicas`].
    pub fn observe(&mut self, progress: Progress, replication: Option<Replication>, now: Now) {
        self.core.observe(progress.file);
        match &mut self.rule {
            Rule::File(rule) => rule.observe(&mut self.core, replication, now),
            Rule::Shared(rule) => rule.observe(progress.database),
        }
    }

    pub fn watches_replicas(&self) -> bool {
        matches!(&self.rule, Rule::File(rule) if rule.watches_replicas(&self.core))
    }

    /// The shared ledger's answer to an [`Effect::Claim`]. Only while the server may replicate.
    pub fn claim_answered(&mut self, name: &Name, outcome: ClaimOutcome, key: KeyState, now: Now) {
        if let Rule::Shared(rule) = &mut self.rule {
            rule.answered(&mut self.core, name, outcome, key, now);
        }
    }

    /// Does what is due, once the server has run a batch of commands, and says when to come again.
    pub fn turn(&mut self, now: Now, may_replicate: bool) -> Option<Duration> {
        let core = &mut self.core;
        core.doubt.start_serving(&core.table, &core.settings);
        let is_walking = core.walk(now.wall_ms);
        let due = match &mut self.rule {
            Rule::File(rule) => rule.turn(core, now, may_replicate),
            Rule::Shared(rule) => rule.turn(core, now, may_replicate),
        };
        let next_step = is_walking.then_some(now.steady + WALK_PAUSE);
        due.into_iter().chain(next_step).min()
    }

    pub fn change_role(&mut self, is_replica: bool, now: Now) {
        self.core.change_role(is_replica, now);
        let error = Cause::Replicas
            .error("not confirmed: this server's role has changed; retry on the primary");
        match &mut self.rule {
            Rule::File(rule) => rule.change_role(&mut self.core, &error),
            Rule::Shared(rule) => rule.change_role(&mut self.core, &error),
        }
    }

    pub fn configure(&mut self, settings: Settings) {
        let before = std::mem::replace(&mut self.core.settings, settings);
        let confirmation = |each: &Settings| (each.min_replicas, each.holds_in_doubt);
        if let Rule::File(rule) = &mut self.rule
            && confirmation(&before) != confirmation(&settings)
        {
            self.core.term.forget_confirmations();
            rule.replicas.owe_everything_sent();
        }
    }

    /// A replica has come online, and may lack what a partial resync does not carry.
    pub fn replica_attached(&mut self) {
        if let Rule::File(rule) = &mut self.rule {
            rule.replicas.begin_roll_call();
        }
    }

    /// The server has refused to replicate something, so no offset shows what the replicas have.
    pub fn replicas_missed_a_write(&mut self) {
        self.core.term.forget_confirmations();
        self.replica_attached();
    }

    /// The shared ledger may be another one, or have lost its rows.
    pub fn database_changed(&mut self) {
        if let Rule::Shared(rule) = &mut self.rule {
            rule.begin_carry_over();
        }
    }

    /// IDGEN.RESUME.
    pub fn resume(&mut self) -> Result<()> {
        self.core.check_is_primary()?;
        self.core.doubt.resume();
        Ok(())
    }

    /// The effects of the inputs so far, which the driver must carry out in order.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.core.take_effects()
    }

    /// Whether the ledger that counts still lacks records that this server has.
    pub fn is_refilling(&self) -> bool {
        match &self.rule {
            Rule::File(_) => self.core.is_refilling(),
            Rule::Shared(rule) => !self.core.is_replica() && rule.is_carrying_over(),
        }
    }

    pub fn waiting_calls(&self) -> usize {
        match &self.rule {
            Rule::File(rule) => rule.waiting_calls(),
            Rule::Shared(rule) => rule.waiting_calls(),
        }
    }

    /// Whether a failover now could repeat IDs, as a word for INFO.
    pub fn failover_cover(&self, replication: &Replication) -> &'static str {
        match &self.rule {
            _ if self.core.is_replica() => "replica",
            Rule::File(rule) => (rule.replicas).cover(replication, self.core.settings.min_replicas),
            Rule::Shared(_) => "covered",
        }
    }
}
