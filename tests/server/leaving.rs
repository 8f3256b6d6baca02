//! The manual's way to take the module out, and keep the data.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use crate::harness::{Backend, Client, Database, Issued, Server, Watched, wait_until};
use crate::manual::{in_shell, recipe};

const LISTED: &str = "idgen.incr-prefixes id:\n";

fn drop_everything(primary: &Server) {
    let mut client = primary.client();
    client.run("CONFIG SET idgen.incr-prefixes \"\"");
    wait_until("the pattern is left", || {
        !client.run("IDGEN.DOCTOR").contains("'id:'")
    });
    in_shell(
        &recipe("operations", "IDGEN.SCAN").replace("tenant:7:*", "*"),
        primary,
    );
    assert_eq!(client.stat("generators"), 0);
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
    // With this, SHUTDOWN saves.
    client.run("CONFIG SET save \"3600 1\"");
    server.shut_down();
    (server.config, server.module_args) = (Server::new(config).config.clone(), None);
    server.launch();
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
            "IDGEN.SEGMENT a 500",
            "IDGEN.NEXT b",
        ]);
        let reserved = client.map("IDGEN.INFO a")["reserved"].clone();
        client.run(&format!("SET a {reserved}"));
        drop_everything(&server);
        restart_without_module(&mut server, config);
        let replica = Server::new("").without_module().started();
        replica.client().follow(server.port);
        assert_eq!(
            replica.client().run("MGET id:a id:gone a b"),
            "70 9 532 nil"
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
        drop_everything(&group.servers[0]);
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
