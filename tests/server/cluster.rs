//! Real clusters under load: failover and every kind of slot migration.

use std::process::Command;

use crate::harness::{Client, KINDS, Load, Server, program, wait_until};

/// Three shards with one replica each. The first has all of the generators' slots.
struct Cluster {
    primaries: [Server; 3],
    replicas: [Server; 3],
}

impl Cluster {
    fn start() -> Self {
        let config =
            "cluster-node-timeout 2000\ncluster-allow-replica-migration no\nidgen.min-replicas 1";
        let [primaries, replicas] =
            [(); 2].map(|()| [(); 3].map(|()| Server::cluster_node(config)));
        let cluster = Self {
            primaries,
            replicas,
        };
        let mut first = cluster.primaries[0].client();
        for (epoch, (primary, slots)) in cluster
            .primaries
            .iter()
            .zip(["0 16381", "16382 16382", "16383 16383"])
            .enumerate()
        {
            primary
                .client()
                .run(&format!("CLUSTER SET-CONFIG-EPOCH {}", epoch + 1));
            primary
                .client()
                .run(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        }
        for node in cluster.nodes().skip(1) {
            let bus_port = &node.client().map("CONFIG GET cluster-port")["cluster-port"];
            first.run(&format!("CLUSTER MEET 127.0.0.1 {} {bus_port}", node.port));
        }
        for (primary, replica) in cluster.primaries.iter().zip(&cluster.replicas) {
            let replicate = format!("CLUSTER REPLICATE {}", id(primary));
            wait_until("the replica knows its primary", || {
                replica.client().try_run(&replicate).is_ok()
            });
        }
        cluster
            .replicas
            .iter()
            .for_each(|replica| replica.client().wait_for("master_link_status", "up"));
        cluster.settle();
        crate::harness::create_every_kind(&mut first);
        cluster
    }

    fn nodes(&self) -> impl Iterator<Item = &Server> {
        self.primaries.iter().chain(&self.replicas)
    }

    fn load(&self) -> Load {
        let ports: Vec<_> = self.nodes().map(|node| node.port).collect();
        Load::default().on(&ports)
    }

    fn settle(&self) {
        wait_until("the nodes agree", || {
            let is_ready = |mut client: Client| {
                client.run("CLUSTER INFO").contains("cluster_state:ok")
                    && client.run("CLUSTER NODES").matches("slave").count() == 3
            };
            self.nodes().map(Server::client).all(is_ready) && self.cli(&["check"]).is_ok()
        });
    }

    fn cli(&self, args: &[&str]) -> Result<(), String> {
        let address = format!("127.0.0.1:{}", self.primaries[0].port);
        let mut cli = Command::new(program("redis-cli"));
        let output = cli
            .args(["--cluster", args[0], &address])
            .args(&args[1..])
            .output()
            .unwrap();
        output
            .status
            .success()
            .then_some(())
            .ok_or_else(|| String::from_utf8_lossy(&output.stdout).into())
    }

    /// Moves the generators to the second shard and back, twice, under load.
    fn migrate_there_and_back(&self, migrate: impl Fn(&Server, &Server)) {
        let (load, [a, b, _]) = (self.load(), &self.primaries);
        for (from, to) in [(a, b), (b, a), (a, b), (b, a)] {
            load.wait_for_successes(from.port);
            migrate(from, to);
            wait_until("the keys have moved", || {
                to.client().number("DBSIZE") > 0
                    && from.client().number("DBSIZE") < KINDS.len() as u64
            });
            self.settle();
        }
        load.wait_for_successes(a.port);
        load.finish().assert_unique();
    }
}

fn id(node: &Server) -> String {
    node.client().run("CLUSTER MYID")
}

fn slots(node: &Server) -> Vec<u64> {
    let mut slots = KINDS.map(|(name, _)| node.client().number(&format!("CLUSTER KEYSLOT {name}")));
    slots.sort();
    slots.into()
}

#[test]
fn automatic_failover() {
    let mut cluster = Cluster::start();
    let load = cluster.load();
    load.wait_for_successes(cluster.primaries[0].port);
    cluster.primaries[0].kill();
    cluster.replicas[0].client().wait_for("role", "master");
    cluster.primaries[0].launch();
    load.wait_for_successes(cluster.replicas[0].port);
    cluster.settle();
    cluster.primaries[0].client().run("CLUSTER FAILOVER");
    load.wait_for_successes(cluster.primaries[0].port);
    load.finish().assert_unique();
}

#[test]
fn reshard_there_and_back() {
    let cluster = Cluster::start();
    // redis-cli moves a node's lowest slots, one by one. So the third shard takes all the empty ones.
    let (used, [first, _, third]) = (slots(&cluster.primaries[0]), &cluster.primaries);
    let empty: Vec<_> = (0..16382)
        .filter(|slot| !used.contains(slot) && *slot != 16381)
        .map(|slot| slot.to_string())
        .collect();
    cluster.nodes().for_each(|node| {
        _ = node
            .client()
            .try_run(&format!("CLUSTER DELSLOTS {}", empty.join(" ")))
    });
    third
        .client()
        .run(&format!("CLUSTER ADDSLOTS {}", empty.join(" ")));
    cluster.settle();
    assert_eq!(first.client().number("DBSIZE"), KINDS.len() as u64);
    cluster.migrate_there_and_back(|from, to| {
        let (from, to, count) = (id(from), id(to), used.len().to_string());
        let args = [
            "reshard",
            "--cluster-from",
            &from,
            "--cluster-to",
            &to,
            "--cluster-slots",
            &count,
            "--cluster-yes",
        ];
        cluster.cli(&args).unwrap();
    });
}

#[test]
fn the_servers_best_slot_migration() {
    let cluster = Cluster::start();
    let mut client = cluster.primaries[0].client();
    let (is_redis_atomic, is_valkey_atomic) = (
        client.knows_command("cluster|migration"),
        client.knows_command("cluster|migrateslots"),
    );
    let major: u32 = client
        .info("redis_version")
        .split('.')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        is_redis_atomic
            || is_valkey_atomic
            || major < 8
            || client.info("redis_version").as_str() < "8.4"
    );
    cluster.migrate_there_and_back(|from, to| {
        let ranges = slots(from)
            .iter()
            .map(|slot| format!("{slot} {slot}"))
            .collect::<Vec<_>>()
            .join(" ");
        let (mut source, mut target) = (from.client(), to.client());
        // A slow snapshot makes reservations travel in the stream that follows it.
        source.run("CONFIG SET rdb-key-save-delay 30000");
        if is_redis_atomic {
            target.run(&format!("CLUSTER MIGRATION IMPORT {ranges}"));
        } else if is_valkey_atomic {
            source.run(&format!(
                "CLUSTER MIGRATESLOTS SLOTSRANGE {ranges} NODE {}",
                id(to)
            ));
        } else {
            for (name, _) in KINDS {
                let setslot = format!(
                    "CLUSTER SETSLOT {}",
                    source.run(&format!("CLUSTER KEYSLOT {name}"))
                );
                target.run(&format!("{setslot} IMPORTING {}", id(from)));
                source.run(&format!("{setslot} MIGRATING {}", id(to)));
                source.run(&format!("MIGRATE 127.0.0.1 {} {name} 0 5000", to.port));
                target.run(&format!("{setslot} NODE {}", id(to)));
                source.run(&format!("{setslot} NODE {}", id(to)));
            }
        }
    });
}
