//! How each program is started.
//!
//! A driver takes a mode and a port, and then answers each line of its input with one line. `next NAME`
//! gives one ID, and `allocate NAME` gives 280 of the form `7_number`. A failure gives `error` and its text.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use crate::harness::PATIENCE;

fn command(program: &str, args: &str) -> Command {
    let mut command = Command::new(program);
    command.args(args.split_whitespace());
    command
}

pub fn python(args: &str) -> Command {
    let mut python = command("target/venv/bin/python", args);
    python.env("PYTHONPATH", "docs/clients/python");
    python
}

/// With redis-py 5.2, whose errors differ.
fn older_python(args: &str) -> Command {
    let mut python = python(args);
    python.env("PYTHONPATH", "docs/clients/python:target/redis-py-5");
    python
}

pub fn java(args: &str) -> Command {
    java_on("target/classpath", args)
}

pub fn java_with_libraries(args: &str) -> Command {
    java_on("target/libraries-classpath", args)
}

fn java_on(classpath_file: &str, args: &str) -> Command {
    let mut java = command(
        "java",
        &format!("-XX:TieredStopAtLevel=1 -XX:+UseSerialGC {args}"),
    );
    let jars = fs::read_to_string(classpath_file).unwrap();
    java.env("CLASSPATH", format!("target/clients:{jars}"));
    java
}

pub fn node(args: &str) -> Command {
    command("node", args)
}

pub fn go(program: &str) -> Command {
    Command::new(format!("target/clients/{program}"))
}

/// The words that `command` prints when it is given `port`.
#[track_caller]
pub fn output(mut command: Command, port: u16) -> Vec<String> {
    let output = command
        .arg(port.to_string())
        .output()
        .expect("run `make test-clients`");
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout)
        .unwrap()
        .split_whitespace()
        .map(String::from)
        .collect()
}

/// A process that ends with its owner.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub struct Driver {
    /// Also the name of its generator.
    pub name: &'static str,
    process: Running,
    lines: Receiver<String>,
}

impl Driver {
    pub fn start_all(mode: &str, port: u16) -> Vec<Self> {
        let start = |(name, mut command): (_, Command)| {
            command
                .args([mode, &port.to_string()])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            let (mut process, (sender, lines)) =
                (Running(command.spawn().unwrap()), mpsc::channel());
            let output = BufReader::new(process.0.stdout.take().unwrap());
            thread::spawn(move || {
                output
                    .lines()
                    .try_for_each(|line| sender.send(line.ok()?).ok())
            });
            Self {
                name,
                process,
                lines,
            }
        };
        let drivers = [
            ("jedis", java("Drive jedis")),
            ("spring", java("Drive spring")),
            ("go-redis", go("drive")),
            ("redis-py", python("tests/clients/drive.py threads")),
            ("asyncio", python("tests/clients/drive.py asyncio")),
            ("redis-py-5", older_python("tests/clients/drive.py threads")),
            ("asyncio-5", older_python("tests/clients/drive.py asyncio")),
            ("node-redis", node("tests/clients/drive.mjs node-redis")),
            ("ioredis", node("tests/clients/drive.mjs ioredis")),
        ];
        drivers.map(start).into()
    }

    pub fn send(&self, verb: &str, suffix: &str) {
        writeln!(
            self.process.0.stdin.as_ref().unwrap(),
            "{verb} {}{suffix}",
            self.name
        )
        .unwrap();
    }

    #[track_caller]
    pub fn receive(&self) -> String {
        self.lines
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|error| panic!("{}: {error}", self.name))
    }
}
