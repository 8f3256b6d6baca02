//! The first call on generators that a server knows but has no reserve for, with the database 20 ms away. Prints
//! Markdown.

mod support;

use std::time::Duration;

use support::harness::{Backend, Database, Proxy, Server};
use support::{call_every_tenant, drive, longest_delay_ms, milliseconds, pipeline, tenant};

const ROUND_TRIP_MS: u64 = 20;
const CLIENTS: usize = 50;
const FEW: u64 = 2000;
const MANY: u64 = 100_000;
const SAMPLES: u64 = 200;

/// A primary that has used some generators, its replica, and their database.
struct Pair {
    primary: Server,
    replica: Server,
    link: Proxy,
    _database: Database,
}

impl Pair {
    fn with_generators(backend: Backend, generators: u64) -> Self {
        let database = Database::start(backend);
        let link = Proxy::to(database.port);
        let config = format!("idgen.ledger-url {}", database.url_at(link.port));
        let [primary, replica] = [(); 2].map(|()| Server::start(&config));
        primary.client().wait_for("idgen_ledger_status", "ok");
        call_every_tenant(&primary, "IDGEN.NEXT", generators);
        replica.client().follow(primary.port);
        link.delay(ROUND_TRIP_MS / 2);
        Self {
            primary,
            replica,
            link,
            _database: database,
        }
    }

    fn fail_over(&mut self) -> &Server {
        self.primary.kill();
        self.replica.client().run("REPLICAOF NO ONE");
        &self.replica
    }
}

fn main() {
    println!(
        "## Generators with no reserve on {}\n",
        support::describe(&Server::start(""))
    );
    println!("| The database | PostgreSQL | MariaDB |\n| --- | --- | --- |");
    let [postgres, mariadb] = [Backend::Postgres, Backend::Mysql].map(measure);
    for ((label, postgres), (_, mariadb)) in postgres.iter().zip(&mariadb) {
        println!("| {label} | {postgres:.1} | {mariadb:.1} |");
    }
}

fn measure(backend: Backend) -> Vec<(&'static str, f64)> {
    let mut pair = Pair::with_generators(backend, FEW);
    pair.primary.crash_and_restart();
    pair.primary.client().wait_for("idgen_ledger_status", "ok");
    let mut figures = vec![
        (
            "Round trips of a first call, after a start",
            round_trips(&pair.primary, 0),
        ),
        (
            "the same after a promotion",
            round_trips(pair.fail_over(), SAMPLES),
        ),
        (
            "Longest PING while scripts call generators with no reserve, ms",
            stall_ms(&pair.replica, 2 * SAMPLES),
        ),
    ];
    pair.link.delay(0);
    figures.push((
        "the same with the database nearby",
        stall_ms(&pair.replica, 3 * SAMPLES),
    ));

    let mut pair = Pair::with_generators(backend, MANY);
    let server = pair.fail_over();
    let all = || drop(drive(server, CLIENTS, MANY, next));
    figures.push((
        "100,000 generators, each called once after a failover, s",
        milliseconds(all) / 1e3,
    ));
    figures
}

fn next(index: u64) -> redis::Pipeline {
    pipeline(&[&format!("IDGEN.NEXT {}", tenant(index))])
}

/// The mean time of one client's calls, in round trips of the link.
fn round_trips(server: &Server, first: u64) -> f64 {
    let total: Duration = drive(server, 1, SAMPLES, |index| next(first + index))
        .iter()
        .sum();
    total.as_secs_f64() * 1e3 / (SAMPLES * ROUND_TRIP_MS) as f64
}

fn stall_ms(server: &Server, first: u64) -> f64 {
    let script = |index| {
        pipeline(&[&format!(
            "EVAL redis.pcall('IDGEN.NEXT',KEYS[1]) 1 {}",
            tenant(first + index)
        )])
    };
    longest_delay_ms(server, || drop(drive(server, CLIENTS, SAMPLES, script)))
}
