//! Each package's allocators, beside a call for each ID. Prints Markdown.

#[allow(dead_code, unused_imports)]
#[path = "../tests/server/harness/mod.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../tests/clients/programs.rs"]
mod programs;

use harness::Server;
use programs::Driver;

const ROUNDS: usize = 3;

fn main() {
    let server = Server::start("");
    println!("| Thousand IDs a second | A call for each | Segment allocator | Batch allocator |");
    println!("| --- | --- | --- | --- |");
    for driver in Driver::start_all("server", server.port) {
        let [next, allocate, batch] = ["rate-next", "rate-allocate", "rate-batch"].map(|verb| {
            let mut rates =
                [(); ROUNDS].map(|()| driver.ask(verb, verb, &[]).parse::<u64>().unwrap());
            rates.sort_unstable();
            rates[ROUNDS / 2] as f64 / 1e3
        });
        println!(
            "| {} | {next:.1} | {allocate:.0} | {batch:.0} |",
            driver.name
        );
    }
}
