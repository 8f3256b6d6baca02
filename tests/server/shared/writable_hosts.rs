//! A URL that lists several hosts, of which more than one takes writes.

use super::{assert_refuses, next, ready, set_url};
use crate::harness::{Backend, Database, Proxy, Server};

on_each_database!(
    two_writable_hosts_are_refused_until_one_is_read_only,
    two_ways_to_one_server_count_as_one_host,
);

const CAUSE: &str = "different servers that take writes";

fn url_with(database: &Database, second_port: u16) -> String {
    database
        .url()
        .replace("/ids", &format!(",127.0.0.1:{second_port}/ids"))
}

fn two_writable_hosts_are_refused_until_one_is_read_only(backend: Backend) {
    let [mut primary, replica] = [(); 2].map(|()| Database::start(backend));
    ready(&primary.config()).client().run("IDGEN.SEGMENT a 1");
    replica.copy_from(&primary);
    let url =
        url_with(&primary, replica.port) + backend.pick("?target_session_attrs=read-write", "");
    let server = Server::start(&format!("idgen.ledger-url {url}"));
    assert_refuses(&server, CAUSE);
    assert_refuses(
        &server,
        &format!("127.0.0.1:{} and 127.0.0.1:{}", primary.port, replica.port),
    );
    assert_eq!(server.client().stat("reservations"), 0);

    // While the primary database restarts, the replica is the only host that takes writes. The server must not use it.
    primary.kill();
    server.client().refuses("IDGEN.NEXT a", "TRYAGAIN", "");
    primary.launch();
    replica.set_read_only(true);
    assert!(next(&mut server.client(), "a") > 1);
    assert_eq!(
        replica.sql("SELECT reserved FROM idgen_ledger WHERE name = 'a'"),
        ["33"]
    );

    replica.set_read_only(false);
    assert_refuses(&server, "accept_several_writers");
    set_url(
        &server,
        &format!(
            "{}?accept_several_writers=true",
            url_with(&primary, replica.port)
        ),
    );
    server.client().wait_for("idgen_ledger_status", "ok");
    server.client().run("IDGEN.NEXT unseen");
}

fn two_ways_to_one_server_count_as_one_host(backend: Backend) {
    let database = Database::start(backend);
    let proxy = Proxy::to(database.port);
    let server = ready(&format!(
        "idgen.ledger-url {}",
        url_with(&database, proxy.port)
    ));
    assert_eq!(server.client().run("IDGEN.SEGMENT a 1"), "1 1");
    assert!(!server.log().contains(CAUSE));
}
