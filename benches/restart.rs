//! A clean stop and start with many generators, beside as many INCR keys in an RDB. Prints Markdown.

mod support;

use support::harness::Server;
use support::{call_every_tenant, milliseconds};

const ROUNDS: usize = 5;
const WITH_RDB: &str = "save 86400 1";

fn main() {
    println!(
        "## A stop and a start on {}\n",
        support::describe(&Server::start(""))
    );
    println!(
        "| Generators | Server | Stop, ms | Start, ms | Both, against INCR |\n{}|",
        "| --- ".repeat(5)
    );
    for names in [300_000, 1_000_000] {
        let mut sides = [
            (
                "INCR with an RDB",
                Server::new(WITH_RDB).without_module().started(),
                "INCR",
            ),
            ("idgen with no RDB", Server::start(""), "IDGEN.NEXT"),
            ("idgen with an RDB", Server::start(WITH_RDB), "IDGEN.NEXT"),
        ];
        let mut times = [(); 3].map(|()| Vec::new());
        // Only the first stop has reserves to release.
        for (label, server, command) in &mut sides {
            call_every_tenant(server, command, names);
            let stop = milliseconds(|| server.shut_down());
            let start = milliseconds(|| server.launch());
            println!("| {names}, all busy | {label} | {stop:.0} | {start:.0} | |");
        }
        for _ in 0..ROUNDS {
            for ((_, server, _), times) in sides.iter_mut().zip(&mut times) {
                times.push([
                    milliseconds(|| server.shut_down()),
                    milliseconds(|| server.launch()),
                ]);
            }
        }
        for ((label, ..), own) in sides.iter().zip(&times) {
            let [stop, start] = [0, 1].map(|part| median(own.iter().map(|it| it[part])));
            let ratio = median(
                own.iter()
                    .zip(&times[0])
                    .map(|(a, b)| (a[0] + a[1]) / (b[0] + b[1])),
            );
            println!("| {names} | {label} | {stop:.0} | {start:.0} | {ratio:.1}x |");
        }
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
