//! Checks the manual: its links, and its `console` blocks, in which `> ` begins a command.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::harness::{Server, program};
use crate::runbooks::{blocks, pages};

/// Where the tutorial tells its reader to kill the server.
const CRASH: &str = "    kill -9 $(";

fn transcripts(text: &str) -> Vec<String> {
    let consoles = blocks(text).into_iter().filter(|it| it.0 == "console");
    consoles.map(|(_, body)| body).collect()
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
    let mut examples = 0;
    for (path, text) in pages() {
        let mut server = Server::new("").with_clock("2026-12-25T07:00:00Z").started();
        server.freeze_clock("2026-12-25 08:00:00");
        for (index, part) in text.split(CRASH).enumerate() {
            if index > 0 {
                server.crash_and_restart();
            }
            for transcript in transcripts(part) {
                let (shown, printed) = replay(&server, &transcript);
                assert_eq!(shown, printed, "{}:\n{transcript}", path.display());
                examples += 1;
            }
        }
    }
    assert!(examples >= 40, "only {examples} examples were found");
}

#[test]
fn a_wrong_example_is_noticed() {
    let page = "```console\n> IDGEN.SEGMENT a 5\n1) \"1\"\n2) \"6\"\n```\n";
    let (shown, printed) = replay(&Server::start(""), &transcripts(page)[0]);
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

/// The anchor that GitHub gives to a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    let kept = words
        .chars()
        .filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    kept.collect::<String>().replace(' ', "-")
}

/// The links of the page at `path` that lead to no file, or to no heading in their file.
fn broken_links<'a>(path: &Path, text: &'a str) -> Vec<&'a str> {
    let is_broken = |link: &&str| {
        let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
        let file = if file.is_empty() {
            path.into()
        } else {
            path.with_file_name(file)
        };
        if wanted.is_empty() {
            return !file.exists();
        }
        let target = fs::read_to_string(file).unwrap_or_default();
        !(target.lines()).any(|line| line.starts_with('#') && anchor(line) == wanted)
    };
    let links = text
        .split("](")
        .skip(1)
        .map(|rest| rest.split(')').next().unwrap());
    links
        .filter(|link| !link.contains("://"))
        .filter(is_broken)
        .collect()
}

#[test]
fn every_link_leads_somewhere() {
    let pages = pages();
    let broken = pages
        .iter()
        .map(|(path, text)| (path, broken_links(path, text)));
    let broken: Vec<_> = broken.filter(|(_, links)| !links.is_empty()).collect();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_broken_link_is_noticed() {
    let text =
        "[a](cli.md#import) [b](cli.md#export) [c](gone.md) [d](#1-start-a-server-with-idgen)";
    assert_eq!(
        broken_links(Path::new("docs/tutorial.md"), text),
        ["cli.md#export", "gone.md"]
    );
}
