//! Tries one call, and gives either its answer or the ledger write that it needs first.

use super::attempt::{Draft, Purpose};
use crate::engine::catalog::names::NameIndex;
use crate::engine::context::Context;
use crate::engine::counters::slot_moved;
use crate::engine::dataset::{Dataset, Publication};
use crate::engine::issue::waiting_calls::WaitingCalls;
use crate::engine::model::call::{Answer, Call, CallId, PendingIds};
use crate::engine::model::generator::{Generator, Grant, Request};
use crate::engine::model::key::{KeyEvent, KeyState};
use crate::engine::model::operation::Operation;
use crate::id::error::{Cause, Result};
use crate::stored::name::Name;

pub enum Step {
    Answer(Answer),
    /// An answer that holds only if the ledger knows no more than this server does.
    AnswerIfCurrent(Answer),
    LedgerWrite(Box<Draft>),
}

/// Tries the generator's first waiting call on a draft.
pub fn try_call(
    id: CallId,
    call: &Call,
    calls: &WaitingCalls,
    data: &mut Dataset,
    cx: &mut Context,
) -> Result<Step> {
    let Call {
        name, operation, ..
    } = call;
    let key = key_for(call, data, cx)?;
    let mut draft = data.draft(name, cx);
    if operation.is_noop_for(&draft) {
        if draft.has_range() && operation.needs_range() {
            return Ok(Step::Answer(Answer::Ok));
        }
        return Ok(Step::AnswerIfCurrent(Answer::Ok));
    }
    let before = draft.record().clone();
    let imposed = operation.imposed_number(key);
    let is_jump = imposed.is_some_and(|it| draft.is_jump_to(it));
    let inputs = cx.operation_inputs(key);
    let event = operation.apply(&mut draft, &inputs)?;
    // REPAIR and REWIND drop a generator's incarnation. A server in doubt must not do that, because another server may
    // be issuing from that incarnation, far above the IDs that this server knows of.
    let is_rewind = matches!(operation, Operation::Rewind { .. });
    if let Some(doubt) = cx.authority.doubt()
        && (is_rewind || event == Some(KeyEvent::Repair))
    {
        return Err(doubt.error());
    }
    if is_rewind && event.is_none() {
        return Ok(Step::AnswerIfCurrent(Answer::to(operation, event)));
    }
    let Some(request) = operation.needed(&draft) else {
        // An application repeats its CREATE at every start, also while the database is down. So a CREATE that changes
        // nothing needs no write, if the ledger is known to have the generator.
        let is_repeat = matches!(operation, Operation::Create { .. })
            && *draft.record() == before
            && (draft.row_version().is_some() || !cx.authority.uses_table());
        if is_repeat {
            keep_draft(call, draft, key, event, data, cx);
            return Ok(Step::Answer(Answer::Ok));
        }
        // Another primary may hold a range below the target, even if this server has long passed the target.
        let has_target = matches!(
            operation,
            Operation::Advance(_) | Operation::CreateAndAdvance(..) | Operation::Repair { .. }
        );
        if is_jump || has_target {
            draft.outdate_ranges();
        }
        if has_target && cx.authority.doubt().is_some() {
            draft.insist_on_position(inputs.incarnation);
        }
        return propose_change(id, operation, draft, event);
    };
    let grant = draft.plan(&request, cx.clock())?;
    let definition = &draft.record().sole()?.definition;
    if draft.has_won(grant.end)
        && cx
            .authority
            .may_use_range(&request, definition, cx.settings)
    {
        return issue(call, draft, grant, key, data, cx).map(Step::Answer);
    }
    cx.authority
        .check_doubt_allows_range(&request, definition, cx.settings)?;
    let known = data.records.find(name, cx);
    if known.is_some_and(Generator::enter_next_range) {
        return try_call(id, call, calls, data, cx);
    }
    let requests: Vec<_> = calls.requests(name, request).collect();
    let range = draft.draft_range(&requests, &cx.settings.horizon, cx.clock())?;
    if is_jump {
        draft.outdate_ranges();
    }
    Ok(Step::LedgerWrite(
        Draft::checked(Purpose::Range(range), draft)?.with_event(event),
    ))
}

/// The reservation that an increment by `ids` is going to need. `None` if it needs none, or is an unusual case that is
/// left to the increment's own call.
pub fn draft_for_increment(
    name: &Name,
    ids: u64,
    data: &mut Dataset,
    cx: &mut Context,
) -> Option<Box<Draft>> {
    // In a cluster, no other key can be opened during a command, so the key is taken to be missing. The increment
    // checks its string again when it runs.
    let key = match data.records.key_state(name, cx).ok()? {
        key @ KeyState::Listed(_) => key,
        KeyState::Foreign => KeyState::Listed(None),
        _ => return None,
    };
    let mut draft = data.draft(name, cx);
    let is_negative_or_jump = key
        .number()
        .is_some_and(|it| it < 0 || draft.is_jump_to(it));
    if !draft.record().is_in_use() || draft.has_range() || is_negative_or_jump {
        return None;
    }
    Operation::Reserve(ids)
        .apply(&mut draft, &cx.operation_inputs(key))
        .ok()?;
    let range = draft.draft_range(&[Request::counter(ids)], &cx.settings.horizon, cx.clock());
    Draft::checked(Purpose::Range(range.ok()?), draft).ok()
}

/// What the call's key holds. Fails if the call must not run on that key.
fn key_for(call: &Call, data: &mut Dataset, cx: &mut Context) -> Result<KeyState> {
    match (&call.operation, data.records.key_state(&call.name, cx)) {
        // SET replaces whatever the key holds.
        (Operation::Reach(_), Ok(KeyState::String(_) | KeyState::Listed(_)) | Err(_)) => {
            Ok(KeyState::Listed(None))
        }
        // The slot has moved while the call waited, and the string has gone with it. The new server would not know of
        // this call's number, and could issue a lower one afterwards.
        (operation, Ok(KeyState::Foreign)) if operation.needs_range() && cx.is_listed(&call.name) => {
            Err(slot_moved())
        }
        // The key's pattern is being taken away, and plain INCR will go on from the string. DROP would delete that
        // string, or leave it below the numbers that have been issued.
        (Operation::Drop, _) if cx.settings.leaving.contains(call.name.parts().1) => Err(Cause::CounterMoved.error(
            "this key's pattern is being taken out of incr-prefixes or incr-keys, and idgen is still raising the \
             strings of its counters. Wait until IDGEN.DOCTOR no longer names the pattern, and retry",
        )),
        // The application has put a hash or another type in the generator's place. DROP leaves that key alone.
        (Operation::Drop, Err(error)) if error.cause == Cause::WrongType => Ok(KeyState::Foreign),
        (_, key) => key,
    }
}

/// For a call that needs no ledger write: its draft becomes the generator.
fn keep_draft(
    call: &Call,
    draft: Generator,
    key: KeyState,
    event: Option<KeyEvent>,
    data: &mut Dataset,
    cx: &mut Context,
) -> NameIndex {
    let (index, ()) = data.records.update(&call.name, cx, |it| *it = draft);
    let publication = Publication::OperationWithoutWrite {
        operation: &call.operation,
        event,
    };
    data.publish(index, key, publication, cx);
    index
}

/// Answers a call from a range that this process has reserved.
fn issue(
    call: &Call,
    draft: Generator,
    grant: Grant,
    key: KeyState,
    data: &mut Dataset,
    cx: &mut Context,
) -> Result<Answer> {
    let definition = draft.record().sole()?.definition.clone();
    let incarnation = draft.record().incarnations().next();
    let no_event = None;
    let index = keep_draft(call, draft, key, no_event, data, cx);
    if call.operation.request().is_none() {
        return Ok(Answer::Ok);
    }
    let issued = data.records.names_mut().update(index, |it| it.take(grant));
    if cx.is_listed(&call.name) {
        data.strings.raise(&call.name, &mut data.records, cx);
    }
    Ok(Answer::Ids(PendingIds {
        index,
        incarnation,
        definition,
        issued,
    }))
}

/// For a call that takes no IDs, and has been applied to `draft`.
fn propose_change(
    id: CallId,
    operation: &Operation,
    draft: Generator,
    event: Option<KeyEvent>,
) -> Result<Step> {
    if draft.record().is_empty() {
        return Ok(Step::AnswerIfCurrent(Answer::to(operation, event)));
    }
    let purpose = Purpose::Change(id, operation.clone(), draft.position());
    Ok(Step::LedgerWrite(
        Draft::checked(purpose, draft)?.with_event(event),
    ))
}
