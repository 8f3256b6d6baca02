//! Checks that ALTER accepts no template that could repeat an ID. The reference is brute force over small templates.

use std::collections::HashMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;

use super::arbitrary::{START_MS, alter, apply, config, created, defined, issue, ms, next, parse};
use crate::engine::{Node, Request};
use crate::id::alter::Change;
use crate::id::definition::Definition;
use crate::stored::record::{Origin, Record};

/// Days whose digits can be mistaken for each other, and for numbers.
const DAYS: [&str; 5] = [
    "2011-01-11",
    "2011-11-01",
    "2020-11-11",
    "2111-01-11",
    "2011-11-11",
];

/// The period, the count and, if the IDs have one, the node.
type IdPlace = (i64, u64, Option<u64>);

/// Up to 300 IDs of each of the [`DAYS`] and of a few nodes, each with its position.
fn every_id(definition: &Arc<Definition>) -> Vec<(Vec<u8>, IdPlace)> {
    let (limits, mut ids) = (definition.limits(), Vec::new());
    for day in &DAYS[..if limits.lifetime.is_some() {
        DAYS.len()
    } else {
        1
    }] {
        for node in limits.max_node.map_or(vec![0], |_| vec![0, 1, 10, 11]) {
            let request = Request {
                ids: limits.capacity.min(300),
                node: Node::Server(node),
                ..Request::ONE
            };
            let Ok(grant) = issue(&mut created(definition.clone(), 1), &request, ms(day)) else {
                continue;
            };
            let place = |count| (grant.start.period, count, limits.max_node.map(|_| node));
            ids.extend((0..grant.ids).map(|count| (grant.text(definition, count), place(count))));
        }
    }
    ids
}

/// An ID that the two definitions give for different positions.
fn collision(a: &Arc<Definition>, b: &Arc<Definition>) -> Option<String> {
    let earlier: HashMap<_, _> = every_id(a).into_iter().collect();
    let differ = |a: &IdPlace, b: &IdPlace| {
        (a.0, a.1) != (b.0, b.1) || a.2.zip(b.2).is_some_and(|(a, b)| a != b)
    };
    let mut later = every_id(b).into_iter();
    let found = later.find(|(id, place)| earlier.get(id).is_some_and(|other| differ(place, other)));
    found.map(|found| String::from_utf8(found.0).unwrap())
}

fn small_template() -> BoxedStrategy<String> {
    let date = select(vec![
        "",
        "",
        "",
        "{yy}",
        "{yyyy}",
        "{yy}{MM}",
        "{MM}{yy}",
        "{yy}{MM}{dd}",
        "{yy}{dd}{MM}",
    ]);
    let node = select(vec!["", "", "", "{node}", "{node:1}", "{node:2}"]);
    let seq = select(vec![
        "{seq}",
        "{seq:1}",
        "{seq:2}",
        "{seq:3}",
        "{seq:4}",
        "{seq:2}{check}",
        "{seq}{check}",
    ]);
    let text = || select(vec!["", "", "", "", "0", "1", "20", "A", "-"]);
    let parts = (date, node, seq, text(), text())
        .prop_map(|(date, node, seq, a, b)| vec![a, date, node, b, seq])
        .boxed();
    prop_oneof![3 => parts.clone(), 1 => parts.prop_shuffle()]
        .prop_map(|parts| parts.concat())
        .boxed()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6000, ..config() })]

    #[test]
    fn no_chain_of_accepted_changes_lets_two_ids_be_equal(
        first in small_template(),
        changes in prop::collection::vec(small_template(), 1..5),
        alphabet in select(vec!["ALPHABET DECIMAL", "ALPHABET DECIMAL", "ALPHABET HEX", "ALPHABET BASE32", "CHARACTERS 1A0", "CHARACTERS ABCDEFGHJKM"]),
        reset in select(vec!["", "", "RESET YEARLY", "RESET MONTHLY", "RESET DAILY"]),
    ) {
        let line = |template: &str| format!("SEQUENCE START 0 FORMAT {template} {alphabet} {reset}");
        let Ok(wanted) = parse(&line(&first)) else { return Ok(()) };
        let mut chain = vec![wanted.definition];
        for template in changes {
            let change = Change { format: Some(template.clone().into()), ..Change::default() };
            match chain.last().unwrap().altered(&change) {
                Ok(None) => {}
                Ok(Some(altered)) => {
                    let altered = Arc::new(altered);
                    for earlier in &chain {
                        prop_assert_eq!(collision(earlier, &altered), None, "{} to {}", earlier, altered);
                    }
                    chain.push(altered);
                }
                // The example in the error must be an ID of both.
                Err(error) if error.message.starts_with("IDs could repeat") => {
                    let id = error.message.split('\'').nth(1).unwrap().as_bytes();
                    prop_assert!(chain.last().unwrap().decode(id).is_ok() && defined(&line(&template)).decode(id).is_ok());
                }
                Err(_) => {}
            }
        }
        for earlier in &chain {
            for (id, (_, count, _)) in every_id(earlier).into_iter().step_by(37) {
                prop_assert_eq!(chain.last().unwrap().decode(&id).map(|parts| parts.seq), Ok(count));
            }
        }
    }
}

#[test]
fn alter_agrees_with_brute_force_on_the_usual_changes() {
    for (old, new, reset, is_safe) in [
        ("{seq:2}", "{seq:3}", "", true),
        ("{seq:3}", "{seq}", "", true),
        ("{seq:3}", "{seq:2}", "", true),
        ("A{seq}", "B{seq}", "", true),
        ("{yy}{MM}{seq:2}", "{yy}{MM}{seq:3}", "RESET MONTHLY", true),
        ("{yy}-{seq}", "{yyyy}-{seq}", "RESET YEARLY", true),
        ("{seq:2}", "{seq:2}{check}", "", true),
        ("{seq}", "1{seq}", "", false),
        ("{seq}", "{seq}{check}", "", false),
        ("{node:1}{seq:2}", "{seq:2}{node:1}", "", false),
        ("{node:1}{seq:3}", "{node:2}{seq:2}", "", false),
        (
            "{yy}{MM}{dd}{seq}",
            "{yy}{dd}{MM}{seq}",
            "RESET DAILY",
            false,
        ),
        ("{yy}{seq:4}", "{yyyy}{seq:2}", "RESET YEARLY", false),
    ] {
        let [earlier, later] =
            [old, new].map(|template| defined(&format!("SEQUENCE FORMAT {template} {reset}")));
        let result = apply(
            &mut created(earlier.clone(), 1),
            &alter(&format!("FORMAT {new}")),
            START_MS,
        );
        assert_eq!(result.is_ok(), is_safe, "{old} to {new}: {result:?}");
        // The last pair of templates collides only at numbers that `every_id` does not reach.
        assert_eq!(
            collision(&earlier, &later).is_none(),
            is_safe || old == "{yy}{seq:4}",
            "{old} to {new}"
        );
    }
}

#[test]
fn a_record_from_before_an_alter_merges_with_the_altered_record() {
    let mut old = created(defined("SEQUENCE FORMAT A{seq:3}"), 1);
    let mut altered = old.clone();
    apply(&mut altered, &alter("FORMAT A{seq:5}"), START_MS).unwrap();
    next(&mut old, START_MS);
    for [own, arrived] in [[&old, &altered], [&altered, &old]] {
        let mut merged = own.clone();
        merged.merge_arrival(
            Record::decode(&arrived.record().encode()).unwrap(),
            Origin::Client,
            0,
        );
        assert_eq!(next(&mut merged, START_MS), "A00011");
    }
}
