//! The calls that are waiting for the ledger.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use foldhash::HashMap;

use crate::engine::model::call::{Answer, Call, CallId, WaitMode};
use crate::engine::model::generator::Request;
use crate::engine::model::operation::Operation;
use crate::id::error::Result;
use crate::stored::name::Name;

/// One reservation covers the IDs of at most so many waiting calls.
const MAX_CALLS_IN_RESERVATION: usize = 1000;

/// A waiting call holds its request and no IDs, so a call that times out leaves no gap.
#[derive(Default)]
pub struct WaitingCalls {
    by_name: HashMap<Name, VecDeque<(CallId, Call)>>,
    /// In the order of arrival. That is also the order of the deadlines, unless `timeout-ms` has just been shortened.
    deadlines: BTreeMap<CallId, (Name, Duration)>,
    latest: CallId,
    /// The call of the script or MULTI that is running. It goes first, and no other client's call may run in the middle
    /// of that script or MULTI.
    atomic: Option<CallId>,
    /// Listed keys for which a blocked client has had its answer, while its SET or increment has yet to run and take
    /// the numbers.
    awaiting_write: BTreeSet<Name>,
    replies: Vec<(CallId, Result<Answer>)>,
}

impl WaitingCalls {
    pub fn len(&self) -> usize {
        self.deadlines.len()
    }

    #[inline]
    pub fn has_any_for(&self, name: &Name) -> bool {
        !self.by_name.is_empty() && self.by_name.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.by_name.keys()
    }

    /// Panics unless the call is waiting.
    pub fn name_of(&self, id: CallId) -> &Name {
        &self.deadlines[&id].0
    }

    pub fn is_waiting(&self, id: CallId) -> bool {
        self.deadlines.contains_key(&id)
    }

    pub fn latest(&self) -> CallId {
        self.latest
    }

    pub fn next_id(&mut self) -> CallId {
        self.latest.0 += 1;
        self.latest
    }

    pub fn push(&mut self, call: Call, deadline: Duration) -> CallId {
        let id = self.next_id();
        self.deadlines.insert(id, (call.name.clone(), deadline));
        self.atomic = Some(id).filter(|_| call.wait_mode == WaitMode::Inline);
        let queue = self.by_name.entry(call.name.clone()).or_default();
        if call.wait_mode == WaitMode::BlockClient {
            queue.push_back((id, call));
        } else {
            queue.push_front((id, call));
        }
        id
    }

    /// The generator's first call, if that call may run now.
    pub fn first(&self, name: &Name) -> Option<&(CallId, Call)> {
        let first = self.by_name.get(name)?.front()?;
        let may_run = match self.atomic {
            Some(id) => id == first.0,
            None => !self.awaiting_write.contains(name),
        };
        may_run.then_some(first)
    }

    /// Whether the server is in the middle of a script or MULTI of another client than that of the call `id`.
    pub fn is_inside_another(&self, id: CallId) -> bool {
        self.atomic.is_some_and(|atomic| atomic != id)
    }

    /// Keeps the key's later calls waiting until [`Self::note_written`]. They would otherwise count on the same
    /// reserved numbers.
    pub fn await_write(&mut self, name: &Name) {
        self.awaiting_write.insert(name.clone());
    }

    pub fn note_written(&mut self, name: &Name) {
        self.awaiting_write.remove(name);
    }

    /// If an awaited write has not come by the next turn, its client has disconnected.
    pub fn forget_writes(&mut self) {
        self.awaiting_write.clear();
    }

    /// The requests that one reservation should cover: `first`, which is that of the generator's first call, and then
    /// those of the later calls. The list ends at a call that asks for no IDs.
    pub fn requests(&self, name: &Name, first: Request) -> impl Iterator<Item = Request> {
        let later = self.by_name.get(name).into_iter().flatten().skip(1);
        let later = later.map_while(|(_, call)| match call.operation {
            Operation::Reserve(ids) => Some(Request::counter(ids)),
            _ => call.operation.request(),
        });
        [first]
            .into_iter()
            .chain(later)
            .take(MAX_CALLS_IN_RESERVATION)
    }

    /// The call that has waited longest, and its deadline.
    pub fn oldest(&self) -> Option<(CallId, Duration)> {
        let (id, (_, deadline)) = self.deadlines.first_key_value()?;
        Some((*id, *deadline))
    }

    /// Answers a call, unless that call has been answered already. So each call gets exactly one reply.
    pub fn reply(&mut self, id: CallId, reply: Result<Answer>) {
        let Some((name, _)) = self.deadlines.remove(&id) else {
            return;
        };
        let queue = self.by_name.get_mut(&name);
        let queue = queue.expect("a waiting call is in its queue");
        let place = queue.iter().position(|call| call.0 == id);
        queue.remove(place.expect("a waiting call is in its queue"));
        if queue.is_empty() {
            self.by_name.remove(&name);
        }
        self.replies.push((id, reply));
    }

    /// The reply to the call that the server is running, if there is one yet.
    pub fn take_reply(&mut self, id: CallId) -> Option<Result<Answer>> {
        let own = self.replies.extract_if(.., |reply| reply.0 == id).next();
        own.map(|own| own.1)
    }

    /// Ends an input of the engine, and gives the replies for the blocked clients.
    pub fn take_replies(&mut self) -> Vec<(CallId, Result<Answer>)> {
        self.atomic = None;
        std::mem::take(&mut self.replies)
    }
}
