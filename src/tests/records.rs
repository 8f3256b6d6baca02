//! Property tests of how records merge, and of their encoding.

use proptest::prelude::*;

use super::arbitrary::{START_MS, calls, clock, config, definition, history, issue};
use crate::engine::Request;
use crate::engine::testing::Generator;
use crate::stored::Summary;
use crate::stored::incarnation::Incarnation;
use crate::stored::record::{Origin, Record};

/// Three records of one key. Each has one of two definitions, and some have been dropped.
fn records() -> BoxedStrategy<[Record; 3]> {
    let each = || (0..2_usize, calls(), prop::bool::weighted(0.25)).boxed();
    ([definition(), definition()], [each(), each(), each()])
        .prop_map(|(definitions, each)| {
            each.map(|(which, calls, is_dropped)| {
                let mut record = history(&definitions[which], which as u64, &calls)
                    .0
                    .record()
                    .clone();
                if is_dropped {
                    record.drop_all();
                }
                record
            })
        })
        .prop_filter("one definition for each incarnation", |records| {
            let states: Vec<_> = records
                .iter()
                .flat_map(|record| record.states.iter())
                .collect();
            states.iter().all(|a| {
                states
                    .iter()
                    .all(|b| (a.definition == b.definition) == (a.incarnations == b.incarnations))
            })
        })
        .boxed()
}

/// Merges `records`, and sorts the result so that merges in different orders can be compared.
fn merged(records: &[&Record]) -> Record {
    let mut all = Record::default();
    records.iter().for_each(|record| all.merge(record));
    all.states.sort_by_key(|state| state.incarnations[0]);
    all.tombstones.sort();
    all
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn merge_ignores_order_grouping_and_repeats([a, b, c] in records()) {
        let all = merged(&[&a, &b, &c]);
        prop_assert!(all.is_valid());
        prop_assert_eq!(&merged(&[&c, &a, &b, &a]), &all);
        prop_assert_eq!(&merged(&[&a, &merged(&[&c, &b])]), &all);
    }

    #[test]
    fn merge_loses_only_what_was_dropped([a, b, c] in records()) {
        let all = merged(&[&a, &b, &c]);
        for state in a.states.iter() {
            match all.states.iter().find(|kept| kept.definition == state.definition) {
                Some(kept) => prop_assert!(kept.high_water >= state.high_water && kept.floor_ms >= state.floor_ms),
                None => prop_assert!(all.tombstones.contains(&state.incarnations[0])),
            }
        }
    }

    #[test]
    fn a_remembered_number_rises_until_it_is_dropped([a, ..] in records(), numbers in any::<[i64; 2]>()) {
        let [mut first, second] = [0, 1].map(|index| {
            let mut record = a.clone();
            record.remember(numbers[index], Incarnation(77));
            record
        });
        first.merge(&second);
        let highest = numbers.into_iter().filter(|&it| it > 0).max();
        prop_assert_eq!(first.summary().remembered, highest);
        prop_assert!(first.remembered_position().is_none_or(|it| it <= first.reservable_from()));
        prop_assert_eq!(Summary::of_encoded(&first.encode()), Some(first.summary()));
        prop_assert_eq!(&Record::decode(&first.encode()), &Ok(first.clone()));

        first.drop_all();
        first.merge_by_origin(second.clone(), Origin::Replayed);
        prop_assert!(!first.is_in_use());
        // A primary whose DROP was lost in a failover still has the number.
        first.merge_by_origin(second.clone(), Origin::Primary);
        prop_assert_eq!(first.summary().remembered, second.summary().remembered);
    }

    #[test]
    fn only_a_primary_or_a_restore_revives_a_dropped_generator(definition in definition(), calls in calls()) {
        let live = history(&definition, 1, &calls).0.record().clone();
        for (origin, revives) in [(Origin::Replayed, false), (Origin::Row, false), (Origin::Primary, true), (Origin::Client, true)] {
            let mut record = live.clone();
            record.drop_all();
            let dropped = record.clone();
            record.merge_by_origin(live.clone(), origin);
            record.merge_by_origin(dropped, Origin::Replayed);
            prop_assert_eq!(record.is_live(), revives);
        }
    }

    #[test]
    fn a_generator_that_a_primary_has_revived_takes_its_rows_high_water_mark(definition in definition(), calls in calls()) {
        let old = history(&definition, 1, &[]).0.record().clone();
        let row = history(&definition, 1, &calls).0.record().clone();
        let mut record = old.clone();
        record.drop_all();
        record.merge_by_origin(old, Origin::Primary);
        record.merge_by_origin(row.clone(), Origin::Row);
        prop_assert_eq!(record.high_water(), row.high_water());
    }

    #[test]
    fn decoding_inverts_encoding([a, b, c] in records()) {
        let record = merged(&[&a, &b, &c]);
        let bytes = record.encode();
        prop_assert_eq!(Record::decode(&bytes), Ok(record));
        prop_assert!((0..bytes.len()).all(|length| Record::decode(&bytes[..length]).is_err()));
        prop_assert!(Record::decode(&[&bytes[..], &[0]].concat()).is_err());
    }

    #[test]
    fn whatever_decodes_can_be_used_and_stored_again(
        definition in definition(), calls in calls(), edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 20),
    ) {
        let bytes = history(&definition, 1, &calls).0.record().encode();
        for (index, byte) in edits {
            let mut bytes = bytes.clone();
            *index.get_mut(&mut bytes) = byte;
            let Ok(record) = Record::decode(&bytes) else { continue };
            let mut generator = Generator::of(record, Default::default());
            for state in generator.record().states.iter() {
                let _ = (state.id_below(state.high_water, 0), state.remaining(state.high_water, clock(START_MS)));
            }
            if let Ok(grant) = issue(&mut generator, &Request { ids: 3, ..Request::ONE }, START_MS) {
                grant.text(&generator.record().states[0].definition, 2);
            }
            prop_assert!(Record::decode(&generator.record().encode()).is_ok());
        }
    }
}
