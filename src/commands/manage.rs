//! IDGEN.ADVANCE and IDGEN.DROP.

use crate::core::error::Result;
use crate::server::Module;
use crate::server::ffi::{Arg, Argument, Command, Ctx, KeyUse, Spec};

pub struct Advance;

impl Command for Advance {
    const SPEC: Spec = Spec {
        name: c"idgen.advance",
        summary: c"Makes every later ID of a generator higher than the given one.",
        complexity: c"O(1)",
        arity: 3,
        flags: c"write deny-oom",
        acl_categories: c"write slow",
        key: KeyUse::Write,
        arguments: &[Argument::KEY, Argument::string(c"id")],
    };

    fn run(module: &mut Module, ctx: Ctx, args: &[Arg]) -> Result<()> {
        module.advance(ctx, args[0], args[1].bytes())
    }
}

pub struct Drop;

impl Command for Drop {
    const SPEC: Spec = Spec {
        name: c"idgen.drop",
        summary: c"Forgets a generator, so that its name can give the same IDs again.",
        complexity: c"O(1)",
        arity: 2,
        flags: c"write",
        acl_categories: c"write slow dangerous",
        key: KeyUse::Write,
        arguments: &[Argument::KEY],
    };

    fn run(module: &mut Module, ctx: Ctx, args: &[Arg]) -> Result<()> {
        module.drop_generator(ctx, args[0])
    }
}
