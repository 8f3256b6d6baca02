//! A real Redis Cluster of six nodes, and the failovers that tests put it through.

use std::process::Command;

use super::{Client, Load, Server, create_every_kind, program, wait_until};

/// Three shards with one replica each. The first shard owns all slots but two, and so holds the test's generators.
pub struct Cluster {
    pub primaries: [Server; 3],
    pub replicas: [Server; 3],
}

impl Cluster {
    pub fn start(config: &str) -> Self {
        let cluster = Self::form(config, |node| node);
        create_every_kind(&mut cluster.primaries[0].client());
        cluster
    }

    pub fn without_module() -> Self {
        Self::form("", Server::without_module)
    }

    fn form(config: &str, prepare: fn(Server) -> Server) -> Self {
        let config =
            &format!("cluster-node-timeout 2000\ncluster-allow-replica-migration no\n{config}");
        let [primaries, replicas] =
            [(); 2].map(|()| [(); 3].map(|()| prepare(Server::new_cluster_node(config)).started()));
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
            let replicate = format!("CLUSTER REPLICATE {}", primary.cluster_id());
            wait_until("the replica knows its primary", || {
                replica.client().try_run(&replicate).is_ok()
            });
        }
        cluster
            .replicas
            .iter()
            .for_each(|replica| replica.client().wait_for("master_link_status", "up"));
        cluster.settle();
        cluster
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Server> {
        self.primaries.iter().chain(&self.replicas)
    }

    pub fn load(&self) -> Load {
        let ports: Vec<_> = self.nodes().map(|node| node.port).collect();
        Load::default().on(&ports)
    }

    pub fn settle(&self) {
        wait_until("the nodes agree", || {
            let is_ready = |mut client: Client| {
                let nodes = client.run("CLUSTER NODES");
                // After a node has restarted, votes for it are lost until each voter has connected to it again. So also
                // wait until no link is disconnected.
                client.run("CLUSTER INFO").contains("cluster_state:ok")
                    && nodes.matches("slave").count() == 3
                    && !nodes.contains("disconnected")
            };
            self.nodes().map(Server::client).all(is_ready) && self.cli(&["check"]).is_ok()
        });
    }

    /// Restarts the first shard's replica, fails over to it, and restarts the old primary.
    pub fn rolling_restart(&mut self) {
        self.replicas[0].restart();
        self.replicas[0]
            .client()
            .wait_for("master_link_status", "up");
        self.settle();
        self.replicas[0].client().run("CLUSTER FAILOVER");
        self.primaries[0]
            .client()
            .wait_for("master_link_status", "up");
        std::mem::swap(&mut self.primaries[0], &mut self.replicas[0]);
        self.replicas[0].restart();
        self.replicas[0]
            .client()
            .wait_for("master_link_status", "up");
        self.settle();
    }

    /// Kills the first shard's primary, and waits for its replica to take over.
    pub fn lose_primary(&mut self) {
        // A replica whose replication offset is still 0 does not stand for election.
        self.wait_for_first_replica();
        self.primaries[0].kill();
        self.replicas[0].client().wait_for("role", "master");
        std::mem::swap(&mut self.primaries[0], &mut self.replicas[0]);
    }

    fn wait_for_first_replica(&self) {
        wait_until("the replica follows the stream", || {
            self.replicas[0].client().info("slave_repl_offset") != "0"
        });
    }

    pub fn cli(&self, args: &[&str]) -> Result<(), String> {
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
}
