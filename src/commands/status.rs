//! IDGEN.INFO, IDGEN.COUNT and IDGEN.SCAN: what the generators are, and how far they have come.

use super::args::{Options, number};
use crate::core::MAX_ID;
use crate::core::counts::MAX_RETAIN_DAYS;
use crate::core::error::{Result, invalid, require};
use crate::core::record::Record;
use crate::core::state::State;
use crate::core::time_input::parse_day;
use crate::server::Module;
use crate::server::ffi::{Arg, Argument, Command, Ctx, KeyUse, Reply, Spec};

const DEFAULT_SCAN_COUNT: u64 = 100;
const MAX_SCAN_COUNT: u64 = 10_000;

pub struct Info;

impl Command for Info {
    const SPEC: Spec = Spec {
        name: c"idgen.info",
        summary: c"Returns a generator's definition and how far it has come.",
        complexity: c"O(1)",
        arity: 2,
        flags: c"readonly fast",
        acl_categories: c"read fast",
        key: KeyUse::Read,
        arguments: &[Argument::KEY],
    };

    fn run(module: &mut Module, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let clock = module.clock();
        let generator = module.read(ctx, args[0])?;
        let (state, rivals) = generator
            .record()
            .states
            .split_first()
            .ok_or_else(Record::unknown_name)?;
        let (definition, cursor) = (&state.definition, generator.cursor());
        let id = |state: &State, position| {
            (state.id_below(position, generator.last_node())).map_or(Reply::Nil, Reply::Bulk)
        };
        let time = |time_ms: Option<i64>| {
            time_ms.map_or(Reply::Nil, |ms| Reply::text(definition.zone().rfc3339(ms)))
        };
        let rival = |state: &State| {
            Reply::map([
                ("definition", Reply::text(&state.definition)),
                ("reserved", id(state, state.ceiling)),
            ])
        };
        let reserve = state
            .tuning
            .reserve
            .map_or("auto".into(), |ids| ids.to_string());
        ctx.reply(&Reply::map([
            ("kind", Reply::text(definition.kind_name())),
            ("definition", Reply::text(definition)),
            ("last", id(state, cursor)),
            ("reserved", id(state, state.ceiling)),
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
                Reply::Integer((generator.reached_ms() - clock.now_ms).max(0)),
            ),
            ("reserve", Reply::text(reserve)),
            ("retain", Reply::Integer(state.tuning.retain_days.into())),
            (
                "conflicts",
                Reply::Array(rivals.iter().map(rival).collect()),
            ),
        ]));
        Ok(())
    }
}

pub struct Count;

impl Command for Count {
    const SPEC: Spec = Spec {
        name: c"idgen.count",
        summary: c"Returns how many IDs a generator issued on a day, or on each day of a span.",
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

    fn run(module: &mut Module, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let clock = module.clock();
        let state = module.read(ctx, args[0])?.record().sole()?;
        let today = state.today(clock);
        let count = |day| Reply::Integer(state.issued_on(day, today).min(MAX_ID) as i64);
        ctx.reply(&match args[1..] {
            [] => count(today),
            [day] => count(parse_day(day.bytes())?),
            [from, to] => {
                let (from, to) = (parse_day(from.bytes())?, parse_day(to.bytes())?);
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

pub struct Scan;

impl Command for Scan {
    const SPEC: Spec = Spec {
        name: c"idgen.scan",
        summary:
            c"Iterates over the names of the generators in this database, those with no key too.",
        complexity: c"O(N) for a COUNT of N",
        arity: -2,
        flags: c"readonly",
        acl_categories: c"read keyspace slow",
        key: KeyUse::NoKey,
        arguments: &[
            Argument::integer(c"cursor"),
            Argument::integer(c"count").option(c"COUNT"),
        ],
    };

    fn run(module: &mut Module, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let cursor = number("the cursor", args[0].bytes(), 0..=u32::MAX.into())?;
        let mut options = Options::new(&args[1..], &["COUNT"]);
        let mut count = DEFAULT_SCAN_COUNT;
        while options.next_name()?.is_some() {
            count = options.number(1..=MAX_SCAN_COUNT)?;
        }
        let (keys, next) = module.scan(ctx.db(), cursor as usize, count as usize);
        let keys = keys
            .into_iter()
            .map(|key| Reply::Bulk(key.to_vec()))
            .collect();
        ctx.reply(&Reply::Array(vec![
            Reply::text(next.unwrap_or(0)),
            Reply::Array(keys),
        ]));
        Ok(())
    }
}
