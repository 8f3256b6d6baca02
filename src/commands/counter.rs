//! IDGEN.INCR, IDGEN.INCRBY and IDGEN.GET, which `incr-prefixes` puts in place of the server's own.

use super::Command;
use crate::engine::{Form, Node, Request, not_an_integer};
use crate::ffi::{Arg, Argument, Ctx, KeyUse, Spec};
use crate::host::incr::{GET_COMMAND, INCR_COMMAND, INCRBY_COMMAND};
use crate::host::replies::{Shape, Style};
use crate::host::{Host, calls, parse_counter};
use crate::id::error::{Result, invalid};

pub struct Incr;

impl Command for Incr {
    const SPEC: Spec = Spec {
        name: INCR_COMMAND,
        summary: c"Returns the next number of a plain sequence, as INCR does. Adopts a string that holds an integer.",
        since: c"1.1.0",
        complexity: c"O(1)",
        arity: 2,
        flags: c"write deny-oom fast",
        acl_categories: c"write string fast",
        key: KeyUse::Write,
        arguments: &[Argument::KEY],
    };

    #[inline]
    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        if is_history(host, ctx) {
            ctx.forward(c"INCR", args);
            return Ok(());
        }
        take(host, ctx, args[0], 1)
    }
}

pub struct IncrBy;

impl Command for IncrBy {
    const SPEC: Spec = Spec {
        name: INCRBY_COMMAND,
        summary:
            c"Returns the last of some consecutive numbers of a plain sequence, as INCRBY does.",
        arity: 3,
        arguments: &[Argument::KEY, Argument::integer(c"increment")],
        ..Incr::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        if is_history(host, ctx) {
            ctx.forward(c"INCRBY", args);
            return Ok(());
        }
        match parse_counter(args[1].bytes()).ok_or_else(not_an_integer)? {
            ids @ 1.. => take(host, ctx, args[0], ids as u64),
            0 => {
                let (engine, mut driver, name) = host.at_key(ctx, args[0]);
                let (_, last) = engine.last_number(&name, &mut driver)?;
                ctx.reply_integer(last.ok_or_else(not_an_integer)?);
                Ok(())
            }
            _ => Err(invalid!(
                "idgen serves this key, so it never goes down: the increment must not be negative"
            )),
        }
    }
}

pub struct Get;

impl Command for Get {
    const SPEC: Spec = Spec {
        name: GET_COMMAND,
        summary: c"Returns the number that a plain sequence continues after. For any other key it is GET.",
        flags: c"readonly fast",
        acl_categories: c"read string fast",
        key: KeyUse::Read,
        ..Incr::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let (engine, mut driver, name) = host.at_key(ctx, args[0]);
        match engine.last_number(&name, &mut driver)? {
            (true, Some(last)) => ctx.reply_bulk(itoa::Buffer::new().format(last).as_bytes()),
            _ => ctx.forward(c"GET", args),
        }
        Ok(())
    }
}

/// A primary that does not serve the key replicates a real INCR, which the filter renames too.
#[inline]
fn is_history(host: &Host, ctx: Ctx) -> bool {
    host.may_get_history() && ctx.is_from_primary()
}

#[inline(always)]
fn take(host: &mut Host, ctx: Ctx, key: Arg, ids: u64) -> Result<()> {
    let request = Request {
        ids,
        is_segment: true,
        node: Node::Server(host.node_id()),
        form: Form::Counter,
    };
    let style = Style {
        shape: Shape::Last,
        is_integer: true,
    };
    calls::issue(host, ctx, key, &request, style)
}
