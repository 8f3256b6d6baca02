//! IDs as codes: ALPHABET, `{id}`, `{check}` and SCRAMBLE.

use std::collections::HashSet;

use crate::harness::{Backend, Database, Server};

const SECRET: &str = "correct-horse-battery";

fn create_ticket() -> String {
    format!(
        "IDGEN.CREATE ticket SEQUENCE FORMAT T-{{seq:7}}{{check}} ALPHABET BASE32 SCRAMBLE {SECRET}"
    )
}

#[test]
fn each_alphabet_writes_ids_and_reads_them_back() {
    let server = Server::start("");
    let mut client = server.client();
    for (alphabet, id, typed) in [
        ("decimal", "N-1048607", "N-1048607"),
        ("HEX", "N-010001F", "n-010001f"),
        ("BASE32", "N-001000Z", "N-oOl000z"),
        ("BASE36", "N-000MH3Z", "N-000mh3z"),
        ("BASE62", "N-0004On1", "N-0004On1"),
    ] {
        let run = |client: &mut crate::harness::Client, command: &str| {
            client.run(&command.replace('_', alphabet))
        };
        run(
            &mut client,
            "IDGEN.CREATE _ SEQUENCE START 1048607 FORMAT N-{seq:7} ALPHABET _",
        );
        assert_eq!(run(&mut client, "IDGEN.NEXT _"), id);
        assert_eq!(
            run(&mut client, &format!("IDGEN.DECODE _ {typed}")),
            "seq 1048607"
        );
        run(&mut client, "IDGEN.ADVANCE _ N-2000000");
        assert_eq!(run(&mut client, "IDGEN.NEXT _"), "N-2000001");
        run(&mut client, "IDGEN.ALTER _ FORMAT N-{seq:8}");
        assert_eq!(run(&mut client, "IDGEN.NEXT _"), "N-02000002");
    }
}

#[test]
fn a_padded_id_sorts_as_text_and_has_bounds() {
    let server = Server::new("").with_clock("2026-12-25T12:00:00Z").started();
    let mut client = server.client();
    for kind in ["TIMESTAMP", "SNOWFLAKE"] {
        client.run(&format!(
            "IDGEN.CREATE {kind} {kind} FORMAT o_{{id:13}}{{check}} ALPHABET BASE32"
        ));
        let reply = client.run(&format!("IDGEN.NEXT {kind} COUNT 5000"));
        let ids: Vec<_> = reply.split(' ').collect();
        let bounds = client.run(&format!("IDGEN.BOUNDS {kind} 2026-12-25 2026-12-25"));
        let (low, high) = bounds.split_once(' ').unwrap();
        assert!(
            [&[low], &ids[..], &[high]]
                .concat()
                .is_sorted_by(|a, b| a < b)
        );
        assert!(
            client.map(&format!("IDGEN.DECODE {kind} {}", ids[0]))["time"]
                .starts_with("2026-12-25T12:00")
        );
        assert_eq!(client.map(&format!("IDGEN.INFO {kind}"))["last"], ids[4999]);
        client.run(&format!("IDGEN.ADVANCE {kind} {}", ids[0]));
    }
}

#[test]
fn what_cannot_work_is_refused_with_the_reason() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        &create_ticket(),
        "IDGEN.CREATE card SEQUENCE START 7992739871 FORMAT {seq}{check}",
    ]);
    assert_eq!(client.run("IDGEN.NEXT card"), "79927398713");
    let code = client.run("IDGEN.NEXT ticket");
    for (command, cause) in [
        ("DECODE card 79927398813", "fails its check"),
        ("ADVANCE card 99927398713", "fails its check"),
        ("SEGMENT ticket 5", "no segments"),
        ("NEXT ticket COUNT 1001", "1000 at most"),
        (&format!("ADVANCE ticket {code}"), "give SEQ n or BY n"),
        ("BOUNDS ticket 2026-01-01 2026-12-31", "show no time"),
        ("ALTER ticket FORMAT T-{seq:8}", "cannot tell"),
        (
            &create_ticket()[6..].replace("horse", "zebra"),
            "another secret",
        ),
        (
            "CREATE new SEQUENCE FORMAT {seq:6} SCRAMBLE short",
            "16 to 1024 bytes",
        ),
        (
            &format!("CREATE new SEQUENCE FORMAT {{seq:5}} SCRAMBLE {SECRET}"),
            "{seq:6} or wider",
        ),
        (
            &format!("CREATE new SEQUENCE FORMAT {{seq}} SCRAMBLE {SECRET}"),
            "{seq:6} or wider",
        ),
        ("CREATE new SEQUENCE ALPHABET HEX", "needs a FORMAT"),
        (
            "CREATE new SEQUENCE FORMAT {seq} ALPHABET BASE64",
            "use DECIMAL, HEX, BASE32",
        ),
        ("CREATE new SEQUENCE FORMAT {check}{seq}", "must come after"),
        ("CREATE new SEQUENCE FORMAT {id}", "takes {seq}"),
        (
            "CREATE new SNOWFLAKE FORMAT {id:12} ALPHABET BASE32",
            "write {id:13}",
        ),
    ] {
        client.refuses(&format!("IDGEN.{command}"), "ERR", cause);
    }
    client.run_all(&["IDGEN.ADVANCE ticket SEQ 500", "IDGEN.ADVANCE ticket BY 10"]);
    client.run("IDGEN.ALTER ticket FORMAT T-{seq:8}{check}");
    let longer = client.run("IDGEN.NEXT ticket");
    assert_eq!(
        [code, longer].map(|id| client.run(&format!("IDGEN.DECODE ticket {id}"))),
        ["seq 1", "seq 511"]
    );
}

#[test]
fn the_secret_shows_nowhere() {
    let server = Server::start("slowlog-log-slower-than 0\nloglevel debug");
    let (mut client, mut monitor) = (server.client(), server.client());
    monitor.run("MONITOR");
    let mut shown = String::new();
    for command in [
        create_ticket(),
        create_ticket().replace("ticket", "other") + " START",
        format!("IDGEN.CREATE new TIMESTAMP SCRAMBLE {SECRET}"),
        format!("IDGEN.CREATE new SEQUENCE FORMAT SCRAMBLE {SECRET}"),
        format!("IDGEN.CREATE new SEQUENCE SCRAMBLE with-a-space-in-it {SECRET}"),
        format!("IDGEN.REPAIR ticket AFTER 5 SEQUENCE scramble {SECRET}"),
        format!("IDGEN.ALTER ticket SCRAMBLE {SECRET}"),
        "IDGEN.CREATE ticket SEQUENCE".into(),
        "IDGEN.INFO ticket".into(),
        "SLOWLOG GET 100".into(),
    ] {
        client.send(&command);
        shown += &client.receive_text();
    }
    client.run("ECHO end");
    while !shown.ends_with("\"end\"") {
        shown += &monitor.receive_text();
    }
    assert!(shown.contains("(redacted)") && shown.contains("(hidden)"));
    assert!(!(shown + &server.log()).contains(SECRET));
}

#[test]
fn scrambled_codes_never_repeat_under_either_ledger() {
    let database = Database::start(Backend::Postgres);
    for (config, fault) in [
        (String::new(), Server::crash_and_restart as fn(&mut _)),
        (database.config(), Server::wipe_and_restart),
    ] {
        let (mut server, mut codes) = (Server::start(&config), HashSet::new());
        server.client().retry(&create_ticket());
        for _ in 0..4 {
            codes.extend(
                server
                    .client()
                    .retry("IDGEN.NEXT ticket COUNT 1000")
                    .split(' ')
                    .map(String::from),
            );
            fault(&mut server);
        }
        assert_eq!(codes.len(), 4000);
        assert!(
            codes
                .iter()
                .all(|code| code.len() == 10 && code.starts_with("T-"))
        );
    }
}
