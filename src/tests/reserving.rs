//! Checks what issuing costs: how often it reserves IDs, whether it allocates, and how much a reservation replicates.

use super::arbitrary::{START_MS, created, defined, issue};
use crate::engine::Request;
use crate::id::calendar::DAY_MS;

#[test]
fn steady_traffic_reserves_every_few_seconds() {
    for (line, per_minute) in [("SEQUENCE", 12), ("SNOWFLAKE", 20)] {
        let (mut generator, mut reservations) = (created(defined(line), 1), 0);
        for elapsed_ms in 0..120_000 {
            let now_ms = START_MS + DAY_MS / 2 + elapsed_ms;
            let high_water = generator.record().high_water();
            issue(&mut generator, &Request::ONE, now_ms).unwrap();
            reservations +=
                i32::from(generator.record().high_water() > high_water && elapsed_ms >= 60_000);
        }
        assert_eq!(reservations, per_minute);
    }
}

#[test]
fn ids_are_issued_without_allocating() {
    for line in [
        "TIMESTAMP",
        "SEQUENCE",
        "SNOWFLAKE",
        "SEQUENCE FORMAT {yyyy}{seq:8}{check} ALPHABET BASE32",
    ] {
        let definition = defined(&format!("{line} TZ Asia/Shanghai"));
        let (mut generator, mut scratch) = (created(definition.clone(), 1), Vec::with_capacity(64));
        let allocations = allocation_counter::measure(|| {
            for elapsed_ms in 0..2000 {
                let grant = issue(&mut generator, &Request::ONE, START_MS + elapsed_ms).unwrap();
                grant.render(&definition, [0], &mut scratch, |id| assert!(!id.is_empty()));
            }
        });
        assert_eq!(allocations.count_total, 0, "{line}");
    }
}

#[test]
fn a_reservation_resends_only_the_days_that_changed() {
    let mut generator = created(defined("SEQUENCE"), 1);
    let request = Request {
        ids: 100,
        ..Request::ONE
    };
    for day in 0..30 {
        let before = generator.record().clone();
        issue(&mut generator, &request, START_MS + day * DAY_MS).unwrap();
        let sent = generator.counted_record().without_counts_of(&before);
        assert!((1..=2).contains(&sent.states[0].counts.days().count()));
    }
    assert_eq!(
        generator.counted_record().states[0].counts.days().count(),
        30
    );
}
