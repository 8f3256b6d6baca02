//! IDGEN.CREATE.

use super::args::{Options, keyword, number};
use crate::core::MAX_ID;
use crate::core::calendar::{Unit, Zone};
use crate::core::counts::MAX_RETAIN_DAYS;
use crate::core::definition::{
    Definition, ID_BITS, Kind, LOW_BITS, MAX_TICK_MS, Sequence, Snowflake, Timestamp,
};
use crate::core::error::{Result, invalid};
use crate::core::generator::TuningChange;
use crate::core::state::MAX_RESERVE;
use crate::core::template::Template;
use crate::core::time_input::parse_time;
use crate::server::ffi::{Arg, Argument as A, Command, Ctx, KeyUse, Spec};
use crate::server::{Existing, Module};

const EPOCH: A = A::string(c"time").option(c"EPOCH");
const TIMESTAMP: &[A] = &[
    A::word(c"TIMESTAMP"),
    EPOCH,
    A::integer(c"bits").option(c"NODEBITS"),
];
const PERIODS: &[A] = &[A::word(c"DAILY"), A::word(c"MONTHLY"), A::word(c"YEARLY")];
const SEQUENCE: &[A] = &[
    A::word(c"SEQUENCE"),
    A::integer(c"start").option(c"START"),
    A::integer(c"increment").option(c"INCREMENT"),
    A::integer(c"max").option(c"MAX"),
    A::string(c"template").option(c"FORMAT"),
    A::one_of(c"period", PERIODS).option(c"RESET"),
    A::word(c"ADOPT").optional(),
];
const BITS: &[A] = &[
    A::integer(c"time"),
    A::integer(c"node"),
    A::integer(c"count"),
];
const SNOWFLAKE: &[A] = &[
    A::word(c"SNOWFLAKE"),
    EPOCH,
    A::integer(c"ms").option(c"TICK"),
    A::block(c"bits", BITS).option(c"BITS"),
];
const KINDS: &[A] = &[
    A::block(c"timestamp", TIMESTAMP),
    A::block(c"sequence", SEQUENCE),
    A::block(c"snowflake", SNOWFLAKE),
];

pub struct Create;

impl Command for Create {
    const SPEC: Spec = Spec {
        name: c"idgen.create",
        summary: c"Defines a generator. Repeating the same definition changes nothing.",
        complexity: c"O(1)",
        arity: -3,
        flags: c"write deny-oom",
        acl_categories: c"write slow",
        key: KeyUse::Write,
        arguments: &[
            A::KEY,
            A::one_of(c"kind", KINDS),
            A::string(c"zone").option(c"TZ"),
            A::one_of(c"reserve", &[A::integer(c"ids"), A::word(c"AUTO")]).option(c"RESERVE"),
            A::integer(c"days").option(c"RETAIN"),
        ],
    };

    fn run(module: &mut Module, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let (mut common, rest) = (Common::default(), &args[2..]);
        let kind = match keyword(
            "kind",
            args[1].bytes(),
            &["TIMESTAMP", "SEQUENCE", "SNOWFLAKE"],
        )? {
            0 => timestamp(rest, &mut common),
            1 => sequence(rest, &mut common),
            _ => snowflake(rest, &mut common),
        }?;
        let definition = Definition::new(kind, common.zone)?;
        module.create(ctx, args[0], &definition, common.tuning, common.existing)
    }
}

/// The options that are not part of a kind.
#[derive(Default)]
struct Common<'a> {
    zone: Zone,
    /// Read last, because it may be in the zone.
    epoch: Option<&'a [u8]>,
    tuning: TuningChange,
    existing: Existing,
}

impl<'a> Common<'a> {
    fn read(&mut self, name: &str, options: &mut Options<'a>) -> Result<()> {
        match name {
            "TZ" => self.zone = Zone::parse(options.value()?)?,
            "EPOCH" => self.epoch = Some(options.value()?),
            "ADOPT" => self.existing = Existing::Adopt,
            "RETAIN" => {
                self.tuning.retain_days = Some(options.number(1..=MAX_RETAIN_DAYS.into())? as u16)
            }
            _ => {
                self.tuning.reserve = Some(match options.value()? {
                    auto if auto.eq_ignore_ascii_case(b"AUTO") => None,
                    ids => Some(
                        number("RESERVE, unless it is AUTO,", ids, 0..=MAX_RESERVE.into())? as u32,
                    ),
                });
            }
        }
        Ok(())
    }

    fn epoch_ms(&self, default_ms: i64) -> Result<i64> {
        (self.epoch).map_or(Ok(default_ms), |epoch| {
            Ok(parse_time(epoch, self.zone)?.first_ms)
        })
    }
}

fn timestamp<'a>(args: &'a [Arg], common: &mut Common<'a>) -> Result<Kind> {
    let mut options = Options::new(args, &["EPOCH", "NODEBITS", "TZ", "RESERVE", "RETAIN"]);
    let mut timestamp = Timestamp::DEFAULT;
    while let Some(name) = options.next_name()? {
        match name {
            "NODEBITS" => timestamp.node_bits = options.number(0..=u64::from(LOW_BITS) - 1)? as u32,
            _ => common.read(name, &mut options)?,
        }
    }
    timestamp.epoch_ms = common.epoch_ms(timestamp.epoch_ms)?;
    Ok(Kind::Timestamp(timestamp))
}

fn sequence<'a>(args: &'a [Arg], common: &mut Common<'a>) -> Result<Kind> {
    let names = &[
        "START",
        "INCREMENT",
        "MAX",
        "FORMAT",
        "RESET",
        "ADOPT",
        "TZ",
        "RESERVE",
        "RETAIN",
    ];
    let mut options = Options::new(args, names);
    let mut sequence = Sequence::DEFAULT;
    while let Some(name) = options.next_name()? {
        match name {
            "START" => sequence.start = options.number(0..=MAX_ID)?,
            "INCREMENT" => sequence.increment = options.number(1..=MAX_ID)?,
            "MAX" => sequence.max = options.number(0..=MAX_ID)?,
            "FORMAT" => sequence.format = Some(Template::parse(options.value()?)?),
            "RESET" => {
                let units = [Unit::Day, Unit::Month, Unit::Year];
                sequence.reset =
                    Some(units[keyword("period", options.value()?, &units.map(Unit::keyword))?]);
            }
            _ => common.read(name, &mut options)?,
        }
    }
    Ok(Kind::Sequence(sequence))
}

fn snowflake<'a>(args: &'a [Arg], common: &mut Common<'a>) -> Result<Kind> {
    let mut options = Options::new(args, &["EPOCH", "TICK", "BITS", "TZ", "RETAIN", "RESERVE"]);
    let mut snowflake = Snowflake::DEFAULT;
    while let Some(name) = options.next_name()? {
        match name {
            "TICK" => snowflake.tick_ms = options.number(1..=MAX_TICK_MS)? as u32,
            "BITS" => {
                for bits in [
                    &mut snowflake.time_bits,
                    &mut snowflake.node_bits,
                    &mut snowflake.count_bits,
                ] {
                    *bits = options.number(0..=ID_BITS.into())? as u32;
                }
            }
            "RESERVE" => {
                return Err(invalid!(
                    "RESERVE does not apply to a SNOWFLAKE, which reserves time: leave it out"
                ));
            }
            _ => common.read(name, &mut options)?,
        }
    }
    snowflake.epoch_ms = common.epoch_ms(snowflake.epoch_ms)?;
    Ok(Kind::Snowflake(snowflake))
}
