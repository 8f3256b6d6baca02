//! A primary and two replicas, watched by a real Sentinel under the name `ids`.

use super::{Server, create_every_kind, wait_until};

pub struct Watched {
    /// The primary comes first.
    pub servers: [Server; 3],
    pub sentinel: Server,
    config: String,
}

impl Watched {
    pub fn start(config: &str) -> Self {
        let servers = [(); 3].map(|()| Server::start(config));
        let port = servers[0].port;
        servers[1..]
            .iter()
            .for_each(|replica| replica.client().follow(port));
        let mut primary = servers[0].client();
        create_every_kind(&mut primary);
        primary.run("INCR replica-marker");
        wait_until("both replicas have the generators", || {
            primary.run("WAIT 2 100") == "2"
        });
        // After a failover, Sentinel starts timing the new primary at once, but may wait a second before it connects.
        // With `down-after-milliseconds` near one second, Sentinel would fail over again.
        let sentinel = Server::sentinel(&format!(
            "sentinel monitor ids 127.0.0.1 {port} 1\nsentinel down-after-milliseconds ids 2500\n\
             sentinel failover-timeout ids 3000"
        ));
        sentinel.client().run("SENTINEL DEBUG INFO-PERIOD 500");
        let watched = Self {
            config: servers[0].config.clone(),
            servers,
            sentinel,
        };
        watched.settle();
        watched
    }

    pub fn ports(&self) -> [u16; 3] {
        self.servers.each_ref().map(|server| server.port)
    }

    fn settle(&self) {
        wait_until("Sentinel knows both replicas", || {
            let replicas = self.sentinel.client().run("SENTINEL REPLICAS ids");
            let count = |text: &str| replicas.matches(text).count();
            let follows = format!(
                "master-link-status ok master-host 127.0.0.1 master-port {}",
                self.servers[0].port
            );
            count(&follows) == 2 && count("flags slave link") == 2
        });
    }

    fn wait_for_new_primary(&mut self) {
        let mut index = 0;
        wait_until("Sentinel promotes a replica", || {
            let address = self
                .sentinel
                .client()
                .run("SENTINEL GET-MASTER-ADDR-BY-NAME ids");
            index = self
                .ports()
                .iter()
                .position(|port| address.ends_with(&format!(" {port}")))
                .unwrap();
            index != 0
        });
        self.servers.swap(0, index);
    }

    fn restart_as_replica(&mut self, index: usize) {
        self.servers[index].config = format!(
            "{}replicaof 127.0.0.1 {}",
            self.config, self.servers[0].port
        );
        self.servers[index].restart();
        self.servers[index]
            .client()
            .wait_for("master_link_status", "up");
    }

    /// Restarts the replicas, fails over, and restarts the old primary.
    pub fn rolling_restart(&mut self) {
        (1..3).for_each(|index| self.restart_as_replica(index));
        self.settle();
        let old = self.servers[0].port;
        self.fail_over();
        self.restart_as_replica(self.ports().iter().position(|&port| port == old).unwrap());
        self.settle();
    }

    /// Asks Sentinel for a failover. The old primary goes on as a second primary until Sentinel reconfigures it.
    pub fn fail_over(&mut self) {
        wait_until("Sentinel begins", || {
            self.sentinel
                .client()
                .try_run("SENTINEL FAILOVER ids")
                .is_ok()
        });
        self.wait_for_new_primary();
    }

    pub fn lose_primary(&mut self) {
        self.servers[0].kill();
        self.wait_for_new_primary();
    }

    /// Starts a lost primary with its old configuration, and waits until Sentinel has made it a replica.
    pub fn bring_back(&mut self, port: u16) {
        let lost = self.servers.iter_mut().find(|it| it.port == port);
        lost.unwrap().launch();
        // Ask Sentinel, and not the server. Sentinel closes every connection of a server that it reconfigures, even one
        // that is still being opened.
        self.settle();
    }
}
