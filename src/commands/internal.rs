//! IDGEN.MERGE and IDGEN.BARRIER, which servers send to each other and to the AOF.

use crate::core::error::Result;
use crate::server::ffi::{Arg, Argument, Command, Ctx, KeyUse, Spec};
use crate::server::{BARRIER_COMMAND, MERGE_COMMAND, Module};

pub struct Merge;

impl Command for Merge {
    const SPEC: Spec = Spec {
        name: MERGE_COMMAND,
        summary: c"Internal: merges a generator's state, for replication and the AOF.",
        complexity: c"O(N) for N days of counts",
        arity: 3,
        // Not `deny-oom`: a replica that refused it would still acknowledge it.
        flags: c"write",
        acl_categories: c"write slow dangerous",
        key: KeyUse::Write,
        arguments: &[Argument::KEY, Argument::string(c"state")],
    };

    fn run(module: &mut Module, ctx: Ctx, args: &[Arg]) -> Result<()> {
        module.merge(ctx, args[0], args[1].bytes())
    }
}

pub struct Barrier;

impl Command for Barrier {
    const SPEC: Spec = Spec {
        name: BARRIER_COMMAND,
        summary: c"Internal: makes a replica sync its ledger before it acknowledges.",
        complexity: c"O(1)",
        arity: 2,
        flags: c"readonly",
        acl_categories: c"read slow dangerous",
        key: KeyUse::Read,
        arguments: &[Argument::KEY],
    };

    fn run(module: &mut Module, ctx: Ctx, _: &[Arg]) -> Result<()> {
        module.barrier(ctx);
        Ok(())
    }
}
