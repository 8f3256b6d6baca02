//! `idgen-cli` on many generators, with the local ledger. Prints Markdown.

mod support;

use std::fs;
use std::io::{BufWriter, Write};
use std::process::Stdio;

use support::harness::{Server, cli_command};
use support::{longest_delay_ms, milliseconds, tenant};

fn main() {
    println!(
        "## idgen-cli on {}\n",
        support::describe(&Server::start(""))
    );
    println!(
        "| Generators | Command | Seconds | Longest PING meanwhile, ms | Memory of the tool, MB |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for generators in [100_000, 1_000_000] {
        let server = Server::start("");
        let path = server.path("generators.csv");
        let mut file = BufWriter::new(fs::File::create(&path).unwrap());
        writeln!(file, "name,last,definition").unwrap();
        for index in 0..generators {
            let definition = "SEQUENCE FORMAT INV-{seq:7}";
            writeln!(file, "{},INV-{:07},{definition}", tenant(index), index + 1).unwrap();
        }
        drop(file);

        for (words, left) in [
            (&["import", path.to_str().unwrap()][..], generators),
            (&["list", "--csv"], generators),
            (&["drop", "tenant:*", "--yes"], 0),
        ] {
            let (mut time_ms, mut memory_kb) = (0.0, 0);
            let delay_ms = longest_delay_ms(&server, || {
                time_ms = milliseconds(|| memory_kb = run_cli(&server, words));
            });
            assert_eq!(server.client().stat("generators"), left);
            let (seconds, memory_mb) = (time_ms / 1e3, memory_kb / 1024);
            println!(
                "| {generators} | `{}` | {seconds:.1} | {delay_ms:.0} | {memory_mb} |",
                words[0]
            );
        }
    }
}

/// Runs the tool, and returns its peak memory in KB, which only `wait4` reports.
#[allow(unsafe_code, clippy::zombie_processes)]
fn run_cli(server: &Server, words: &[&str]) -> i64 {
    let mut command = cli_command(&server.url(), words);
    let child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut status = 0;
    // SAFETY: all zeros are a valid `rusage`, and both pointers are valid during the call.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0);
    usage.ru_maxrss
}
