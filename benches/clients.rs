//! Compares each client package with what its users would otherwise call. Prints Markdown.
//!
//! benches/clients/run.sh installs one program for each language. A program reads lines of five words, with tabs
//! between them: what to call, a key, the number of callers, the calls between two looks at the clock, and the
//! milliseconds to run. It answers each line with the IDs that all callers together took in a second.

#[allow(dead_code, unused_imports)]
#[path = "../tests/server/harness/mod.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../tests/clients/programs.rs"]
mod programs;

use std::env;
use std::process::Command;

use harness::Server;
use programs::{Driver, go, node, optimizing_java_in, python};

/// Runs are short, so that other load on the machine slows both runs of a pair alike.
const RUN_MS: &str = "50";
const PAIRS: usize = 41;

/// One way to take an ID.
#[derive(Clone, Copy)]
struct Subject {
    word: &'static str,
    title: &'static str,
    /// A look at the clock would take longer than a call that stays in memory.
    calls_per_look: &'static str,
}

const fn on_server(word: &'static str, title: &'static str) -> Subject {
    Subject {
        word,
        title,
        calls_per_look: "1",
    }
}

const fn in_memory(word: &'static str, title: &'static str) -> Subject {
    Subject {
        word,
        title,
        calls_per_look: "1000",
    }
}

const INCR: Subject = on_server("incr", "INCR");
const NEXT: Subject = on_server("next", "`next`");
const NEXT_AS: Subject = on_server("next-as", "`next` with `AS`");
/// Batches of 1,000 timestamps.
const BATCH: Subject = in_memory("batch", "batch allocator");
/// Segments of 100,000 numbers.
const SEGMENT: Subject = in_memory("segment", "segment allocator");
const UUID4: Subject = in_memory("uuid", "`uuid.uuid4()`");
const RANDOM_UUID: Subject = in_memory("uuid", "`crypto.randomUUID()`");
const ATOMIC: Subject = in_memory("atomic", "an atomic add");
const COSID: Subject = in_memory("cosid", "CosId's `SegmentChainId`");

/// Our call, the call that it is compared with, and the number of callers.
type Case = (Subject, Subject, usize);

const FOR_EVERY_CLIENT: [Case; 4] = [
    (NEXT, INCR, 1),
    (NEXT_AS, INCR, 1),
    (NEXT, INCR, 50),
    (BATCH, INCR, 1),
];

/// The language, the Redis client, its program, and its further cases.
/// Two clients that share their allocator's code need only one measurement of it.
type Client = (&'static str, &'static str, fn() -> Command, &'static [Case]);

const CLIENTS: [Client; 7] = [
    (
        "python",
        "redis-py",
        || python("bench.py threads"),
        &[(SEGMENT, UUID4, 1), (SEGMENT, UUID4, 50)],
    ),
    (
        "python",
        "asyncio",
        || python("bench.py asyncio"),
        &[(SEGMENT, UUID4, 1)],
    ),
    (
        "node",
        "node-redis",
        || node("bench.mjs node-redis"),
        &[(SEGMENT, RANDOM_UUID, 1), (SEGMENT, RANDOM_UUID, 50)],
    ),
    ("node", "ioredis", || node("bench.mjs ioredis"), &[]),
    (
        "go",
        "go-redis",
        || go("bench", ""),
        &[(SEGMENT, ATOMIC, 1), (SEGMENT, ATOMIC, 50)],
    ),
    (
        "java",
        "Jedis",
        || optimizing_java_in("java", "Bench jedis"),
        &[
            (SEGMENT, COSID, 1),
            (SEGMENT, COSID, 4),
            (SEGMENT, COSID, 50),
        ],
    ),
    (
        "java",
        "Spring",
        || optimizing_java_in("java", "Bench spring"),
        &[],
    ),
];

fn rate(driver: &Driver, subject: Subject, callers: usize) -> f64 {
    let words = [&callers.to_string(), subject.calls_per_look, RUN_MS];
    let answer = driver.ask(subject.word, &format!(":{}", subject.word), &words);
    answer.parse().expect(&answer)
}

/// The rates of our call and of the other call. They take turns to go first.
fn pair(driver: &Driver, (ours, other, callers): Case, index: usize) -> [f64; 2] {
    if index.is_multiple_of(2) {
        [ours, other].map(|subject| rate(driver, subject, callers))
    } else {
        let [other, ours] = [other, ours].map(|subject| rate(driver, subject, callers));
        [ours, other]
    }
}

/// The lower quartile, the median and the upper quartile.
fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[(values.len() - 1) * quarter / 4])
}

fn main() {
    let languages: Vec<_> = env::args().collect();
    let server = Server::start("");
    println!(
        "| Client | Call | Callers | Thousand IDs a second | Compared with | Its thousands a second | Ratio | Quartiles |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (language, name, program, further_cases) in CLIENTS {
        if !languages.iter().any(|it| it == language) {
            continue;
        }
        let driver = Driver::start(name, program(), "server", server.port);
        // The JVM optimizes a method only after many thousand calls.
        let warm_up = if language == "java" { 30 } else { 5 };
        for &case in FOR_EVERY_CLIENT.iter().chain(further_cases) {
            let mut pairs: Vec<_> = (0..warm_up + PAIRS)
                .map(|index| pair(&driver, case, index))
                .collect();
            pairs.drain(..warm_up);
            let [ours, other] =
                [0, 1].map(|side| quartiles(pairs.iter().map(|it| it[side]))[1] / 1e3);
            let [low, ratio, high] = quartiles(pairs.iter().map(|[ours, other]| ours / other));
            println!(
                "| {name} | {} | {} | {ours:.1} | {} | {other:.1} | {ratio:.2}x | {low:.2} to {high:.2} |",
                case.0.title, case.2, case.1.title
            );
        }
    }
}
