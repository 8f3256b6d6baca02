//! Help, exit statuses, passwords, and `drop`.

use super::on_terminal;
use crate::harness::{CliOutput, Server, cli_command, free_port};

fn run_cli(url: &str, words: &[&str]) -> CliOutput {
    CliOutput::of(&mut cli_command(url, words), b"")
}

#[test]
fn each_command_has_help_with_an_example() {
    for command in ["doctor", "list", "import", "drop", "recover"] {
        for words in [&["--help"][..], &[command, "--help"]] {
            let help = run_cli("unused", words).success();
            let (_, examples) = help.split_once("Example").unwrap();
            assert!(examples.contains(&format!(" {command}")), "{help}");
        }
    }
}

#[test]
fn no_failure_prints_a_password() {
    let server = Server::start("");
    server
        .client()
        .run("ACL SETUSER operator on >right +@all ~*");
    let url = |port| format!("redis://operator:hunter2@127.0.0.1:{port}");
    let (wrong, closed) = (url(server.port), url(free_port()));
    for (url, words, status, cause) in [
        (&*wrong, &["list"][..], 1, "cannot connect"),
        (&closed, &["doctor"], 1, "cannot connect"),
        ("redis://:hunter2@[", &["list"], 2, "is not a URL"),
        ("operator:hunter2", &["list"], 2, "is not a URL"),
        (
            &server.url(),
            &["recover", "--from", &closed],
            1,
            "cannot connect",
        ),
        (
            &server.url(),
            &["recover", &closed],
            2,
            "unexpected argument",
        ),
        (&server.url(), &[&closed], 2, "unrecognized subcommand"),
        (&server.url(), &["import", &closed], 1, "cannot read"),
    ] {
        let output = run_cli(url, words);
        output.assert_fails(status, cause);
        assert!(!format!("{output:?}").contains("hunter2"), "{output:?}");
    }
}

#[test]
fn drop_erases_what_matches_and_leaves_keys_of_other_types() {
    let server = Server::start("idgen.incr-prefixes tenant:");
    let mut client = server.client();
    let names: [&[u8]; 5] = [
        b"tenant:7:a",
        b"tenant:7:\"a b'\\\n\xff",
        b"tenant:7:gone",
        b"tenant:7:hash",
        b"tenant:70:a",
    ];
    for name in names {
        client.call(&[b"INCR", name]).unwrap();
    }
    client.run_all(&[
        "DEL tenant:7:gone tenant:7:hash",
        "HSET tenant:7:hash field kept",
    ]);
    assert!(
        server
            .cli(&["list", "*hash"])
            .success()
            .contains("tenant:7:hash  1")
    );

    let refused = server.cli(&["drop", "tenant:7:*"]);
    refused.assert_fails(2, "--yes");
    refused.assert_fails(2, "matches 4 generators");
    refused.assert_fails(2, "their IDs can repeat");
    on_terminal(&server.url(), "drop 'tenant:7:*'", "n\n").assert_fails(1, "nothing was changed");
    assert_eq!(client.stat("generators"), 5);

    assert!(
        on_terminal(&server.url(), "drop 'tenant:7:*'", "y\n")
            .success()
            .contains("Dropped 4")
    );
    assert_eq!(client.scanned_names(), ["tenant:70:a"]);
    assert_eq!(
        [client.run("DBSIZE"), client.run("HGET tenant:7:hash field")],
        ["2", "kept"]
    );
    assert!(
        server
            .cli(&["drop", "tenant:7:*", "--yes"])
            .success()
            .starts_with("No generator")
    );
}

#[test]
fn progress_shows_on_a_terminal_only() {
    let server = Server::start("");
    let rows: String = (0..300)
        .map(|number| format!("g{number},{number}\n"))
        .collect();
    let piped = server.import(format!("name,last\n{rows}"));
    assert_eq!((piped.status, piped.stderr.as_str()), (0, ""));
    let shown = on_terminal(&server.url(), "list", "").success();
    assert!(
        shown.contains("Reading") && shown.contains("/300"),
        "{shown}"
    );
}
