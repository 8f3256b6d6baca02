//! The commands that a primary sends to its replicas and writes to its AOF. IDGEN.MERGE and IDGEN.BARRIER are only
//! read: they come from versions before 2.0.

use super::command::ModuleCommand;
use crate::engine::{Arrivals, SentBy};
use crate::ffi::{Arg, Argument, Ctx, KeyUse, Spec};
use crate::host::{Effect, Host, SYNC_COMMAND};
use crate::id::error::Result;
use crate::stored::name::Name;

pub struct Sync;

impl ModuleCommand for Sync {
    const EFFECT: Effect = Effect::Endangers;
    const SPEC: Spec = Spec {
        name: SYNC_COMMAND,
        summary: c"Internal: carries a generator's state, for replication and the AOF.",
        since: c"2.0.0",
        complexity: c"O(N) for N days of counts",
        arity: 3,
        // It has no `deny-oom`, because a replica must accept it even when its memory is full.
        flags: c"write",
        acl_categories: c"write slow dangerous",
        key: KeyUse::Write,
        arguments: &[Argument::KEY, Argument::string(c"state")],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        receive_record(host, ctx, args, |it, name, message| {
            it.message(name, message, sent_by(ctx))
        })
    }
}

pub struct Merge;

impl ModuleCommand for Merge {
    const EFFECT: Effect = Effect::Endangers;
    const SPEC: Spec = Spec {
        name: c"idgen.merge",
        summary: c"Internal: reads what a release before 2.0 has written to its AOF or sent to its replicas.",
        since: c"1.0.0",
        ..Sync::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        receive_record(host, ctx, args, |it, name, record| {
            it.legacy_merge(name, record, sent_by(ctx))
        })
    }
}

pub struct BarrierCommand;

impl ModuleCommand for BarrierCommand {
    const EFFECT: Effect = Effect::Reads;
    const SPEC: Spec = Spec {
        name: c"idgen.barrier",
        arity: 2,
        flags: c"readonly",
        acl_categories: c"read slow dangerous",
        key: KeyUse::Read,
        arguments: &[Argument::KEY],
        ..Merge::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        ctx.redact(1);
        let (engine, mut driver) = host.in_context(ctx);
        engine.with_arrivals(&mut driver, |it| {
            it.legacy_barrier(args[0].bytes(), sent_by(ctx))
        })?;
        ctx.reply_ok();
        Ok(())
    }
}

/// Runs a command whose arguments are a key and some bytes. `take` passes the bytes to the engine.
fn receive_record(
    host: &mut Host,
    ctx: Ctx,
    args: &[Arg],
    take: impl FnOnce(&mut Arrivals, &Name, &[u8]) -> Result<()>,
) -> Result<()> {
    // A record can hold the secret key of SCRAMBLE, which must not appear in SLOWLOG or MONITOR.
    ctx.redact(2);
    let (engine, mut driver, name) = host.at_key(ctx, args[0]);
    engine.with_arrivals(&mut driver, |it| take(it, &name, args[1].bytes()))?;
    ctx.reply_ok();
    Ok(())
}

fn sent_by(ctx: Ctx) -> SentBy {
    if ctx.is_from_primary() {
        SentBy::Primary
    } else {
        SentBy::ClientOrAof
    }
}
