//! The speed with the SQL ledger in PostgreSQL.

use std::fs;
use std::process::Command;
use std::time::Instant;

use crate::measure::{Bar, PIPELINED, compare, print_header, side, unpipelined};
use crate::support::harness::{Backend, Database, Proxy, Server, postgres_program};
use crate::support::{drive, pipeline};
use crate::{INCR, NEXT, steady_traffic, without_module};

const NEW_GENERATORS: u64 = 100_000;
const SECONDS: f64 = 5.0;

pub fn measure() -> Vec<Bar> {
    let (database, plain) = (Database::start(Backend::Postgres), without_module(""));
    let link = Proxy::to(database.port);
    link.delay(10);
    let mut bars = Vec::new();
    for (label, port) in [
        ("PostgreSQL", database.port),
        ("PostgreSQL 20 ms away", link.port),
    ] {
        let server = start_on_url(&database.url_at(port));
        print_header();
        let sides = [side(&server, NEXT), side(&plain, INCR)];
        bars.push(compare(
            &format!("NEXT with {label} / INCR"),
            PIPELINED,
            sides,
        ));
        steady_traffic(label, &server);
    }

    let server = start_on_url(&database.url());
    database.sql("CREATE SEQUENCE peer; GRANT USAGE ON peer TO idgen");
    println!("\n| Thousand calls/s, no pipeline | NEXT | `nextval` |\n| --- | --- | --- |");
    for clients in [1, 50] {
        let (next, load) = (side(&server, NEXT), unpipelined(clients));
        let ours = next.run(load, next.calls_in(load, SECONDS)).per_second;
        println!(
            "| {clients} at once | {:.1} | {:.1} |",
            ours / 1e3,
            nextval_per_second(&database, clients) / 1e3
        );
    }

    let start = Instant::now();
    drive(&server, 50, NEW_GENERATORS, |index| {
        pipeline(&[&format!("IDGEN.NEXT shop:{index}:order")])
    });
    let per_second = NEW_GENERATORS as f64 / start.elapsed().as_secs_f64();
    println!("\nNew generators with the SQL ledger, 50 clients: {per_second:.0} a second.");
    bars
}

fn start_on_url(url: &str) -> Server {
    let server = Server::start(&format!("idgen.ledger-url {url}"));
    server.client().wait_for("idgen_ledger_status", "ok");
    server
}

fn nextval_per_second(database: &Database, clients: usize) -> f64 {
    let script = database.path("nextval.sql");
    fs::write(&script, "SELECT nextval('peer')").unwrap();
    let args = format!(
        "-n -M prepared -c {clients} -T {SECONDS} -f {script} {}?sslmode=disable",
        database.url()
    );
    let output = Command::new(postgres_program("pgbench"))
        .args(args.split(' '))
        .output()
        .unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    let rate = report
        .lines()
        .find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    rate.expect("pgbench gives a rate").parse().unwrap()
}
