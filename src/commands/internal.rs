//! The commands that servers write to their replicas and their AOF.

use super::Command;
use crate::ffi::{Arg, Argument, Ctx, KeyUse, Spec};
use crate::host::{Host, SYNC_COMMAND};
use crate::id::error::Result;

pub struct Sync;

impl Command for Sync {
    const SPEC: Spec = Spec {
        name: SYNC_COMMAND,
        summary: c"Internal: carries a generator's state, for replication and the AOF.",
        since: c"2.0.0",
        complexity: c"O(N) for N days of counts",
        arity: 3,
        // Not `deny-oom`, since a replica must take it.
        flags: c"write",
        acl_categories: c"write slow dangerous",
        key: KeyUse::Write,
        arguments: &[Argument::KEY, Argument::string(c"state")],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        // A record can hold the key of SCRAMBLE.
        ctx.redact(2);
        let (engine, mut driver, name) = host.at_key(ctx, args[0]);
        let (message, is_from_primary) = (args[1].bytes(), ctx.is_from_primary());
        engine.receive(&mut driver, |it| {
            it.message(&name, message, is_from_primary)
        })?;
        ctx.reply_ok();
        Ok(())
    }
}

pub struct Merge;

impl Command for Merge {
    const SPEC: Spec = Spec {
        name: c"idgen.merge",
        summary: c"Internal: reads a generator's state from the AOF or the stream of a release before 2.0.",
        since: c"1.0.0",
        ..Sync::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        ctx.redact(2);
        let (engine, mut driver, name) = host.at_key(ctx, args[0]);
        let (record, is_from_primary) = (args[1].bytes(), ctx.is_from_primary());
        engine.receive(&mut driver, |it| {
            it.earlier_merge(&name, record, is_from_primary)
        })?;
        ctx.reply_ok();
        Ok(())
    }
}

pub struct Barrier;

impl Command for Barrier {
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
        let (records, is_from_primary) = (args[0].bytes(), ctx.is_from_primary());
        engine.receive(&mut driver, |it| {
            it.earlier_barrier(records, is_from_primary)
        })?;
        ctx.reply_ok();
        Ok(())
    }
}
