//! Inputs for the tests: fixed values, and proptest strategies for definitions and calls.
//!
//! The strategies are boxed, because their nested types are very slow to compile.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::Union;
use proptest::test_runner::RngSeed;

use crate::commands::args::Word;
use crate::commands::definition::{parse_change, parse_definition};
use crate::engine::testing::{Generator, Grant};
pub use crate::engine::testing::{apply, clock, created, issue, next};
use crate::engine::{Node, Operation, Request, Wanted};
use crate::id::MAX_ID;
use crate::id::alphabet::Alphabet;
use crate::id::calendar::DAY_MS;
use crate::id::definition::{DEFAULT_EPOCH_MS, Definition};
use crate::id::error::Result;
use crate::id::time_input::parse_time;
use crate::id::zone::Zone;

/// 2026-09-05T00:00:00Z, shortly before Chile skips a midnight.
pub const START_MS: i64 = 1_788_566_400_000;
pub const SECRET: &str = "a-secret-for-the-tests";

impl Word for &str {
    fn word(&self) -> &[u8] {
        self.as_bytes()
    }
}

pub fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_local_rejects: 1_000_000,
        ..ProptestConfig::default()
    }
}

pub fn zone(name: &str) -> Zone {
    Zone::parse(name.as_bytes()).unwrap()
}

pub fn ms(time: &str) -> i64 {
    parse_time(time.as_bytes(), &Zone::default())
        .unwrap()
        .first_ms
}

/// Parses `line`, which has the arguments of IDGEN.CREATE after the key.
pub fn parse(line: &str) -> Result<Wanted> {
    parse_definition(&line.split_whitespace().collect::<Vec<_>>(), START_MS)
        .map(|parsed| parsed.wanted)
}

#[track_caller]
pub fn wanted(line: &str) -> Wanted {
    parse(line).unwrap()
}

#[track_caller]
pub fn defined(line: &str) -> Arc<Definition> {
    wanted(line).definition
}

pub fn alter(line: &str) -> Operation {
    let (change, tuning) = parse_change(&line.split(' ').collect::<Vec<_>>()).unwrap();
    Operation::Alter(change, tuning)
}

/// A random FORMAT. Its fields are in any order, or have the date first. The text between the fields includes
/// characters of the alphabets, which can make a template ambiguous.
pub fn template_source() -> BoxedStrategy<String> {
    let date = Union::new_weighted(vec![
        (
            4,
            subsequence(
                vec!["{yyyy}", "{yy}", "{MM}", "{dd}", "{HH}", "{mm}", "{ss}"],
                0..=7,
            ),
        ),
        (1, subsequence(vec!["{isoyear}", "{week}", "{dd}"], 1..=3)),
        (
            1,
            subsequence(
                vec!["{fy}", "{fy:2}", "{fyend}", "{fyend:2}", "{MM}"],
                1..=2,
            ),
        ),
    ]);
    let seq = select(vec!["{seq}", "{seq:1}", "{seq:3}", "{seq:6}", "{seq:25}"]);
    let node = select(vec!["", "{node}", "{node:1}", "{node:2}"]);
    let sorted = (date, node, seq, select(vec!["", "", "{check}"]))
        .prop_map(|(date, node, seq, check)| [date, vec![node, seq, check]].concat())
        .boxed();
    let fields = Union::new([sorted.clone(), sorted.prop_shuffle().boxed()]);
    let texts = prop::collection::vec(
        select(vec!["", "", "", "-", "1", "0A", "A0", "z", "O", "{{"]),
        11,
    );
    let join = |(fields, texts): (Vec<&str>, Vec<&str>)| {
        texts
            .iter()
            .zip(fields.iter().chain(&[""]))
            .flat_map(|(a, b)| [*a, *b])
            .collect()
    };
    (fields, texts).prop_map(join).boxed()
}

pub fn alphabet() -> BoxedStrategy<Alphabet> {
    let own = ["23456789BCDFGHJKMNPQRSTVWXZ", "zyxwvutsrqa1", "AB", "aA1"]
        .map(|it| Alphabet::of(it.as_bytes()).unwrap());
    select([&Alphabet::ALL[..], &[Alphabet::Decimal; 2], &own].concat()).boxed()
}

/// The option of IDGEN.CREATE that selects `alphabet`.
pub fn option_for(alphabet: Alphabet) -> String {
    match alphabet {
        Alphabet::Own(..) => format!("CHARACTERS {}", alphabet.characters().escape_ascii()),
        _ => format!("ALPHABET {}", alphabet.keyword()),
    }
}

/// Random arguments for IDGEN.CREATE. Many of them are invalid.
pub fn definition_line() -> BoxedStrategy<String> {
    let id_format = || {
        let format = |(source, alphabet): (Option<&str>, Alphabet)| {
            source.map_or(String::new(), |source| {
                format!("FORMAT {source} {}", option_for(alphabet))
            })
        };
        (
            prop::option::of(select(vec!["{id}", "A{id:19}{check}", "{yyyy}-{id}"])),
            alphabet(),
        )
            .prop_map(format)
            .boxed()
    };
    let timestamp = (0..32, -9..9_i64, id_format()).prop_map(|(node_bits, hours, format)| {
        format!(
            "TIMESTAMP EPOCH {} NODEBITS {node_bits} {format}",
            DEFAULT_EPOCH_MS + hours * 3_600_000
        )
    });
    let snowflake = (
        prop_oneof![1..2, 1..60_000],
        20..45,
        0..11,
        1..13,
        id_format(),
    )
        .prop_map(|(tick_ms, time, node, count, format)| {
            format!(
                "SNOWFLAKE EPOCH {} TICK {tick_ms} BITS {time} {node} {count} {format}",
                START_MS - 3 * DAY_MS + 7
            )
        });
    let numbers = (
        select(vec![0, 1, 95, MAX_ID - 50]),
        select(vec![1, 1, 7, MAX_ID / 3]),
        select(vec![120, MAX_ID]),
    );
    let resets = [
        "DAILY",
        "WEEKLY",
        "MONTHLY",
        "YEARLY",
        "YEARLY YEARSTART 10-01",
        "YEARLY YEARSTART 09-06",
    ];
    let format = prop::option::weighted(
        0.9,
        (template_source(), alphabet(), prop::bool::weighted(0.3)),
    );
    let sequence = (
        numbers,
        format,
        prop::option::weighted(0.7, select(resets.to_vec())),
    )
        .prop_map(|((start, increment, max), format, reset)| {
            let mut line = format!("SEQUENCE START {start} INCREMENT {increment} MAX {max}");
            if let Some((source, alphabet, is_scrambled)) = format {
                line += &format!(" FORMAT {source} {}", option_for(alphabet));
                line.extend(is_scrambled.then(|| format!(" SCRAMBLE {SECRET}")));
            }
            line.extend(reset.map(|reset| format!(" RESET {reset}")));
            line
        });
    let zones = vec![
        "UTC",
        "+08:00",
        "-03:30",
        "America/Santiago",
        "America/Havana",
        "Australia/Lord_Howe",
    ];
    let kinds = Union::new_weighted(vec![
        (1, timestamp.boxed()),
        (1, snowflake.boxed()),
        (30, sequence.boxed()),
    ]);
    (kinds, select(zones))
        .prop_map(|(kind, zone)| format!("{kind} TZ {zone}"))
        .boxed()
}

pub fn definition() -> BoxedStrategy<Arc<Definition>> {
    definition_line()
        .prop_filter_map("refused", |line| Some(parse(&line).ok()?.definition))
        .boxed()
}

/// A call, and how far the clock moves before it.
#[derive(Clone, Debug)]
pub struct TimedRequest {
    pub step_ms: i64,
    pub request: Request,
}

pub fn calls() -> BoxedStrategy<Vec<TimedRequest>> {
    let step_ms = Union::new_weighted(vec![
        (4, 0..2),
        (2, -2000..5000),
        (2, -DAY_MS / 9..DAY_MS),
        (1, 0..90 * DAY_MS),
    ])
    .boxed();
    let call = (
        step_ms,
        select(vec![1, 1, 1, 2, 11]),
        any::<bool>(),
        select(vec![0, 1, 1, 11]),
    )
        .prop_map(|(step_ms, ids, is_segment, node)| TimedRequest {
            step_ms,
            request: Request {
                ids,
                is_segment,
                node: Node::Server(node),
                ..Request::ONE
            },
        });
    prop::collection::vec(call, 1..40).boxed()
}

/// Creates a generator and runs `calls` on it. Returns the generator, and the grants of the calls that succeeded.
pub fn history(
    definition: &Arc<Definition>,
    incarnation: u64,
    calls: &[TimedRequest],
) -> (Generator, Vec<Grant>) {
    let mut generator = created(definition.clone(), incarnation);
    let (mut now_ms, mut grants) = (START_MS, Vec::new());
    for call in calls {
        now_ms += call.step_ms;
        grants.extend(issue(&mut generator, &call.request, now_ms));
    }
    (generator, grants)
}
