//! The longest time without IDs, beside INCR's, with the ledger in PostgreSQL. Prints Markdown.

mod support;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use support::harness::{Backend, Client, Cluster, Database, Watched, wait_until};

const ROUNDS: usize = 3;
const COMMANDS: [&str; 2] = ["IDGEN.NEXT plain", "INCR {plain}counter"];

/// Gives the port that a client tries after an error, from the error's text and the number of tries so far.
type PortFinder<'a> = &'a (dyn Fn(&str, usize) -> u16 + Sync);

fn main() {
    println!("| Longest time without a reply, ms | NEXT | INCR |\n| --- | --- | --- |");
    for (label, event) in [
        ("a rolling restart", Watched::rolling_restart as fn(&mut _)),
        ("a dead primary", Watched::lose_primary),
    ] {
        print_row(&format!("Sentinel, {label}"), |config| {
            let mut group = Watched::start(config);
            let sentinel = group.sentinel.port;
            let ask = |_: &str, _| {
                port_in(
                    &Client::connect(sentinel)
                        .unwrap()
                        .run("SENTINEL GET-MASTER-ADDR-BY-NAME ids"),
                )
            };
            longest_gaps(&ask, || event(&mut group))
        });
    }
    for (label, event) in [
        ("a rolling restart", Cluster::rolling_restart as fn(&mut _)),
        ("a dead primary", Cluster::lose_primary),
    ] {
        print_row(&format!("Cluster, {label}"), |config| {
            let mut cluster = Cluster::start(config);
            let ports: Vec<_> = cluster.nodes().map(|node| node.port).collect();
            let follow = |error: &str, tries| {
                if error.starts_with("MOVED") {
                    port_in(error)
                } else {
                    ports[tries % ports.len()]
                }
            };
            longest_gaps(&follow, || event(&mut cluster))
        });
    }
}

fn port_in(text: &str) -> u16 {
    text.rsplit([' ', ':']).next().unwrap().parse().unwrap()
}

fn print_row(label: &str, measure: impl Fn(&str) -> [u128; 2]) {
    let rounds = [(); ROUNDS].map(|()| {
        let database = Database::start(Backend::Postgres);
        measure(&database.config())
    });
    let [next, incr] = [0, 1].map(|side| rounds.map(|round| round[side].to_string()).join(", "));
    println!("| {label} | {next} | {incr} |");
}

/// Each command has a client of its own, which calls every millisecond throughout `event`.
fn longest_gaps(find: PortFinder, event: impl FnOnce()) -> [u128; 2] {
    let (is_over, replies) = (
        AtomicBool::new(false),
        [AtomicU64::new(0), AtomicU64::new(0)],
    );
    let wait_for_replies = || {
        for count in &replies {
            let target = count.load(SeqCst) + 100;
            wait_until("both clients get replies", || count.load(SeqCst) > target);
        }
    };
    thread::scope(|scope| {
        let is_over = &is_over;
        let clients = [0, 1].map(|side| {
            let replies = &replies[side];
            scope.spawn(move || longest_gap(COMMANDS[side], find, is_over, replies))
        });
        wait_for_replies();
        event();
        wait_for_replies();
        is_over.store(true, SeqCst);
        clients.map(|client| client.join().unwrap().as_millis())
    })
}

fn longest_gap(
    command: &str,
    find: PortFinder,
    is_over: &AtomicBool,
    replies: &AtomicU64,
) -> Duration {
    let (mut client, mut last, mut longest) = (None::<Client>, Instant::now(), Duration::ZERO);
    for tries in (0..).take_while(|_| !is_over.load(SeqCst)) {
        match client
            .as_mut()
            .map_or(Err(String::new()), |client| client.try_run(command))
        {
            Ok(_) => {
                (longest, last) = (longest.max(last.elapsed()), Instant::now());
                replies.fetch_add(1, SeqCst);
            }
            Err(error) => client = Client::connect(find(&error, tries)).ok(),
        }
        thread::sleep(Duration::from_millis(1));
    }
    longest
}
