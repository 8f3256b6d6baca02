//! IDGEN against the INCR recipes, on servers that it starts itself. Prints Markdown, and draws a chart.

mod chart;
mod measure;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::time::Instant;

use measure::{Calls, Load, Pairs, Side};
use support::harness::{Server, module_path};

const PIPELINED: Load = Load {
    clients: 16,
    pipeline: 64,
};
const NEXT: &str = "IDGEN.NEXT order";
const INCR: &str = "INCR counter";
const INCR_AND_WAIT: &[&str] = &[INCR, "WAIT 1 0"];
/// The default kind's layout, as a script makes it.
const SCRIPT: &str = "local now = tonumber(redis.call('TIME')[1]) \
    return {now - 1640995200, redis.call('INCR', KEYS[1] .. ':' .. math.floor(now / 86400))}";
const STEADY_SECONDS: f64 = 30.0;

fn main() {
    let title = format!("IDGEN.NEXT on {}", support::describe(&Server::start("")));
    println!("## {title}");
    print_header("IDGEN.NEXT against");
    let mut ratios = against_memory();
    ratios.extend(against_durable());
    other_pairs();
    steady_traffic();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("speed.svg");
    chart::draw(&path, &format!("{title}, against its peers"), &ratios).unwrap();
    println!("\nThe chart is {}", path.display());
}

fn against_memory() -> Vec<(String, f64)> {
    let server = Server::start("");
    let script = server.client().run(&format!("SCRIPT LOAD \"{SCRIPT}\""));
    let (next, script) = (side(&server, NEXT), format!("EVALSHA {script} 1 daily"));
    vec![
        compare(
            "INCR, no persistence",
            PIPELINED,
            [next, side(&server, INCR)],
        ),
        compare(
            "a script of TIME and INCR",
            PIPELINED,
            [next, side(&server, &script)],
        ),
    ]
}

fn against_durable() -> Vec<(String, f64)> {
    let (everysec, _replica) = replicated("appendonly yes\nappendfsync everysec");
    let sides = [NEXT, INCR].map(|line| side(&everysec, line));
    let mut ratios = vec![compare("INCR, AOF everysec, one replica", PIPELINED, sides)];

    let always = Server::start("appendonly yes\nappendfsync always");
    let sides = [NEXT, INCR].map(|line| side(&always, line));
    ratios.push(compare(
        "INCR, appendfsync always, 1 client",
        unpipelined(1),
        sides,
    ));

    let (server, _replica) = replicated("idgen.min-replicas 1");
    for (label, clients) in [
        ("INCR and WAIT 1, 1 client", 1),
        ("INCR and WAIT 1, 50 clients", 50),
    ] {
        let sides = [&[NEXT][..], INCR_AND_WAIT].map(|lines| round_trip(&server, lines));
        ratios.push(compare(label, unpipelined(clients), sides));
    }
    ratios
}

fn other_pairs() {
    let idle = module_path().with_file_name("examples/libidle_module.so");
    let server = Server::start(&format!("loadmodule {}", idle.display()));
    let mut client = server.client();
    client.run("IDGEN.CREATE text SEQUENCE FORMAT ORD{yyyy}{MM}{dd}-{seq:12} RESET DAILY");
    client.run("IDGEN.CREATE flake SNOWFLAKE");
    print_header("Pair");
    for (label, lines) in [
        (
            "a module command that does nothing / INCR",
            ["IDLE.NEXT order", INCR],
        ),
        ("formatted / default", ["IDGEN.NEXT text", NEXT]),
        ("snowflake / default", ["IDGEN.NEXT flake", NEXT]),
        (
            "SEGMENT of 100,000,000 / of 1",
            ["IDGEN.SEGMENT large 100000000", "IDGEN.SEGMENT small 1"],
        ),
    ] {
        compare(label, PIPELINED, lines.map(|line| side(&server, line)));
    }
    let tenants = [
        "-r 10000 IDGEN.NEXT order:__rand_int__",
        "-r 10000 INCR counter:__rand_int__",
    ]
    .map(|line| side(&server, line));
    // Creates the names, and lets their reserves grow to the rate.
    tenants[0].run(PIPELINED, 5_000_000);
    compare("NEXT / INCR, each over 10,000 names", PIPELINED, tenants);

    let (primary, _replica) = replicated("");
    let sides = [&["PING"][..], INCR_AND_WAIT].map(|lines| round_trip(&primary, lines));
    compare("PING / INCR and WAIT 1, 50 clients", unpipelined(50), sides);

    let (batches, load) = (
        side(&server, "IDGEN.NEXT order COUNT 1000"),
        unpipelined(16),
    );
    let cpu_ns = batches.run(load, batches.calls_in(load, 5.0)).cpu_ns;
    println!(
        "\nNEXT COUNT 1000: {:.1} million IDs a second of server CPU.",
        1e6 / cpu_ns
    );
}

fn steady_traffic() {
    let (server, _replica) = replicated("idgen.min-replicas 1");
    let next = side(&server, NEXT);
    let calls = next.calls_in(PIPELINED, STEADY_SECONDS);
    // The reserve follows the rate, and grows over a few reservations.
    next.run(PIPELINED, calls / 6);
    let counters = || ["held_replies", "ledger_commits"].map(|name| server.client().stat(name));
    let (before, start) = (counters(), Instant::now());
    next.run(PIPELINED, calls);
    let (after, seconds) = (counters(), start.elapsed().as_secs());
    println!(
        "\nSteady traffic with min-replicas 1: {calls} calls in {seconds} s, {} held replies, {} ledger commits.",
        after[0] - before[0],
        after[1] - before[1]
    );
}

fn side<'a>(server: &'a Server, line: &'a str) -> Side<'a> {
    Side {
        server,
        calls: Calls::Command(line),
    }
}

fn round_trip<'a>(server: &'a Server, lines: &'a [&'a str]) -> Side<'a> {
    Side {
        server,
        calls: Calls::RoundTrip(lines),
    }
}

fn unpipelined(clients: usize) -> Load {
    Load {
        clients,
        pipeline: 1,
    }
}

fn replicated(config: &str) -> (Server, Server) {
    let (primary, replica) = (Server::start(config), Server::start(config));
    replica.client().follow(primary.port);
    primary.client().wait_for_replica();
    (primary, replica)
}

fn print_header(first_column: &str) {
    println!(
        "\n| {first_column} | Ratio (quartiles) | Thousand calls/s | CPU, ns a call | p50, ms | p99, ms | Max, ms |"
    );
    println!("{}|", "| --- ".repeat(7));
}

/// Prints a row, and gives the median ratio with its label.
fn compare(label: &str, load: Load, sides: [Side; 2]) -> (String, f64) {
    let pairs = Pairs::measure(load, sides);
    let ([low, median, high], [a, b]) = (pairs.ratio(), [0, 1].map(|side| pairs.summary(side)));
    let [p50, p99, max] =
        [0, 1, 2].map(|at| format!("{:.2} / {:.2}", a.latency_ms[at], b.latency_ms[at]));
    println!(
        "| {label} | **{median:.2}x** ({low:.2} to {high:.2}) | {:.1} / {:.1} | {:.0} / {:.0} | {p50} | {p99} | {max} |",
        a.per_second / 1e3,
        b.per_second / 1e3,
        a.cpu_ns,
        b.cpu_ns
    );
    (label.to_owned(), median)
}
