//! docs/doubt.md: both ways to get a promoted replica going again.

use std::fs;

use super::page::steps;
use super::site::Site;
use crate::harness::{Backend, Database, LISTED_KEY, Load, Pair, Server};

#[test]
fn a_promoted_replica_is_recovered_under_load_also_after_an_interruption() {
    let [doctor] = steps("doubt", "Find the cause");
    let [replicaof, role, recover, check] = steps("doubt", "A replica was promoted");
    let mut pair = Pair::start(&format!("idgen.incr-prefixes {LISTED_KEY}"));
    let site = Site::of([&pair.primary, &pair.replica]);
    let load = Load::default()
        .with_listed_key()
        .on(&[pair.primary.port, pair.replica.port]);
    load.wait_for_successes(pair.primary.port);
    pair.link.stall_forever();
    load.wait_for_successes(pair.primary.port);
    pair.primary.kill();
    pair.replica.client().run("REPLICAOF NO ONE");
    site.run(&doctor);

    // The former primary is not back yet, and then the new primary crashes. Neither ends the doubt.
    assert!(!site.printed_by(&recover).contains("issues IDs again"));
    pair.replica.crash_and_restart();
    site.run(&doctor);

    pair.primary.config += &site.local(&replicaof);
    pair.primary.launch();
    site.run(&role);
    site.run(&recover);
    site.run(&check);
    load.wait_for_successes(pair.replica.port);
    load.finish().assert_unique();
}

#[test]
fn generators_are_raised_from_tables_whatever_their_names() {
    let [list, query, import, resume] = steps("doubt", "Raise the generators and resume");
    let database = Database::start(Backend::Postgres);
    database.sql("CREATE TABLE customers AS SELECT i AS id FROM generate_series(1, 40) i");
    database.sql("CREATE TABLE orders AS SELECT 't' || i % 300 AS tenant, i AS number FROM generate_series(1, 900) i");
    database.sql("INSERT INTO orders VALUES (E'O''Neil \"\\\\n\\nFLUSHALL\\001 é', 77)");
    let (lost, server) = (Server::new(""), Server::start("idgen.on-lost-ledger hold"));
    let site = Site::of([&lost, &server]).with_database("db.internal", &database);
    let mut client = server.client();
    site.run(&list);

    // A query that fails leaves an empty file, and a hash is in the way of one generator. The import refuses both.
    site.printed_by(&query.replace("FROM orders", "FROM missing"));
    assert!(!site.printed_by(&import).contains("all now go on"));
    site.run(&query);
    client.run("HSET order:t5 in the-way");
    assert!(site.printed_by(&import).contains("WRONGTYPE"));
    client.run("DEL order:t5");
    assert_eq!(client.stat("in_doubt"), 1);

    site.run(&import);
    site.run(&resume);
    assert_eq!(client.stat("generators"), 302);
    assert_eq!(client.run("IDGEN.NEXT customer"), "10041");
    assert_eq!(client.run("IDGEN.NEXT order:t5"), "10606");
    let odd_name = "order:O'Neil \"\\n\nFLUSHALL\x01 é".as_bytes();
    let reply = client.call(&[b"IDGEN.NEXT", odd_name]);
    assert_eq!(reply, Ok(redis::Value::BulkString(b"10078".into())));
}

/// Steps 4 and 6 of that runbook, on the server that is `redis-2` of the `site`, with the IDs that `load` has received.
pub fn raise_and_resume(site: &Site, load: &Load) {
    let [_, _, import, resume] = steps("doubt", "Raise the generators and resume");
    load.wait_for_each_client();
    let rows = load.highest_ids().into_iter();
    let rows: String = rows.map(|(name, id)| format!("{name},{id}\n")).collect();
    fs::write(site.path("highest.csv"), format!("name,last\n{rows}")).unwrap();
    site.run(&import);
    site.run(&resume);
}
