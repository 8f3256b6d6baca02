//! Two primaries share an SQL ledger whose table loses commits, is dropped, or is copied.

use super::{next, ready, set_url, two_primaries};
use crate::harness::{Backend, Database, Issued, Proxy, Server, wait_until};

on_each_database!(
    no_id_repeats_when_a_standby_that_lags_is_promoted,
    no_id_repeats_when_an_older_dump_is_restored,
    no_id_repeats_when_the_table_is_lost_and_one_primary_is_resumed,
    a_dump_in_a_new_database_is_refused_after_a_restart,
    a_new_proxy_and_then_a_failover_behind_it_are_accepted_after_a_restart,
);

const TENANTS: usize = 300;

fn take_for_each_tenant(server: &Server, issued: &mut Issued) {
    let mut client = server.client();
    for tenant in 0..TENANTS {
        let command = format!("IDGEN.SEGMENT tenant{tenant} 100");
        issued.record(&command, &client.retry(&command));
    }
}

/// Lets the second primary make the last reservations, and freezes it while `lose_commits` takes them out of the table.
/// The first primary must not reserve IDs until the second has written its reservations back.
fn assert_first_primary_waits_for_second(
    servers: &[Server; 2],
    mut issued: Issued,
    lose_commits: impl FnOnce(),
) {
    let [first, second] = servers;
    take_for_each_tenant(second, &mut issued);
    let mut client = first.client();
    client.run("IDGEN.SEGMENT busy 1");
    second.while_frozen(|| {
        lose_commits();
        wait_until("the first primary waits", || {
            client
                .run("IDGEN.DOCTOR")
                .contains("1 other primaries have written back")
        });
        assert_eq!(client.info("idgen_ledger_status"), "refilling");
        let script = "EVAL \"return redis.call('IDGEN.SEGMENT', KEYS[1], 100)\" 1 tenant0";
        for command in ["IDGEN.SEGMENT tenant0 100", script] {
            client.refuses(command, "TRYAGAIN", "other primaries");
        }
    });
    take_for_each_tenant(first, &mut issued);
    issued.assert_unique();
    assert!(!first.log().contains("in vain"));
}

fn no_id_repeats_when_a_standby_that_lags_is_promoted(backend: Backend) {
    let [mut primary, standby] = [(); 2].map(|()| Database::start(backend));
    let proxy = Proxy::to(primary.port);
    let servers = two_primaries(&format!("idgen.ledger-url {}", primary.url_at(proxy.port)));
    let mut issued = Issued::default();
    take_for_each_tenant(&servers[0], &mut issued);
    standby.copy_from(&primary);
    assert_first_primary_waits_for_second(&servers, issued, || {
        proxy.lead_to(standby.port);
        primary.kill();
    });
}

fn no_id_repeats_when_an_older_dump_is_restored(backend: Backend) {
    let database = Database::start(backend);
    let servers = two_primaries(&database.config());
    let mut issued = Issued::default();
    take_for_each_tenant(&servers[0], &mut issued);
    database.dump();
    assert_first_primary_waits_for_second(&servers, issued, || database.restore_dump());
}

fn no_id_repeats_when_the_table_is_lost_and_one_primary_is_resumed(backend: Backend) {
    let database = Database::start(backend);
    let servers = two_primaries(&database.config());
    assert_first_primary_waits_for_second(&servers, Issued::default(), || {
        database.sql("DROP TABLE idgen_ledger");
        servers[0].assert_in_doubt("table is missing");
        servers[0]
            .client()
            .refuses("IDGEN.RESUME", "TRYAGAIN", "the ledger's database");
    });
}

#[test]
fn a_primary_that_has_died_is_waited_for_only_once() {
    let mut database = Database::start(Backend::Postgres);
    let [survivor, mut dead] = two_primaries(&database.config());
    let mut client = survivor.client();
    client.run("IDGEN.SEGMENT busy 1");
    dead.kill();
    database.relaunch_with("");
    wait_until("the survivor waits", || {
        client.run("IDGEN.DOCTOR").contains("written back")
    });
    assert_eq!(client.run("IDGEN.NEXT busy"), "2");
    assert_eq!(client.retry("IDGEN.SEGMENT new 1"), "1 1");
    assert!(
        survivor
            .log()
            .contains("waited in vain for 1 other primaries")
    );
    assert_eq!(client.stat("other_primaries"), 0);
}

fn a_dump_in_a_new_database_is_refused_after_a_restart(backend: Backend) {
    let [old, new] = [(); 2].map(|()| Database::start(backend));
    let [mut moved, mut other] = two_primaries(&old.config());
    moved.client().run("IDGEN.SEGMENT a 5");
    new.copy_from(&old);
    moved.config = new.config();
    moved.restart();
    moved.assert_in_doubt("a copy of its ledger table");
    assert_eq!(moved.client().info("idgen_ledger_status"), "failing");

    // If every server was stopped before the dump, RESUME on one server ends the doubt for all of them.
    let mut issued = Issued::default();
    take_for_each_tenant(&other, &mut issued);
    other.shut_down();
    new.copy_from(&old);
    moved.client().retry("IDGEN.RESUME");
    other.config = new.config();
    other.launch();
    for server in [&moved, &other] {
        take_for_each_tenant(server, &mut issued);
    }
    issued.assert_unique();
    assert!(!other.log().contains("in doubt"));
}

fn a_new_proxy_and_then_a_failover_behind_it_are_accepted_after_a_restart(backend: Backend) {
    let [primary, standby] = [(); 2].map(|()| Database::start(backend));
    let mut server = ready(&primary.config());
    let proxy = Proxy::to(primary.port);
    server.config = format!("idgen.ledger-url {}", primary.url_at(proxy.port));
    server.restart();
    assert_eq!(server.client().retry("IDGEN.SEGMENT a 1"), "1 1");
    server.shut_down();
    standby.copy_from(&primary);
    proxy.lead_to(standby.port);
    server.launch();
    assert_eq!(next(&mut server.client(), "a"), 2);
    set_url(&server, &standby.url());
    server.client().wait_for("idgen_ledger_status", "ok");
    assert!(!server.log().contains("in doubt"));
}

#[test]
fn a_hung_statement_is_not_killed_on_another_database_server() {
    let [old, new] = [(); 2].map(|()| Database::start(Backend::Mysql));
    let proxy = Proxy::to(old.port);
    // The module kills a hung statement by its connection ID. If the address has moved to another server, that ID can
    // be a stranger's session. To set that up, the module's connection needs an ID that the new server has not given
    // out yet.
    let next_id = |it: &Database| {
        it.sql("SELECT CAST(CONNECTION_ID() AS CHAR)")[0]
            .parse::<u32>()
            .unwrap()
    };
    let used = next_id(&new);
    while next_id(&old) < used {}
    let server = ready(&format!("idgen.ledger-url {}", old.url_at(proxy.port)));
    let own = old.mysql_connections("");
    let mut stranger = std::iter::repeat_with(|| new.session_of_the_modules_user())
        .take(100)
        .find_map(|mut it| (it.run("SELECT CAST(CONNECTION_ID() AS CHAR)") == own).then_some(it))
        .unwrap();
    proxy.lead_to(new.port);
    old.while_frozen(|| server.assert_in_doubt("table is missing"));
    assert_eq!(stranger.run("SELECT 'alive'"), ["alive"]);
}
