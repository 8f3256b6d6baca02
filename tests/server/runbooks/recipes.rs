//! The recipes of docs/recipes.md that need files. manual.rs runs the ones that redis-cli alone can.

use std::fs;

use super::page::steps;
use super::site::Site;
use crate::harness::{Backend, Database, Pair, Server};

#[test]
fn tenants_continue_from_a_file() {
    let [_, csv] = steps(
        "recipes",
        "Continue from the numbers that a tenant already has",
    );
    let mut server = Server::start("");
    server.import(csv).success();
    let next = "IDGEN.NEXT invoice:HOOLI:2025 AS SEQUENCE FORMAT HOOLI-2025-{seq:5} RESERVE 0";
    assert_eq!(server.client().run(next), "HOOLI-2025-00913");
    server.crash_and_restart();
    assert_eq!(server.client().run(next), "HOOLI-2025-00914");
}

#[test]
fn a_repeated_request_gets_the_same_number_and_after_a_failover_a_new_one() {
    let [script, calls] = steps("recipes", "The same number for a repeated request");
    let database = Database::start(Backend::Postgres);
    let mut pair = Pair::start(&database.config());
    let sites = [&pair.primary, &pair.replica].map(|server| Site::of([server]));
    for site in &sites {
        fs::write(site.path("once.lua"), &script).unwrap();
    }
    pair.link.stall_forever();
    sites[0].run(&calls);
    pair.primary.kill();
    pair.replica.client().run("REPLICAOF NO ONE");
    pair.replica.client().wait_for("idgen_ledger_status", "ok");
    assert_eq!(sites[1].printed_by(&calls), "\"ACME-2027-00003\"\n");
}
