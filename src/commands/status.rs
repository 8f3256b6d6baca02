//! IDGEN.INFO and IDGEN.COUNT, on a generator; and IDGEN.DOCTOR, on the server.

use super::command::ModuleCommand;
use crate::engine::Interest;
use crate::ffi::{Arg, Argument, Ctx, KeyUse, Reply, Spec};
use crate::host::{Effect, Host, doctor};
use crate::id::MAX_ID;
use crate::id::definition::Kind;
use crate::id::error::{Result, invalid, require};
use crate::id::time_input::parse_day;
use crate::stored::counts::MAX_RETAIN_DAYS;
use crate::stored::record::Record;
use crate::stored::state::State;

pub struct Info;

impl ModuleCommand for Info {
    const EFFECT: Effect = Effect::Reads;
    const INTEREST: Option<Interest> = Some(Interest::Definition);
    const SPEC: Spec = Spec {
        name: c"idgen.info",
        summary: c"Returns a generator's definition, its last ID and how many IDs it has left.",
        since: c"1.0.0",
        complexity: c"O(1)",
        arity: 2,
        flags: c"readonly fast",
        acl_categories: c"read fast",
        key: KeyUse::Read,
        arguments: &[Argument::KEY],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let (engine, mut driver, name) = host.at_key(ctx, args[0]);
        let generator = engine.views(&mut driver).read(&name)?;
        let (state, rivals) = generator
            .record
            .states
            .split_first()
            .ok_or_else(Record::no_such_generator)?;
        let definition = &state.definition;
        let cursor = generator.position;
        let clock = generator.clock;
        let id = |state: &State, position| {
            (state.id_below(position, generator.last_node)).map_or(Reply::Nil, Reply::Bulk)
        };
        let time = |time_ms: Option<i64>| {
            time_ms.map_or(Reply::Nil, |ms| Reply::text(definition.zone().rfc3339(ms)))
        };
        let rival = |state: &State| {
            Reply::map([
                ("definition", Reply::text(&state.definition)),
                ("reserved", id(state, state.high_water)),
            ])
        };
        let reserve = state
            .tuning
            .reserve
            .map_or("auto".into(), |ids| ids.to_string());
        let mut arguments = definition.words();
        if !matches!(definition.kind(), Kind::Snowflake(_)) {
            arguments.extend(["RESERVE".into(), reserve.to_uppercase()]);
        }
        arguments.extend(["RETAIN".into(), state.tuning.retain_days.to_string()]);
        ctx.reply(&Reply::map([
            ("kind", Reply::text(definition.kind_name())),
            ("definition", Reply::text(definition)),
            ("last", id(state, cursor)),
            ("reserved", id(state, state.high_water)),
            ("remaining", Reply::text(state.remaining(cursor, clock))),
            (
                "resets-at",
                time(state.present_period(clock).map(|period| period.span.end_ms)),
            ),
            (
                "runs-out-at",
                time(definition.limits().lifetime.map(|span| span.end_ms)),
            ),
            (
                "clock-lead-ms",
                Reply::Integer((generator.reached_ms - clock.now_ms).max(0)),
            ),
            ("reserve", Reply::text(reserve)),
            ("retain", Reply::Integer(state.tuning.retain_days.into())),
            (
                "conflicts",
                Reply::Array(rivals.iter().map(rival).collect()),
            ),
            (
                "arguments",
                Reply::Array(arguments.iter().map(Reply::text).collect()),
            ),
        ]));
        Ok(())
    }
}

pub struct Count;

impl ModuleCommand for Count {
    const EFFECT: Effect = Effect::Reads;
    const INTEREST: Option<Interest> = Some(Interest::Counts);
    const SPEC: Spec = Spec {
        name: c"idgen.count",
        summary: c"Returns how many IDs a generator issued on a day, or on each day of a span.",
        since: c"1.0.0",
        complexity: c"O(N) for N days",
        arity: -2,
        flags: c"readonly",
        acl_categories: c"read slow",
        key: KeyUse::Read,
        arguments: &[
            Argument::KEY,
            Argument::block(
                c"days",
                &[
                    Argument::string(c"day"),
                    Argument::string(c"last-day").optional(),
                ],
            )
            .optional(),
        ],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let (engine, mut driver, name) = host.at_key(ctx, args[0]);
        let generator = engine.views(&mut driver).read(&name)?;
        let state = generator.record.sole()?;
        let today = state.today(generator.clock);
        let count = |day| Reply::Integer(state.issued_on(day, today).min(MAX_ID) as i64);
        ctx.reply(&match args[1..] {
            [] => count(today),
            [day] => count(parse_day(day.bytes())?),
            [from, to] => {
                let from = parse_day(from.bytes())?;
                let to = parse_day(to.bytes())?;
                require!(from <= to, "the span ends before it starts");
                require!(
                    (to - from).num_days() < MAX_RETAIN_DAYS.into(),
                    "the span is longer than {MAX_RETAIN_DAYS} days"
                );
                let days = from.iter_days().take_while(|day| *day <= to);
                Reply::Map(days.map(|day| (day.to_string(), count(day))).collect())
            }
            _ => {
                return Err(invalid!(
                    "wrong number of arguments for 'idgen.count' command"
                ));
            }
        });
        Ok(())
    }
}

pub struct Doctor;

impl ModuleCommand for Doctor {
    const EFFECT: Effect = Effect::Reads;
    const SPEC: Spec = Spec {
        name: c"idgen.doctor",
        summary: c"Says whether IDs are safe on this server, and how to fix each problem.",
        since: c"2.0.0",
        complexity: c"O(1)",
        arity: 1,
        flags: c"readonly allow-stale",
        acl_categories: c"read slow",
        key: KeyUse::NoKey,
        arguments: &[],
    };

    fn run(host: &mut Host, ctx: Ctx, _: &[Arg]) -> Result<()> {
        ctx.reply_text(&doctor::text(host, ctx.lock()));
        Ok(())
    }
}
