//! Servers that run the real engine and the real database worker, under seeded faults. Only the rest is a model:
//! the keyspace, the disk, the replication stream and the database's statements.
//!
//! `IDGEN_SEED=n` replays one seed and prints its steps. `IDGEN_SOAK_SECONDS=n` goes on to further seeds, and
//! `IDGEN_FIRST_SEED=n` begins at a later one.

mod advice;
mod checker;
mod clients;
mod counts;
mod database;
mod database_breaks;
mod disk;
mod failovers;
mod faults;
mod forecasts;
mod gaps;
mod keyspace;
mod libraries;
mod listed_keys;
mod machine;
mod moves;
mod moving_in;
mod node;
mod operator;
mod recoveries;
mod replication;
mod restarts;
mod rewinds;
mod scenarios;
mod world;

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use world::{Flaw, RunOptions, RunTotals, World};

const SEEDS: u64 = 1000;
const STEPS: usize = 600;

fn number_in(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap())
}

fn run(seed: u64, flaw: Option<Flaw>) -> Result<RunTotals, String> {
    let simulate = || {
        let is_traced = number_in("IDGEN_SEED").is_some();
        let mut world = World::with_options(seed, RunOptions { flaw, is_traced });
        (0..STEPS).for_each(|_| world.step());
        let primary = world.check_service();
        let primary = world.check_listed_keys_are_remembered(primary);
        world.check_counts_and_release(primary);
        world.totals.ids = world.checker.ids();
        world.totals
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
    let (mut seeds, mut all) = (
        number_in("IDGEN_FIRST_SEED").unwrap_or(0),
        RunTotals::default(),
    );
    let least = seeds + SEEDS;
    while seeds < least || Instant::now() < end {
        let totals = run(seeds, None).unwrap();
        all.ids += totals.ids;
        all.faults += totals.faults;
        all.hand_overs += totals.hand_overs;
        all.moves += totals.moves;
        all.rewinds += totals.rewinds;
        all.recoveries += totals.recoveries;
        all.keys_left += totals.keys_left;
        all.forecasts += totals.forecasts;
        all.doubts_ended.extend(totals.doubts_ended);
        seeds += 1;
    }
    println!("The simulation ran up to seed {seeds}: {all:?}");
    assert!(all.ids > 500 * SEEDS && all.faults > 20 * SEEDS);
    assert!(all.hand_overs > SEEDS / 10 && all.moves > SEEDS / 10);
    assert!(all.rewinds > SEEDS / 20 && all.recoveries > SEEDS / 20);
    assert!(all.keys_left > SEEDS / 10 && all.forecasts > SEEDS / 2);
    // Two more causes come only from releases before 2.0. The rest are too rare to count on, and have scenarios of their own.
    assert!(all.doubts_ended.len() >= 10, "{:?}", all.doubts_ended);
}

#[test]
fn the_checks_find_each_deliberate_flaw() {
    for (flaw, finding) in [
        (Flaw::DiskLies, "was issued twice"),
        (Flaw::DatabaseForgets, "was issued twice"),
        (Flaw::DemotionNotSaved, "was issued twice"),
        (Flaw::MissedRecordSync, "was issued twice"),
        (Flaw::NoOffsetCheck, "was issued twice"),
        (Flaw::NoStamp, "was issued twice"),
        (Flaw::WritesToRetiredTable, "was issued twice"),
        (Flaw::NoWaitForWriteBack, "was issued twice"),
        (Flaw::UnnotedGet, "was issued twice"),
        (Flaw::UnnotedWatch, "was issued twice"),
        (Flaw::UnnotedScript, "was issued twice"),
        (Flaw::UnnotedMset, "has started again"),
        (Flaw::CarelessResume, "was issued twice"),
        (Flaw::RewindsTooFar, "was issued twice"),
        (Flaw::RecoversNoRecords, "was issued twice"),
        (Flaw::DatabaseDenies, "is counted too high"),
        (Flaw::StaleForecast, "was forecast"),
        (Flaw::NeverIdle, "has left a gap"),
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
fn too_large_a_reserve_is_found_with_the_sql_ledger_too() {
    let on_tables = (0..SEEDS).filter(|seed| seed % 3 == 1);
    let mut failures = on_tables.filter_map(|seed| run(seed, Some(Flaw::ReservesMore)).err());
    assert!(failures.any(|failure| failure.contains("exceeds the formula")));
}

#[test]
fn the_same_seed_gives_the_same_run() {
    for seed in 0..4 {
        assert_eq!(run(seed, None), run(seed, None));
    }
}
