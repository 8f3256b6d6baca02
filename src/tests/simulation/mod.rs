//! A deterministic simulation of four Redis servers with idgen, under random faults.
//!
//! # What is simulated
//!
//! Each server runs the real engine and the real worker of the SQL ledger. Everything around those two is a model in
//! memory: the keyspace, the disk, the replication stream, the database's statements and time. Nothing in `host`, `ffi`
//! or `ledger::file` runs here. The tests in tests/server cover those on real servers.
//!
//! A run begins with one primary and three replicas, and takes [`STEPS`] random steps. A step is a client's command, a
//! fault, or a little of the work of a thread or a link. The seed decides everything, including the deployment: local
//! ledgers, the SQL ledger, or a ledger that changes. At the end, a simulated operator repairs the deployment as the
//! manual says.
//!
//! # What is checked
//!
//! | Check | File |
//! | --- | --- |
//! | No ID is issued twice, and each server's IDs rise. | `checker` |
//! | No gap is larger than docs/guarantees.md allows. | `gaps` |
//! | IDGEN.COUNT is never too high, and is durable after a second. An idle generator leaves no gap. | `counts` |
//! | A server issues IDs, or is in doubt, where the manual says so. | `world` |
//! | IDGEN.DOCTOR's forecast of a promotion comes true. | `forecasts` |
//! | The first advice in the error of a doubt ends that doubt. | `advice`, `recoveries` |
//! | A listed key's number is remembered before its first increment. | `listed_keys` |
//! | After the repair, every generator issues IDs and every call has had its reply. | `operator` |
//!
//! To show that these checks can fail, [`the_checks_find_each_deliberate_flaw`] breaks one safeguard at a time.
//!
//! # What is exempt, and why
//!
//! The exemptions follow the limits of the promise in docs/guarantees.md.
//!
//! - **IDs may repeat after IDGEN.DROP.** So clients drop generators only in database 0, where the checker compares
//!   IDs within one incarnation. It also forgets a dropped incarnation's IDs wherever a fault may lose the DROP. In the
//!   other databases no ID may ever repeat.
//! - **IDs fall after IDGEN.REWIND.** So they have to rise only within one incarnation, and a REWIND begins a new one.
//!   They must still not repeat, except for the IDs between the mistake and the REWIND.
//! - **A TIMESTAMP ID may step back with the clock** across a restart or a change of role. It must still be unique.
//! - **Only two generators are checked for gaps.** The others get commands such as ADVANCE and RESTORE, which skip IDs
//!   on purpose. IDGEN.RESUME SKIP does so for all generators, so it ends the check of gaps for that run.
//! - **Faults that no server can notice are not drawn,** such as the loss of all state at once. `World::is_allowed` in
//!   `faults` gives the reason for each.
//!
//! # Replaying a failure
//!
//! A failure names its seed. This runs that seed alone, and prints each step with its time and its server:
//!
//! ```text
//! IDGEN_SEED=123 cargo test --lib no_id_repeats -- --nocapture
//! ```
//!
//! Replay on the commit that failed. If a change draws one more random number, or draws in another order, the same seed
//! gives a different run. To keep a case for good, write its steps out as a test in `scenarios`.
//!
//! To search further, `IDGEN_SOAK_SECONDS=n` keeps trying new seeds until n seconds have passed, and
//! `IDGEN_FIRST_SEED=n` begins at seed n.
//!
//! # The files
//!
//! | Job | Files |
//! | --- | --- |
//! | all servers, time, and the steps of a run | `world` |
//! | one server | `node`, `machine`, `keyspace`, `replication`, `disk`, `database` |
//! | what applications send | `clients`, `libraries` |
//! | which fault comes next | `faults` |
//! | faults of several steps | `restarts`, `failovers`, `database_breaks`, `moves`, `recoveries`, `rewinds` |
//! | tests with a fixed order of events | `scenarios`, `moving_in`, and the last four files of the row above |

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

/// Runs one seed. A failed check panics, and the error then has the seed and the panic's message.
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
    // The runs must have reached each kind of event often. Otherwise the checks could pass by checking nothing.
    assert!(all.ids > 500 * SEEDS && all.faults > 20 * SEEDS);
    assert!(all.hand_overs > SEEDS / 10 && all.moves > SEEDS / 10);
    assert!(all.rewinds > SEEDS / 20 && all.recoveries > SEEDS / 20);
    assert!(all.keys_left > SEEDS / 10 && all.forecasts > SEEDS / 2);
    // Two other causes of doubt arise only with data from before release 2.0. The remaining causes are too rare in
    // random runs to count on, so they have tests with a fixed order of events.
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
    // These seeds give `Ledgers::Table`.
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
