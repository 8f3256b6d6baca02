//! IDGEN against its peers, on servers that it starts itself. Prints Markdown, and draws a chart.
//!
//! Arguments pick sections by name. `IDGEN_BASELINE` names another build of the library to compare with.

mod chart;
mod fields;
mod limits;
mod measure;
mod shared;
#[path = "../support/mod.rs"]
mod support;

use std::env;
use std::path::Path;
use std::time::Instant;

use measure::{Bar, PIPELINED, Side, compare, print_header, round_trip, side, unpipelined};
use support::harness::{Backend, Database, Server};

const NEXT: &str = "IDGEN.NEXT order";
const INCR: &str = "INCR counter";
const INCR_AND_WAIT: &[&str] = &[INCR, "WAIT 1 0"];
/// The keys have 40 bytes.
const MANY_NEXT: &str = "-r 10000 IDGEN.NEXT tenant:__rand_int__:eu-west:invoice-nums";
const MANY_INCR: &str = "-r 10000 INCR tenant:__rand_int__:eu-west:invoice-nums";
/// Makes a timestamp ID, which is the default kind, as an application's own script would.
const SCRIPT: &str = "local now = tonumber(redis.call('TIME')[1]) \
    return {now - 1640995200, redis.call('INCR', KEYS[1] .. ':' .. math.floor(now / 86400))}";
const STEADY_SECONDS: f64 = 20.0;

/// A section prints its table, and returns its bars for the chart.
type Section = fn() -> Vec<Bar>;

const SECTIONS: [(&str, Section); 10] = [
    ("memory", against_memory),
    ("listed", listed_incr),
    ("limits", limits::measure),
    ("sql", shared::measure),
    ("durable", against_durable),
    ("kinds", kinds),
    ("fields", fields::measure),
    ("latency", latency),
    ("baseline", against_baseline),
    ("baseline-listed", listed_keys_against_baseline),
];

fn main() {
    let title = format!("idgen on {}", support::describe(&Server::start("")));
    println!("## {title}");
    let picked: Vec<_> = env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let sections = SECTIONS
        .iter()
        .filter(|(name, _)| picked.is_empty() || picked.iter().any(|it| it == name));
    let bars: Vec<_> = sections.flat_map(|(_, section)| section()).collect();
    if picked.is_empty() {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("speed.svg");
        chart::draw(&path, &format!("{title}, against its peers"), &bars).unwrap();
        println!("\nThe chart is {}", path.display());
    }
}

fn without_module(config: &str) -> Server {
    Server::new(config).without_module().started()
}

/// Creates the 10,000 generators, and lets their reserves grow to fit the rate.
fn warmed_up_side<'a>(server: &'a Server, line: &'a str) -> Side<'a> {
    let many = side(server, line);
    many.run(PIPELINED, 5_000_000);
    many
}

fn against_memory() -> Vec<Bar> {
    let (server, plain) = (Server::start(""), without_module(""));
    let script = plain.client().run(&format!("SCRIPT LOAD \"{SCRIPT}\""));
    let (next, script) = (side(&server, NEXT), format!("EVALSHA {script} 1 daily"));
    print_header();
    vec![
        compare(
            "NEXT / INCR, one generator",
            PIPELINED,
            [next, side(&plain, INCR)],
        ),
        compare(
            "NEXT / a script of TIME and INCR",
            PIPELINED,
            [next, side(&plain, &script)],
        ),
        compare(
            "NEXT / INCR, 10,000 busy generators",
            PIPELINED,
            [warmed_up_side(&server, MANY_NEXT), side(&plain, MANY_INCR)],
        ),
    ]
}

fn listed_incr() -> Vec<Bar> {
    let servers = [
        Server::start("idgen.incr-prefixes counter"),
        Server::start(""),
        without_module(""),
    ];
    servers
        .iter()
        .for_each(|server| _ = server.client().run("SET other 12345"));
    let [listed, unset, plain] = &servers;
    print_header();
    let bar = compare(
        "INCR of a protected counter / plain INCR",
        PIPELINED,
        [listed, plain].map(|it| side(it, INCR)),
    );
    compare(
        "INCR of a protected counter / plain INCR, 50 clients",
        unpipelined(50),
        [listed, plain].map(|it| side(it, INCR)),
    );
    let sides = [listed, plain].map(|it| side(it, "SET another 12345"));
    compare(
        "SET of another key, `incr-prefixes` set / no module",
        PIPELINED,
        sides,
    );
    for (label, server) in [("set", listed), ("empty", unset)] {
        let sides = [server, plain].map(|it| side(it, "GET other"));
        compare(
            &format!("GET of another key, `incr-prefixes` {label} / no module"),
            PIPELINED,
            sides,
        );
    }
    vec![bar]
}

enum Replication {
    Off,
    OneReplica,
}

fn against_durable() -> Vec<Bar> {
    let against = |label: &str, config: &str, replication, load| {
        let servers = [Server::start(config), without_module(config)];
        let _replicas = match replication {
            Replication::OneReplica => Some(servers.each_ref().map(replica_of)),
            Replication::Off => None,
        };
        compare(
            label,
            load,
            [side(&servers[0], NEXT), side(&servers[1], INCR)],
        )
    };
    print_header();
    let mut bars = vec![
        against(
            "NEXT / INCR, AOF everysec and a replica",
            "appendonly yes\nappendfsync everysec",
            Replication::OneReplica,
            PIPELINED,
        ),
        against(
            "NEXT / INCR, appendfsync always, 1 client",
            "appendonly yes\nappendfsync always",
            Replication::Off,
            unpipelined(1),
        ),
    ];
    let database = Database::start(Backend::Postgres);
    let (server, plain) = (Server::start(&database.config()), without_module(""));
    let _replicas = [&server, &plain].map(replica_of);
    for (label, clients) in [("1 client", 1), ("50 clients", 50)] {
        let sides = [
            round_trip(&server, &[NEXT]),
            round_trip(&plain, INCR_AND_WAIT),
        ];
        bars.push(compare(
            &format!("NEXT / INCR and WAIT 1, {label}"),
            unpipelined(clients),
            sides,
        ));
    }
    bars
}

fn replica_of(primary: &Server) -> Server {
    let mut replica = Server::new(&primary.config);
    replica.module_args = primary.module_args.clone();
    replica.launch();
    replica.client().follow(primary.port);
    primary.client().wait_for_replica();
    replica
}

fn steady_traffic(label: &str, server: &Server) {
    let next = side(server, NEXT);
    let calls = next.calls_in(PIPELINED, STEADY_SECONDS);
    // Warm up first, because the reserve takes a few reservations to grow to the rate.
    next.run(PIPELINED, calls / 6);
    let counters = || ["held_replies", "ledger_commits"].map(|name| server.client().stat(name));
    let (before, start) = (counters(), Instant::now());
    next.run(PIPELINED, calls);
    let (after, seconds) = (counters(), start.elapsed().as_secs());
    let [blocked, commits] = [0, 1].map(|index| after[index] - before[index]);
    println!(
        "\nSteady traffic with {label}: {calls} calls in {seconds} s, {blocked} calls that waited for the ledger, {commits} commits."
    );
}

fn kinds() -> Vec<Bar> {
    let server = Server::start("");
    server.client().run_all(&[
        "IDGEN.CREATE text SEQUENCE FORMAT ORD{yyyy}{MM}{dd}-{seq:12} RESET DAILY",
        "IDGEN.CREATE flake SNOWFLAKE",
        "IDGEN.CREATE decimal SEQUENCE FORMAT T-{seq:11}",
        "IDGEN.CREATE base32 SEQUENCE FORMAT T-{seq:7}{check} ALPHABET BASE32",
        "IDGEN.CREATE code SEQUENCE FORMAT T-{seq:7}{check} ALPHABET BASE32 SCRAMBLE 0123456789abcdef",
    ]);
    print_header();
    for (label, lines) in [
        (
            "a date template / the default kind",
            ["IDGEN.NEXT text", NEXT],
        ),
        ("a snowflake / the default kind", ["IDGEN.NEXT flake", NEXT]),
        (
            "BASE32 with a check / a decimal template",
            ["IDGEN.NEXT base32", "IDGEN.NEXT decimal"],
        ),
        (
            "scrambled / the same template unscrambled",
            ["IDGEN.NEXT code", "IDGEN.NEXT base32"],
        ),
        (
            "with AS / without",
            [
                "IDGEN.NEXT text AS SEQUENCE FORMAT ORD{yyyy}{MM}{dd}-{seq:12} RESET DAILY",
                "IDGEN.NEXT text",
            ],
        ),
        (
            "SEGMENT of 100,000,000 / of 1",
            ["IDGEN.SEGMENT large 100000000", "IDGEN.SEGMENT small 1"],
        ),
    ] {
        compare(label, PIPELINED, lines.map(|line| side(&server, line)));
    }
    let (batches, load) = (
        side(&server, "IDGEN.NEXT order COUNT 1000"),
        unpipelined(16),
    );
    let cpu_ns = batches.run(load, batches.calls_in(load, 5.0)).cpu_ns;
    println!(
        "\nNEXT COUNT 1000: {:.1} million IDs a second of server CPU.",
        1e6 / cpu_ns
    );
    Vec::new()
}

fn latency() -> Vec<Bar> {
    let sides = [(Server::start(""), NEXT), (without_module(""), INCR)];
    let mut latencies = [Vec::new(), Vec::new()];
    for _ in 0..20 {
        for ((server, line), all) in sides.iter().zip(&mut latencies) {
            all.extend(support::drive(server, 1, 10_000, |_| {
                support::pipeline(&[line])
            }));
        }
    }
    println!("\n| One client, no pipeline | p50, µs | p99.9, µs |\n| --- | --- | --- |");
    for ((_, line), mut all) in sides.iter().zip(latencies) {
        all.sort();
        println!(
            "| {line} | {} | {} |",
            all[all.len() / 2].as_micros(),
            all[all.len() * 999 / 1000].as_micros()
        );
    }
    Vec::new()
}

fn against_baseline() -> Vec<Bar> {
    let Ok(path) = env::var("IDGEN_BASELINE") else {
        return Vec::new();
    };
    let servers = [
        Server::start(""),
        without_module(&format!("loadmodule {path}")),
    ];
    print_header();
    for (name, definition) in [
        ("default", "TIMESTAMP"),
        (
            "template",
            "SEQUENCE FORMAT ORD{yyyy}{MM}{dd}-{seq:12} RESET DAILY",
        ),
        ("snowflake", "SNOWFLAKE"),
    ] {
        servers.iter().for_each(|server| {
            _ = server
                .client()
                .run(&format!("IDGEN.CREATE {name} {definition}"))
        });
        let line = format!("IDGEN.NEXT {name}");
        compare(
            &format!("{name} / the baseline"),
            PIPELINED,
            servers.each_ref().map(|it| side(it, &line)),
        );
    }
    compare(
        "10,000 busy generators / the baseline",
        PIPELINED,
        servers.each_ref().map(|it| warmed_up_side(it, MANY_NEXT)),
    );
    let database = Database::start(Backend::Postgres);
    println!(
        "\n| New generators a second, 50 clients | This build | The baseline |\n| --- | --- | --- |"
    );
    for (label, config) in [
        ("Local ledger", String::new()),
        ("PostgreSQL", database.config()),
    ] {
        let config = |table: &str| format!("{config}\nidgen.ledger-table {table}");
        let servers = [
            Server::start(&config("own")),
            without_module(&format!("loadmodule {path}\n{}", config("baseline"))),
        ];
        let [own, baseline] = median_rates_of_new_generators(&servers);
        println!("| {label} | {own:.0} | {baseline:.0} |");
    }
    Vec::new()
}

fn listed_keys_against_baseline() -> Vec<Bar> {
    let Ok(baseline) = env::var("IDGEN_BASELINE") else {
        return Vec::new();
    };
    print_header();
    let listed = "idgen.incr-prefixes id:";
    let servers = [
        Server::start(listed),
        without_module(&format!("loadmodule {baseline}\n{listed}")),
    ];
    for (label, line) in [
        (
            "SET of a listed number that expires",
            "-r 10000 SET id:__rand_int__ 12345 EX 9000",
        ),
        ("INCR of a protected counter", "INCR id:counter"),
        ("GET of a key that is not listed", "GET other"),
    ] {
        let sides = servers.each_ref().map(|it| side(it, line));
        compare(&format!("{label} / the baseline"), PIPELINED, sides);
    }
    Vec::new()
}

/// The servers alternate, so that both meet the same drift of the machine's speed.
fn median_rates_of_new_generators(servers: &[Server; 2]) -> [f64; 2] {
    const NAMES: u64 = 5000;
    let mut rates = [Vec::new(), Vec::new()];
    for round in 0..9 {
        for (server, rates) in servers.iter().zip(&mut rates) {
            let name = |index| support::tenant(round * NAMES + index);
            let call = |index| support::pipeline(&[&format!("IDGEN.NEXT {}", name(index))]);
            let ms = support::milliseconds(|| _ = support::drive(server, 50, NAMES, call));
            rates.push(NAMES as f64 / ms * 1e3);
        }
    }
    rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[rates.len() / 2]
    })
}
