//! One name's dealings with the shared ledger.
//!
//! A claim is made on a draft, which is merged only if it wins. If it loses, the row is merged and the
//! waiting calls are tried again.

use super::rows::{merge_row, proposal};
use super::why_unconfirmed;
use crate::engine::call::{Answer, Call, CallId};
use crate::engine::core::{Core, check_storable};
use crate::engine::driver::{Claim, ClaimOutcome, Driver, Event, Proposal, Token};
use crate::engine::generator::{AdvanceTo, Generator, Operation, Request, adopt};
use crate::engine::keys::KeyState;
use crate::engine::table::Entry;
use crate::id::error::{Cause, Error, Result};
use crate::stored::name::Name;
use crate::stored::record::Record;
use crate::stored::state::Position;

pub struct Claims {
    name: Name,
    under_way: Option<Attempt>,
    /// Calls up to this one were made before the row was last read.
    looked_up: CallId,
    /// Whether the reserve is running low, and no claim for more has won yet.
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
    last_call: CallId,
}

enum Purpose {
    LookUp,
    CarryOver,
    /// For the positions from this one to the proposed ceiling.
    Range(Position),
    /// For a call that leaves the cursor at this position.
    Change(CallId, Operation, Position),
    /// It was made in an earlier role. If it wins, what lies after this position is handed back.
    Void(Option<Position>),
}

/// What the first call comes to.
enum Drafted {
    Answer(Answer),
    LookUp,
    Proposal(Box<(Purpose, Generator, Option<Event>)>),
}

impl Claims {
    pub fn new(name: Name) -> Self {
        Self {
            name,
            under_way: None,
            looked_up: CallId::default(),
            needs_range: false,
            is_carrying_over: false,
            has_read_row: false,
        }
    }

    /// Offers what is left of the entry's range to the next claim, if that is the last range of its row.
    pub fn handing_back(entry: &mut Entry, driver: &mut dyn Driver) -> Option<Self> {
        let (from, token) = (entry.generator.give_up_range(None)?, entry.generator.token?);
        let mut claims = Self::new(entry.name.clone());
        claims.hand_back(
            entry.generator.record().with_counts_since(None),
            token,
            from,
            driver,
        );
        Some(claims)
    }

    fn hand_back(&mut self, record: Record, token: Token, from: Position, driver: &mut dyn Driver) {
        let proposal = Some(Proposal {
            unused_from: Some(from),
            ..proposal(&record, Some(token))
        });
        driver.claim(Claim {
            name: self.name.clone(),
            proposal,
        });
        self.under_way = Some(Attempt {
            purpose: Purpose::Void(None),
            record,
            event: None,
            last_call: CallId::default(),
        });
    }

    pub fn is_done(&self, core: &Core) -> bool {
        self.under_way.is_none()
            && !(self.needs_range || self.is_carrying_over || core.calls.has_any_for(&self.name))
    }

    /// Whether it has come to a stop that no answer will end.
    pub fn is_parked(&self, core: &Core) -> bool {
        self.under_way.is_none() && !self.is_done(core)
    }

    /// Forgets all but that a claim is under way; `false` if none is. Only a server that `is_stopping` hands
    /// back what that wins. After a demotion, a successor with the file would never hear of the range.
    pub fn void(&mut self, core: &mut Core, is_stopping: bool) -> bool {
        let mut under_way = self.under_way.take();
        if let Some(attempt) = &mut under_way {
            let index = core.table.find(self.name.parts());
            let generator = index.map(|index| &mut core.table.entry_mut(index).generator);
            attempt.purpose = Purpose::Void(match (&attempt.purpose, generator) {
                _ if !is_stopping => None,
                (&Purpose::Range(base), Some(generator)) => generator.give_up_range(Some(base)),
                (&Purpose::Range(base), None) => Some(base),
                _ => None,
            });
        }
        *self = Self {
            under_way,
            ..Self::new(self.name.clone())
        };
        self.show_claiming(core);
        self.under_way.is_some()
    }

    /// Serves the calls that need no database, in order, and makes the claim that the rest need.
    pub fn serve_and_claim(&mut self, core: &mut Core, may_claim: bool, driver: &mut dyn Driver) {
        let mut wanted = None;
        while let Some((id, call)) = core.calls.first(&self.name) {
            match self.draft_call(core, id, &call, driver) {
                Ok(Some(Drafted::Answer(answer))) => core.calls.reply(id, Ok(answer)),
                Err(error) if !self.must_look_up(core, id, &call, &error, may_claim) => {
                    core.refuse(id, &call, error, driver)
                }
                drafted => {
                    wanted = drafted.unwrap_or(Some(Drafted::LookUp));
                    break;
                }
            }
        }
        if may_claim
            && self.under_way.is_none()
            && let Some(drafted) = wanted.or_else(|| self.background_claim(core))
        {
            self.claim(core, drafted, driver);
        }
        self.show_claiming(core);
    }

    /// Another server may know better, except that a call's own arguments do not fit.
    fn must_look_up(
        &self,
        core: &Core,
        id: CallId,
        call: &Call,
        error: &Error,
        may_claim: bool,
    ) -> bool {
        let index = core.table.find(self.name.parts());
        let is_live = index.is_some_and(|it| core.table.record(it).is_live());
        let is_issue = call.operation.needs_range();
        let is_final = matches!(error.cause, Cause::WrongType | Cause::Ledger)
            || is_live && (!may_claim || is_issue && error.cause == Cause::Invalid);
        !is_final && self.looked_up < id
    }

    /// `None` while the call has to wait for the claim that is under way.
    fn draft_call(
        &mut self,
        core: &mut Core,
        id: CallId,
        call: &Call,
        driver: &mut dyn Driver,
    ) -> Result<Option<Drafted>> {
        let (operation, key) = (&call.operation, core.key_for(call, driver)?);
        let known = core.draft(&self.name);
        if operation.is_met_by(&known) {
            return Ok(Some(match known.has_range() || self.looked_up >= id {
                true => Drafted::Answer(Answer::Ok),
                false => Drafted::LookUp,
            }));
        }
        if operation.needs_range()
            && let Some(answer) = self.issue(core, call, known, key, driver)?
        {
            return Ok(Some(Drafted::Answer(answer)));
        }
        if self.under_way.is_some() {
            return Ok(None);
        }
        let key = core.key_for(call, driver)?;
        let mut draft = core.draft(&self.name);
        let before = draft.record().clone();
        let event = core.apply(operation, &mut draft, key)?;
        if let Some(request) = operation.needed(&draft, key) {
            let requests: Vec<_> = core.calls.requests(&self.name, request).collect();
            return draft_range(core, draft, &requests, event).map(Some);
        }
        // Another primary may be below a target that this one has long passed.
        if matches!(operation, Operation::Advance(_) | Operation::Repair { .. }) {
            draft.outdate_ranges();
        }
        check_storable(draft.record())?;
        // An application repeats its CREATE at every start, also while the database is down.
        let is_repeat = matches!(operation, Operation::Create { .. })
            && draft.token.is_some()
            && *draft.record() == before;
        if is_repeat {
            core.commit(&self.name, draft, key, Some(operation), event, driver)?;
        } else if !draft.record().is_empty() {
            let purpose = Purpose::Change(id, operation.clone(), draft.position());
            return Ok(Some(Drafted::Proposal(Box::new((purpose, draft, event)))));
        } else if self.looked_up < id {
            return Ok(Some(Drafted::LookUp));
        }
        Ok(Some(Drafted::Answer(operation.answer(event))))
    }

    /// Serves a call from a range that is already won; `None` if there is none for it.
    fn issue(
        &mut self,
        core: &mut Core,
        call: &Call,
        mut draft: Generator,
        key: KeyState,
        driver: &mut dyn Driver,
    ) -> Result<Option<Answer>> {
        let (operation, clock) = (&call.operation, core.clock());
        if !draft.record().is_live() {
            return Ok(None);
        }
        core.apply(operation, &mut draft, key)?;
        let grant = loop {
            let request = operation.needed(&draft, key).expect("it needs a range");
            let grant = draft.plan(&request, clock)?;
            if draft.is_confirmed(grant.end) || !draft.enter_next_range() {
                break grant;
            }
            if operation.is_met_by(&draft) {
                core.update_in_memory(&self.name, draft);
                return Ok(Some(Answer::Ok));
            }
        };
        let is_confirmed = draft.is_confirmed(grant.end);
        self.needs_range |= draft.is_running_low(grant.end, &core.settings.horizon, clock.now_ms);
        if !is_confirmed && !matches!(key, KeyState::String(_)) {
            core.update_in_memory(&self.name, draft);
            return Ok(None);
        }
        let index = core.commit(&self.name, draft, key, Some(operation), None, driver)?;
        is_confirmed
            .then(|| core.take(index, grant, call, driver))
            .transpose()
    }

    /// A claim that no call waits for.
    fn background_claim(&mut self, core: &mut Core) -> Option<Drafted> {
        if self.is_done(core) || core.calls.has_any_for(&self.name) {
            return None;
        }
        let draft = core.draft(&self.name);
        if self.needs_range
            && draft.record().sole().is_ok()
            && let Ok(drafted) = draft_range(core, draft.clone(), &[], None)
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

    fn claim(&mut self, core: &Core, drafted: Drafted, driver: &mut dyn Driver) {
        let (purpose, draft, event) = match drafted {
            Drafted::Proposal(proposal) => *proposal,
            _ => (Purpose::LookUp, Generator::default(), None),
        };
        let record = draft.record().with_counts_since(None);
        let operation = match &purpose {
            Purpose::Change(_, operation, _) => Some(operation),
            _ => None,
        };
        let proposal = (!record.is_empty()).then(|| Proposal {
            must_run_once: matches!(
                operation,
                Some(Operation::Drop | Operation::Advance(AdvanceTo::By(_)))
            ),
            is_change: operation.is_some_and(|it| !matches!(it, Operation::Create { .. })),
            ..proposal(&record, draft.token)
        });
        let name = self.name.clone();
        driver.claim(Claim { name, proposal });
        self.under_way = Some(Attempt {
            purpose,
            record,
            event,
            last_call: core.calls.latest(),
        });
    }

    pub fn answered(&mut self, core: &mut Core, outcome: ClaimOutcome, driver: &mut dyn Driver) {
        let Some(attempt) = self.under_way.take() else {
            return;
        };
        let last_call = attempt.last_call;
        let result = match (outcome, &attempt.purpose) {
            (ClaimOutcome::Won(token), &Purpose::Void(Some(from))) => {
                // Should this server go on with its file, it must begin above the range.
                let mut draft = core.draft(&self.name);
                draft.receive_own_claim(attempt.record.clone(), token, core.now.wall_ms);
                let index = core.update_in_memory(&self.name, draft);
                core.write(index, driver);
                return self.hand_back(attempt.record, token, from, driver);
            }
            (_, Purpose::Void(_)) => return,
            // To run a DROP or a skip again could do it twice.
            (ClaimOutcome::Unknown, &Purpose::Change(id, ..)) => {
                return core.calls.reply(id, Err(why_unconfirmed(core)));
            }
            (ClaimOutcome::Unknown, _) => return,
            (ClaimOutcome::Won(token), _) => self.win(core, attempt, token, driver),
            (ClaimOutcome::Found(row), _) => merge_row(core, &self.name, row, driver)
                .map(|is_whole| self.is_carrying_over &= !is_whole),
            (ClaimOutcome::NoRow, _) => {
                if let Some(index) = core.table.find(self.name.parts()) {
                    core.generator(index).forget_row();
                }
                Ok(())
            }
        };
        (self.looked_up, self.has_read_row) = (self.looked_up.max(last_call), true);
        if let Err(error) = result {
            while let Some((id, _)) = core.calls.first(&self.name) {
                core.calls.reply(id, Err(error.clone()));
            }
            (self.needs_range, self.is_carrying_over) = (false, false);
        }
    }

    fn win(
        &mut self,
        core: &mut Core,
        attempt: Attempt,
        token: Token,
        driver: &mut dyn Driver,
    ) -> Result<()> {
        let key = (core.key_state(&self.name, driver)).unwrap_or(KeyState::Foreign);
        let before = core.draft(&self.name);
        let (mut draft, event) = (before.clone(), attempt.event);
        draft.receive_own_claim(attempt.record.clone(), token, core.now.wall_ms);
        self.is_carrying_over = false;
        let won = attempt.record.sole().ok();
        let won = won.filter(|won| (draft.record().sole()).is_ok_and(|s| s.is_same_generator(won)));
        let mut operation = None;
        match &attempt.purpose {
            &Purpose::Range(base) => {
                self.needs_range = false;
                core.stats.reservations += 1;
                if let Some(won) = won {
                    draft.add_range(base..won.ceiling, &before);
                }
            }
            Purpose::Change(id, done, position) => {
                if won.is_some() {
                    draft.skip_to(*position);
                    // INCR may have gone on while the claim was under way.
                    if let Ok(Some(counter)) = done.counter_to_adopt(key) {
                        adopt(&mut draft, counter, core.clock())?;
                    }
                }
                core.calls.reply(*id, Ok(done.answer(event)));
                operation = won.map(|_| done);
            }
            _ => {
                core.update_in_memory(&self.name, draft);
                return Ok(());
            }
        }
        core.commit(&self.name, draft, key, operation, event, driver)
            .map(drop)
    }

    fn show_claiming(&self, core: &mut Core) {
        if let Some(index) = core.table.find(self.name.parts()) {
            core.generator(index).is_claiming = self.needs_range;
        }
    }
}

/// A claim for `requests`, and a reserve after them.
fn draft_range(
    core: &Core,
    mut draft: Generator,
    requests: &[Request],
    event: Option<Event>,
) -> Result<Drafted> {
    let base = draft.draft_claim(requests, &core.settings.horizon, core.clock())?;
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
