//! Daily counts and idle generators with the SQL ledger.

use super::{next, ready};
use crate::harness::{Backend, Client, Database, Pair, wait_until};

on_each_database!(
    counts_add_up_across_primaries,
    a_failover_leaves_idle_counters_as_they_were,
    what_is_released_is_taken_once,
);

/// Waits until another server sees that the unused IDs of `name` have been released, so that it would issue `next`.
fn wait_until_released(other: &mut Client, name: &str, next: u64) {
    wait_until("the unused IDs are released", || {
        other.number(&format!("IDGEN.PEEK {name}")) == next
    });
}

fn counts_add_up_across_primaries(backend: Backend) {
    let database = Database::start(backend);
    let servers = [(); 3].map(|()| ready(&database.config()));
    let mut clients = servers.each_ref().map(|it| it.client());
    for round in 0..1000 {
        next(&mut clients[0], "order");
        if round < 501 {
            next(&mut clients[1], "order");
        }
    }
    for client in &mut clients {
        wait_until("the counts have met", || {
            let count = client.number("IDGEN.COUNT order");
            assert!(count <= 1501, "{count}");
            count == 1501
        });
    }
}

fn a_failover_leaves_idle_counters_as_they_were(backend: Backend) {
    let database = Database::start(backend);
    let mut pair = Pair::start(&format!(
        "{}idgen.incr-prefixes day:\nidgen.idle-seconds 1",
        database.config()
    ));
    let (mut primary, mut replica) = (pair.primary.client(), pair.replica.client());
    let days = [7, 120, 1000];
    for count in days {
        (0..count).for_each(|_| _ = primary.retry(&format!("INCR day:{count}")));
    }
    for count in days {
        wait_until_released(&mut replica, &format!("day:{count}"), count + 1);
        assert_eq!(replica.number(&format!("IDGEN.COUNT day:{count}")), count);
    }
    pair.primary.kill();
    replica.run("REPLICAOF NO ONE");
    replica.wait_for("idgen_ledger_status", "ok");
    for count in days {
        let replies = ["GET", "MGET", "IDGEN.COUNT", "INCR"]
            .map(|it| replica.number(&format!("{it} day:{count}")));
        assert_eq!(replies, [count, count, count, count + 1]);
    }
}

fn what_is_released_is_taken_once(backend: Backend) {
    let database = Database::start(backend);
    let servers = [(); 3].map(|()| {
        ready(&format!(
            "{}idgen.idle-seconds 1\nidgen.timeout-ms 60000",
            database.config()
        ))
    });
    let mut clients = servers.each_ref().map(|it| it.client());
    clients[0].run("IDGEN.SEGMENT invoice 3");
    wait_until_released(&mut clients[1], "invoice", 4);
    clients
        .iter_mut()
        .for_each(|it| it.send("IDGEN.NEXT invoice"));
    let mut ids = clients.map(|mut it| it.receive_text().parse::<u64>().unwrap());
    ids.sort_unstable();
    assert!(ids[0] == 4 && ids[0] < ids[1] && ids[1] < ids[2], "{ids:?}");
}

#[test]
fn a_server_whose_generators_are_idle_writes_only_its_heartbeat() {
    let mut database = Database::start(Backend::Postgres);
    let server = ready(&format!("{}idgen.idle-seconds 1", database.config()));
    let mut client = server.client();
    client.run("IDGEN.SEGMENT invoice 3");
    wait_until_released(&mut ready(&database.config()).client(), "invoice", 4);
    let row_versions = |filter: &str| {
        database.sql(&format!(
            "SELECT token::text FROM idgen_ledger WHERE {filter}"
        ))
    };
    let before = row_versions("db = 0");
    for _ in 0..2 {
        let heartbeat = row_versions("name = '(heartbeat)'");
        wait_until("a heartbeat", || {
            row_versions("name = '(heartbeat)'") != heartbeat
        });
    }
    assert_eq!(
        (row_versions("db = 0"), client.stat("count_lag_ms")),
        (before, 0)
    );

    database.kill();
    client.wait_for("idgen_ledger_status", "failing");
    client.refuses("IDGEN.NEXT invoice", "TRYAGAIN", "database fails");
    assert_eq!(client.run("IDGEN.COUNT invoice"), "3");
}
