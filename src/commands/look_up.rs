//! IDGEN.DECODE and IDGEN.BOUNDS: from an ID to its time, and from times to IDs.

use super::command::ModuleCommand;
use crate::engine::Interest;
use crate::ffi::{Arg, Argument, Ctx, KeyUse, Reply, Spec};
use crate::host::{Effect, Host, wall_ms};
use crate::id::error::Result;
use crate::id::time_input::{check_is_not_compact, parse_time};

pub struct Decode;

impl ModuleCommand for Decode {
    const EFFECT: Effect = Effect::Reads;
    const INTEREST: Option<Interest> = Some(Interest::Definition);
    const SPEC: Spec = Spec {
        name: c"idgen.decode",
        summary: c"Returns the time, the node and the sequence number that are inside an ID.",
        since: c"1.0.0",
        complexity: c"O(1)",
        arity: 3,
        flags: c"readonly fast",
        acl_categories: c"read fast",
        key: KeyUse::Read,
        arguments: &[Argument::KEY, Argument::string(c"id")],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let (engine, mut driver, name) = host.at_key(ctx, args[0]);
        let generator = engine.views(&mut driver).read(&name)?;
        let definition = &generator.record.sole()?.definition;
        let parts = definition.decode(args[1].bytes())?;
        let fields = [
            parts
                .time_ms
                .map(|time_ms| ("time", Reply::text(definition.zone().rfc3339(time_ms)))),
            parts
                .time_ms
                .map(|time_ms| ("unix-ms", Reply::Integer(time_ms))),
            parts.node.map(|node| ("node", Reply::Integer(node as i64))),
            // This is text, as IDs are. It can be above 2^53, where Lua and JavaScript would round an integer.
            Some(("seq", Reply::text(parts.seq))),
        ];
        ctx.reply(&Reply::map(fields.into_iter().flatten()));
        Ok(())
    }
}

pub struct Bounds;

impl ModuleCommand for Bounds {
    const EFFECT: Effect = Effect::Reads;
    const INTEREST: Option<Interest> = Some(Interest::Definition);
    const SPEC: Spec = Spec {
        name: c"idgen.bounds",
        summary:
            c"Returns the lowest and the highest ID that a generator can issue in a span of time.",
        arity: 4,
        arguments: &[
            Argument::KEY,
            Argument::string(c"from"),
            Argument::string(c"to"),
        ],
        ..Decode::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        for end in &args[1..] {
            check_is_not_compact(end.bytes(), wall_ms())?;
        }
        let (engine, mut driver, name) = host.at_key(ctx, args[0]);
        let generator = engine.views(&mut driver).read(&name)?;
        let definition = &generator.record.sole()?.definition;
        let from = parse_time(args[1].bytes(), definition.zone())?;
        let to = parse_time(args[2].bytes(), definition.zone())?;
        let bounds = definition.bounds(from.first_ms, to.last_ms)?;
        ctx.reply(&Reply::Array(bounds.map(Reply::Bulk).into()));
        Ok(())
    }
}
