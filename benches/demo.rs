//! `make demo` in a fresh clone, beside the optimised build. The crates have been downloaded. Prints Markdown.

mod support;

use std::process::Command;

use tempfile::TempDir;

fn main() {
    println!("| In a fresh clone | Seconds |\n| --- | --- |");
    for target in ["demo", "build"] {
        let clone = TempDir::new().unwrap();
        let run = |command: &mut Command| assert!(command.output().unwrap().status.success());
        run(Command::new("git").args(["clone", "."]).arg(clone.path()));
        let time_ms =
            support::milliseconds(|| run(Command::new("make").arg(target).current_dir(&clone)));
        println!("| `make {target}` | {:.0} |", time_ms / 1e3);
    }
}
