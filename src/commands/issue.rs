//! IDGEN.NEXT, IDGEN.SEGMENT and IDGEN.PEEK.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use super::args::{OptionParser, id_text, number};
use super::command::ModuleCommand;
use super::definition::{AS, ParsedDefinition, parse_definition};
use super::secrets::hide_secret;
use crate::engine::{AdvanceTo, DefinitionHash, Form, Interest, Node, Operation, Request};
use crate::ffi::{Arg, Argument, Ctx, KeyUse, Spec};
use crate::host::{Effect, Host, ReplyShape, Style, calls, wall_ms};
use crate::id::definition::MAX_EXACT;
use crate::id::error::Result;

const MAX_COUNT: u64 = 100_000;
const MAX_STEP: u64 = 100_000_000;
const NODE: Argument = Argument::integer(c"node").option(c"NODE");
const INTEGER: Argument = Argument::word(c"INTEGER").optional();

pub struct Next;

impl ModuleCommand for Next {
    const EFFECT: Effect = Effect::Writes;
    const SPEC: Spec = Spec {
        name: c"idgen.next",
        summary:
            c"Returns one or more unique IDs. Creates a TIMESTAMP generator if the key has no generator.",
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
            AS,
        ],
    };

    #[inline]
    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        if let [key] = *args {
            // The most common call has no options. It has a branch of its own, so that the compiler can treat the
            // request as a constant.
            let node = Node::Server(host.node_id());
            let request = Request {
                node,
                ..Request::ONE
            };
            return calls::issue(host, ctx, key, &request, Style::default());
        }
        let options = OptionParser::new(&args[1..], &["COUNT", "NODE", "INTEGER", "AS"]);
        hide_secret(ctx, args);
        issue(host, ctx, args[0], 1, ReplyShape::Last, options)
    }
}

pub struct Segment;

impl ModuleCommand for Segment {
    const EFFECT: Effect = Effect::Writes;
    const SPEC: Spec = Spec {
        name: c"idgen.segment",
        summary: c"Takes a range of unique IDs, and returns its first and last ID. Creates a SEQUENCE generator if the key has no generator.",
        complexity: c"O(1)",
        arity: -3,
        arguments: &[Argument::KEY, Argument::integer(c"step"), NODE, INTEGER, AS],
        ..Next::SPEC
    };

    #[inline]
    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        hide_secret(ctx, args);
        let step = number("the step", args[1].bytes(), 1..=MAX_STEP)?;
        let options = OptionParser::new(&args[2..], &["NODE", "INTEGER", "AS"]);
        issue(host, ctx, args[0], step, ReplyShape::FirstAndLast, options)
    }
}

pub struct Peek;

impl ModuleCommand for Peek {
    const EFFECT: Effect = Effect::Reads;
    const INTEREST: Option<Interest> = Some(Interest::Position);
    const SPEC: Spec = Spec {
        name: c"idgen.peek",
        summary: c"Returns the ID that IDGEN.NEXT would most likely give now, and changes nothing.",
        since: c"1.2.0",
        complexity: c"O(1)",
        arity: -2,
        flags: c"readonly fast",
        acl_categories: c"read fast",
        key: KeyUse::Read,
        arguments: &[
            Argument::KEY,
            NODE,
            Argument::string(c"id").option(c"AFTER"),
            AS,
        ],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        hide_secret(ctx, args);
        let mut options = OptionParser::new(&args[1..], &["NODE", "AFTER", "AS"]);
        let mut request = Request {
            node: Node::Server(host.node_id()),
            ..Request::ONE
        };
        let mut after = None;
        let operation = loop {
            match options.next_name()? {
                None => break Operation::Issue(request),
                Some("AS") => break create_and(request, options.rest())?,
                Some("NODE") => request.node = Node::Given(options.number(0..=MAX_EXACT)?),
                Some(_) => after = Some(AdvanceTo::Id(id_text(options.value()?)?)),
            }
        };
        let (engine, mut driver, name) = host.at_key(ctx, args[0]);
        ctx.reply_bulk(&engine.views(&mut driver).peek(&name, &operation, after)?);
        Ok(())
    }
}

#[inline(never)]
fn issue(
    host: &mut Host,
    ctx: Ctx,
    key: Arg,
    ids: u64,
    shape: ReplyShape,
    options: OptionParser<Arg>,
) -> Result<()> {
    let (request, style, definition) = read_options(host, ctx, ids, shape, options)?;
    let Some(words) = definition else {
        return calls::issue(host, ctx, key, &request, style);
    };
    // To parse a definition takes several times as long as to issue an ID. So the engine remembers the hash of the
    // words that have matched the generator's definition, and a call with the same words skips the parsing.
    let name = (ctx.db(), key.bytes());
    let hash = hash_of(words);
    if calls::issue_at_once(host, ctx, key, &request, Some(hash), style) {
        return Ok(());
    }
    let operation = create_and(request, words)?;
    if let Operation::Create { wanted, .. } = &operation {
        host.engine
            .fast_path()
            .accept(name, hash, &wanted.definition);
    }
    calls::issue_by_slow_path(host, ctx, key, operation, style)
}

/// The last part of the result is the words after AS, if the command has AS.
#[inline(always)]
fn read_options<'a, 'call>(
    host: &Host,
    ctx: Ctx,
    ids: u64,
    mut shape: ReplyShape,
    mut options: OptionParser<'a, Arg<'call>>,
) -> Result<(Request, Style, Option<&'a [Arg<'call>]>)> {
    let mut request = Request {
        ids,
        is_segment: shape == ReplyShape::FirstAndLast,
        node: Node::Server(host.node_id()),
        form: Form::Text,
    };
    let definition = loop {
        match options.next_name()? {
            None => break None,
            Some("AS") => break Some(options.rest()),
            Some("COUNT") => {
                request.ids = options.number(1..=MAX_COUNT)?;
                shape = ReplyShape::Each;
            }
            Some("NODE") => request.node = Node::Given(options.number(0..=MAX_EXACT)?),
            Some(_) if ctx.is_script() => request.form = Form::ExactInteger,
            Some(_) => request.form = Form::Integer,
        }
    };
    let is_integer = request.form != Form::Text;
    Ok((request, Style { shape, is_integer }, definition))
}

fn create_and(request: Request, definition: &[Arg]) -> Result<Operation> {
    let ParsedDefinition { wanted, adopts } = parse_definition(definition, wall_ms())?;
    Ok(Operation::Create {
        wanted,
        adopts,
        then: Some(request),
    })
}

fn hash_of(words: &[Arg]) -> DefinitionHash {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    let mut hasher = SEED.build_hasher();
    words.iter().for_each(|word| word.bytes().hash(&mut hasher));
    DefinitionHash::new(hasher.finish()).unwrap_or(DefinitionHash::MIN)
}
