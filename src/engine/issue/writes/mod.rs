//! The ledger writes that calls need. Every range of IDs and every command's change takes this path, with either
//! ledger:
//!
//! ```text
//!     a call -> the generator's range -> the answer
//!                     | too few IDs
//!                     v
//!               a ledger write -> the store -> won -> publish -> the call again
//! ```
//!
//! A write **wins** if the ledger commits it. In the SQL ledger it **loses** if another primary has changed the row
//! first. That row is then merged, and the calls are tried again. A generator has at most one write under way.
//!
//! This folder owns the waiting calls and the writes that are under way. `running` and `step` find the write that is
//! needed, `attempt` sends it, and `outcomes` handles the result. It may call all that `issue` may call.

mod attempt;
mod background_write;
mod outcomes;
mod running;
mod step;

use std::collections::BTreeSet;

use foldhash::HashMap;

pub use background_write::BackgroundWrite;

use super::waiting_calls::WaitingCalls;
use crate::engine::context::Context;
use crate::engine::dataset::Dataset;
use crate::engine::model::call::{Call, CallId};
use crate::engine::model::generator::Generator;
use crate::engine::ports::store::{StoreKind, Urgency, WriteNumber};
use crate::id::error::Error;
use crate::stored::name::Name;
use attempt::{Attempt, Draft};
use step::draft_for_increment;

/// The ledger writes of one generator that are under way or queued.
#[derive(Default)]
struct Work {
    attempt: Option<Attempt>,
    background_writes: BTreeSet<BackgroundWrite>,
    /// The calls up to this ID were made before the generator's row was last read. They need not read the row again.
    looked_up: CallId,
}

#[derive(Default)]
pub struct LedgerWrites {
    pub calls: WaitingCalls,
    work: HashMap<Name, Work>,
    /// Generators that have calls or background writes to run, and no write under way. A later turn runs them, once the
    /// ledger takes writes.
    parked: BTreeSet<Name>,
    /// Generators whose calls have to wait, because the other primaries are still writing back what the database may
    /// have lost. They are not parked, because every turn would then try them in vain.
    waiting_to_reserve: BTreeSet<Name>,
    last_number: WriteNumber,
    /// Whether writes have been queued that the store has not been told to start on.
    has_queued: bool,
    under_way_in_file: usize,
    /// How many background writes of each kind are left, indexed by [`BackgroundWrite`].
    background_writes_left: [usize; 5],
    ranges_won: u64,
}

impl LedgerWrites {
    /// `last_number` is the number of the last write that the ledger file has seen.
    pub fn after(last_number: WriteNumber) -> Self {
        Self {
            last_number,
            ..Self::default()
        }
    }

    pub fn ranges_won(&self) -> u64 {
        self.ranges_won
    }

    /// How many background writes for releases and daily counts are left.
    pub fn upkeep(&self) -> usize {
        self.background_writes_left[BackgroundWrite::Release as usize]
            + self.background_writes_left[BackgroundWrite::Counts as usize]
    }

    pub fn copies_left(&self) -> usize {
        self.background_writes_left[BackgroundWrite::Refill as usize]
    }

    pub fn updates_left(&self) -> usize {
        self.background_writes_left[BackgroundWrite::Update as usize]
    }

    pub fn has_any_in_file(&self) -> bool {
        self.under_way_in_file > 0
    }

    pub fn is_under_way(&self, name: &Name) -> bool {
        self.attempt(name).is_some()
    }

    pub fn waits_to_reserve(&self, name: &Name) -> bool {
        self.waiting_to_reserve.contains(name)
    }

    /// Queues a call. It is answered at once if it needs no ledger write, or if the ledger is known not to answer.
    pub fn add_call(&mut self, call: Call, data: &mut Dataset, cx: &mut Context) -> CallId {
        let name = call.name.clone();
        let id = self.calls.push(call, cx.now.steady + cx.settings.timeout);
        if self.calls.first(&name).is_some_and(|first| first.0 == id) {
            self.run_calls(&name, data, cx);
        }
        if self.calls.is_waiting(id) && (!cx.is_store_usable() || self.is_stuck(&name, cx)) {
            self.calls.reply(id, Err(cx.unconfirmed()));
        }
        id
    }

    /// Refuses a call that has waited as long as it can.
    pub fn give_up(&mut self, id: CallId, refusal: Error) {
        let work = self.work.get_mut(self.calls.name_of(id));
        if let Some(attempt) = work.and_then(|work| work.attempt.as_mut()) {
            attempt.has_failed_call = true;
        }
        self.calls.reply(id, Err(refusal));
    }

    /// Ends an input of the engine, by sending the blocked clients their replies.
    pub fn unblock_answered(&mut self, cx: &mut Context) {
        for (id, reply) in self.calls.take_replies() {
            cx.driver.unblock(id, reply);
        }
    }

    /// The write is sent when the generator's calls are next run, or by [`Self::run_parked`].
    pub fn add_background_write(&mut self, name: &Name, background_write: BackgroundWrite) {
        if self
            .work_on(name)
            .background_writes
            .insert(background_write)
        {
            self.background_writes_left[background_write as usize] += 1;
        }
        self.parked.insert(name.clone());
    }

    pub fn reserve_ahead_if_low(&mut self, name: &Name, generator: &Generator, cx: &mut Context) {
        if generator.is_running_low(generator.position(), &cx.settings.horizon, cx.now.wall_ms) {
            self.add_background_write(name, BackgroundWrite::Range);
            cx.driver.ask_for_turn();
        }
    }

    /// Starts the reservation for an increment that a MULTI has queued, so that all increments of that MULTI share one
    /// commit.
    pub fn reserve_in_advance(
        &mut self,
        name: &Name,
        ids: u64,
        data: &mut Dataset,
        cx: &mut Context,
    ) {
        if !self.work.contains_key(name)
            && !self.calls.has_any_for(name)
            && let Some(draft) = draft_for_increment(name, ids, data, cx)
        {
            self.send(name, *draft, data, cx);
        }
    }

    /// Queues a release for each generator that has ledger work. A walk over the catalog would miss a new generator,
    /// which enters the catalog only when its first write has won.
    pub fn release_what_is_under_way(&mut self) {
        let names: Vec<_> = self.work.keys().cloned().collect();
        names.iter().for_each(|name| self.release_all(name));
    }

    /// Releases the generator's unused IDs. The daily counts are written even if there is nothing to release.
    pub fn release_all(&mut self, name: &Name) {
        self.add_background_write(name, BackgroundWrite::Release);
        self.add_background_write(name, BackgroundWrite::Counts);
    }

    /// For a change of role, or a shutdown. Updates are kept, since this server may be the only one that has those
    /// records.
    pub fn drop_background_writes(&mut self) {
        for work in self.work.values_mut() {
            work.background_writes
                .retain(|&background_write| background_write == BackgroundWrite::Update);
        }
        self.work
            .retain(|_, work| work.attempt.is_some() || !work.background_writes.is_empty());
        self.parked.retain(|name| self.work.contains_key(name));
        let updates = self.updates_left();
        self.background_writes_left = Default::default();
        self.background_writes_left[BackgroundWrite::Update as usize] = updates;
    }

    /// Tells the store to start on all that has been queued, so that those writes share a commit.
    pub fn submit(&mut self, cx: &mut Context) {
        let is_awaited = self.calls.len() > 0 || cx.authority.is_stopping();
        if std::mem::take(&mut self.has_queued) || is_awaited {
            let urgency = if is_awaited {
                Urgency::Awaited
            } else {
                Urgency::Background
            };
            if self.has_any_in_file() {
                cx.driver.file().submit(urgency);
            }
            if let Some(table) = cx.driver.table() {
                table.submit(urgency);
            }
        }
    }

    fn send(&mut self, name: &Name, draft: Draft, data: &Dataset, cx: &mut Context) {
        self.last_number += 1;
        let names = data.records.names();
        let last_call = self.calls.latest();
        let attempt = Attempt::send(draft, name, self.last_number, names, last_call, cx);
        self.has_queued = true;
        self.under_way_in_file += usize::from(attempt.store == StoreKind::File);
        self.work_on(name).attempt = Some(attempt);
    }

    fn work_on(&mut self, name: &Name) -> &mut Work {
        self.work.entry(name.clone()).or_default()
    }

    fn attempt(&self, name: &Name) -> Option<&Attempt> {
        self.work.get(name)?.attempt.as_ref()
    }

    /// Whether the generator's write has had no outcome for `timeout-ms`, as when its row is locked. A call must also
    /// have timed out on it. The write's age alone proves nothing, since the Redis server itself may have stood still.
    fn is_stuck(&self, name: &Name, cx: &Context) -> bool {
        self.attempt(name).is_some_and(|it| {
            it.has_failed_call && cx.now.steady - it.sent_at >= cx.settings.timeout
        })
    }

    fn next_background_write(&self, name: &Name) -> Option<BackgroundWrite> {
        self.work.get(name)?.background_writes.first().copied()
    }

    fn end_background_write(&mut self, name: &Name, background_write: BackgroundWrite) {
        if let Some(work) = self.work.get_mut(name)
            && work.background_writes.remove(&background_write)
        {
            self.background_writes_left[background_write as usize] -= 1;
        }
    }
}
