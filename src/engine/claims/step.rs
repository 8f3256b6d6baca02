//! What one call comes to: an answer, or a claim that it needs first.

use super::attempt::{Draft, Purpose};
use crate::engine::calls::{Answer, Call, CallId, HeldIds, WaitingCalls};
use crate::engine::context::Context;
use crate::engine::generator::{Generator, Grant, MAX_LEAD_MS};
use crate::engine::key::{Event, KeyState};
use crate::engine::names::NameIndex;
use crate::engine::operation::{Circumstances, Operation};
use crate::engine::records::{Records, effect_on_own_key};
use crate::engine::served::{Strings, moved};
use crate::id::error::{Cause, Result, quoted};
use crate::stored::incarnation::Incarnation;
use crate::stored::message::KeyEffect;
use crate::stored::name::Name;
use crate::stored::record::Record;

pub enum Step {
    Answer(Answer),
    /// An answer that holds only if the ledger knows no more than this server does.
    AnswerIfCurrent(Answer),
    Claim(Box<Draft>),
}

/// The parts that a call changes.
pub struct Generators<'a> {
    pub records: &'a mut Records,
    pub strings: &'a mut Strings,
}

impl Generators<'_> {
    /// SET replaces whatever the key holds, so that is no obstacle to covering its number.
    pub fn key_for(&mut self, call: &Call, cx: &mut Context) -> Result<KeyState> {
        match (&call.operation, self.records.key_state(&call.name, cx)) {
            (Operation::Reach(_), Ok(KeyState::String(_) | KeyState::Served(_)) | Err(_)) => {
                Ok(KeyState::Served(None))
            }
            // The string has gone on without this call's number, so the new owner could give a lower one.
            (operation, Ok(KeyState::Foreign))
                if operation.needs_range() && self.records.is_served(&call.name, cx) =>
            {
                Err(moved())
            }
            // It would delete the string, or leave it below the numbers given.
            (Operation::Drop, _) if cx.settings.leaving.contains(call.name.parts().1) => Err(Cause::Ledger.error(
                "not confirmed: this key's pattern is being left; retry once IDGEN.DOCTOR no longer says so",
            )),
            (_, key) => key,
        }
    }

    /// Tries the name's first call on a draft.
    pub fn step(
        &mut self,
        id: CallId,
        call: &Call,
        calls: &WaitingCalls,
        cx: &mut Context,
    ) -> Result<Step> {
        let (name, operation) = (&call.name, &call.operation);
        let key = self.key_for(call, cx)?;
        let mut draft = self.records.draft(name, cx);
        if operation.is_noop_for(&draft) {
            let is_sure = draft.has_range() && operation.needs_range();
            return Ok(if is_sure {
                Step::Answer(Answer::Ok)
            } else {
                Step::AnswerIfCurrent(Answer::Ok)
            });
        }
        let before = draft.record().clone();
        let is_jump = operation
            .imposed_number(key)
            .is_some_and(|it| draft.is_jump_to(it));
        let event = operation.apply(&mut draft, &circumstances(key, cx))?;
        // It would bury a generator that another server may be issuing from, far above what this one knows.
        if let (Some(Event::Repair), Some(doubt)) = (event, cx.right.doubt()) {
            return Err(doubt.error());
        }
        let Some(request) = operation.needed(&draft) else {
            // An application repeats its CREATE at every start, also while the database is down.
            let is_repeat = matches!(operation, Operation::Create { .. })
                && *draft.record() == before
                && (draft.token().is_some() || !cx.right.uses_table());
            if is_repeat {
                let (index, ()) = self
                    .records
                    .update(name, cx, |generator| *generator = draft);
                self.commit(index, None, key, Some(operation), event, cx);
                return Ok(Step::Answer(Answer::Ok));
            }
            return claim_change(id, operation, is_jump, draft, event);
        };
        let grant = draft.plan(&request, cx.clock())?;
        let definition = &draft.record().sole()?.definition;
        if draft.has_won(grant.end) && cx.right.may_use_range(&request, definition, cx.settings) {
            return self.issue(call, draft, grant, key, cx).map(Step::Answer);
        }
        cx.right
            .check_may_claim(&request, definition, cx.settings)?;
        if self
            .records
            .find(name, cx)
            .is_some_and(Generator::enter_next_range)
        {
            return self.step(id, call, calls, cx);
        }
        let requests: Vec<_> = calls.requests(name, request).collect();
        let range = draft.draft_range(&requests, &cx.settings.horizon, cx.clock())?;
        if is_jump {
            draft.outdate_ranges();
        }
        let draft = Draft::of(Purpose::Range(range), draft, event);
        draft.checked().map(Step::Claim)
    }

    /// Answers a call from a range that has been won.
    fn issue(
        &mut self,
        call: &Call,
        draft: Generator,
        grant: Grant,
        key: KeyState,
        cx: &mut Context,
    ) -> Result<Answer> {
        let (name, operation) = (&call.name, &call.operation);
        let definition = draft.record().sole()?.definition.clone();
        let incarnation = draft.record().incarnations().next();
        let (index, ()) = self
            .records
            .update(name, cx, |generator| *generator = draft);
        self.commit(index, None, key, Some(operation), None, cx);
        if operation.request().is_none() {
            return Ok(Answer::Ok);
        }
        let (_, issued) = self
            .records
            .update(name, cx, |generator| generator.take(grant));
        self.strings.raise(name, self.records, cx);
        Ok(Answer::Ids(HeldIds {
            index,
            incarnation,
            definition,
            issued,
        }))
    }

    /// Makes the name's key fit its generator, and publishes the record if that has changed from `before` or the
    /// key has. Only the `operation` that has just been applied may take over a string.
    pub fn commit(
        &mut self,
        index: NameIndex,
        before: Option<&Record>,
        key: KeyState,
        operation: Option<&Operation>,
        event: Option<Event>,
        cx: &mut Context,
    ) {
        let name = Name::from(self.records.names().name(index));
        let generator = self.records.generator(index, cx);
        let (is_live, is_counter) = (
            generator.record().is_live(),
            generator.last_number().is_some(),
        );
        let lead_ms = generator.reached_ms() - cx.now.wall_ms;
        let is_served_counter = is_counter && self.records.is_served(&name, cx);
        let adopter = operation.filter(|it| it.counter_to_adopt(key).is_ok());
        let effect = match key {
            KeyState::Generator | KeyState::Served(_) if is_served_counter => KeyEffect::Leave,
            KeyState::Generator if before.is_some() => {
                effect_on_own_key(&self.records.names().record(index))
            }
            KeyState::Served(Some(_)) if event == Some(Event::Drop) => KeyEffect::Delete,
            KeyState::Missing | KeyState::Served(None) if is_live => {
                KeyEffect::Set { keeps_ttl: false }
            }
            KeyState::String(_) | KeyState::Served(_) if is_live && adopter.is_some() => {
                KeyEffect::Set {
                    keeps_ttl: adopter.is_some_and(Operation::is_incr),
                }
            }
            _ => KeyEffect::Leave,
        };
        if before.is_some() || effect != KeyEffect::Leave {
            (self.records).publish(index, before.unwrap_or(&Record::default()), effect, cx);
        }
        // INCR writes the string when it takes its number, and SET does so itself.
        let is_written_later =
            key != KeyState::Generator && operation.is_none_or(Operation::needs_range);
        if is_served_counter && !is_written_later {
            self.strings.raise(&name, self.records, cx);
        }
        if let Some(event) = event {
            cx.driver.notify(&name, event);
        }
        if matches!(event, Some(Event::Advance | Event::Repair)) && lead_ms > MAX_LEAD_MS {
            warn_of_lead(&name, lead_ms, cx);
        }
    }
}

/// For a call that takes no IDs, and has been applied to `draft`.
fn claim_change(
    id: CallId,
    operation: &Operation,
    is_jump: bool,
    mut draft: Generator,
    event: Option<Event>,
) -> Result<Step> {
    if draft.record().is_empty() {
        return Ok(Step::AnswerIfCurrent(Answer::to(operation, event)));
    }
    // Another primary may be below a target that this one has long passed.
    if is_jump || matches!(operation, Operation::Advance(_) | Operation::Repair { .. }) {
        draft.outdate_ranges();
    }
    let purpose = Purpose::Change(id, operation.clone(), draft.position());
    Draft::of(purpose, draft, event).checked().map(Step::Claim)
}

pub fn circumstances(key: KeyState, cx: &mut Context) -> Circumstances {
    Circumstances {
        key,
        clock: cx.clock(),
        auto_create: cx.settings.auto_create,
        incarnation: Incarnation(cx.driver.random()),
    }
}

fn warn_of_lead(name: &Name, lead_ms: i64, cx: &mut Context) {
    cx.driver.warn(&format!(
        "{} was advanced to {} seconds ahead of the clock, and its IDs will show that time: if this was a mistake, \
         use IDGEN.REPAIR",
        quoted(name.parts().1),
        lead_ms / 1000
    ));
}
