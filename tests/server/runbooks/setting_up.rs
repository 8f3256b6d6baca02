//! docs/setting-up.md, the preparation of the database, and the check after an upgrade.

use std::fs;

use super::page::steps;
use super::site::Site;
use crate::harness::{Backend, Cluster, Database, PASSWORD, Server, wait_until};

#[test]
fn one_server() {
    let [config, doctor] = steps("setting-up", "One server");
    let mut server = Server::new("").without_module();
    let site = Site::of([&server]);
    server.config += &site.local(&config);
    server.launch();
    site.run(&doctor);
    // The upgrade itself needs the last release, so tests/clients/upgrade.rs follows its steps.
    let [check] = steps("upgrading", "Check the result");
    site.run(&check);
}

#[test]
fn sentinel() {
    let [config, doctor, fail_over, next] = steps("setting-up", "Sentinel");
    let database = Database::start(Backend::Postgres);
    let mut servers = [(); 2].map(|()| Server::new("").without_module());
    let port = servers[0].port;
    let site = Site::of(&servers).with_database("db.internal", &database);
    servers[1].config += &format!("replicaof 127.0.0.1 {port}\n");
    for server in &mut servers {
        server.config += &site.local(&config);
        server.launch();
    }
    let sentinel = Server::sentinel(&format!("sentinel monitor mymaster 127.0.0.1 {port} 1"));
    sentinel.client().run("SENTINEL DEBUG INFO-PERIOD 200");
    let site = site.with_sentinel(&sentinel);
    site.repeat(&doctor);
    wait_until("Sentinel knows the replica", || {
        let replicas = sentinel.client().run("SENTINEL REPLICAS mymaster");
        replicas.contains("master-link-status ok") && replicas.contains("flags slave link")
    });
    site.run(&fail_over);
    wait_until("Sentinel has promoted the replica", || {
        let address = sentinel
            .client()
            .run("SENTINEL GET-MASTER-ADDR-BY-NAME mymaster");
        address.ends_with(&format!(" {}", servers[1].port))
    });
    servers[1].client().wait_for("idgen_ledger_status", "ok");
    site.run(&next);
}

#[test]
fn cluster() {
    let [doctor] = steps("setting-up", "Cluster");
    let database = Database::start(Backend::Postgres);
    let cluster = Cluster::start(&database.config());
    let site = Site::of(cluster.nodes());
    site.repeat(&doctor);
    wait_until("each node says OK", || {
        site.printed_by(&doctor).matches("  OK: ").count() == 6
    });
}

#[test]
fn a_user_that_is_made_as_the_manual_says_has_all_the_rights_that_idgen_needs() {
    let [sql] = steps("sql-ledger", "Prepare the database");
    let (for_postgres, for_mysql) = sql.split_once("-- MySQL").unwrap();
    for backend in [Backend::Postgres, Backend::Mysql] {
        // The harness has made a user `idgen` of its own, so this one gets another name.
        let database = Database::start(backend);
        for statement in backend.pick(for_postgres, for_mysql).lines().skip(1) {
            database.sql(&statement.replace("idgen", "fresh"));
        }
        fs::write(database.path("password"), "a-password\n").unwrap();
        let url = database
            .url()
            .replace(&format!("idgen:{PASSWORD}"), "fresh");
        let password_file = database.path("password");
        let mut server = Server::start(&format!(
            "idgen.ledger-url {url}\nidgen.ledger-password-file {password_file}"
        ));
        assert_eq!(server.client().retry("IDGEN.SEGMENT a 500"), "1 500");
        server.wipe_and_restart();
        assert_eq!(server.client().retry("IDGEN.NEXT a"), "533");
        assert_eq!(server.client().retry("IDGEN.DROP a"), "1");
    }
}
