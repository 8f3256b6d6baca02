//! Runs the manual: the `console` blocks, in which `> ` begins a command, and its recipes for the shell.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::harness::{Backend, Database, PASSWORD, Server, module_path, program, wait_until};

/// The block of code on a page of the manual that has this `text`.
pub fn recipe(page: &str, text: &str) -> String {
    let page = fs::read_to_string(format!("docs/{page}.md")).unwrap();
    let mut blocks = page.split("```").skip(1).step_by(2);
    let block = blocks.find(|block| block.contains(text)).unwrap();
    block.split_once('\n').unwrap().1.to_owned()
}

/// What `script` prints, with its redis-cli aimed at `server`.
pub fn in_shell(script: &str, server: &Server) -> String {
    let cli = format!("{} -p {}", program("redis-cli").display(), server.port);
    let run = Command::new("bash")
        .args(["-c", &script.replace("redis-cli", &cli)])
        .output();
    String::from_utf8(run.unwrap().stdout).unwrap()
}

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
    assert!(examples >= 14, "only {examples} examples were found");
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

#[test]
fn the_walk_through_of_sentinel() {
    let database = Database::start(Backend::Postgres);
    fs::write(database.path("password"), PASSWORD).unwrap();
    let url = database.url().replace(&format!(":{PASSWORD}"), "");
    let config = recipe("setting-up", "idgen.ledger-url")
        .replace(
            "/usr/local/lib/redis/modules/libidgen.so",
            module_path().to_str().unwrap(),
        )
        .replace("postgres://idgen@db.internal/ids", &url)
        .replace("/etc/redis/ledger-password", &database.path("password"));
    let [first, second] = [(); 2].map(|()| Server::new(&config).without_module().started());
    first.client().wait_for("idgen_ledger_status", "ok");
    let monitor = recipe("setting-up", "sentinel monitor");
    let sentinel = Server::sentinel(&monitor.replace("6379", &first.port.to_string()));
    sentinel.client().run("SENTINEL DEBUG INFO-PERIOD 200");
    let ports = [("6379", &first), ("6380", &second), ("26379", &sentinel)];
    let steps = recipe("setting-up", "SENTINEL FAILOVER");
    for step in steps.split("$ redis-cli ").skip(1) {
        let (line, shown) = step.split_once('\n').unwrap();
        let words = line.split(' ').map(|word| {
            let server = ports.iter().find(|it| it.0 == word);
            server.map_or(word.to_owned(), |it| it.1.port.to_string())
        });
        let line = format!("redis-cli --no-raw {}", words.collect::<Vec<_>>().join(" "));
        let mut printed = String::new();
        wait_until(&line, || {
            printed = in_shell(&line, &first);
            // A promotion closes every connection.
            let is_refused = ["NOGOODSLAVE", "READONLY", "LOADING", "yet to connect"]
                .iter()
                .any(|it| printed.contains(it));
            !is_refused && !printed.is_empty()
        });
        assert_eq!(printed.trim(), shown.trim(), "{line}");
    }
}

#[test]
fn recovery_in_bulk_resumes_only_if_every_name_is_raised() {
    let database = Database::start(Backend::Postgres);
    database.sql("CREATE TABLE invoices AS SELECT 't' || i % 300 AS tenant, i AS number FROM generate_series(1, 900) i");
    database.sql("INSERT INTO invoices VALUES (E'O''Neil \"\\\\n\\nFLUSHALL é', 77)");
    let psql = format!(
        "{} -h 127.0.0.1 -p {} -U postgres ids",
        crate::harness::postgres_program("psql").display(),
        database.port
    );
    let script = recipe("operations", "IDGEN.RESUME").replace("psql", &psql);
    let server = Server::start("idgen.on-lost-ledger hold");
    let mut client = server.client();
    client.run("HSET invoice:t5 in the-way");
    assert!(in_shell(&script, &server).contains("WRONGTYPE"));
    client.run("DEL invoice:t5");
    in_shell(&script.replace("FROM invoices", "FROM missing"), &server);
    assert_eq!(client.stat("in_doubt"), 1);

    assert_eq!(in_shell(&script, &server), "OK\nOK\n");
    assert_eq!(client.stat("generators"), 301);
    assert_eq!(client.run("IDGEN.NEXT invoice:t5"), "606");
    let odd = "invoice:O'Neil \"\\n\nFLUSHALL é".as_bytes();
    assert_eq!(
        client.call(&[b"IDGEN.NEXT", odd]),
        Ok(redis::Value::BulkString(b"78".into()))
    );
}

#[test]
fn a_mistaken_set_is_taken_back_and_repair_does_not_do_that() {
    let database = Database::start(Backend::Postgres);
    for ledger in [String::new(), database.config()] {
        let mut server = Server::start(&format!("idgen.incr-prefixes customer\n{ledger}"));
        let mut client = server.client();
        client.retry("INCR customer");
        client.run_all(&[
            "SET customer 9876540000",
            "SAVE",
            "IDGEN.REPAIR customer AFTER 5 SEQUENCE",
        ]);
        assert_eq!(client.run("INCR customer"), "9876540001");
        let (shown, printed) = replay(&server, &recipe("operations", "MULTI"));
        assert_eq!(shown, printed);
        assert_eq!(client.run("INCR customer"), "987656");
        client.run("SAVE");
        server.restart();
        assert_eq!(server.client().retry("INCR customer"), "987657");
    }
}
