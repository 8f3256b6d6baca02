//! Servers that run the real engine, under seeded faults. Only what lies around the engine is a model:
//! the keyspace, the disk, the replication stream and the database.
//!
//! `IDGEN_SEED=n` replays one seed and prints its steps. `IDGEN_SOAK_SECONDS=n` goes on to further seeds.

mod checker;
mod clients;
mod database;
mod faults;
mod gaps;
mod keyspace;
mod libraries;
mod machine;
mod node;
mod replication;
mod sequences;
mod world;

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use world::{Flaw, Totals, World};

const SEEDS: u64 = 1000;
const STEPS: usize = 600;

fn number_in(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap())
}

fn run(seed: u64, flaw: Option<Flaw>) -> Result<Totals, String> {
    let simulate = || {
        let mut world = World::new(seed, flaw, number_in("IDGEN_SEED").is_some());
        (0..STEPS).for_each(|_| world.step());
        world.end_faults();
        world.check_service();
        world.totals()
    };
    catch_unwind(AssertUnwindSafe(simulate)).map_err(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref::<&str>().copied());
        format!(
            "IDGEN_SEED={seed} replays this: {}",
            message.unwrap_or_default()
        )
    })
}

#[test]
fn no_id_repeats_and_service_resumes() {
    if let Some(seed) = number_in("IDGEN_SEED") {
        run(seed, None).unwrap();
        return;
    }
    let end = Instant::now() + Duration::from_secs(number_in("IDGEN_SOAK_SECONDS").unwrap_or(0));
    let (mut seeds, mut ids, mut faults) = (0, 0, 0);
    while seeds < SEEDS || Instant::now() < end {
        let totals = run(seeds, None).unwrap();
        (seeds, ids, faults) = (seeds + 1, ids + totals.ids, faults + totals.faults);
    }
    println!("The simulation ran {seeds} seeds, with {faults} faults and {ids} IDs.");
    assert!(ids > 500 * seeds && faults > 20 * seeds);
}

#[test]
fn a_broken_condition_of_the_promise_is_found() {
    for (flaw, finding) in [
        (Flaw::DiskLies, "was issued twice"),
        (Flaw::PromotesUncovered, "was issued twice"),
        (Flaw::DatabaseForgets, "was issued twice"),
        (Flaw::HandBackStays, "was issued twice"),
        (Flaw::MarkIsRemoved, "was issued twice"),
        (Flaw::ReservesMore, "exceeds the formula"),
        (Flaw::RepliesOutOfOrder, "does not rise"),
    ] {
        let mut failures = (0..SEEDS).filter_map(|seed| run(seed, Some(flaw)).err());
        assert!(
            failures.any(|failure| failure.contains(finding)),
            "{flaw:?}"
        );
    }
}

#[test]
fn a_seed_replays() {
    for seed in 0..4 {
        assert_eq!(run(seed, None), run(seed, None));
    }
}
