//! Starts the programs that these tests run, and talks to the drivers.
//!
//! A *driver* is a small program that exposes one client package to the tests. Its arguments are a mode (`server`,
//! `sentinel` or `cluster`) and a port. It answers each line of its input with one line. An input line has a verb, a
//! generator's key and perhaps more words, such as a definition, with tabs between them. The answer to a failed call is
//! `error`, the error's kind and its text. The mode `untimed` is like `server`, but the Redis client's own timeouts are off.
//!
//! - `create`, `next`, `text`, `segment` (of 100), `peek`, `decode`, `advance`, `count`, `drop` and `literal` are the
//!   package's calls.
//! - `impatient` is `next` with a short patience, which is how long the package retries. The next word is that time in
//!   milliseconds.
//! - `prefixed` is `next` on a client with the key prefix `app:`. Only some client libraries have such a prefix.
//! - `moving` uses a client that sends a key to another server when one server fails, such as go-redis's Ring. The
//!   package must refuse that client.
//! - `allocate` and `batch` take 280 IDs at the same time from a new allocator, which fetches 100 IDs at a time.
//!   `with-node` does the same with `Segments`.
//! - `node` makes another call on a copy that sends NODE. The next words are the node number and that call's verb.
//! - `crowd` starts 8 callers, which each take 5,000 IDs from one new allocator. The next words are `segment` or `batch`,
//!   and how many IDs the allocator fetches at a time. The answer has a comma after each caller's IDs.
//! - `thread` gives the name of the thread that sends a command. Only Java has it.
//! - `aging` takes one ID from a batch allocator that the driver keeps for the key, and that fetches 2 IDs at a time.
//!   The next word is the maximum age of a batch in milliseconds.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::{env, fs};

use crate::harness::TIMEOUT;

/// These options make Java start sooner.
const JAVA_OPTIONS: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

fn command(program: impl AsRef<OsStr>, args: &str) -> Command {
    let mut command = Command::new(program);
    command.args(args.split_whitespace());
    command
}

/// The directory of one of the projects that with-packages.sh has installed.
fn directory_of(project: &str) -> PathBuf {
    let projects = env::var_os("IDGEN_PROJECTS").expect("run `make test-clients`");
    PathBuf::from(projects).join(project)
}

pub fn in_project(project: &str, program: &str, args: &str) -> Command {
    let directory = directory_of(project);
    let mut command = if program.contains('/') {
        command(directory.join(program), args)
    } else {
        command(program, args)
    };
    command.current_dir(directory);
    command
}

pub fn python(args: &str) -> Command {
    in_project("python", "venv/bin/python", args)
}

/// Python with redis-py 5.2, whose errors differ from those of later versions. Its idgen package comes from a git URL.
fn older_python(args: &str) -> Command {
    in_project("older-python", "venv/bin/python", args)
}

pub fn python_with_libraries(args: &str) -> Command {
    command("target/venv/bin/python", args)
}

pub fn java(args: &str) -> Command {
    java_in("java", args)
}

pub fn java_in(project: &str, args: &str) -> Command {
    optimizing_java_in(project, &format!("{JAVA_OPTIONS} {args}"))
}

/// With the JVM's default compilers and collector, as an application runs.
pub fn optimizing_java_in(project: &str, args: &str) -> Command {
    let mut java = in_project(project, "java", args);
    let (directory, jars) = (directory_of(project), jars_of(project));
    java.env(
        "CLASSPATH",
        format!("{}/target/classes:{jars}", directory.display()),
    );
    java
}

pub fn jars_of(project: &str) -> String {
    fs::read_to_string(directory_of(project).join("classpath")).unwrap()
}

pub fn java_with_libraries(args: &str) -> Command {
    let mut java = command("java", &format!("{JAVA_OPTIONS} {args}"));
    let jars = fs::read_to_string("target/libraries-classpath").unwrap();
    java.env("CLASSPATH", format!("target/clients:{jars}"));
    java
}

pub fn node(args: &str) -> Command {
    in_project("node", "node", args)
}

pub fn node_with_libraries(args: &str) -> Command {
    command("node", args)
}

pub fn go(program: &str, args: &str) -> Command {
    in_project("go", &format!("bin/{program}"), args)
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

/// A child process that is killed when this value is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub struct Driver {
    /// The client library's name, which is also the key of this driver's generator.
    pub name: &'static str,
    process: Running,
    lines: Receiver<String>,
}

impl Driver {
    pub fn start(name: &'static str, mut command: Command, mode: &str, port: u16) -> Self {
        command
            .args([mode, &port.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let (mut process, (sender, lines)) = (Running(command.spawn().unwrap()), mpsc::channel());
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
    }

    pub fn start_all(mode: &str, port: u16) -> Vec<Self> {
        let start = |(name, command)| Self::start(name, command, mode, port);
        let drivers = [
            ("jedis", java("Drive jedis")),
            ("jedis-7", java_in("older-java", "Drive jedis")),
            ("spring", java("Drive spring")),
            ("go-redis", go("drive", "")),
            ("go-redis-newest", go("drive-newest", "")),
            ("redis-py", python("drive.py threads")),
            ("asyncio", python("drive.py asyncio")),
            ("redis-py-5", older_python("drive.py threads")),
            ("asyncio-5", older_python("drive.py asyncio")),
            ("node-redis", node("drive.mjs node-redis")),
            ("ioredis", node("drive.mjs ioredis")),
            (
                "node-redis-oldest",
                in_project("older-node", "node", "drive.mjs node-redis"),
            ),
            (
                "ioredis-5",
                in_project("older-node", "node", "drive.mjs ioredis"),
            ),
        ];
        drivers.map(start).into()
    }

    /// Sends one line. The generator's key is the driver's name followed by `suffix`.
    pub fn send(&self, verb: &str, suffix: &str, words: &[&str]) {
        let name = format!("{}{suffix}", self.name);
        let line = [&[verb, &name], words].concat().join("\t");
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    #[track_caller]
    pub fn ask(&self, verb: &str, suffix: &str, words: &[&str]) -> String {
        self.send(verb, suffix, words);
        self.receive()
    }

    #[track_caller]
    pub fn receive(&self) -> String {
        self.lines
            .recv_timeout(TIMEOUT)
            .unwrap_or_else(|error| panic!("{}: {error}", self.name))
    }
}
