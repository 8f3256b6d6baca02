//! Runs the manual's commands in a shell, with the test's own servers and paths in place of the manual's.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::page::is_as_shown;
use crate::harness::{
    CLI_PATH, Database, PASSWORD, Server, module_path, postgres_program, program, wait_until,
};

pub struct Site {
    /// Each text of the manual, with the text that takes its place here.
    replacements: Vec<(String, String)>,
    /// The port for a redis-cli that names no host.
    first_port: u16,
    /// Where the commands run, and keep their files.
    dir: TempDir,
}

impl Site {
    /// The servers are `redis-1`, `redis-2` and so on.
    pub fn of<'a>(servers: impl IntoIterator<Item = &'a Server>) -> Self {
        let ports: Vec<_> = servers.into_iter().map(|server| server.port).collect();
        let mut site = Self {
            replacements: Vec::new(),
            first_port: ports[0],
            dir: TempDir::new().unwrap(),
        };
        for (number, port) in (1..).zip(ports) {
            site = site
                .with(&format!("-h redis-{number}"), &format!("-p {port}"))
                .with(
                    &format!("redis-{number}:6379"),
                    &format!("127.0.0.1:{port}"),
                )
                .with(
                    &format!("redis-{number} 6379"),
                    &format!("127.0.0.1 {port}"),
                );
        }
        site.with(
            "/usr/local/lib/redis/modules/libidgen.so",
            module_path().to_str().unwrap(),
        )
    }

    pub fn with(mut self, in_manual: &str, here: &str) -> Self {
        self.replacements.push((in_manual.into(), here.into()));
        self
    }

    pub fn with_sentinel(self, sentinel: &Server) -> Self {
        let port = sentinel.port;
        self.with("-h sentinel-1 -p 26379", &format!("-p {port}"))
            .with("sentinel-1:26379", &format!("127.0.0.1:{port}"))
    }

    /// The `database` is on the manual's `host`, and psql connects to it.
    pub fn with_database(self, host: &str, database: &Database) -> Self {
        fs::write(database.path("password"), PASSWORD).unwrap();
        let url = database.url().replace(&format!(":{PASSWORD}"), "");
        let psql = postgres_program("psql");
        let psql = format!(
            "{} -h 127.0.0.1 -p {} -U postgres -d ids ",
            psql.display(),
            database.port
        );
        self.with(&format!("postgres://idgen@{host}/ids"), &url)
            .with("/etc/redis/ledger-password", &database.path("password"))
            .with("psql ", &psql)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The manual's text for this machine, with a line break at its end.
    pub fn local(&self, text: &str) -> String {
        let replace = |text: String, (from, to): &(String, String)| text.replace(from, to);
        self.replacements.iter().fold(format!("{text}\n"), replace)
    }

    /// Runs each `$` command of a `shell` block once, and asserts that it prints what the block shows.
    #[track_caller]
    pub fn run(&self, block: &str) {
        for (command, shown) in commands(block) {
            let printed = self.printed_by(command);
            assert!(
                is_as_shown(&printed, shown),
                "{command} has printed:\n{printed}"
            );
        }
    }

    /// For a step that says to repeat its command until it prints what the block shows.
    #[track_caller]
    pub fn repeat(&self, block: &str) {
        for (command, shown) in commands(block) {
            let mut previous = String::new();
            wait_until(block, || {
                let printed = self.printed_by(command);
                if printed != previous {
                    // The test's output is shown only if the test fails.
                    eprintln!("{command} has printed:\n{printed}");
                }
                previous = printed;
                is_as_shown(&previous, shown)
            });
        }
    }

    /// What the first command of the block prints, on both outputs. redis-cli prints as it does on a terminal.
    pub fn printed_by(&self, block: &str) -> String {
        let command = block.trim_start_matches("$ ").lines().next().unwrap();
        let script = format!(
            "exec 2>&1\nredis-cli() {{ command '{}' --no-raw -p {} \"$@\"; }}\nidgen-cli() {{ '{}' \"$@\"; }}\n{}",
            program("redis-cli").display(),
            self.first_port,
            CLI_PATH.display(),
            self.local(command)
        );
        let mut bash = Command::new("bash");
        let output = bash.args(["-c", &script]).current_dir(&self.dir).output();
        String::from_utf8_lossy(&output.unwrap().stdout).replace('\r', "")
    }
}

/// Each command of a `shell` block, with the output that is shown for it.
fn commands(block: &str) -> impl Iterator<Item = (&str, &str)> {
    let commands = block
        .strip_prefix("$ ")
        .expect("a shell block")
        .split("\n$ ");
    commands.map(|it| it.split_once('\n').unwrap_or((it, "")))
}
