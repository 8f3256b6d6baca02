//! IDGEN.NEXT and IDGEN.SEGMENT.

use super::args::{Options, number};
use crate::core::definition::MAX_EXACT;
use crate::core::error::Result;
use crate::server::ffi::{Arg, Argument, Command, Ctx, KeyUse, Spec};
use crate::server::{Encoding, Module, Order, Shape};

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
    fn run(module: &mut Module, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let options = Options::new(&args[1..], &["COUNT", "NODE", "INTEGER"]);
        module.issue(ctx, args[0], &order(1, Shape::One, options)?)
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
    fn run(module: &mut Module, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let step = number("the step", args[1].bytes(), 1..=MAX_STEP)?;
        let options = Options::new(&args[2..], &["NODE", "INTEGER"]);
        module.issue(ctx, args[0], &order(step, Shape::FirstAndLast, options)?)
    }
}

#[inline(always)]
fn order(ids: u64, shape: Shape, mut options: Options) -> Result<Order> {
    let mut order = Order {
        ids,
        shape,
        node: None,
        encoding: Encoding::Bulk,
    };
    while let Some(name) = options.next_name()? {
        match name {
            "COUNT" => (order.ids, order.shape) = (options.number(1..=MAX_COUNT)?, Shape::Each),
            "NODE" => order.node = Some(options.number(0..=MAX_EXACT)?),
            _ => order.encoding = Encoding::Integer,
        }
    }
    Ok(order)
}
