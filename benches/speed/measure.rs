//! One timed run of one command, and the medians of paired runs.

use std::process::Command;
use std::time::Instant;

use crate::support::harness::{Server, program};
use crate::support::{drive, pipeline};

/// Many short rounds, so that a machine whose speed drifts treats both sides of a pair alike.
const ROUNDS: usize = 81;
const RUN_SECONDS: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct Load {
    pub clients: usize,
    pub pipeline: usize,
}

#[derive(Clone, Copy)]
pub enum Calls<'a> {
    /// One command, sent by redis-benchmark.
    Command(&'a str),
    /// Commands that share a round trip, which redis-benchmark cannot send.
    RoundTrip(&'a [&'a str]),
}

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub server: &'a Server,
    pub calls: Calls<'a>,
}

pub const PIPELINED: Load = Load {
    clients: 16,
    pipeline: 64,
};

/// A label and a median ratio.
pub type Bar = (String, f64);

pub fn side<'a>(server: &'a Server, line: &'a str) -> Side<'a> {
    Side {
        server,
        calls: Calls::Command(line),
    }
}

pub fn round_trip<'a>(server: &'a Server, lines: &'a [&'a str]) -> Side<'a> {
    Side {
        server,
        calls: Calls::RoundTrip(lines),
    }
}

pub fn unpipelined(clients: usize) -> Load {
    Load {
        clients,
        pipeline: 1,
    }
}

pub fn print_header() {
    println!(
        "\n| Pair | Ratio (quartiles) | Thousand calls/s | CPU, ns a call | p50, ms | p99, ms | Max, ms |"
    );
    println!("{}|", "| --- ".repeat(7));
}

/// Measures both sides, and prints the row that compares them.
pub fn compare(label: &str, load: Load, sides: [Side; 2]) -> Bar {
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

pub struct Run {
    pub per_second: f64,
    /// The CPU time of one call, over all the server's threads.
    pub cpu_ns: f64,
    /// p50, p99 and the maximum.
    pub latency_ms: [f64; 3],
}

impl Side<'_> {
    pub fn run(&self, load: Load, calls: u64) -> Run {
        let cpu_before = cpu_seconds(self.server);
        let (per_second, latency_ms) = match self.calls {
            Calls::Command(line) => redis_benchmark(self.server, load, calls, line),
            Calls::RoundTrip(lines) => {
                let (commands, start) = (pipeline(lines), Instant::now());
                let mut latencies = drive(self.server, load.clients, calls, |_| commands.clone());
                let per_second = calls as f64 / start.elapsed().as_secs_f64();
                latencies.sort();
                let at = |share: f64| latencies[((calls - 1) as f64 * share) as usize];
                (
                    per_second,
                    [0.5, 0.99, 1.0].map(|share| at(share).as_secs_f64() * 1e3),
                )
            }
        };
        let cpu_ns = (cpu_seconds(self.server) - cpu_before) * 1e9 / calls as f64;
        Run {
            per_second,
            cpu_ns,
            latency_ms,
        }
    }

    /// Warms up, and finds how many calls take about `seconds`.
    pub fn calls_in(&self, load: Load, seconds: f64) -> u64 {
        let batch = (load.clients * load.pipeline) as u64;
        let mut calls = batch * 64;
        loop {
            let per_second = self.run(load, calls).per_second;
            if calls as f64 / per_second >= RUN_SECONDS / 2.0 {
                return ((per_second * seconds) as u64).next_multiple_of(batch);
            }
            calls *= 4;
        }
    }
}

/// Pairs of runs, one run of each side. The side that goes first alternates.
pub struct Pairs(Vec<[Run; 2]>);

impl Pairs {
    pub fn measure(load: Load, sides: [Side; 2]) -> Self {
        let calls = sides.map(|side| side.calls_in(load, RUN_SECONDS));
        let round = |round: usize| {
            let mut runs =
                [round % 2, 1 - round % 2].map(|side| sides[side].run(load, calls[side]));
            runs.rotate_left(round % 2);
            runs
        };
        Self((0..ROUNDS).map(round).collect())
    }

    /// The quartiles of the first side's rate over the second's.
    pub fn ratio(&self) -> [f64; 3] {
        quartiles(self.0.iter().map(|[a, b]| a.per_second / b.per_second))
    }

    /// The median of each figure of one side, but the highest of its maximum latencies.
    pub fn summary(&self, side: usize) -> Run {
        let runs = || self.0.iter().map(|pair| &pair[side]);
        let median = |figure: fn(&Run) -> f64| quartiles(runs().map(figure))[1];
        Run {
            per_second: median(|run| run.per_second),
            cpu_ns: median(|run| run.cpu_ns),
            latency_ms: [
                median(|run| run.latency_ms[0]),
                median(|run| run.latency_ms[1]),
                runs().map(|run| run.latency_ms[2]).fold(0.0, f64::max),
            ],
        }
    }
}

fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[(values.len() - 1) * quarter / 4])
}

fn cpu_seconds(server: &Server) -> f64 {
    let mut client = server.client();
    let seconds = |field| client.info(field).parse::<f64>().unwrap();
    ["used_cpu_user", "used_cpu_sys"].map(seconds).iter().sum()
}

fn redis_benchmark(server: &Server, load: Load, calls: u64, line: &str) -> (f64, [f64; 3]) {
    let (port, Load { clients, pipeline }) = (server.port, load);
    let words =
        format!("--csv -h 127.0.0.1 -p {port} -c {clients} -P {pipeline} -n {calls} {line}");
    let output = Command::new(program("redis-benchmark"))
        .args(words.split(' '))
        .output();
    let output = output.expect("redis-benchmark must be beside the server");
    assert!(output.status.success(), "{output:?}");
    let csv = String::from_utf8(output.stdout).unwrap();
    let rows: Vec<Vec<_>> = csv
        .lines()
        .map(|row| row.split(['"', ',']).collect())
        .collect();
    let column = |name| {
        let index = rows[0].iter().position(|&each| each == name).unwrap();
        rows[1][index].parse().unwrap()
    };
    (
        column("rps"),
        ["p50_latency_ms", "p99_latency_ms", "max_latency_ms"].map(column),
    )
}
