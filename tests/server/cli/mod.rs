//! `idgen-cli` against real servers.

mod deployments;
mod importing;
mod listing;
mod recovering;
mod usage;

use std::process::Command;

use crate::harness::{CLI_PATH, CliOutput};

/// Runs the tool on a terminal, where the operator types `answer`. A terminal has only one output, so the tool's
/// standard error is part of `stdout`.
fn on_terminal(url: &str, words: &str, answer: &str) -> CliOutput {
    let line = format!("{} -u {url} {words}", CLI_PATH.display());
    let mut script = Command::new("script");
    script
        .args(["--quiet", "--return", "--command", &line, "/dev/null"])
        .env("TERM", "xterm");
    CliOutput::of(&mut script, answer.as_bytes())
}
