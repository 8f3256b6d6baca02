//! The rule for the shared ledger: an ID leaves only from a range that this process has won there
//! since it last became a primary.
//!
//! Each name that needs the database has a [`Queue`], with one claim under way at most. This file
//! keeps the queues, their deadlines, and the walk that gives the database what it lacks.

mod queue;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::confirming::SCRIPT_ADVICE;
use super::core::Core;
use super::effect::{CallId, ClaimOutcome, DatabaseProgress, Effect, KeyState};
use super::{Call, Now, Outcome, WALK_PAUSE};
use crate::id::error::{Cause, Error, Result};
use crate::stored::name::Name;
use queue::{Queue, Replies};

/// The claims that one turn starts of its own accord, and the queues beyond which it carries no more
/// over. It bounds the turn, and how much a client's claim waits behind.
const STEP: usize = 250;

pub struct Claiming {
    queues: BTreeMap<Name, Queue>,
    /// The name and the deadline of each waiting call.
    waiting: BTreeMap<CallId, (Name, Duration)>,
    /// Names whose queues go on when the database works again.
    parked: BTreeSet<Name>,
    database: DatabaseProgress,
    /// Where the walk that proposes every record goes on, and its queues that are not done.
    carry_over: Option<usize>,
    carrying: usize,
}

impl Claiming {
    pub fn new() -> Self {
        Self {
            queues: BTreeMap::new(),
            waiting: BTreeMap::new(),
            parked: BTreeSet::new(),
            database: DatabaseProgress::default(),
            carry_over: Some(0),
            carrying: 0,
        }
    }

    pub fn waiting_calls(&self) -> usize {
        self.waiting.len()
    }

    pub fn begin_carry_over(&mut self) {
        self.carry_over = Some(0);
    }

    pub fn is_carrying_over(&self) -> bool {
        self.carry_over.is_some() || self.carrying > 0
    }

    pub fn observe(&mut self, database: DatabaseProgress) {
        self.database = database;
    }

    pub fn call(&mut self, core: &mut Core, id: CallId, call: Call, now: Now) -> Result<Outcome> {
        call.operation.counter_to_adopt(call.key)?;
        let (name, deadline) = (call.name, now.steady + core.settings.timeout);
        self.waiting.insert(id, (name.clone(), deadline));
        let mut replies = self.step(core, &name, now, |queue, _, _| {
            queue.push(id, call.operation, call.key)
        });
        let own = replies.extract_if(.., |reply| reply.0 == id).next();
        send(core, replies);
        match own {
            Some((_, reply)) => reply.map(Outcome::Done),
            None if self.is_usable(core) => Ok(Outcome::Waiting(id)),
            None => Err(self.withdraw(core, id)),
        }
    }

    pub fn give_up(&mut self, core: &mut Core, id: CallId) -> Error {
        let error = self.withdraw(core, id);
        error.cause.error(format!("{error}. {SCRIPT_ADVICE}"))
    }

    pub fn answered(
        &mut self,
        core: &mut Core,
        name: &Name,
        outcome: ClaimOutcome,
        key: KeyState,
        now: Now,
    ) {
        let unconfirmed = self.why_unconfirmed();
        let replies = self.step(core, name, now, |queue, core, replies| {
            queue.answered(core, outcome, key, now, &unconfirmed, replies)
        });
        send(core, replies);
    }

    pub fn turn(&mut self, core: &mut Core, now: Now, may_replicate: bool) -> Option<Duration> {
        // Calls come in the order of their deadlines, unless the timeout has just been shortened.
        while let Some((&id, &(_, deadline))) = self.waiting.first_key_value()
            && deadline <= now.steady
        {
            core.stats.timeouts += 1;
            let error = self.withdraw(core, id);
            core.effects.push(Effect::Reply(id, Err(error)));
        }
        let deadline = self.waiting.first_key_value().map(|(_, waiting)| waiting.1);
        if !self.is_usable(core) || core.is_replica() {
            return deadline;
        }
        if may_replicate {
            for name in self.parked.iter().take(STEP).cloned().collect::<Vec<_>>() {
                let replies = self.step(core, &name, now, |queue, _, _| queue.unpark());
                send(core, replies);
            }
            self.step_carry_over(core, now);
        }
        let has_more = !self.parked.is_empty() || self.carry_over.is_some() && self.carrying == 0;
        let next_step = has_more.then_some(now.steady + WALK_PAUSE);
        deadline.into_iter().chain(next_step).min()
    }

    pub fn change_role(&mut self, core: &mut Core, error: &Error) {
        let refuse = |id| Effect::Reply(id, Err(error.clone()));
        (core.effects).extend(std::mem::take(&mut self.waiting).into_keys().map(refuse));
        self.queues.retain(|_, queue| queue.void(core));
        self.parked.clear();
        (self.carry_over, self.carrying) = (Some(0), 0);
    }

    /// Gives the name's queue an input, and lets it go as far as it can.
    fn step(
        &mut self,
        core: &mut Core,
        name: &Name,
        now: Now,
        input: impl FnOnce(&mut Queue, &mut Core, &mut Replies),
    ) -> Replies {
        let mut queue = (self.queues.remove(name)).unwrap_or_else(|| Queue::new(name.clone()));
        let mut replies = Replies::new();
        self.carrying -= usize::from(queue.is_carrying_over);
        input(&mut queue, core, &mut replies);
        queue.go_on(core, self.is_usable(core), now, &mut replies);
        self.carrying += usize::from(queue.is_carrying_over);
        match queue.is_parked() {
            true => self.parked.insert(name.clone()),
            false => self.parked.remove(name),
        };
        if !queue.is_done() {
            self.queues.insert(name.clone(), queue);
        }
        for (id, _) in &replies {
            self.waiting.remove(id);
        }
        replies
    }

    fn step_carry_over(&mut self, core: &mut Core, now: Now) {
        let Some(start) = self.carry_over.filter(|_| self.carrying == 0) else {
            return;
        };
        for slot in core.table.slots(start, STEP) {
            let name = Name::from(core.table.entry(slot).name);
            let replies = self.step(core, &name, now, |queue, _, _| queue.carry_over());
            send(core, replies);
        }
        self.carry_over = Some(start + STEP).filter(|&next| next < core.table.len());
    }

    /// Takes a call out of its queue, and says why it has no answer.
    fn withdraw(&mut self, core: &mut Core, id: CallId) -> Error {
        if let Some((name, _)) = self.waiting.remove(&id)
            && let Some(queue) = self.queues.get_mut(&name)
        {
            queue.withdraw(core, id);
            if queue.is_done() {
                self.queues.remove(&name);
                self.parked.remove(&name);
            }
        }
        self.why_unconfirmed()
    }

    fn is_usable(&self, core: &Core) -> bool {
        self.database.failure.is_none() && self.database.silent_for < core.settings.timeout
    }

    fn why_unconfirmed(&self) -> Error {
        Cause::Ledger.error(match &self.database.failure {
            Some(failure) => format!("not confirmed: {failure}"),
            None => "not confirmed: the ledger's database has not answered within idgen.timeout-ms; check it, and retry".into(),
        })
    }
}

fn send(core: &mut Core, replies: Replies) {
    let effects = replies.into_iter();
    (core.effects).extend(effects.map(|(id, reply)| Effect::Reply(id, reply)));
}
