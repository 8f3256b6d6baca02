//! Checks that a hot entry, which skips the planning of a call, gives the same IDs and counts as planning each call.

use std::sync::Arc;

use proptest::prelude::*;

use super::arbitrary::{
    START_MS, TimedRequest, calls, config, created, defined, definition, issue, ms,
};
use crate::engine::Request;
use crate::engine::testing::{Grant, issue_in_hot_entry};
use crate::id::definition::Definition;

/// Runs `calls` on two equal generators, of which one uses hot entries. Returns how many calls a hot entry answered.
fn compare(definition: &Arc<Definition>, calls: &[(i64, Request)]) -> usize {
    let [mut planned, mut hot] = [(); 2].map(|()| created(definition.clone(), 1));
    let (mut hot_entry, mut in_hot_entries) = (None, 0);
    let last_id = |grant: Grant| grant.text(definition, grant.ids - 1);
    for (now_ms, request) in calls {
        let got = issue_in_hot_entry(&mut hot, &mut hot_entry, request, *now_ms);
        in_hot_entries += usize::from(got.as_ref().is_ok_and(|it| it.1));
        let expected = issue(&mut planned, request, *now_ms).map(last_id);
        assert_eq!(
            got.map(|it| last_id(it.0)),
            expected,
            "{definition} at {now_ms}"
        );
    }
    if let Some(hot_entry) = hot_entry {
        hot.end_hot_entry(hot_entry);
    }
    let [expected, got] = [planned, hot].map(|it| it.counted_record().states[0].counts.clone());
    assert_eq!(got, expected);
    in_hot_entries
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_hot_entry_gives_the_same_ids_as_planning_for_any_generator(definition in definition(), calls in calls(), pause_ms in 0..200_i64) {
        let (mut now_ms, mut repeated) = (START_MS, Vec::new());
        for TimedRequest { step_ms, request } in calls {
            now_ms += step_ms;
            for repeat in 0..4 {
                now_ms += pause_ms * (repeat % 2);
                repeated.push((now_ms, request));
            }
        }
        compare(&definition, &repeated);
    }
}

#[test]
fn a_hot_entry_ends_with_its_second_its_tick_its_day_and_its_ids() {
    let midnight_ms = ms("2029-01-01T00:00:00Z");
    let calls: Vec<_> = (-6000..6000)
        .map(|quarter| (midnight_ms + quarter / 4, Request::ONE))
        .collect();
    for line in [
        "TIMESTAMP",
        "SNOWFLAKE",
        "SNOWFLAKE TICK 7 BITS 41 10 4",
        "SEQUENCE MAX 11000",
        "SEQUENCE FORMAT {yyyy}{MM}{dd}{HH}{mm}{ss}-{seq} RESET DAILY",
    ] {
        let in_hot_entries = compare(&defined(line), &calls);
        assert!(in_hot_entries > calls.len() / 2, "{line}: {in_hot_entries}");
    }
}
