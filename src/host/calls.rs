//! A writing command, from its key to its reply: at once, held, or after the server has waited.

use std::time::Instant;

use super::replies::{self, Style};
use super::{Host, effects, keys, settings};
use crate::engine::effect::{Answer, CallId, KeyState};
use crate::engine::grant::Request;
use crate::engine::operation::Operation;
use crate::engine::table::Slot;
use crate::engine::{Call, Outcome};
use crate::ffi::{Arg, Ctx};
use crate::id::error::Result;
use crate::stored::name::Name;

/// The fast path has no write, replication, system call, lock or allocation.
#[inline(always)]
pub fn issue(host: &mut Host, ctx: Ctx, key: Arg, request: &Request, style: Style) -> Result<()> {
    let Some(slot) = host.engine.core.table.find((ctx.db(), key.bytes())) else {
        return call(host, ctx, key, Operation::Issue(*request), style);
    };
    let now_ms = host.command_clock.now_ms();
    match host.engine.issue_from_run(slot, request, now_ms) {
        Some(number) => replies::send_number(ctx, number, style),
        None => return issue_from_generator(host, ctx, (key, slot), request, style, now_ms),
    }
    Ok(())
}

/// Apart, so that a run's call stays short.
#[inline(never)]
fn issue_from_generator(
    host: &mut Host,
    ctx: Ctx,
    (key, slot): (Arg, Slot),
    request: &Request,
    style: Style,
    now_ms: i64,
) -> Result<()> {
    let scratch = &mut host.scratch;
    let is_sent = keys::is_in_place(&mut host.engine.core.table, ctx, key, slot)
        && (host.engine).issue_at_once(
            slot,
            request,
            now_ms,
            #[inline(always)]
            |definition, grant| replies::send_ids(ctx, definition, grant, style, scratch),
        );
    if is_sent {
        return Ok(());
    }
    call(host, ctx, key, Operation::Issue(*request), style)
}

/// Any other writing command. It replies once it is confirmed.
pub fn manage(host: &mut Host, ctx: Ctx, key: Arg, operation: Operation) -> Result<()> {
    call(host, ctx, key, operation, Style::default())
}

pub fn resume(host: &mut Host, ctx: Ctx) -> Result<()> {
    host.engine.resume()?;
    effects::carry_out(host, None);
    ctx.reply_ok();
    Ok(())
}

#[cold]
#[inline(never)]
fn call(host: &mut Host, ctx: Ctx, key: Arg, operation: Operation, style: Style) -> Result<()> {
    host.engine.core.check_is_primary()?;
    let key_state = keys::state(host, ctx, key)?;
    if host.ledger.database.is_some()
        || matches!(operation, Operation::Drop | Operation::Repair { .. })
    {
        keys::bind_swapped(host, ctx, key);
    }
    let (name, can_hold) = (Name::new(ctx.db(), key.bytes()), ctx.can_block());
    let call = Call {
        name: name.clone(),
        operation,
        key: key_state,
        can_hold,
    };
    let now = host.observe(ctx.lock());
    let outcome = host.engine.call(call, now);
    effects::carry_out(host, Some(ctx));
    host.ask_for_turn();
    let answer = match outcome? {
        Outcome::Done(answer) => answer,
        Outcome::Waiting(id) => match ctx.block() {
            Some(client) => {
                host.blocked.insert(id, (client, style));
                host.counters.held_replies += 1;
                if host.ledger.database.is_none() {
                    host.ledger.file.hurry();
                }
                return Ok(());
            }
            None => wait_inline(host, ctx, key, &name, id)?,
        },
    };
    replies::send(host, ctx, &answer, style);
    Ok(())
}

/// MULTI and scripts cannot be held, so the server itself waits: for `timeout-ms` in all, in each turn.
fn wait_inline(host: &mut Host, ctx: Ctx, key: Arg, name: &Name, id: CallId) -> Result<Answer> {
    let started = Instant::now();
    let deadline = started + settings::timeout().saturating_sub(host.turn.waited);
    host.counters.inline_waits += 1;
    let reply = loop {
        let patience = deadline.saturating_duration_since(Instant::now());
        let outcome = match &host.ledger.database {
            Some(database) => database.wait_for_answer(name, patience),
            None => {
                // The engine learns from the file's progress whether this has succeeded.
                let _is_synced = host.ledger.file.flush(patience, Some(deadline));
                None
            }
        };
        // Only a claim that has been answered can lead to another.
        let (now, may_go_on) = (host.observe(ctx.lock()), outcome.is_some());
        if let Some(outcome) = outcome {
            let key = keys::state(host, ctx, key).unwrap_or(KeyState::Foreign);
            host.engine.claim_answered(name, outcome, key, now);
        }
        match effects::carry_out(host, Some(ctx)) {
            Some(reply) => break reply,
            None if may_go_on && Instant::now() < deadline => {}
            None => break Err(host.engine.give_up(id)),
        }
    };
    host.turn.waited += started.elapsed();
    reply
}
