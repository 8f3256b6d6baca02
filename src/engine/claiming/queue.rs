//! One name's dealings with the shared ledger.
//!
//! A waiting call holds its request and no IDs, since its claim may be lost. A claim is made on a
//! draft, which is merged only if it wins. If it loses, the row is merged and the calls are tried again.

use std::collections::VecDeque;

use crate::engine::Now;
use crate::engine::core::{Commit, Core, check_storable};
use crate::engine::effect::{
    Answer, CallId, Claim, ClaimOutcome, Effect, Event, KeyState, Proposal, Token,
};
use crate::engine::generator::{Generator, News, Waiting};
use crate::engine::grant::Request;
use crate::engine::operation::{Operation, adopt};
use crate::engine::table::Slot;
use crate::id::error::{Cause, Error, Result, invalid};
use crate::stored::name::Name;
use crate::stored::record::{Origin, Record};
use crate::stored::state::Position;

pub type Replies = Vec<(CallId, Result<Answer>)>;

/// The waiting calls that one claim provides for.
const MAX_CALLS_IN_CLAIM: usize = 1000;

pub struct Queue {
    name: Name,
    calls: VecDeque<(CallId, Operation)>,
    /// As of the last input. Anything may have happened to the key by the next.
    key: KeyState,
    under_way: Option<Attempt>,
    /// Calls up to this one were made before the row was last read.
    looked_up: Option<CallId>,
    /// Whether the reserve has been resized for a claim that has not won yet.
    needs_range: bool,
    pub is_carrying_over: bool,
    /// A carry-over reads first, since most rows lack nothing.
    has_read_row: bool,
}

struct Attempt {
    purpose: Purpose,
    /// Without counts, which are each server's own.
    record: Record,
    event: Option<Event>,
    last_call: Option<CallId>,
}

enum Purpose {
    LookUp,
    CarryOver,
    /// For the positions from this one to the proposed ceiling.
    Range(Position),
    /// For the first call, which leaves the cursor at this position.
    Change(CallId, Operation, Position),
    /// It was made in an earlier role.
    Void,
}

impl Queue {
    pub fn new(name: Name) -> Self {
        Self {
            name,
            calls: VecDeque::new(),
            key: KeyState::Foreign,
            under_way: None,
            looked_up: None,
            needs_range: false,
            is_carrying_over: false,
            has_read_row: false,
        }
    }

    pub fn push(&mut self, id: CallId, operation: Operation, key: KeyState) {
        self.calls.push_back((id, operation));
        self.key = key;
    }

    pub fn carry_over(&mut self) {
        (self.is_carrying_over, self.key) = (true, KeyState::Foreign);
    }

    pub fn withdraw(&mut self, core: &mut Core, id: CallId) {
        if let Ok(index) = self.calls.binary_search_by_key(&id, |call| call.0) {
            self.calls.remove(index);
        }
        self.show_waiting(core);
    }

    pub fn is_done(&self) -> bool {
        self.under_way.is_none()
            && self.calls.is_empty()
            && !(self.needs_range || self.is_carrying_over)
    }

    /// Whether it has come to a stop for lack of a database.
    pub fn is_parked(&self) -> bool {
        self.under_way.is_none() && !self.is_done()
    }

    pub fn unpark(&mut self) {
        self.key = KeyState::Foreign;
    }

    /// Forgets all but that a claim is under way; `false` if none is.
    pub fn void(&mut self, core: &mut Core) -> bool {
        let mut under_way = self.under_way.take();
        if let Some(attempt) = &mut under_way {
            attempt.purpose = Purpose::Void;
        }
        *self = Self {
            under_way,
            ..Self::new(self.name.clone())
        };
        self.show_waiting(core);
        !self.is_done()
    }

    /// Serves the calls that need no database, in order, and makes the claim that the rest need.
    pub fn go_on(&mut self, core: &mut Core, may_claim: bool, now: Now, replies: &mut Replies) {
        let mut wanted = None;
        while let Some((id, operation)) = self.calls.front().cloned() {
            let served = match &operation {
                Operation::Issue(request) => self.issue(core, &operation, request, now),
                _ => Ok(None),
            };
            let reply = match served {
                Ok(Some(answer)) => Ok(answer),
                _ if self.under_way.is_some() => break,
                served => match served.and_then(|_| self.draft_call(core, id, &operation, now)) {
                    Ok(Drafted::Answer(answer)) => Ok(answer),
                    Err(error) if !self.must_look_up(core, id, &error, may_claim) => Err(error),
                    drafted => {
                        wanted = Some(drafted.unwrap_or(Drafted::LookUp));
                        break;
                    }
                },
            };
            self.calls.pop_front();
            replies.push((id, reply));
        }
        if may_claim
            && self.under_way.is_none()
            && let Some(drafted) = wanted.or_else(|| self.draft_unasked(core, now))
        {
            self.claim(core, drafted);
        }
        self.show_waiting(core);
    }

    /// Another server may know better, except that a call's own arguments do not fit.
    fn must_look_up(&self, core: &mut Core, id: CallId, error: &Error, may_claim: bool) -> bool {
        let is_live = core.draft(&self.name).record().is_live();
        let is_issue = matches!(self.calls.front(), Some((_, Operation::Issue(_))));
        let is_final = error.cause == Cause::WrongType
            || is_live && (!may_claim || is_issue && error.cause == Cause::Invalid);
        !is_final && self.looked_up < Some(id)
    }

    /// Serves a call from a range that is already won; `None` if there is none for it.
    fn issue(
        &mut self,
        core: &mut Core,
        operation: &Operation,
        request: &Request,
        now: Now,
    ) -> Result<Option<Answer>> {
        let mut draft = core.draft(&self.name);
        if !draft.record().is_live() {
            return Ok(None);
        }
        core.apply(operation, &mut draft, self.key, now)?;
        let (clock, horizon) = (core.clock(now.wall_ms), core.settings.horizon);
        let mut grant = draft.plan(request, clock)?;
        if !draft.is_confirmed(&grant) && draft.enter_next_range() {
            grant = draft.plan(request, clock)?;
        }
        let is_confirmed = draft.is_confirmed(&grant);
        if !self.needs_range
            && (!is_confirmed || draft.is_due(grant.end, &core.term, &horizon, now.wall_ms))
        {
            draft.resize_reserve(grant.ids, &horizon, now.wall_ms);
            self.needs_range = true;
        }
        if !is_confirmed && !matches!(self.key, KeyState::String(_)) {
            self.keep_unstored(core, draft);
            return Ok(None);
        }
        let slot = self.commit(core, draft, Some(operation), None, now)?;
        is_confirmed.then(|| core.take(slot, grant)).transpose()
    }

    fn draft_call(
        &mut self,
        core: &mut Core,
        id: CallId,
        operation: &Operation,
        now: Now,
    ) -> Result<Drafted> {
        let mut draft = core.draft(&self.name);
        let before = draft.record().clone();
        let event = core.apply(operation, &mut draft, self.key, now)?;
        if let Operation::Issue(request) = operation {
            if event.is_some() {
                draft.resize_reserve(request.ids, &core.settings.horizon, now.wall_ms);
            }
            return self.draft_range(core, draft, event, now);
        }
        check_storable(draft.record())?;
        // An application repeats its CREATE at every start, also while the database is down.
        let is_repeat = matches!(operation, Operation::Create { .. })
            && draft.token.is_some()
            && *draft.record() == before;
        if is_repeat {
            self.commit(core, draft, Some(operation), event, now)?;
        } else if !draft.record().is_empty() {
            let purpose = Purpose::Change(id, operation.clone(), draft.cursor());
            return Ok(Drafted::Proposal(Box::new((purpose, draft, event))));
        } else if self.looked_up < Some(id) {
            return Ok(Drafted::LookUp);
        }
        Ok(Drafted::Answer(operation.answer(event)))
    }

    /// A claim for the calls at the front, and a reserve after them.
    fn draft_range(
        &self,
        core: &Core,
        mut draft: Generator,
        event: Option<Event>,
        now: Now,
    ) -> Result<Drafted> {
        let (base, horizon) = (draft.ceiling(), &core.settings.horizon);
        draft.move_to_unclaimed();
        let mut trial = draft.clone();
        let mut reach = (draft.cursor().max(Position { count: 0, ..base }), None);
        let requests = self.calls.iter().map_while(|call| match &call.1 {
            Operation::Issue(request) => Some(request),
            _ => None,
        });
        for (index, request) in requests.take(MAX_CALLS_IN_CLAIM).enumerate() {
            match trial.plan(request, core.clock(now.wall_ms)) {
                Ok(grant) => {
                    trial.extend_reserve(grant.end, grant.span, horizon, now.wall_ms);
                    trial.take(&grant, &core.term);
                    reach = (grant.end, grant.span);
                }
                Err(error) if index == 0 => return Err(error),
                Err(_) => break,
            }
        }
        draft.extend_reserve(reach.0, reach.1, horizon, now.wall_ms);
        check_storable(draft.record())?;
        if draft.ceiling() == base {
            return Err(Cause::Exhausted.error("the generator has no IDs left to claim"));
        }
        Ok(Drafted::Proposal(Box::new((
            Purpose::Range(base),
            draft,
            event,
        ))))
    }

    /// A claim that no call waits for.
    fn draft_unasked(&mut self, core: &mut Core, now: Now) -> Option<Drafted> {
        if self.is_done() {
            return None;
        }
        let draft = core.draft(&self.name);
        if self.needs_range
            && draft.record().sole().is_ok()
            && let Ok(drafted) = self.draft_range(core, draft.clone(), None, now)
        {
            return Some(drafted);
        }
        self.needs_range = false;
        self.is_carrying_over &= !draft.record().is_empty();
        self.is_carrying_over.then(|| match self.has_read_row {
            true => Drafted::Proposal(Box::new((Purpose::CarryOver, draft, None))),
            false => Drafted::LookUp,
        })
    }

    fn claim(&mut self, core: &mut Core, drafted: Drafted) {
        let (purpose, draft, event) = match drafted {
            Drafted::Proposal(proposal) => *proposal,
            _ => (Purpose::LookUp, Generator::default(), None),
        };
        let (record, state) = (
            draft.record().with_counts_since(None),
            draft.record().sole(),
        );
        let reserved = state.as_ref().ok().and_then(|s| s.id_below(s.ceiling, 0));
        let proposal = (!record.is_empty()).then(|| Proposal {
            expected: draft.token,
            record: record.encode(),
            definition: state.map_or(String::new(), |state| state.definition.to_string()),
            reserved: String::from_utf8(reserved.unwrap_or_default()).unwrap_or_default(),
        });
        let name = self.name.clone();
        core.effects.push(Effect::Claim(Claim { name, proposal }));
        self.under_way = Some(Attempt {
            purpose,
            record,
            event,
            last_call: self.calls.back().map(|call| call.0),
        });
    }

    pub fn answered(
        &mut self,
        core: &mut Core,
        outcome: ClaimOutcome,
        key: KeyState,
        now: Now,
        unconfirmed: &Error,
        replies: &mut Replies,
    ) {
        self.key = key;
        let Some(attempt) = self.under_way.take() else {
            return;
        };
        let last_call = attempt.last_call;
        let result = match (outcome, &attempt.purpose) {
            (_, Purpose::Void) => return,
            // To run a DROP or a skip again could do it twice.
            (ClaimOutcome::Unknown, &Purpose::Change(id, ..)) => {
                return self.reply(id, Err(unconfirmed.clone()), replies);
            }
            (ClaimOutcome::Unknown, _) => return,
            (ClaimOutcome::Won(token), _) => self.win(core, attempt, token, now, replies),
            (ClaimOutcome::Found(token, row), _) => self.merge_row(core, token, &row, now),
            (ClaimOutcome::NoRow, _) => Ok(()),
        };
        (self.looked_up, self.has_read_row) = (self.looked_up.max(last_call), true);
        if let Err(error) = result {
            replies.extend(
                self.calls
                    .drain(..)
                    .map(|call| (call.0, Err(error.clone()))),
            );
            (self.needs_range, self.is_carrying_over) = (false, false);
        }
    }

    fn win(
        &mut self,
        core: &mut Core,
        attempt: Attempt,
        token: Token,
        now: Now,
        replies: &mut Replies,
    ) -> Result<()> {
        let mut draft = core.draft(&self.name);
        // A record that has arrived meanwhile may have put the cursor above the claim's base.
        let cursor = draft.cursor();
        draft.receive(attempt.record.clone(), Origin::Row);
        draft.token = Some(token);
        self.is_carrying_over = false;
        let won = attempt.record.sole().ok();
        let won = won.filter(|won| (draft.record().sole()).is_ok_and(|s| s.is_same_generator(won)));
        let mut operation = None;
        match attempt.purpose {
            Purpose::Range(base) => {
                self.needs_range = false;
                core.stats.reservations += 1;
                if let Some(won) = won {
                    draft.add_range(base.max(cursor)..won.ceiling);
                }
                if attempt.event.is_some() {
                    draft.resize_reserve(1, &core.settings.horizon, now.wall_ms);
                }
            }
            Purpose::Change(id, done, cursor) => {
                if won.is_some() {
                    draft.skip_to(cursor);
                    // INCR may have gone on while the claim was under way.
                    if let Ok(Some(counter)) = done.counter_to_adopt(self.key) {
                        adopt(&mut draft, counter, core.clock(now.wall_ms))?;
                    }
                }
                self.reply(id, Ok(done.answer(attempt.event)), replies);
                operation = won.map(|_| done);
            }
            _ => {
                self.keep_unstored(core, draft);
                return Ok(());
            }
        }
        self.commit(core, draft, operation.as_ref(), attempt.event, now)
            .map(drop)
    }

    fn merge_row(&mut self, core: &mut Core, token: Token, row: &[u8], now: Now) -> Result<()> {
        let row = Record::decode(row).map_err(|error| {
            invalid!("this name's row in the shared ledger is refused, and left as it is: {error}")
        })?;
        let mut draft = core.draft(&self.name);
        let mut with_own = row.clone();
        with_own.merge(draft.record());
        self.is_carrying_over &= !with_own.has_same_reserves(&row);
        draft.token = Some(token);
        if draft.receive(row, Origin::Row) == News::Nothing {
            self.keep_unstored(core, draft);
            return Ok(());
        }
        if self.calls.is_empty() && self.key == KeyState::Missing {
            self.key = KeyState::Foreign;
        }
        self.commit(core, draft, None, None, now).map(drop)
    }

    /// Keeps a draft whose record is unchanged.
    fn keep_unstored(&self, core: &mut Core, draft: Generator) {
        let slot = core.table.find_or_add(self.name.parts());
        core.table.update(slot, |generator| *generator = draft);
    }

    /// `operation` is the one that has been applied to the draft, and so may replace a string.
    fn commit(
        &mut self,
        core: &mut Core,
        draft: Generator,
        operation: Option<&Operation>,
        event: Option<Event>,
        now: Now,
    ) -> Result<Slot> {
        let adopts = |operation: &Operation| operation.counter_to_adopt(self.key).is_ok();
        let key = match self.key {
            KeyState::String(_) if !operation.is_some_and(adopts) => KeyState::Foreign,
            key => key,
        };
        let is_live = draft.record().is_live();
        let commit = Commit {
            draft,
            key,
            keeps_ttl: operation.is_some_and(Operation::is_incr),
            event,
        };
        let slot = core.commit(&self.name, commit, now)?;
        self.key = match key {
            KeyState::Foreign => self.key,
            _ if is_live => KeyState::Generator,
            _ => KeyState::Missing,
        };
        Ok(slot)
    }

    /// Answers the first call, unless it has timed out.
    fn reply(&mut self, id: CallId, reply: Result<Answer>, replies: &mut Replies) {
        if self.calls.front().is_some_and(|call| call.0 == id) {
            self.calls.pop_front();
            replies.push((id, reply));
        }
    }

    fn show_waiting(&self, core: &mut Core) {
        if let Some(slot) = core.table.find(self.name.parts()) {
            core.table.generator(slot).waiting = match self.calls.is_empty() {
                false => Waiting::Calls,
                true if self.needs_range => Waiting::Claim,
                true => Waiting::Nothing,
            };
        }
    }
}

/// What the first call comes to.
enum Drafted {
    Answer(Answer),
    LookUp,
    Proposal(Box<(Purpose, Generator, Option<Event>)>),
}
