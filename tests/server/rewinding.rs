//! IDGEN.REWIND takes back a mistaken ADVANCE or SET, either completely or not at all.

use std::fs;

use crate::harness::{Backend, Database, Pair, Server, wait_until};

const REWIND: &str = "IDGEN.REWIND customer FROM 9876540000 TO 987654";

#[test]
fn a_mistaken_set_is_taken_back_under_each_ledger() {
    for backend in [None, Some(Backend::Postgres), Some(Backend::Mysql)] {
        let database = backend.map(Database::start);
        let ledger = database.as_ref().map(Database::config).unwrap_or_default();
        let mut server = Server::start(&format!(
            "idgen.incr-prefixes customer\nappendonly yes\n{ledger}"
        ));
        let mut client = server.client();
        client.retry("INCRBY customer 987654");
        assert_eq!(client.run(REWIND), "0");
        client.run_all(&["SET customer 9876540000 EX 5000", "INCR customer"]);
        client.run("IDGEN.REPAIR customer AFTER 5 SEQUENCE");
        assert_eq!(client.run("GET customer"), "9876540001");

        assert_eq!(client.run(REWIND), "1");
        assert_eq!(client.run("MGET customer"), "987654");
        assert!(client.number("TTL customer") > 4000);
        assert_eq!(client.run("IDGEN.COUNT customer"), "987655");
        server.crash_and_restart();
        assert_eq!(server.client().retry("INCR customer"), "987655");
    }
}

#[test]
fn the_same_command_never_rewinds_twice() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.CREATE customer SEQUENCE RESERVE 7");
    let arguments = client.map("IDGEN.INFO customer")["arguments"].clone();
    client.run("IDGEN.ADVANCE customer 9876540000");
    assert_eq!(client.run(REWIND), "1");
    // Suppose that the generator has since reached FROM again, this time with IDs that are in use.
    client.run("IDGEN.ADVANCE customer 9876540000");
    server.crash_and_restart();
    let mut client = server.client();
    assert_eq!(
        client.run("idgen.rewind customer to 0987654 from 9876540000"),
        "0"
    );
    assert_eq!(client.run("IDGEN.NEXT customer"), "9876540001");
    assert_eq!(
        client.run("IDGEN.REWIND customer FROM 9876540001 TO 987654"),
        "1"
    );
    assert_eq!(client.map("IDGEN.INFO customer")["arguments"], arguments);
}

#[test]
fn an_older_rdb_or_dump_does_not_undo_a_rewind() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run_all(&["IDGEN.ADVANCE customer 9876540000 AS SEQUENCE", "SAVE"]);
    let (old_rdb, dump) = (
        fs::read(server.path("dump.rdb")).unwrap(),
        client.dump("customer"),
    );
    client.run(REWIND);
    client.restore("customer", &dump).unwrap();
    server.kill();
    fs::write(server.path("dump.rdb"), old_rdb).unwrap();
    server.launch();
    assert_eq!(server.client().run("IDGEN.NEXT customer"), "987655");
}

#[test]
fn a_replica_follows_a_rewind_and_refuses_one_in_doubt() {
    let pair = Pair::start("idgen.incr-prefixes customer");
    let mut client = pair.primary.client();
    client.run("SET customer 9876540000");
    assert_eq!(client.run(REWIND), "1");
    client.wait_for_replica();
    let mut replica = pair.replica.client();
    assert_eq!(replica.run("GET customer"), "987654");
    replica.run("REPLICAOF NO ONE");
    replica.refuses(
        "IDGEN.REWIND customer FROM 500 TO 5",
        "TRYAGAIN",
        "in doubt",
    );
    replica.run("IDGEN.RESUME");
    assert_eq!(replica.run("INCR customer"), "987655");
}

#[test]
fn another_primary_goes_back_too() {
    let database = Database::start(Backend::Postgres);
    let config = format!("idgen.incr-prefixes customer\n{}", database.config());
    let [first, second] = [(); 2].map(|()| Server::start(&config));
    first.client().retry("INCR customer");
    second.client().retry("INCR customer");
    first.client().run("IDGEN.ADVANCE customer 9876540000");
    let second_holds =
        |number: &str| wait_until(number, || second.client().run("MGET customer") == number);
    second_holds("9876540000");
    assert_eq!(first.client().run(REWIND), "1");
    second_holds("987654");
    assert_eq!(second.client().run("INCR customer"), "987655");
}

#[test]
fn on_a_disk_that_hangs_a_rewind_happens_completely_or_not_at_all() {
    let mut server = Server::new("idgen.timeout-ms 100")
        .with_faulty_disk()
        .started();
    server
        .client()
        .retry("IDGEN.ADVANCE customer 9876540000 AS SEQUENCE");
    server.set_disk("hang");
    server.client().refuses(REWIND, "TRYAGAIN", "");
    server.kill();
    server.set_disk("works");
    server.launch();
    let next = server.client().retry("IDGEN.NEXT customer");
    assert!(["987655", "9876540001"].contains(&next.as_str()), "{next}");
}

#[test]
fn a_rewind_stays_within_one_period_and_needs_ids_that_have_an_order() {
    let server = Server::new("").with_clock("2026-12-25T08:00:00Z").started();
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.ADVANCE daily 20261225-900 AS SEQUENCE FORMAT {yyyy}{MM}{dd}-{seq} RESET DAILY",
        "IDGEN.CREATE flake SNOWFLAKE",
        "IDGEN.CREATE code SEQUENCE FORMAT {seq:7} SCRAMBLE a-secret-for-the-tests",
    ]);
    for (command, cause) in [
        ("daily FROM 20261225-900 TO 20261225-900", "is not lower"),
        ("daily FROM 20261225-9 TO 20261225-900", "is not lower"),
        ("daily FROM 20261225-900 TO 20261224-5", "different periods"),
        ("daily FROM 20261224-900 TO 20261224-5", "has ended"),
        ("daily FROM 900 TO 5", "does not match"),
        ("daily FROM 20261225-900 FROM 20261225-5", "twice"),
        ("flake FROM 900 TO 5", "IDGEN.REPAIR"),
        ("code FROM 0000900 TO 0000005", "scrambled"),
        ("unknown FROM 900 TO 5", "no such generator"),
    ] {
        client.refuses(&format!("IDGEN.REWIND {command}"), "ERR", cause);
    }
    assert_eq!(
        client.run("IDGEN.REWIND daily FROM 20261225-901 TO 20261225-5"),
        "0"
    );
    assert_eq!(
        client.run("IDGEN.REWIND daily FROM 20261225-900 TO 20261225-5"),
        "1"
    );
    assert_eq!(client.run("IDGEN.NEXT daily"), "20261225-6");

    let good = client.number("IDGEN.NEXT stamp");
    let mistake = good + (7200 << 32) + 5000;
    client.run(&format!("IDGEN.ADVANCE stamp {mistake}"));
    assert_eq!(
        client.run(&format!("IDGEN.REWIND stamp FROM {mistake} TO {good}")),
        "1"
    );
    assert!((good + 1..good + (600 << 32)).contains(&client.number("IDGEN.NEXT stamp")));
}
