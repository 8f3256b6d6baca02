//! Runs two programs that make IDs with plain INCR, with and without the one line of redis.conf that loads idgen.

use std::collections::HashSet;
use std::process::Command;

use crate::harness::{Backend, Database, PASSWORD, Proxy, Server};
use crate::programs::{java, output, python_with_libraries};

/// Runs both programs. Returns for each program how many of its IDs had been seen before.
fn repeats(server: &Server, seen: &mut [HashSet<u64>; 2]) -> [usize; 2] {
    // The Java program's IDs contain the second and a count. Its clock is frozen, because a later second would hide a
    // repeated count.
    let (java, mut spring) = (java("OrderIds"), Command::new("faketime"));
    spring
        .args([
            "-m",
            "--exclude-monotonic",
            "-f",
            "2026-12-25 08:00:00",
            "java",
        ])
        .args(java.get_args());
    spring.envs(
        java.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    spring.env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
    let [mut orders, counters] = [
        spring,
        python_with_libraries("tests/clients/counter_ids.py"),
    ]
    .map(|program| {
        output(program, server.port)
            .iter()
            .map(|id| id.parse().unwrap())
            .collect::<Vec<u64>>()
    });
    let days_count = orders.pop().unwrap();
    assert_eq!(
        (orders.len(), counters.len(), days_count),
        (200, 200, orders[199] & 0xffff_ffff)
    );
    [0, 1].map(|side| {
        [&orders, &counters][side]
            .iter()
            .filter(|&&id| !seen[side].insert(id))
            .count()
    })
}

/// The repeats after kill -9, after an eviction, and after a failover to a replica that lags.
fn go_through_faults(module_args: Option<String>) -> [[usize; 2]; 3] {
    let [mut primary, replica] = [(); 2].map(|()| {
        let mut server = Server::new("maxmemory-policy allkeys-random");
        server.module_args = module_args.clone();
        server.started()
    });
    let mut seen = Default::default();
    assert_eq!(repeats(&primary, &mut seen), [0, 0]);
    primary.crash_and_restart();
    let after_kill = repeats(&primary, &mut seen);

    let mut client = primary.client();
    client.run_all(&["CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"]);
    assert_eq!(client.run("DBSIZE"), "0");
    let link = Proxy::to(primary.port);
    replica.client().follow(link.port);
    link.stall();
    let after_eviction = repeats(&primary, &mut seen);

    primary.kill();
    replica.client().run("REPLICAOF NO ONE");
    [after_kill, after_eviction, repeats(&replica, &mut seen)]
}

#[test]
fn with_idgen_and_listed_keys_no_id_repeats() {
    let database = Database::start(Backend::Postgres);
    std::fs::write(database.path("password"), PASSWORD).unwrap();
    let args = format!(
        "incr-prefixes \"icr: id_generator\" ledger-url {} ledger-password-file {}",
        database.url().replace(&format!(":{PASSWORD}"), ""),
        database.path("password")
    );
    assert_eq!(go_through_faults(Some(args)), [[0; 2]; 3]);
}

#[test]
fn without_idgen_each_fault_repeats_ids() {
    assert_eq!(go_through_faults(None), [[200; 2]; 3]);
}
