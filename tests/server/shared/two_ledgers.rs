//! Where the file and the database meet: the change-over, and the way back.

use crate::harness::{Backend, Database, Pair, Server, wait_until};

fn with_url(database: &Database) -> Server {
    Server::new(&database.config()).with_faulty_disk().started()
}

fn remove_url(server: &mut Server, database: &Database) {
    server.config = server.config.replace(&database.config(), "");
}

fn next(server: &Server) -> u64 {
    server.client().retry("IDGEN.NEXT plain").parse().unwrap()
}

#[test]
fn a_replica_with_a_url_syncs_before_a_primary_with_the_file_counts_on_it() {
    let database = Database::start(Backend::Postgres);
    let primary = Server::start(&format!("{}\nidgen.timeout-ms 60000", Pair::STRICT));
    let mut pair = Pair::of(primary, with_url(&database));
    let mut client = pair.primary.client();
    client.wait_for("idgen_failover", "covered");
    pair.replica.set_disk("slow");
    assert_eq!(client.retry("IDGEN.SEGMENT plain 11101"), "1 11101");
    pair.replica.kill();
    pair.primary.kill();
    pair.replica.set_disk("");
    pair.replica.launch();
    assert!(next(&pair.replica) > 11101);
}

#[test]
fn such_a_replica_holds_if_it_could_not_sync() {
    let database = Database::start(Backend::Postgres);
    let primary = Server::start(&format!("{}\nidgen.timeout-ms 60000", Pair::STRICT));
    let mut pair = Pair::of(primary, with_url(&database));
    pair.replica.set_disk("fail");
    assert_eq!(
        pair.primary.client().retry("IDGEN.SEGMENT plain 11101"),
        "1 11101"
    );
    assert_eq!(pair.replica.client().stat("in_doubt"), 1);
    let mark = || std::fs::read_to_string(pair.replica.path("idgen.ledger.doubt")).unwrap();
    wait_until("the doubt is on disk", || mark() == "counted on\n");
    pair.replica.kill();
    pair.replica.set_disk("");
    pair.replica.launch();
    (pair.replica.client()).refuses("IDGEN.NEXT plain", "TRYAGAIN", "in doubt");
}

#[test]
fn without_its_url_a_server_that_crashed_holds() {
    let database = Database::start(Backend::Postgres);
    let mut server = with_url(&database);
    server.client().retry("IDGEN.SEGMENT plain 100");
    server.set_disk("hang");
    server.client().retry("IDGEN.SEGMENT plain 100001");
    server
        .client()
        .wait_for("idgen_ledger_file_status", "stalled");
    assert_eq!(server.client().info("idgen_ledger_status"), "ok");
    server.kill();
    server.set_disk("");
    remove_url(&mut server, &database);
    let config = server.config.clone();
    for value in ["serve", "hold", "serve"] {
        server.config = format!("{config}idgen.on-lost-ledger {value}\n");
        server.launch();
        assert_eq!(server.client().stat("in_doubt"), 1);
        (server.client()).refuses(
            "IDGEN.NEXT plain",
            "TRYAGAIN",
            "in doubt, because it last ran with a ledger-url",
        );
        server.shut_down();
    }

    server.config = format!("{config}{}", database.config());
    server.launch();
    assert!(next(&server) > 100_101);
    assert_eq!(server.client().stat("in_doubt"), 0);
}

#[test]
fn after_a_clean_stop_it_goes_on_with_the_file_also_in_an_outage() {
    let mut database = Database::start(Backend::Postgres);
    let mut server = with_url(&database);
    server.client().retry("IDGEN.SEGMENT plain 100101");
    server.client().wait_for("idgen_ledger_status", "ok");
    database.kill();
    server.shut_down();
    remove_url(&mut server, &database);
    server.launch();
    assert_eq!(server.client().stat("in_doubt"), 0);
    assert!(next(&server) > 100_101);
}

#[test]
fn a_clean_stop_is_not_enough_for_a_replica_that_is_then_a_primary() {
    let database = Database::start(Backend::Postgres);
    let mut pair = Pair::start(&database.config());
    pair.link.stall();
    pair.primary.client().retry("IDGEN.SEGMENT plain 5000");
    pair.replica.shut_down();
    remove_url(&mut pair.replica, &database);
    pair.replica.launch();
    (pair.replica.client()).refuses("IDGEN.NEXT plain", "TRYAGAIN", "in doubt");
}
