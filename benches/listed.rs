//! Listing keys that exist, and a transaction over many idle counters. Prints Markdown.

mod support;

use support::harness::{Backend, Database, Server};
use support::{drive, longest_delay_ms, milliseconds, pipeline, tenant};

const LISTED_KEYS: u64 = 100_000;
const OTHER_KEYS: u64 = 2_000_000;
const IDLE_COUNTERS: u64 = 500;
const LIST: &str = "CONFIG SET idgen.incr-prefixes tenant:";

fn main() {
    println!(
        "## Listed keys on {}\n",
        support::describe(&Server::start(""))
    );
    println!("| The ledger | Local ledger | PostgreSQL | MariaDB |\n| --- | --- | --- | --- |");
    let [file, postgres, mariadb] =
        [None, Some(Backend::Postgres), Some(Backend::Mysql)].map(measure);
    for (row, (label, figure)) in file.iter().enumerate() {
        println!(
            "| {label} | {figure:.1} | {:.1} | {:.1} |",
            postgres[row].1, mariadb[row].1
        );
    }
    let server = Server::start("");
    server.client().run(&format!("DEBUG POPULATE {OTHER_KEYS}"));
    let (seconds, delay_ms) = add_prefix(&server);
    println!(
        "\nA walk over {OTHER_KEYS} other keys takes {seconds:.1} s, and delays a PING by {delay_ms:.1} ms at most."
    );
}

fn measure(backend: Option<Backend>) -> Vec<(&'static str, f64)> {
    let database = backend.map(Database::start);
    let config = |table: &str| {
        let url = database.as_ref().map(Database::config).unwrap_or_default();
        format!("{url}idgen.ledger-table {table}")
    };
    let server = Server::start(&config("existing"));
    set_keys(&server, LISTED_KEYS);
    let (seconds, delay_ms) = add_prefix(&server);
    assert_eq!(server.client().stat("remembered_keys"), LISTED_KEYS);
    vec![
        ("100,000 existing keys are remembered after, s", seconds),
        ("Longest PING meanwhile, ms", delay_ms),
        (
            "A MULTI of 500 INCRs on idle counters, ms",
            transaction_ms(&config("idle")),
        ),
    ]
}

fn set_keys(server: &Server, keys: u64) {
    drive(server, 50, keys, |index| {
        pipeline(&[&format!("SET {} 41000", tenant(index))])
    });
}

/// Adds the prefix. Returns the seconds until DOCTOR says OK, and the longest delay of another client meanwhile, in ms.
fn add_prefix(server: &Server) -> (f64, f64) {
    let mut client = server.client();
    client.wait_for("idgen_health", "ok");
    let mut time_ms = 0.0;
    let delay_ms = longest_delay_ms(server, || {
        time_ms = milliseconds(|| {
            client.run(LIST);
            client.wait_for("idgen_health", "ok");
        })
    });
    (time_ms / 1e3, delay_ms)
}

/// The median of five transactions. A restart before each one releases every reserve, as idle time would. Each sync of
/// the ledger file takes 2 ms.
fn transaction_ms(config: &str) -> f64 {
    let mut server = Server::new(&format!(
        "{config}\nidgen.incr-prefixes tenant:\nsave 1000 1"
    ))
    .with_faulty_disk()
    .started();
    server.set_disk("ordinary");
    let increments: Vec<_> = (0..IDLE_COUNTERS)
        .map(|index| format!("INCR {}", tenant(index)))
        .collect();
    let increments: Vec<_> = increments.iter().map(String::as_str).collect();
    drive(&server, 50, IDLE_COUNTERS, |index| {
        pipeline(&[increments[index as usize]])
    });
    let mut times = [(); 5].map(|()| {
        server.restart();
        let mut client = server.client();
        client.wait_for("idgen_health", "ok");
        let mut replies = Vec::new();
        let time_ms = milliseconds(|| {
            client.send_together(&[&["MULTI"], &increments[..], &["EXEC"]].concat());
            replies.extend((0..IDLE_COUNTERS + 2).map(|_| client.receive_text()));
        });
        assert!(!replies.concat().contains("MISCONF"));
        time_ms
    });
    times.sort_by(f64::total_cmp);
    times[2]
}
