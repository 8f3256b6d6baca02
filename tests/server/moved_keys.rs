//! A generator that RENAME, COPY, MOVE or SWAPDB has moved reaches the ledger under its new key and database, even if
//! no client calls it there.

use crate::harness::{Backend, Database, Pair, Server, wait_until};

/// Each command, with the database and the key that it puts the generator `old` into.
const MOVES: [(&str, u32, &str); 5] = [
    ("RENAME old new", 0, "new"),
    ("COPY old new", 0, "new"),
    ("COPY old new DB 3", 3, "new"),
    ("MOVE old 3", 3, "old"),
    ("SWAPDB 0 3", 3, "old"),
];

#[test]
fn a_moved_generator_survives_a_crash_right_after_the_reply() {
    for (command, db, key) in MOVES {
        let mut server = Server::start("");
        server.client().run_all(&["IDGEN.SEGMENT old 500", command]);
        server.crash_and_restart();
        let mut client = server.client();
        client.run(&format!("SELECT {db}"));
        assert!(client.scanned_names().contains(&key.into()), "{command}");
        assert_eq!(client.run(&format!("IDGEN.NEXT {key}")), "533", "{command}");
    }
}

#[test]
fn a_moved_generator_reaches_the_sql_ledger() {
    let database = Database::start(Backend::Postgres);
    for (index, (command, db, key)) in MOVES.into_iter().enumerate() {
        let mut server = Server::start(&format!(
            "{}idgen.ledger-table ids_{index}",
            database.config()
        ));
        server.client().run_all(&["IDGEN.SEGMENT old 500", command]);
        let row = format!("SELECT reserved FROM ids_{index} WHERE db = {db} AND name = '{key}'");
        wait_until(command, || database.sql(&row) == ["532"]);
        server.wipe_and_restart();
        let mut client = server.client();
        client.run(&format!("SELECT {db}"));
        assert_eq!(
            client.retry(&format!("IDGEN.NEXT {key}")),
            "533",
            "{command}"
        );
    }
}

#[test]
fn a_moved_generator_reaches_a_replica_and_drop_takes_its_key_away() {
    for (command, db, key) in MOVES {
        let pair = Pair::of(Server::start(""), Server::start(""));
        let (mut primary, mut replica) = (pair.primary.client(), pair.replica.client());
        primary.run_all(&["IDGEN.SEGMENT old 500", command, &format!("SELECT {db}")]);
        replica.run(&format!("SELECT {db}"));
        wait_until(command, || replica.scanned_names().contains(&key.into()));
        assert_eq!(primary.run(&format!("IDGEN.DROP {key}")), "1");
        primary.wait_for_replica();
        assert_eq!(replica.run(&format!("EXISTS {key}")), "0");
    }
}
