//! The calls that are waiting for the ledger.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use foldhash::HashMap;

use crate::engine::model::call::{Answer, Call, CallId};
use crate::engine::model::generator::Request;
use crate::engine::model::operation::Operation;
use crate::id::error::Result;
use crate::stored::name::Name;

/// The waiting calls that one claim provides for.
const MAX_CALLS_IN_RESERVATION: usize = 1000;

/// A waiting call holds its request and no IDs, so one that times out costs none.
#[derive(Default)]
pub struct WaitingCalls {
    by_name: HashMap<Name, VecDeque<(CallId, Call)>>,
    /// In the order of arrival, which is that of the deadlines unless the timeout has just been shortened.
    deadlines: BTreeMap<CallId, (Name, Duration)>,
    latest: CallId,
    /// A call of a script or MULTI. It goes first, and no other client's may run in the middle of it.
    atomic: Option<CallId>,
    /// Names whose last call has been answered, and whose numbers the server's own command has yet to take.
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

    /// Of a call that is waiting.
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
        self.atomic = Some(id).filter(|_| !call.can_block);
        let queue = self.by_name.entry(call.name.clone()).or_default();
        if call.can_block {
            queue.push_back((id, call));
        } else {
            queue.push_front((id, call));
        }
        id
    }

    /// The name's call that may run now.
    pub fn first(&self, name: &Name) -> Option<&(CallId, Call)> {
        let first = self.by_name.get(name)?.front()?;
        let may_run = match self.atomic {
            Some(id) => id == first.0,
            None => !self.awaiting_write.contains(name),
        };
        may_run.then_some(first)
    }

    /// Whether the server is waiting in a script or transaction of another client than this call's.
    pub fn is_inside_another(&self, id: CallId) -> bool {
        self.atomic.is_some_and(|atomic| atomic != id)
    }

    /// Keeps the name's later calls back, which would otherwise count on the same numbers.
    pub fn await_write(&mut self, name: &Name) {
        self.awaiting_write.insert(name.clone());
    }

    pub fn note_written(&mut self, name: &Name) {
        self.awaiting_write.remove(name);
    }

    /// A write that has not come by the next turn has lost its client.
    pub fn forget_writes(&mut self) {
        self.awaiting_write.clear();
    }

    /// What the name's `first` call asks for, and those after it up to one that asks for no IDs.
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

    /// Answers a call, unless it has had its reply.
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

    /// Ends an input, and gives the replies to held calls.
    pub fn take_replies(&mut self) -> Vec<(CallId, Result<Answer>)> {
        self.atomic = None;
        std::mem::take(&mut self.replies)
    }
}
