//! The options of CREATE, REPAIR, ALTER and AS: their description for COMMAND DOCS, and their parsers.

use super::args::{OptionParser, Word, keyword, number};
use crate::engine::{TuningChange, Wanted};
use crate::ffi::Argument as A;
use crate::id::MAX_ID;
use crate::id::alphabet::{Alphabet, parse_number};
use crate::id::alter::{Change, NEW_GENERATOR_ADVICE};
use crate::id::calendar::{Unit, YearStart};
use crate::id::definition::{
    Definition, Kind, LOW_BITS, Layout, MAX_TICK_MS, Sequence, Snowflake, Timestamp,
};
use crate::id::error::{Result, invalid, quoted, require};
use crate::id::scramble::{Scramble, ScrambleKey, key_of};
use crate::id::template::{MAX_TEMPLATE_BYTES, Template};
use crate::id::time_input::{check_is_not_compact, parse_time, parse_year_start};
use crate::id::zone::Zone;
use crate::stored::counts::MAX_RETAIN_DAYS;
use crate::stored::state::MAX_RESERVE;

pub const MAX: A = A::integer(c"max").option(c"MAX");
pub const FORMAT: A = A::string(c"template").option(c"FORMAT");
pub const TZ: A = A::string(c"zone").option(c"TZ");
pub const RESERVE: A =
    A::one_of(c"reserve", &[A::integer(c"ids"), A::word(c"AUTO")]).option(c"RESERVE");
pub const RETAIN: A = A::integer(c"days").option(c"RETAIN");
pub const ALPHABET: A = A::one_of(c"alphabet", ALPHABETS).option(c"ALPHABET");
pub const CHARACTERS: A = A::string(c"characters").option(c"CHARACTERS");
/// The AS option of NEXT, SEGMENT and PEEK.
pub const AS: A = A::block(
    c"definition",
    &[KIND, FORMAT, ALPHABET, CHARACTERS, TZ, RESERVE, RETAIN],
)
.option(c"AS");
pub const KIND: A = A::one_of(c"kind", KINDS);

const ALPHABETS: &[A] = &[
    A::word(c"DECIMAL"),
    A::word(c"HEX"),
    A::word(c"BASE32"),
    A::word(c"BASE36"),
    A::word(c"BASE62"),
];
const EPOCH: A = A::string(c"time").option(c"EPOCH");
const TIMESTAMP: &[A] = &[
    A::word(c"TIMESTAMP"),
    EPOCH,
    A::integer(c"bits").option(c"NODEBITS"),
];
const PERIODS: &[A] = &[
    A::word(c"DAILY"),
    A::word(c"WEEKLY"),
    A::word(c"MONTHLY"),
    A::word(c"YEARLY"),
];
const SEQUENCE: &[A] = &[
    A::word(c"SEQUENCE"),
    A::integer(c"start").option(c"START"),
    A::integer(c"increment").option(c"INCREMENT"),
    MAX,
    A::one_of(c"period", PERIODS).option(c"RESET"),
    A::string(c"month-day").option(c"YEARSTART"),
    A::string(c"secret").option(c"SCRAMBLE"),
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

const TIMESTAMP_OPTIONS: &[&str] = &[
    "EPOCH",
    "NODEBITS",
    "FORMAT",
    "ALPHABET",
    "CHARACTERS",
    "TZ",
    "RESERVE",
    "RETAIN",
];
const SEQUENCE_OPTIONS: &[&str] = &[
    "START",
    "INCREMENT",
    "MAX",
    "FORMAT",
    "RESET",
    "YEARSTART",
    "ALPHABET",
    "CHARACTERS",
    "SCRAMBLE",
    "ADOPT",
    "TZ",
    "RESERVE",
    "RETAIN",
];
const SNOWFLAKE_OPTIONS: &[&str] = &[
    "EPOCH",
    "TICK",
    "BITS",
    "FORMAT",
    "ALPHABET",
    "CHARACTERS",
    "TZ",
    "RETAIN",
    "RESERVE",
];

const ALTER_OPTIONS: &[&str] = &["MAX", "FORMAT", "TZ", "RESERVE", "RETAIN"];

/// The options that are applied after all have been read, because they can come in any order. For example, EPOCH
/// depends on TZ, and FORMAT on ALPHABET.
#[derive(Default)]
struct PendingOptions<'a> {
    zone: Zone,
    epoch: Option<&'a [u8]>,
    format: Option<&'a [u8]>,
    alphabet: Option<Alphabet>,
    year_start: Option<YearStart>,
    scramble_key: Option<ScrambleKey>,
    tuning: TuningChange,
    adopts: bool,
}

pub struct ParsedDefinition {
    pub wanted: Wanted,
    /// Whether the options include ADOPT.
    pub adopts: bool,
}

/// Parses a kind, such as SEQUENCE, and its options.
pub fn parse_definition<W: Word>(args: &[W], now_ms: i64) -> Result<ParsedDefinition> {
    parse(args, now_ms).map_err(|mut error| {
        // Suppose a secret has a space and no quotes. Its second word then looks like an unknown option, and the error
        // would quote it. So hide every word that may belong to the secret.
        for index in secret_indexes(args) {
            error.message = error
                .message
                .replace(&quoted(args[index].word()), "(hidden)");
        }
        error
    })
}

/// The indexes of the arguments that may belong to the secret: the word after SCRAMBLE, and any more up to the next
/// option.
pub fn secret_indexes<W: Word>(args: &[W]) -> impl Iterator<Item = usize> {
    let is = |arg: &W, word: &str| arg.word().eq_ignore_ascii_case(word.as_bytes());
    let start = args
        .iter()
        .position(|arg| is(arg, "SCRAMBLE"))
        .unwrap_or(args.len())
        + 1;
    let is_option = move |index: usize| SEQUENCE_OPTIONS.iter().any(|name| is(&args[index], name));
    (start..args.len()).take_while(move |&index| index == start || !is_option(index))
}

fn parse<W: Word>(args: &[W], now_ms: i64) -> Result<ParsedDefinition> {
    let kinds = ["TIMESTAMP", "SEQUENCE", "SNOWFLAKE"];
    let (mut kind, names) = match keyword("kind", args.first().map_or(&[], W::word), &kinds)? {
        0 => (Kind::Timestamp(Timestamp::DEFAULT), TIMESTAMP_OPTIONS),
        1 => (Kind::Sequence(Sequence::DEFAULT), SEQUENCE_OPTIONS),
        _ => (Kind::Snowflake(Snowflake::DEFAULT), SNOWFLAKE_OPTIONS),
    };
    let mut options = OptionParser::new(&args[1..], names);
    let mut pending = PendingOptions::default();
    while let Some(name) = options.next_name()? {
        read_option(name, &mut options, &mut kind, &mut pending)?;
    }
    match (&mut kind, pending.epoch, pending.year_start) {
        (
            Kind::Timestamp(Timestamp { epoch_ms, .. })
            | Kind::Snowflake(Snowflake { epoch_ms, .. }),
            Some(epoch),
            _,
        ) => {
            *epoch_ms = parse_time(epoch, &pending.zone)?.first_ms;
        }
        (Kind::Sequence(sequence), _, Some(start)) => {
            require!(
                sequence.reset == Some(Unit::YEAR),
                "YEARSTART needs RESET YEARLY: add RESET YEARLY, or leave out YEARSTART"
            );
            sequence.reset = Some(Unit::Year(start));
        }
        _ => {}
    }
    let alphabet = pending.alphabet.unwrap_or_default();
    if pending.format.is_none() && alphabet != Alphabet::Decimal {
        let option = match alphabet {
            Alphabet::Own(..) => "CHARACTERS",
            _ => "ALPHABET",
        };
        let field = match kind {
            Kind::Sequence(_) => "{seq}",
            Kind::Timestamp(_) | Kind::Snowflake(_) => "{id}",
        };
        return Err(invalid!("{option} needs a FORMAT, such as FORMAT {field}"));
    }
    let definition = Definition::new(Layout {
        kind,
        zone: pending.zone,
        format: (pending
            .format
            .map(|source| Template::parse(source, alphabet)))
        .transpose()?,
        scramble: pending.scramble_key.map(|key| Scramble::new(key, alphabet)),
    })?;
    let objection = (pending
        .epoch
        .map_or(Ok(()), |epoch| check_is_not_compact(epoch, now_ms)))
    .and_then(|()| definition.check_for_mistakes(now_ms));
    let wanted = Wanted {
        definition: definition.into(),
        tuning: pending.tuning,
        objection: objection.err(),
    };
    Ok(ParsedDefinition {
        wanted,
        adopts: pending.adopts,
    })
}

fn read_option<'a, W: Word>(
    name: &str,
    options: &mut OptionParser<'a, W>,
    kind: &mut Kind,
    pending: &mut PendingOptions<'a>,
) -> Result<()> {
    match (name, kind) {
        ("NODEBITS", Kind::Timestamp(t)) => {
            t.node_bits = options.number(0..=u64::from(LOW_BITS) - 1)? as u32
        }
        ("START", Kind::Sequence(s)) => s.start = options.number(0..=MAX_ID)?,
        ("INCREMENT", Kind::Sequence(s)) => s.increment = options.number(1..=MAX_ID)?,
        ("MAX", Kind::Sequence(s)) => s.max = options.number(0..=MAX_ID)?,
        ("RESET", Kind::Sequence(s)) => {
            let units = [Unit::Day, Unit::Week, Unit::Month, Unit::YEAR];
            s.reset = Some(units[keyword("period", options.value()?, &units.map(Unit::keyword))?]);
        }
        ("TICK", Kind::Snowflake(s)) => s.tick_ms = options.number(1..=MAX_TICK_MS)? as u32,
        ("BITS", Kind::Snowflake(s)) => {
            [s.time_bits, s.node_bits, s.count_bits] = read_bits(options)?
        }
        ("RESERVE", Kind::Snowflake(_)) => {
            return Err(invalid!(
                "RESERVE does not apply to a SNOWFLAKE, which reserves time: leave it out"
            ));
        }
        ("TZ", _) => pending.zone = Zone::parse(options.value()?)?,
        ("EPOCH", _) => pending.epoch = Some(options.value()?),
        ("FORMAT", _) => pending.format = Some(options.value()?),
        ("ALPHABET" | "CHARACTERS", _) if pending.alphabet.is_some() => {
            return Err(invalid!(
                "ALPHABET and CHARACTERS both set the characters of the number: give only one of them"
            ));
        }
        ("CHARACTERS", _) => pending.alphabet = Some(Alphabet::of(options.value()?)?),
        ("ALPHABET", _) => {
            let names = Alphabet::ALL.map(Alphabet::keyword);
            pending.alphabet = Some(Alphabet::ALL[keyword("alphabet", options.value()?, &names)?]);
        }
        ("YEARSTART", _) => pending.year_start = Some(parse_year_start(options.value()?)?),
        ("SCRAMBLE", _) => pending.scramble_key = Some(key_of(options.value()?)?),
        ("ADOPT", _) => pending.adopts = true,
        _ => read_tuning(name, options, &mut pending.tuning)?,
    }
    Ok(())
}

fn read_bits<W: Word>(options: &mut OptionParser<W>) -> Result<[u32; 3]> {
    let mut read = || options.number(0..=u64::BITS.into()).map(|bits| bits as u32);
    let [time, node, count] = [read()?, read()?, read()?];
    // A fourth number means that the caller copied the layout of another tool. Those split the node into a data centre
    // and a worker (41 5 5 12), or count the sign bit too (1 41 10 12).
    match options
        .rest()
        .first()
        .and_then(|next| parse_number(next.word()))
    {
        None => Ok([time, node, count]),
        Some(last) if time == 1 => Err(invalid!(
            "BITS takes three numbers, for the time, the node and the count. Leave out the sign bit: write BITS {node} {count} {last}"
        )),
        Some(last) => Err(invalid!(
            "BITS takes three numbers, for the time, the node and the count. Add up the bits of the data centre \
             and the worker: write BITS {time} {} {last}",
            node + count
        )),
    }
}

fn read_tuning<W: Word>(
    name: &str,
    options: &mut OptionParser<W>,
    tuning: &mut TuningChange,
) -> Result<()> {
    if name == "RETAIN" {
        tuning.retain_days = Some(options.number(1..=MAX_RETAIN_DAYS.into())? as u16);
        return Ok(());
    }
    tuning.reserve = Some(match options.value()? {
        auto if auto.eq_ignore_ascii_case(b"AUTO") => None,
        ids => Some(number("RESERVE, unless it is AUTO,", ids, 0..=MAX_RESERVE.into())? as u32),
    });
    Ok(())
}

/// Parses the options of ALTER.
pub fn parse_change<W: Word>(args: &[W]) -> Result<(Change, TuningChange)> {
    let mut options = OptionParser::new(args, ALTER_OPTIONS);
    let mut change = Change::default();
    let mut tuning = TuningChange::default();
    let is_fixed = |arg: &W| {
        let mut names = [TIMESTAMP_OPTIONS, SEQUENCE_OPTIONS, SNOWFLAKE_OPTIONS]
            .concat()
            .into_iter();
        names.any(|name| name.as_bytes().eq_ignore_ascii_case(arg.word()))
            && keyword("", arg.word(), ALTER_OPTIONS).is_err()
    };
    // Each option of ALTER has one value, so every second word is the name of an option.
    if let Some(fixed) = args
        .iter()
        .step_by(2)
        .take(ALTER_OPTIONS.len() + 1)
        .find(|arg| is_fixed(arg))
    {
        return Err(invalid!(
            "{} cannot be changed: {NEW_GENERATOR_ADVICE}",
            quoted(fixed.word())
        ));
    }
    while let Some(name) = options.next_name()? {
        match name {
            "MAX" => change.max = Some(options.number(0..=MAX_ID)?),
            "TZ" => change.zone = Some(Zone::parse(options.value()?)?),
            "FORMAT" => {
                let source = options.value()?;
                // Do not copy a huge argument. One byte over the limit is enough for `Template::parse` to refuse it.
                change.format = Some(source[..source.len().min(MAX_TEMPLATE_BYTES + 1)].to_vec());
            }
            _ => read_tuning(name, &mut options, &mut tuning)?,
        }
    }
    Ok((change, tuning))
}
