//! What daily counts and releases cost: the first call on an idle generator, its memory, and the rows that busy
//! generators write. Prints Markdown.

mod support;

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use support::harness::{Backend, Database, Server};
use support::{drive, pipeline, tenant, used_memory};

const SAMPLES: u64 = 200;
const MORE_GENERATORS: u64 = 12_000;
const BUSY_TIME: Duration = Duration::from_secs(10);

fn main() {
    println!(
        "## Idle generators on {}\n",
        support::describe(&Server::start(""))
    );
    println!("| The ledger | First call, median, ms | From a script |\n| --- | --- | --- |");
    let databases = [Backend::Postgres, Backend::Mysql].map(Database::start);
    let configs = [String::new(), databases[0].config(), databases[1].config()];
    for (ledger, config) in ["Local ledger", "PostgreSQL", "MariaDB"]
        .iter()
        .zip(&configs)
    {
        let server = Server::start(&format!("{config}idgen.idle-seconds 1"));
        server.client().wait_for("idgen_ledger_status", "ok");
        let commands = [
            "IDGEN.NEXT",
            "IDGEN.NEXT",
            "EVAL redis.call('IDGEN.NEXT',KEYS[1]) 1",
        ];
        let [_, plain, script] = commands.map(|it| first_call_ms(&server, it));
        println!("| {ledger} | {plain:.2} | {script:.2} |");
    }
    println!(
        "\n| Busy generators | Rows a second | Longest `idgen_count_lag_ms` |\n| --- | --- | --- |"
    );
    for names in [10, 10_000] {
        let (rows, lag_ms) = rows_a_second(names);
        println!("| {names} | {rows:.0} | {lag_ms} |");
    }
    println!(
        "\n| An idle generator with a key of 27 bytes | `used_memory`, bytes |\n| --- | --- |"
    );
    thread::scope(|scope| {
        for (label, config, commands) in [
            ("with its key", "", &["IDGEN.NEXT {}"][..]),
            (
                "a protected counter whose key has expired",
                "idgen.incr-prefixes tenant:",
                &["INCR {}", "PEXPIRE {} 1"],
            ),
        ] {
            scope.spawn(move || {
                println!(
                    "| {label} | {:.0} |",
                    bytes_of_an_idle_generator(config, commands)
                )
            });
        }
    });
}

/// The first 4,000 generators are left out, because they also fill the ledger's cache.
fn bytes_of_an_idle_generator(config: &str, commands: &[&str]) -> f64 {
    let server = Server::start(&format!("idgen.idle-seconds 1\n{config}"));
    let [before, after] = [(0, 4000), (4000, MORE_GENERATORS)].map(|(first, names)| {
        drive(&server, 50, names, |index| {
            let name = format!("tenant:{:012}:invoice", first + index);
            let lines: Vec<_> = commands.iter().map(|it| it.replace("{}", &name)).collect();
            pipeline(&lines.iter().map(String::as_str).collect::<Vec<_>>())
        });
        let mut commits = 0;
        while commits != server.client().stat("ledger_commits") {
            commits = server.client().stat("ledger_commits");
            sleep(Duration::from_secs(3));
        }
        used_memory(&server)
    });
    (after - before) / MORE_GENERATORS as f64
}

/// The median time of one call on each generator. Afterwards it waits until every generator has released its reserve.
fn first_call_ms(server: &Server, command: &str) -> f64 {
    let mut latencies = drive(server, 1, SAMPLES, |index| {
        pipeline(&[&format!("{command} {}", tenant(index))])
    });
    sleep(Duration::from_secs(4));
    latencies.sort();
    latencies[latencies.len() / 2].as_secs_f64() * 1e3
}

/// The reserves are so large that rows are written only to store the counts.
fn rows_a_second(names: u64) -> (f64, u64) {
    let database = Database::start(Backend::Postgres);
    let server = Server::start(&database.config());
    let mut client = server.client();
    client.wait_for("idgen_ledger_status", "ok");
    let next = |index| {
        pipeline(&[&format!(
            "IDGEN.NEXT {} AS SEQUENCE RESERVE 100000000",
            tenant(index % names)
        )])
    };
    drive(&server, 50, names, next);
    database.sql(
        "CREATE TABLE writes (at timestamptz); GRANT INSERT ON writes TO idgen; \
         CREATE FUNCTION note() RETURNS trigger AS 'BEGIN INSERT INTO writes VALUES (now()); RETURN NULL; END' \
         LANGUAGE plpgsql; \
         CREATE TRIGGER note AFTER UPDATE ON idgen_ledger FOR EACH ROW WHEN (NEW.db >= 0) EXECUTE FUNCTION note()",
    );
    let (started, mut lag_ms) = (Instant::now(), 0);
    while started.elapsed() < BUSY_TIME {
        drive(&server, 10, 10_000, next);
        lag_ms = client.stat("count_lag_ms").max(lag_ms);
    }
    let rows: f64 = database.sql("SELECT count(*)::text FROM writes")[0]
        .parse()
        .unwrap();
    (rows / started.elapsed().as_secs_f64(), lag_ms)
}
