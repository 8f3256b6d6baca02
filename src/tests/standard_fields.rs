//! Checks the fields `{check:luhn}`, `{check:gs1}`, `{check:rf}` and `{doy}`: their values, the templates that are
//! refused, and that no ID repeats.

use std::collections::HashMap;
use std::sync::Arc;

use super::arbitrary::{SECRET, START_MS, created, defined, issue, ms, next, parse};
use crate::engine::{Node, Request};
use crate::id::alter::Change;
use crate::id::definition::Definition;

fn first_id(options: &str, now_ms: i64) -> String {
    next(&mut created(defined(options), 1), now_ms)
}

#[test]
fn check_digits_match_known_numbers() {
    for (start, format, id) in [
        (1_u64, "0004217{seq:7}{check:luhn}", "000421700000019"),
        (7992739871, "{seq}{check:luhn}", "79927398713"),
        (739871, "N79-92/{seq}-{check:luhn}X", "N79-92/739871-3X"),
        (13, "02001234{seq:9}{check:gs1}", "020012340000000130"),
        (33393, "4006381{seq:5}{check:gs1}", "4006381333931"),
        (5200813, "RF{check:rf}{seq}", "RF065200813"),
        (539007547034, "RF{check:rf}{seq}", "RF18539007547034"),
    ] {
        let line = format!("SEQUENCE START {start} FORMAT {format}");
        assert_eq!(first_id(&line, START_MS), id);
        assert_eq!(defined(&line).decode(id.as_bytes()).unwrap().seq, start);
    }
}

#[test]
fn a_template_that_cannot_give_a_valid_number_is_refused_with_what_to_write() {
    for (format, advice) in [
        ("A{seq:11}{check:gs1}", "has 'A': remove it"),
        ("40-{seq:10}{check:gs1}", "has '-': remove it"),
        ("400{seq}{check:gs1}", "write {seq:9} for an EAN-13"),
        ("400{seq:6}{check:gs1}", "gives 10: write {seq:9}"),
        ("{node}-{seq:9}{check:gs1}", "has '-'"),
        ("{node}{seq:9}{check:gs1}", "such as {node:2}"),
        ("12345678901234567{seq:1}{check:gs1}", "remove some digits"),
        ("{seq:12}{check:gs1} ALPHABET HEX", "use ALPHABET DECIMAL"),
        ("{seq}{check:luhn} CHARACTERS AB", "or write {check}"),
        ("{seq}{check:luhn}{yy}", "write '{seq}{yy}{check:luhn}'"),
        ("{seq}{check:luhn}-1", "write '{seq}-1{check:luhn}'"),
        ("{check:luhn}{seq}", "must come after"),
        ("{seq}{check}{check:luhn}", "keep one"),
        ("RF{check:rf}{seq}{check:luhn}", "keep one"),
        ("{seq}{check:rf}", "write 'RF{check:rf}{seq}'"),
        ("rf{check:rf}{seq}", "write 'RF{check:rf}{seq}'"),
        ("RF{check:rf}{yyyy}{seq}", "can give 27: write {seq:17}"),
        ("RF{check:rf}{seq:22}", "write {seq:21}"),
        ("RF{check:rf}{node}X{seq:6}", "give {node} a width"),
        ("RF{check:rf}-{seq}", "has '-'"),
        ("RF{check:rf}a{seq}", "has 'a'"),
        ("RF{check:rf}{seq} ALPHABET BASE62", "use ALPHABET BASE36"),
        ("{seq}{check:LUHN}", "write {check:luhn}"),
        ("{seq}{check:ean}", "{check:gs1}"),
        ("{yy}{DOY}{seq}", "write {doy}"),
        ("{yy}{doy:2}{seq}", "takes no width"),
        ("{doy}{seq} RESET DAILY", "{yyyy} or {yy}"),
        ("{isoyear}{doy}{seq} RESET DAILY", "{yyyy} or {yy}"),
    ] {
        let error = parse(&format!("SEQUENCE FORMAT {format}")).unwrap_err();
        assert!(error.message.contains(advice), "{format}: {error}");
    }
    let error = parse("SNOWFLAKE FORMAT {id:19}{check:gs1}").unwrap_err();
    assert!(error.message.contains("use a SEQUENCE"), "{error}");
    for other_tool in ["%y%j", "yyDDD"] {
        let wanted = parse(&format!("SEQUENCE FORMAT {other_tool}-{{seq}}")).unwrap();
        let objection = wanted.objection.unwrap();
        assert!(objection.message.contains("write '{yy}{doy}-{seq}'"));
    }
}

#[test]
fn a_reference_is_read_in_the_spellings_that_its_alphabet_forgives() {
    let line = "SEQUENCE START 1034 FORMAT RF{check:rf}X{seq:4} ALPHABET BASE32";
    let id = first_id(line, START_MS);
    let typed = id.to_lowercase().replace('0', "o").replace('1', "l");
    assert_eq!(defined(line).decode(typed.as_bytes()).unwrap().seq, 1034);
}

#[test]
fn a_day_that_does_not_exist_is_not_decoded() {
    for (format, id, exists) in [
        ("{yy}{doy}-{seq}", "28366-1", true),
        ("{yy}{doy}-{seq}", "27366-1", false),
        ("{yy}{doy}-{seq}", "27000-1", false),
        ("{doy}-{seq}", "366-1", true),
        ("{doy}-{seq}", "367-1", false),
        ("{yy}{MM}{doy}-{seq}", "2702050-1", true),
        ("{yy}{MM}{doy}-{seq}", "2701050-1", false),
        ("{yy}{MM}{doy}-{seq}", "2703050-1", false),
    ] {
        let decoded = defined(&format!("SEQUENCE FORMAT {format}")).decode(id.as_bytes());
        assert_eq!(decoded.is_ok(), exists, "{id}");
    }
}

/// The module takes the day of the year from chrono, so jiff's is an independent answer.
#[test]
fn the_day_of_the_year_is_right_in_leap_years_and_in_every_zone() {
    const STEP_MS: usize = 7 * 3_600_000 + 60_000;
    for zone in [
        "UTC",
        "Pacific/Kiritimati",
        "Pacific/Pago_Pago",
        "America/Santiago",
        "Asia/Kathmandu",
    ] {
        let format = "{yyyy}{doy}{HH}-{seq}";
        let definition = defined(&format!("SEQUENCE FORMAT {format} RESET DAILY TZ {zone}"));
        let mut generator = created(definition.clone(), 1);
        // 2000 and 2028 are leap years, and 2100 is not.
        for year in [2000, 2028, 2100] {
            let [from, to] = [year - 1, year + 1].map(|it| ms(&format!("{it}-07-01")));
            for now_ms in (from..to).step_by(STEP_MS) {
                let time = jiff::Timestamp::from_millisecond(now_ms).unwrap();
                let local = time.in_tz(zone).unwrap();
                let id = next(&mut generator, now_ms);
                assert_eq!(id[..9], local.strftime("%Y%j%H").to_string());
                let shown_ms = definition.decode(id.as_bytes()).unwrap().time_ms.unwrap();
                // An hour that the zone repeats is decoded as its first pass.
                assert!((0..7_200_000).contains(&(now_ms - shown_ms)), "{id}");
            }
        }
    }
}

/// Days whose digits can be mistaken for each other: 2011-04-21 is day 111, and 2011-01-11 is day 011.
const DAYS: [&str; 7] = [
    "2011-01-01",
    "2011-01-11",
    "2011-04-11",
    "2011-04-21",
    "2011-11-01",
    "2020-04-20",
    "2111-01-11",
];

/// The period, the count and, if the IDs have one, the node.
type Position = (i64, u64, Option<u64>);

fn is_same(a: Position, b: Position) -> bool {
    (a.0, a.1) == (b.0, b.1) && a.2.zip(b.2).is_none_or(|(a, b)| a == b)
}

/// The first IDs of each day and node. It also checks that each lies within the BOUNDS of its day.
fn sample_ids(definition: &Arc<Definition>) -> Vec<(Vec<u8>, Position)> {
    let (limits, mut ids) = (definition.limits(), Vec::new());
    let count = if definition.scramble().is_some() {
        20
    } else {
        130
    };
    for day in &DAYS[..limits.lifetime.map_or(1, |_| DAYS.len())] {
        let bounds = definition.bounds(ms(day), ms(day)).ok();
        for node in limits.max_node.map_or(vec![0], |_| vec![0, 1, 11]) {
            let request = Request {
                ids: limits.capacity.min(count),
                node: Node::Server(node),
                ..Request::ONE
            };
            let Ok(grant) = issue(&mut created(definition.clone(), 1), &request, ms(day)) else {
                continue;
            };
            for count in 0..grant.ids {
                let id = grant.text(definition, count);
                assert!(bounds.iter().all(|[low, high]| *low <= id && id <= *high));
                let node = limits.max_node.map(|_| node);
                ids.push((id, (grant.start.period, count, node)));
            }
        }
    }
    ids
}

fn pick<'a>(random: &mut fastrand::Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// A random template. It is short and consists mostly of digits, so that many pairs of templates give the same ID.
fn small_template(random: &mut fastrand::Rng) -> String {
    let dates = "   {doy} {yy} {yy}{doy} {yy}{doy} {doy}{yy} {yyyy}{doy} {yy}{MM} {yy}{MM}{dd} {yy}{MM}{doy}";
    let numbers = ["{seq}", "{seq:1}", "{seq:2}", "{seq:3}", "{seq:6}"];
    let mut parts = [
        pick(random, &["", "", "", "", "0", "1", "20", "A", "RF11"]),
        pick(random, &dates.split(' ').collect::<Vec<_>>()),
        pick(random, &["", "", "", "", "{node}", "{node:1}"]),
        pick(random, &numbers),
    ];
    if random.u8(..4) == 0 {
        random.shuffle(&mut parts);
    }
    let body = parts.concat();
    match pick(
        random,
        &[
            "",
            "",
            "{check}",
            "{check:luhn}",
            "{check:gs1}",
            "RF",
            "RF{check:rf}",
        ],
    ) {
        start if start.starts_with("RF") => format!("{start}{body}"),
        end => format!("{body}{end}"),
    }
}

#[test]
fn no_chain_of_accepted_templates_gives_one_id_for_two_positions() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = HashMap::<&str, u32>::new();
    let mut examples = 0;
    for _ in 0..6000 {
        let scramble = format!("SCRAMBLE {SECRET}");
        let codes = ["", "", "", "ALPHABET HEX", "CHARACTERS 102", &scramble];
        let resets = [
            "",
            "",
            "RESET DAILY",
            "RESET WEEKLY",
            "RESET MONTHLY",
            "RESET YEARLY",
        ];
        let options = [pick(&mut random, &codes), pick(&mut random, &resets)].join(" ");
        let line = |template: &str| format!("SEQUENCE START 0 FORMAT {template} {options}");
        let Ok(first) = parse(&line(&small_template(&mut random))) else {
            continue;
        };
        let mut definition = first.definition;
        let mut seen = HashMap::<_, Vec<Position>>::new();
        let mut add_ids_of = |definition: &Arc<Definition>| {
            for (id, position) in sample_ids(definition) {
                let others = seen.entry(id).or_default();
                let is_unique = others.iter().all(|other| is_same(*other, position));
                assert!(is_unique, "{definition:?}");
                others.push(position);
            }
        };
        add_ids_of(&definition);
        for _ in 0..8 {
            let template = small_template(&mut random);
            let change = Change {
                format: Some(template.clone().into()),
                ..Change::default()
            };
            match definition.altered(&change) {
                Ok(Some(altered)) => {
                    definition = Arc::new(altered);
                    add_ids_of(&definition);
                    for field in ["{check:luhn}", "{check:gs1}", "{check:rf}", "{doy}"] {
                        *accepted.entry(field).or_default() += u32::from(template.contains(field));
                    }
                }
                // The example in the error must be an ID of both templates.
                Err(error) if error.message.starts_with("IDs could repeat") => {
                    let id = error.message.split('\'').nth(1).unwrap().as_bytes();
                    assert!(definition.decode(id).is_ok());
                    assert!(defined(&line(&template)).decode(id).is_ok());
                    examples += 1;
                }
                Ok(None) | Err(_) => {}
            }
        }
        for (id, positions) in seen.iter().filter(|(_, it)| it[0].1 % 37 == 0) {
            let seq = definition.decode(id).map(|parts| parts.seq);
            assert_eq!(seq, Ok(positions[0].1), "{definition:?}");
        }
    }
    assert!(examples > 500, "{examples}");
    assert!(accepted.values().all(|&count| count > 100), "{accepted:?}");
}
