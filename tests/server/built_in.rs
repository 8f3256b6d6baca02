//! idgen's commands have what the server's built-in commands have: docs, key specs, ACL categories, keyspace
//! notifications, INFO fields and a SCAN.

use crate::harness::Server;

const WRITING: [&str; 10] = [
    "rewind a from 9 to 5",
    "incr a",
    "incrby a 2",
    "alter a retain 5",
    "repair a after 5 sequence",
    "next a",
    "segment a 5",
    "create a sequence",
    "advance a 5",
    "drop a",
];
const READING: [&str; 6] = [
    "get a",
    "peek a",
    "info a",
    "count a",
    "decode a 5",
    "bounds a 0 0",
];

fn full_name(command: &str) -> String {
    format!("idgen.{}", command.split(' ').next().unwrap())
}

#[test]
fn commands_have_docs_keys_and_flags() {
    let server = Server::start("");
    let mut client = server.client();
    for (commands, flag, access) in [
        (&WRITING[..], "write", "RW"),
        (&READING[..], "readonly", "RO"),
    ] {
        for command in commands {
            let docs = client.run(&format!("COMMAND DOCS {}", full_name(command)));
            assert!(
                docs.contains("summary") && docs.contains("arguments name key type key"),
                "{docs}"
            );
            assert!(
                client
                    .run(&format!("COMMAND INFO {}", full_name(command)))
                    .contains(flag)
            );
            assert!(
                client
                    .run(&format!("COMMAND GETKEYSANDFLAGS idgen.{command}"))
                    .starts_with(&format!("a {access}"))
            );
        }
    }
    let docs = client.run("COMMAND DOCS idgen.create");
    for token in "TIMESTAMP EPOCH NODEBITS SEQUENCE START INCREMENT MAX FORMAT RESET DAILY ADOPT SNOWFLAKE TICK BITS TZ RESERVE RETAIN WEEKLY YEARSTART ALPHABET BASE32 SCRAMBLE".split(' ') {
        assert!(docs.contains(&format!("token {token}")), "{token}");
    }
}

#[test]
fn module_list_has_the_version_of_the_package() {
    let parts = env!("CARGO_PKG_VERSION")
        .split('.')
        .map(|part| part.parse::<u32>().unwrap());
    let version = parts.fold(0, |version, part| version * 100 + part);
    assert!(
        Server::start("")
            .client()
            .run("MODULE LIST")
            .contains(&format!("name idgen ver {version} "))
    );
}

#[test]
fn a_user_without_write_can_only_read() {
    let server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.CREATE a SNOWFLAKE EPOCH 0");
    // Redis 7.0 gives a module's commands no ACL categories. There, a read-only key pattern has the same effect.
    let is_redis_7_0 = client.info("redis_version").starts_with("7.0.");
    let rules = if is_redis_7_0 {
        "%R~a +@all"
    } else {
        "~a +@all -@write"
    };
    client.run(&format!("ACL SETUSER reader on >secret {rules}"));
    client.run("AUTH reader secret");
    for command in WRITING.iter().chain(&["merge a x", "info other-key"]) {
        client.refuses(&format!("idgen.{command}"), "NOPERM", "");
    }
    READING[1..]
        .iter()
        .for_each(|command| _ = client.run(&format!("idgen.{command}")));
    if !is_redis_7_0 {
        client.refuses("IDGEN.RESUME", "NOPERM", "");
        let mut admin = server.client();
        admin.run("ACL SETUSER careful on ~* +@all -@dangerous");
        for command in [
            "drop a",
            "repair a after 5 sequence",
            "resume",
            "alter a max 5",
        ] {
            let result = admin.run(&format!("ACL DRYRUN careful idgen.{command}"));
            assert_eq!(result == "OK", command.starts_with("alter"), "{command}");
        }
    }
}

#[test]
fn changes_are_notified_and_repeats_are_not() {
    let server = Server::start("notify-keyspace-events Kd");
    let (mut client, mut listener) = (server.client(), server.client());
    listener.run("SUBSCRIBE __keyspace@0__:a");
    for command in [
        "CREATE a SEQUENCE",
        "ADVANCE a 5",
        "ALTER a MAX 99",
        "DROP a",
        "NEXT a",
        "DROP a",
    ] {
        client.run(&format!("IDGEN.{command}"));
        client.run(&format!("IDGEN.{command}"));
    }
    for event in ["create", "advance", "alter", "drop", "create", "drop"] {
        assert_eq!(
            listener.receive_text(),
            format!("message __keyspace@0__:a idgen.{event}")
        );
    }
}

#[test]
fn info_counts_what_happened() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.SEGMENT a 500",
        "IDGEN.NEXT a",
        "IDGEN.CREATE b SEQUENCE MAX 1",
        "IDGEN.NEXT c",
        "IDGEN.DROP c",
        "SET text x",
    ]);
    for line in [
        "IDGEN.SEGMENT b 2",
        "IDGEN.NEXT text",
        "IDGEN.NEXT text",
        "IDGEN.NEXT a COUNT 0",
    ] {
        client.try_run(line).unwrap_err();
    }
    let info = client.run("INFO idgen");
    for field in [
        "generators:2",
        "dropped_names:1",
        "ids_issued:502",
        "reservations:2",
        "held_replies:4",
        "held_replies_now:0",
        "timeouts:0",
        "refused_exhausted:1",
        "refused_wrongtype:2",
        "refused_invalid:1",
        "refused_ledger:0",
        "ledger_status:ok",
        "ledger_commits:4",
    ] {
        assert!(
            info.contains(&format!("idgen_{field}\r\n")),
            "{field} in {info}"
        );
    }
    assert_eq!(
        client.stat("ledger_bytes"),
        server.path("idgen.ledger").metadata().unwrap().len()
    );
    assert!(
        client
            .stat("ledger_last_sync_unix_ms")
            .abs_diff(client.unix_time() as u64 * 1000)
            < 60_000
    );
}

#[test]
fn scan_lists_every_generator_whether_or_not_its_key_exists() {
    let server = Server::start("");
    let mut client = server.client();
    (0..25).for_each(|index| _ = client.run(&format!("IDGEN.NEXT n{index}")));
    client.run_all(&[
        "DEL n3",
        "IDGEN.DROP n24",
        "SELECT 1",
        "IDGEN.NEXT elsewhere",
        "SELECT 0",
    ]);
    let (mut cursor, mut names) = ("0".to_owned(), Vec::new());
    for is_last in [false, false, true] {
        let reply = client.run(&format!("IDGEN.SCAN {cursor} COUNT 10"));
        let mut words = reply.split(' ').map(String::from);
        cursor = words.next().unwrap();
        names.extend(words);
        assert_eq!(cursor == "0", is_last);
    }
    assert_eq!(
        names,
        (0..24).map(|index| format!("n{index}")).collect::<Vec<_>>()
    );
}

#[test]
fn scan_matches_patterns_as_the_servers_own_scan_does() {
    let server = Server::start("");
    let mut client = server.client();
    for name in ["a", "ab", "abc", "b:1", "b:2", "b:x", "*", "a]", "-"] {
        client.run(&format!("IDGEN.NEXT {name}"));
    }
    for pattern in [
        "*", "a*", "?", "*b*", "b:[0-9]", "b:[^1]", "b:[2-1]", r"\*", r"a[\]]", "[a-]", "[", "A",
    ] {
        let [ours, theirs] = ["IDGEN.SCAN", "SCAN"].map(|command| {
            let reply = client.run(&format!("{command} 0 MATCH {pattern} COUNT 100"));
            reply
                .split(' ')
                .map(String::from)
                .collect::<std::collections::BTreeSet<_>>()
        });
        assert_eq!(ours, theirs, "{pattern}");
    }
}
