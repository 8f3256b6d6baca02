//! IDGEN.NEXT and IDGEN.SEGMENT.

use super::Command;
use super::args::{Options, number};
use crate::engine::{Form, Node, Request};
use crate::ffi::{Arg, Argument, Ctx, KeyUse, Spec};
use crate::host::replies::{Shape, Style};
use crate::host::{Host, calls};
use crate::id::definition::MAX_EXACT;
use crate::id::error::Result;

const MAX_COUNT: u64 = 100_000;
const MAX_STEP: u64 = 100_000_000;
const NODE: Argument = Argument::integer(c"node").option(c"NODE");
const INTEGER: Argument = Argument::word(c"INTEGER").optional();

pub struct Next;

impl Command for Next {
    const SPEC: Spec = Spec {
        name: c"idgen.next",
        summary:
            c"Returns one or more unique IDs. Creates a TIMESTAMP generator if the name is unknown.",
        since: c"1.0.0",
        complexity: c"O(N) for N IDs",
        arity: -2,
        flags: c"write deny-oom fast",
        acl_categories: c"write fast",
        key: KeyUse::Write,
        arguments: &[
            Argument::KEY,
            Argument::integer(c"count").option(c"COUNT"),
            NODE,
            INTEGER,
        ],
    };

    #[inline]
    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        if let [key] = *args {
            // The commonest call, compiled for its constants.
            let node = Node::Server(host.node_id());
            let request = Request {
                node,
                ..Request::ONE
            };
            return calls::issue(host, ctx, key, &request, Style::default());
        }
        let options = Options::new(&args[1..], &["COUNT", "NODE", "INTEGER"]);
        issue(host, ctx, args[0], 1, Shape::Last, options)
    }
}

pub struct Segment;

impl Command for Segment {
    const SPEC: Spec = Spec {
        name: c"idgen.segment",
        summary: c"Returns the first and the last of a run of unique IDs. Creates a SEQUENCE generator if the name is unknown.",
        complexity: c"O(1)",
        arity: -3,
        arguments: &[Argument::KEY, Argument::integer(c"step"), NODE, INTEGER],
        ..Next::SPEC
    };

    #[inline]
    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let step = number("the step", args[1].bytes(), 1..=MAX_STEP)?;
        let options = Options::new(&args[2..], &["NODE", "INTEGER"]);
        issue(host, ctx, args[0], step, Shape::FirstAndLast, options)
    }
}

#[inline(never)]
fn issue(
    host: &mut Host,
    ctx: Ctx,
    key: Arg,
    ids: u64,
    mut shape: Shape,
    mut options: Options<Arg>,
) -> Result<()> {
    let mut request = Request {
        ids,
        is_segment: shape == Shape::FirstAndLast,
        node: Node::Server(host.node_id()),
        form: Form::Text,
    };
    while let Some(name) = options.next_name()? {
        match name {
            "COUNT" => (request.ids, shape) = (options.number(1..=MAX_COUNT)?, Shape::Each),
            "NODE" => request.node = Node::Given(options.number(0..=MAX_EXACT)?),
            _ if ctx.is_script() => request.form = Form::ExactInteger,
            _ => request.form = Form::Integer,
        }
    }
    let is_integer = request.form != Form::Text;
    calls::issue(host, ctx, key, &request, Style { shape, is_integer })
}
