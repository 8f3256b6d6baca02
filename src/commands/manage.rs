//! IDGEN.CREATE, ALTER, ADVANCE, REWIND, REPAIR, DROP and RESUME.

use super::args::{OptionParser, id_text, keyword, number};
use super::command::ModuleCommand;
use super::definition::{
    ALPHABET, AS, CHARACTERS, FORMAT, KIND, MAX, ParsedDefinition, RESERVE, RETAIN, TZ,
    parse_change, parse_definition,
};
use super::secrets::hide_secret;
use crate::engine::{AdvanceTo, Operation};
use crate::ffi::{Arg, Argument as A, Ctx, KeyUse, Spec};
use crate::host::{Effect, Host, calls, wait_mode, wall_ms};
use crate::id::MAX_ID;
use crate::id::error::{Result, invalid, require};

pub struct Create;

impl ModuleCommand for Create {
    const EFFECT: Effect = Effect::Writes;
    const SPEC: Spec = Spec {
        name: c"idgen.create",
        summary: c"Defines a generator. Repeating the same definition changes nothing.",
        since: c"1.0.0",
        complexity: c"O(1)",
        arity: -3,
        flags: c"write deny-oom",
        acl_categories: c"write slow",
        key: KeyUse::Write,
        arguments: &[
            A::KEY,
            KIND,
            FORMAT,
            ALPHABET,
            CHARACTERS,
            TZ,
            RESERVE,
            RETAIN,
        ],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        hide_secret(ctx, args);
        let ParsedDefinition { wanted, adopts } = parse_definition(&args[1..], wall_ms())?;
        calls::manage(
            host,
            ctx,
            args[0],
            Operation::Create {
                wanted,
                adopts,
                then: None,
            },
        )
    }
}

pub struct Alter;

impl ModuleCommand for Alter {
    const EFFECT: Effect = Effect::Writes;
    const SPEC: Spec = Spec {
        name: c"idgen.alter",
        summary: c"Changes a generator while it is in use. Refuses a change that could make a new ID equal an old one.",
        since: c"1.1.0",
        complexity: c"O(N) for N earlier changes",
        arguments: &[A::KEY, MAX, FORMAT, TZ, RESERVE, RETAIN],
        ..Create::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        hide_secret(ctx, args);
        let (change, tuning) = parse_change(&args[1..])?;
        calls::manage(host, ctx, args[0], Operation::Alter(change, tuning))
    }
}

pub struct Advance;

const TARGETS: &[A] = &[
    A::string(c"id"),
    A::integer(c"number").after(c"SEQ"),
    A::integer(c"ids").after(c"BY"),
];

impl ModuleCommand for Advance {
    const EFFECT: Effect = Effect::Writes;
    const SPEC: Spec = Spec {
        name: c"idgen.advance",
        summary: c"Raises a generator above an ID or a sequence number, or skips a number of IDs.",
        arguments: &[A::KEY, A::one_of(c"target", TARGETS), AS],
        ..Create::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        hide_secret(ctx, args);
        let is_as = |word: &Arg| word.bytes().eq_ignore_ascii_case(b"AS");
        // The first word after the key is never taken for the keyword AS, because an ID can be spelled "AS".
        let target_words = 1 + args[2..].iter().take_while(|word| !is_as(word)).count();
        let (target, rest) = args[1..].split_at(target_words);
        let target = match *target {
            [id] => AdvanceTo::Id(id_text(id.bytes())?),
            [word, value] => match keyword("option", word.bytes(), &["SEQ", "BY"])? {
                0 => AdvanceTo::Seq(number("SEQ", value.bytes(), 0..=MAX_ID)?),
                _ => AdvanceTo::By(number("BY", value.bytes(), 1..=MAX_ID)?),
            },
            _ => {
                return Err(invalid!(
                    "wrong number of arguments for 'idgen.advance' command"
                ));
            }
        };
        let operation = match rest.split_first() {
            None => Operation::Advance(target),
            Some((_as, definition)) => {
                let ParsedDefinition { wanted, adopts } = parse_definition(definition, wall_ms())?;
                require!(
                    !adopts,
                    "ADOPT does not apply to IDGEN.ADVANCE. Send IDGEN.CREATE with ADOPT first"
                );
                Operation::CreateAndAdvance(wanted, target)
            }
        };
        calls::manage(host, ctx, args[0], operation)
    }
}

pub struct RewindCommand;

impl ModuleCommand for RewindCommand {
    const EFFECT: Effect = Effect::Endangers;
    const SPEC: Spec = Spec {
        name: c"idgen.rewind",
        summary: c"Takes back a mistaken IDGEN.ADVANCE or SET. The IDs above last-good-id can then be issued again.",
        since: c"3.0.0",
        arity: 6,
        acl_categories: c"write slow dangerous",
        arguments: &[
            A::KEY,
            A::string(c"mistaken-id").after(c"FROM"),
            A::string(c"last-good-id").after(c"TO"),
        ],
        ..Create::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let mut options = OptionParser::new(&args[1..], &["FROM", "TO"]);
        // With this arity, each of the two options is given exactly once.
        let (mut from, mut to) = (Vec::new(), Vec::new());
        while let Some(name) = options.next_name()? {
            let id = if name == "FROM" { &mut from } else { &mut to };
            *id = id_text(options.value()?)?;
        }
        calls::manage(host, ctx, args[0], Operation::Rewind { from, to })
    }
}

pub struct Repair;

impl ModuleCommand for Repair {
    const EFFECT: Effect = Effect::Endangers;
    const SPEC: Spec = Spec {
        name: c"idgen.repair",
        summary: c"Starts a generator again after an ID, with the given definition. Higher IDs can then be issued again.",
        since: c"1.1.0",
        arity: -5,
        acl_categories: c"write slow dangerous",
        arguments: &[
            A::KEY,
            A::string(c"id").after(c"AFTER"),
            KIND,
            FORMAT,
            ALPHABET,
            CHARACTERS,
            TZ,
            RESERVE,
            RETAIN,
        ],
        ..Create::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        hide_secret(ctx, args);
        require!(
            args[1].bytes().eq_ignore_ascii_case(b"AFTER"),
            "write IDGEN.REPAIR key AFTER id, and then the definition as for IDGEN.CREATE"
        );
        let ParsedDefinition { wanted, adopts } = parse_definition(&args[3..], wall_ms())?;
        require!(
            !adopts,
            "ADOPT does not apply to IDGEN.REPAIR: leave it out"
        );
        let after = id_text(args[2].bytes())?;
        calls::manage(host, ctx, args[0], Operation::Repair { after, wanted })
    }
}

pub struct Drop;

impl ModuleCommand for Drop {
    const EFFECT: Effect = Effect::Endangers;
    const SPEC: Spec = Spec {
        name: c"idgen.drop",
        summary: c"Erases a generator. Its key can then give the same IDs again.",
        arity: 2,
        flags: c"write",
        acl_categories: c"write slow dangerous",
        arguments: &[A::KEY],
        ..Create::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        calls::manage(host, ctx, args[0], Operation::Drop)
    }
}

pub struct ResumeCommand;

impl ModuleCommand for ResumeCommand {
    const EFFECT: Effect = Effect::EndangersAll;
    const SPEC: Spec = Spec {
        name: c"idgen.resume",
        summary:
            c"Tells a server that is in doubt to trust its ledger and issue IDs. Raise the generators first, or IDs can repeat.",
        since: c"1.1.0",
        complexity: c"O(N) for N generators, in steps",
        arity: -1,
        key: KeyUse::NoKey,
        arguments: &[A::integer(c"ids").option(c"SKIP")],
        ..Drop::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let mut options = OptionParser::new(args, &["SKIP"]);
        let mut skip = 0;
        while options.next_name()?.is_some() {
            skip = options.number(0..=MAX_ID)?;
        }
        calls::manage_server(host, ctx, |engine, driver| {
            engine.resume(skip, wait_mode(ctx), driver)
        })
    }
}
