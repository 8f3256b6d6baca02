//! docs/leaving.md: the module is taken out, and the data stays.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use super::page::steps;
use super::site::Site;
use crate::harness::{Backend, Client, Database, Issued, Server, Watched, wait_until};

const LISTED: &str = "idgen.incr-prefixes id:\n";

fn turn_into_plain_counters(primary: &Server) {
    let [set, export, stop_listing, drop, check] =
        steps("leaving", "Turn the generators into plain counters");
    primary.client().retry("IDGEN.SEGMENT customer 987654");
    let site = Site::of([primary]);
    for step in [set, export, stop_listing, drop, check] {
        site.run(&step);
    }
    let exported = fs::read_to_string(site.path("generators.csv")).unwrap();
    assert!(exported.contains("customer,987654,"), "{exported}");
}

fn is_redis_7_0(server: &Server) -> bool {
    server.client().info("redis_version").starts_with("7.0.")
}

fn restart_without_module(server: &mut Server, config: &str) {
    let mut client = server.client();
    client.wait_for("idgen_generators", "0");
    if client.info("aof_enabled") == "1" {
        client.rewrite_aof();
    }
    let [shut_down, check] = steps("leaving", "Restart without the module");
    let site = Site::of([&*server]);
    site.run(&shut_down);
    server.wait_for_exit();
    (server.config, server.module_args) = (Server::new(config).config.clone(), None);
    server.launch();
    site.run(&check);
}

#[test]
fn one_server_leaves_by_its_rdb_or_its_aof() {
    for config in [
        "",
        "appendonly yes",
        "appendonly yes\naof-use-rdb-preamble no",
    ] {
        let mut server = Server::start(&format!("{LISTED}{config}"));
        if is_redis_7_0(&server) && !config.contains("preamble") {
            continue;
        }
        let mut client = server.client();
        client.run_all(&[
            "INCRBY id:a 70",
            "INCRBY id:gone 9",
            "DEL id:gone",
            "IDGEN.NEXT b",
        ]);
        // A first attempt gets as far as step 4. The restart lists the keys again.
        client.run_all(&["CONFIG SET idgen.incr-prefixes \"\"", "SAVE"]);
        server.restart();
        turn_into_plain_counters(&server);
        restart_without_module(&mut server, config);
        let replica = Server::new("").without_module().started();
        replica.client().follow(server.port);
        assert_eq!(
            replica.client().run("MGET id:a id:gone customer b"),
            "70 9 987654 nil"
        );
    }
}

#[test]
fn a_group_under_sentinel_leaves_while_clients_count() {
    let database = Database::start(Backend::Postgres);
    let mut group = Watched::start(&format!("{LISTED}{}", database.config()));
    let (port, is_over, calls) = (
        group.servers[0].port,
        AtomicBool::new(false),
        AtomicUsize::new(0),
    );
    let count_on = || {
        let target = calls.load(Ordering::Relaxed) + 100;
        wait_until("the client counts", || {
            calls.load(Ordering::Relaxed) >= target
        });
    };
    let count = || {
        let mut issued = Issued::default();
        wait_until("the test is over", || {
            let client = Client::connect(port).ok();
            if let Some(reply) = client.and_then(|mut it| it.try_run("INCR id:a").ok()) {
                issued.record("INCR id:a", &reply);
                calls.fetch_add(1, Ordering::Relaxed);
            }
            is_over.load(Ordering::Relaxed)
        });
        issued
    };
    thread::scope(|scope| {
        let counter = scope.spawn(count);
        count_on();
        turn_into_plain_counters(&group.servers[0]);
        count_on();
        let follow = format!("replicaof 127.0.0.1 {}", group.servers[0].port);
        let [primary, replicas @ ..] = &mut group.servers;
        if is_redis_7_0(primary) {
            primary
                .client()
                .run("CONFIG SET aof-use-rdb-preamble no appendonly yes");
            primary.client().wait_for_aof();
            restart_without_module(primary, "appendonly yes");
            for replica in replicas {
                (replica.config, replica.module_args) = (Server::new(&follow).config.clone(), None);
                replica.wipe_and_restart();
            }
        } else {
            for replica in replicas.iter_mut() {
                restart_without_module(replica, &follow);
                replica.client().wait_for("master_link_status", "up");
                count_on();
            }
            restart_without_module(primary, "");
            // They have logged the primary's last IDGEN.SYNC as unknown.
            replicas
                .iter()
                .for_each(|it| fs::write(it.path("log"), "").unwrap());
        }
        count_on();
        is_over.store(true, Ordering::Relaxed);
        counter.join().unwrap().assert_unique();
    });
    for replica in &group.servers[1..] {
        wait_until("the replica has the counter", || {
            replica.client().try_run("GET id:a") == group.servers[0].client().try_run("GET id:a")
        });
    }
}
