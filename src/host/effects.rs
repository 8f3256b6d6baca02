//! Carries out what the engine has decided.

use std::ffi::CStr;
use std::time::Instant;

use super::persistence::Generators;
use super::replies::HeldAnswer;
use super::{BARRIER_COMMAND, Host, MERGE_COMMAND, settings};
use crate::engine::effect::{Answer, Effect, Event, KeyChange};
use crate::engine::key_value::KeyValue;
use crate::ffi::{self, Arg, Ctx, Lock, ServerInfo};
use crate::id::error::{Result, quoted};
use crate::stored::name::Name;

/// Gives the reply of a call that is not blocked, if that is among the effects. Only calls, claims and
/// turns have effects that need a context.
pub fn carry_out(host: &mut Host, ctx: Option<Ctx>) -> Option<Result<Answer>> {
    let mut inline_reply = None;
    for effect in host.engine.take_effects() {
        let is_done = match effect {
            Effect::Reply(id, answer) => {
                match host.blocked.remove(&id) {
                    Some((client, style)) => client.release(HeldAnswer { answer, style }),
                    None => inline_reply = Some(answer),
                }
                continue;
            }
            Effect::Write(ticket, name, record) => {
                (host.ledger.file).write(ticket, name, record, settings::timeout());
                continue;
            }
            Effect::Mark(mark) => {
                host.ledger.file.set_mark(mark);
                continue;
            }
            Effect::Warn(message) => {
                ffi::warn(&message);
                continue;
            }
            Effect::Notice(message) => {
                ffi::notice(&message);
                continue;
            }
            Effect::Claim(claim) => (host.ledger.database.as_ref()).map(|it| it.claim(claim)),
            Effect::Publish(name, change, record) => {
                at_key(ctx, &name, |ctx, key| publish(ctx, key, change, &record))
            }
            Effect::Announce(name, event) => at_key(ctx, &name, |ctx, key| {
                ctx.notify(event_name(event), key);
                true
            }),
            // It names a key, because Valkey 9.1 can fail a slot migration over a command that has none.
            Effect::Barrier(argument) => ctx.and_then(|ctx| {
                let send = |argument: Arg| ctx.replicate_without_aof(BARRIER_COMMAND, &[argument]);
                ffi::with_arg(&argument, send).then_some(())
            }),
        };
        if is_done.is_none() {
            // The replicas may lack what their offsets will seem to cover.
            ffi::warn(
                "internal error: a change could not be replicated, so every record is sent again",
            );
            host.engine.replicas_missed_a_write();
        }
    }
    inline_reply
}

fn at_key(ctx: Option<Ctx>, name: &Name, work: impl FnOnce(Ctx, Arg) -> bool) -> Option<()> {
    let (ctx, (db, key)) = (ctx?, name.parts());
    (ctx.select(db) && ffi::with_arg(key, |key| work(ctx, key))).then_some(())
}

fn publish(ctx: Ctx, key: Arg, change: KeyChange, record: &[u8]) -> bool {
    let set = |slot, expiry| ctx.set_value::<Generators>(key, KeyValue::Bound(slot), expiry);
    let replicate =
        |command, value: &[u8]| ffi::with_arg(value, |it| ctx.replicate(command, &[key, it]));
    let mut expiry = None;
    let is_changed = match change {
        KeyChange::None => true,
        KeyChange::Set(slot) => set(slot, None),
        KeyChange::ReplaceString { slot, keeps_ttl } => {
            expiry = ctx.expiry(key).filter(|_| keeps_ttl);
            ctx.replicate(c"DEL", &[key]) && set(slot, expiry)
        }
        KeyChange::Delete => ctx.delete(key),
    };
    if !is_changed {
        ffi::warn(&format!(
            "the server refused to change the key {}",
            quoted(key.bytes())
        ));
    }
    replicate(MERGE_COMMAND, record)
        && expiry.is_none_or(|at_ms| replicate(c"PEXPIREAT", at_ms.to_string().as_bytes()))
}

fn event_name(event: Event) -> &'static CStr {
    match event {
        Event::Create => c"idgen.create",
        Event::Advance => c"idgen.advance",
        Event::Alter => c"idgen.alter",
        Event::Repair => c"idgen.repair",
        Event::Drop => c"idgen.drop",
    }
}

/// Follows an input that is not a call, and that may have brought a client's record.
pub fn after_arrival(host: &mut Host, lock: Lock) {
    carry_out(host, None);
    host.ask_for_turn();
    // One sync at the end of the turn does for all, unless a reply could leave before that.
    let has_io_threads =
        || ServerInfo::read(lock, c"server").field("io_threads_active") != Some("0");
    if host.engine.arrivals.needs_sync() && (host.turn.is_over || has_io_threads()) {
        sync_for_clients(host);
    }
}

/// The source of a migration deletes its key on our reply, and that reply cannot be held.
pub fn sync_for_clients(host: &mut Host) {
    if !host.engine.arrivals.take_needs_sync() || host.ledger.database.is_some() {
        return;
    }
    let (started, budget) = (
        Instant::now(),
        settings::timeout().saturating_sub(host.turn.waited),
    );
    host.counters.inline_waits += 1;
    let is_synced = host.ledger.file.flush(budget, Some(started + budget));
    host.turn.waited += started.elapsed();
    if !is_synced && !std::mem::replace(&mut host.ledger_watch.has_unsynced_arrivals, true) {
        ffi::warn(
            "a restored generator is not in the ledger yet, so a crash now can lose it: stop any migration",
        );
    }
}
