//! Properties that every accepted definition must have, and checks that no input makes a parser panic.

use std::collections::{HashMap, HashSet};

use proptest::prelude::*;

use super::arbitrary::{
    START_MS, alphabet, apply, calls, clock, config, definition, history, template_source, zone,
};
use crate::engine::Request;
use crate::engine::{AdvanceTo, Operation};
use crate::id::alphabet::{Alphabet, parse_number};
use crate::id::definition::Kind;
use crate::id::template::Template;
use crate::id::time_input::{parse_day, parse_time};
use crate::id::zone::Zone;

proptest! {
    #![proptest_config(config())]

    #[test]
    fn ids_are_distinct_and_numbers_rise(definition in definition(), calls in calls()) {
        let (mut seen, mut last_by_node) = (HashSet::new(), HashMap::new());
        for grant in history(&definition, 1, &calls).1 {
            for index in 0..grant.ids {
                let id = grant.text(&definition, index);
                if definition.template().is_none() {
                    let number = parse_number(&id);
                    prop_assert!(last_by_node.insert(grant.node, number).flatten() < number);
                }
                prop_assert!(seen.insert(id));
            }
        }
    }

    #[test]
    fn decode_inverts_rendering(definition in definition(), calls in calls()) {
        for grant in history(&definition, 1, &calls).1 {
            let parts = definition.decode(&grant.text(&definition, 0)).unwrap();
            let (seq, precision_ms) = match definition.kind() {
                Kind::Timestamp(_) => (grant.start.count + 1, 1000),
                Kind::Snowflake(snowflake) => (grant.start.count, snowflake.tick_ms.into()),
                Kind::Sequence(sequence) => (sequence.start + grant.start.count * sequence.increment, i64::MAX),
            };
            prop_assert_eq!(parts.seq, seq);
            prop_assert_eq!(parts.node, definition.limits().max_node.map(|_| grant.node));
            if let Some(time_ms) = parts.time_ms {
                prop_assert!((0..precision_ms).contains(&(grant.time_ms - time_ms)));
            }
            if let Some(unit) = definition.limits().reset {
                prop_assert_eq!(definition.zone().period_at(unit, parts.time_ms.unwrap()).span, grant.span.unwrap());
            }
        }
    }

    #[test]
    fn every_id_lies_within_the_bounds_of_its_time(
        definition in definition(), calls in calls(), before_ms in 0..9_000_000_i64, after_ms in 0..9_000_000_i64,
    ) {
        for grant in history(&definition, 1, &calls).1 {
            for (from_ms, to_ms) in [(grant.time_ms, grant.time_ms), (grant.time_ms - before_ms, grant.time_ms + after_ms)] {
                let id = grant.text(&definition, 0);
                match (definition.bounds(from_ms, to_ms), definition.kind()) {
                    (Ok([low, high]), _) if definition.template().is_some() => prop_assert!(low <= id && id <= high),
                    (Ok([low, high]), _) => prop_assert!([low, id, high].map(|id| parse_number(&id).unwrap()).is_sorted()),
                    (Err(_), kind) => prop_assert!(matches!(kind, Kind::Sequence(_)) || definition.template().is_some()),
                }
            }
        }
    }

    #[test]
    fn after_advance_to_an_id_no_id_up_to_that_one_is_issued(definition in definition(), theirs in calls(), ours in calls()) {
        let their_grants = history(&definition, 1, &theirs).1;
        let Some(last) = their_grants.last() else { return Ok(()) };
        let target = last.text(&definition, last.ids - 1);
        let mut generator = history(&definition, 2, &ours).0;
        let advance = Operation::Advance(AdvanceTo::Id(target.clone()));
        prop_assert_eq!(apply(&mut generator, &advance, START_MS).is_ok(), definition.scramble().is_none());
        if definition.scramble().is_some() {
            return Ok(());
        }
        prop_assert!(generator.record().is_valid());
        prop_assert_eq!(apply(&mut generator, &advance, START_MS), Ok(None));
        if let Ok(next) = generator.plan(&Request::ONE, clock(START_MS)) {
            match definition.kind() {
                Kind::Sequence(_) => prop_assert!(next.start >= last.end),
                _ => prop_assert!(next.number(&definition, 0) > last.number(&definition, last.ids - 1)),
            }
        }
    }

    #[test]
    fn an_accepted_template_reads_back_its_source(
        source in prop_oneof![template_source(), "[{}:a-z0-9MH]{0,20}", ".*"], alphabet in alphabet(), id in ".*",
    ) {
        if let Ok(template) = Template::parse(source.as_bytes(), alphabet) {
            prop_assert_eq!(template.source(), source);
            template.read(id.as_bytes());
        }
    }

    #[test]
    fn an_id_with_a_typing_error_is_refused_or_read_without_a_panic(
        definition in definition(), calls in calls(), place in any::<prop::sample::Index>(), typed in "[0-9A-Za-z-]{0,2}",
    ) {
        let (mut generator, grants) = history(&definition, 1, &calls);
        let Some(grant) = grants.last() else { return Ok(()) };
        let mut id = grant.text(&definition, 0);
        let place = place.index(id.len());
        id.splice(place..=place, typed.bytes());
        let is_advanced = apply(&mut generator, &Operation::Advance(AdvanceTo::Id(id.clone())), START_MS).is_ok();
        prop_assert!(!is_advanced || definition.decode(&id).is_ok());
        prop_assert!(generator.record().is_valid());
    }

    #[test]
    fn parsers_refuse_or_accept_without_a_panic(
        text in prop_oneof!["[0-9]{0,14}", "[0-9]{1,5}[-/:][0-9]{1,2}[-/:][0-9]{1,2}([ T][0-6]{2}:[0-6]{2}:[0-6]{2}(Z|[-+][0-9:]{5})?)?", ".*"],
        bytes in any::<Vec<u8>>(),
    ) {
        for input in [text.as_bytes(), &bytes] {
            let _ = (Zone::parse(input), Template::parse(input, Alphabet::Decimal));
            if let Ok(time) = parse_time(input, &zone("America/Santiago")) {
                prop_assert!(time.first_ms <= time.last_ms);
                let written = Zone::default().rfc3339(time.first_ms);
                prop_assert_eq!(parse_time(written.as_bytes(), &zone("UTC")).unwrap().first_ms, time.first_ms);
            }
            if let Ok(day) = parse_day(input) {
                prop_assert_eq!(parse_day(day.to_string().as_bytes()), Ok(day));
            }
        }
    }
}
