//! IDGEN.MERGE and IDGEN.BARRIER, which servers send to each other and to the AOF.

use super::Command;
use crate::ffi::{Arg, Argument, Ctx, KeyUse, Spec};
use crate::host::{BARRIER_COMMAND, Host, MERGE_COMMAND};
use crate::id::error::Result;
use crate::stored::roll_call::PLAIN_BARRIER;

pub struct Merge;

impl Command for Merge {
    const SPEC: Spec = Spec {
        name: MERGE_COMMAND,
        summary: c"Internal: merges a generator's state, for replication and the AOF.",
        since: c"1.0.0",
        complexity: c"O(N) for N days of counts",
        arity: 3,
        // Not `deny-oom`: a replica that refused it would still acknowledge it.
        flags: c"write",
        acl_categories: c"write slow dangerous",
        key: KeyUse::Write,
        arguments: &[Argument::KEY, Argument::string(c"state")],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        // Any format after the first can hold the key of SCRAMBLE.
        if args[1].bytes().first() != Some(&1) {
            ctx.redact(2);
        }
        let (engine, mut driver, name) = host.at_key(ctx, args[0]);
        engine.merge(&name, args[1].bytes(), ctx.is_from_primary(), &mut driver)?;
        ctx.reply_ok();
        Ok(())
    }
}

pub struct Barrier;

impl Command for Barrier {
    const SPEC: Spec = Spec {
        name: BARRIER_COMMAND,
        summary: c"Internal: makes a replica sync its ledger before it acknowledges.",
        since: c"1.0.0",
        complexity: c"O(N) for N records",
        arity: 2,
        flags: c"readonly",
        acl_categories: c"read slow dangerous",
        key: KeyUse::Read,
        arguments: &[Argument::KEY],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        if args[0].bytes() != PLAIN_BARRIER {
            ctx.redact(1);
        }
        let (engine, mut driver) = host.in_context(ctx);
        if (ctx.is_from_primary() || ctx.is_loading())
            && engine.barrier(args[0].bytes(), &mut driver)
        {
            ctx.acknowledge_now();
        }
        ctx.reply_ok();
        Ok(())
    }
}
