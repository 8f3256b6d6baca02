//! A move of the ledger that cannot begin, or is interrupted.

use super::{next, ready, set_url, two_primaries};
use crate::harness::{Backend, Database, PASSWORD, Proxy, Server, wait_until};

on_each_database!(
    a_new_database_that_cannot_be_written_leaves_the_old_table_in_service,
    a_damaged_row_stops_only_its_own_generator,
    a_move_goes_on_after_its_connection_has_dropped,
    a_move_goes_on_after_a_crash,
);

#[track_caller]
fn assert_cannot_begin(servers: &[Server; 2], cause: &str) {
    let mut client = servers[0].client();
    wait_until(cause, || {
        let findings = client.run("IDGEN.DOCTOR");
        findings.contains("the old table stays in service") && findings.contains(cause)
    });
    assert_eq!(client.info("idgen_ledger_status"), "failing");
    for server in servers {
        server.client().run("IDGEN.SEGMENT healthy 100000");
        assert!(!server.log().contains("in doubt"));
    }
}

fn a_new_database_that_cannot_be_written_leaves_the_old_table_in_service(backend: Backend) {
    let [old, new] = [(); 2].map(|()| Database::start(backend));
    let servers = two_primaries(&old.config());
    let create = backend.pick("CREATE ON SCHEMA public", "CREATE ON ids.*");
    new.sql(&format!("REVOKE {create} FROM idgen"));
    set_url(&servers[0], &new.url());
    assert_cannot_begin(&servers, "denied");
    new.set_read_only(true);
    new.sql(&format!("GRANT {create} TO idgen"));
    assert_cannot_begin(&servers, "read-only");
    new.set_read_only(false);
    servers[0].client().wait_for("idgen_ledger_status", "ok");
    servers[1].assert_in_doubt("has been retired");
    assert!(next(&mut ready(&new.config()).client(), "healthy") > 400_000);
}

fn a_damaged_row_stops_only_its_own_generator(backend: Backend) {
    let database = Database::start(backend);
    let servers = two_primaries(&database.config());
    servers[1]
        .client()
        .run_all(&["IDGEN.SEGMENT hurt 5000", "IDGEN.SEGMENT unmet 5000"]);
    database.sql(&format!(
        "UPDATE idgen_ledger SET record = {} WHERE name = 'hurt'",
        database.bytes("05ff")
    ));
    set_url(&servers[0], "");
    assert_cannot_begin(&servers, "the row of 'hurt' in Redis database 0 is damaged");
    let mut client = servers[0].client();
    client.refuses(
        "IDGEN.NEXT hurt",
        "ERR",
        "row in the SQL ledger cannot be read",
    );
    database.sql("DELETE FROM idgen_ledger WHERE name = 'hurt'");
    client.wait_for("idgen_ledger_status", "ok");
    assert!(next(&mut client, "unmet") > 5000);
}

/// Begins a move to `url`, and stalls the link to the old database once the old table has been retired. The server has
/// not read the table by then, and only that table knows the generator `unmet`.
fn move_halfway(old: &Database, proxy: &Proxy, server: &Server, url: &str) {
    ready(&old.config())
        .client()
        .run("IDGEN.SEGMENT unmet 5000");
    let mut admin = old.admin_session();
    proxy.delay(100);
    set_url(server, url);
    let is_retired = "SELECT 'x' FROM idgen_ledger WHERE reserved LIKE '% Retired'";
    wait_until("the old table is retired", || {
        !admin.run(is_retired).is_empty()
    });
    proxy.stall();
    proxy.delay(0);
}

fn a_move_goes_on_after_its_connection_has_dropped(backend: Backend) {
    let old = Database::start(backend);
    let proxy = Proxy::to(old.port);
    let server = ready(&format!("idgen.ledger-url {}", old.url_at(proxy.port)));
    move_halfway(&old, &proxy, &server, "");
    proxy.lead_to(crate::harness::free_port());
    proxy.cut();
    proxy.resume();
    server.assert_in_doubt("move to another ledger has not finished");
    let mut client = server.client();
    assert_eq!(client.info("idgen_ledger_status"), "failing");
    proxy.lead_to(old.port);
    client.wait_for("idgen_ledger_status", "ok");
    assert!(next(&mut client, "unmet") > 5000);
}

fn a_move_goes_on_after_a_crash(backend: Backend) {
    for restarts_with_new_url in [false, true] {
        let [old, new] = [(); 2].map(|()| Database::start(backend));
        let proxy = Proxy::to(old.port);
        let mut urls = [old.url_at(proxy.port), new.url()];
        // The ledger file records the old URL without its password. So a server that restarts with the new URL can
        // reach the old table only if it has a password file.
        let mut password_file = String::new();
        if restarts_with_new_url {
            urls = urls.map(|it| it.replace(&format!(":{PASSWORD}"), ""));
            std::fs::write(old.path("password"), PASSWORD).unwrap();
            password_file = format!("idgen.ledger-password-file {}\n", old.path("password"));
        }
        let config = |url: &str| format!("{password_file}idgen.ledger-url {url}");
        let mut server = ready(&config(&urls[0]));
        move_halfway(&old, &proxy, &server, &urls[1]);
        server.kill();
        let ledger = std::fs::read(server.path("idgen.ledger")).unwrap();
        assert!(!String::from_utf8_lossy(&ledger).contains(PASSWORD));
        proxy.cut();
        proxy.resume();
        server.config = config(&urls[usize::from(restarts_with_new_url)]);
        server.launch();
        assert!(next(&mut server.client(), "unmet") > 5000);
        assert!(
            server
                .log()
                .contains("a move to another ledger was interrupted")
        );
        set_url(&server, &urls[1]);
        server.client().wait_for("idgen_ledger_status", "ok");
        assert!(next(&mut ready(&new.config()).client(), "unmet") > 5001);
    }
}
