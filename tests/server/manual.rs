//! Runs the manual's redis-cli examples: the `console` blocks, in which `> ` begins a command.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::harness::{Server, program};

fn transcripts(page: &str) -> Vec<&str> {
    let starts = page.split("```console\n").skip(1);
    starts
        .map(|rest| rest.split("```").next().unwrap())
        .collect()
}

/// What the transcript shows as replies, and what redis-cli prints for its commands.
fn replay(server: &Server, transcript: &str) -> (Vec<String>, Vec<String>) {
    let mut cli = Command::new(program("redis-cli"))
        .args(["--no-raw", "-p", &server.port.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    for line in transcript.lines() {
        match line.strip_prefix("> ") {
            Some(command) => writeln!(cli.stdin.as_ref().unwrap(), "{command}").unwrap(),
            None => shown.push(line.to_owned()),
        }
    }
    drop(cli.stdin.take());
    let printed = String::from_utf8(cli.wait_with_output().unwrap().stdout).unwrap();
    // redis-cli adds a line such as (0.52s) after a slow reply.
    let is_reply = |line: &&str| !(line.starts_with('(') && line.ends_with("s)"));
    (
        shown,
        printed.lines().filter(is_reply).map(String::from).collect(),
    )
}

#[test]
fn every_example_gives_the_replies_that_it_shows() {
    let docs = fs::read_dir("docs")
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|end| end == "md"));
    let mut examples = 0;
    for path in pages.chain(["README.md".into()]) {
        let server = Server::new("").with_clock("2026-12-25T07:00:00Z").started();
        server.freeze_clock("2026-12-25 08:00:00");
        for transcript in transcripts(&fs::read_to_string(&path).unwrap()) {
            let (shown, printed) = replay(&server, transcript);
            assert_eq!(shown, printed, "{}:\n{transcript}", path.display());
            examples += 1;
        }
    }
    assert!(examples >= 20, "only {examples} examples were found");
}

#[test]
fn a_wrong_example_is_noticed() {
    let page = "```console\n> IDGEN.SEGMENT a 5\n1) \"1\"\n2) \"6\"\n```\n";
    let (shown, printed) = replay(&Server::start(""), transcripts(page)[0]);
    assert_eq!(shown, ["1) \"1\"", "2) \"6\""]);
    assert_eq!(printed, ["1) \"1\"", "2) \"5\""]);
}

#[test]
fn client_snippets_come_from_the_programs_that_are_run() {
    let page = fs::read_to_string("docs/clients.md").unwrap();
    let sections: Vec<_> = page.split("\nFrom [").skip(1).collect();
    assert_eq!(sections.len(), 7);
    for section in sections {
        let link = section.split(['(', ')']).nth(1).unwrap();
        let program = fs::read_to_string(format!("docs/{link}")).unwrap();
        let snippet = section.split("```").nth(1).unwrap();
        for line in snippet.lines().skip(1) {
            assert!(program.contains(line.trim()), "{link} lacks {line}");
        }
    }
}
