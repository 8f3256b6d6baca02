//! Takes every client package through TRYAGAIN and a failover, on one server, with Sentinel and in a cluster.

use std::collections::{HashMap, HashSet};

use crate::calls::all_fail;
use crate::harness::{Backend, Cluster, Database, Server, Watched, wait_until};
use crate::programs::Driver;

/// How many refusals each client must go through. No Redis client library retries this often by itself, so the error
/// must have reached the retry loop of idgen's package.
const REFUSALS: usize = 20;
const VERBS: [&str; 4] = ["next", "allocate", "batch", "with-node"];

struct Clients {
    drivers: Vec<Driver>,
    seen: HashSet<(&'static str, u64)>,
}

impl Clients {
    fn start(mode: &str, port: u16, primary: &Server) -> Self {
        let drivers = Driver::start_all(mode, port);
        for driver in &drivers {
            // With no reserve, every call needs the ledger.
            primary
                .client()
                .retry(&format!("IDGEN.CREATE {} SEQUENCE RESERVE 0", driver.name));
            primary
                .client()
                .retry(&format!("IDGEN.CREATE {}-full SEQUENCE MAX 1", driver.name));
            primary
                .client()
                .retry(&format!("IDGEN.NEXT {}-full", driver.name));
        }
        Self {
            drivers,
            seen: HashSet::new(),
        }
    }

    /// Each client makes a call, and `meanwhile` runs while the calls are under way. All IDs must be new.
    fn take(&mut self, verb: &str, meanwhile: impl FnOnce(&[Driver])) {
        self.drivers
            .iter()
            .for_each(|driver| driver.send(verb, "", &[]));
        meanwhile(&self.drivers);
        for driver in &self.drivers {
            let line = driver.receive();
            assert!(!line.starts_with("error"), "{}: {line}", driver.name);
            let count = if verb == "next" { 1 } else { 280 };
            let prefix = if verb == "with-node" { "7_" } else { "" };
            let numbers = line
                .split_whitespace()
                .map(|id| id.strip_prefix(prefix).unwrap().parse().unwrap());
            let new = numbers
                .filter(|&number| self.seen.insert((driver.name, number)))
                .count();
            assert_eq!(new, count, "{}", driver.name);
        }
    }

    fn go_through_errors(&mut self, primary: &Server, database: &mut Database) {
        for verb in VERBS {
            self.take(verb, |_| {});
        }
        for driver in &self.drivers {
            let before = primary.client().stat("refused_exhausted");
            let line = driver.ask("next", "-full", &[]);
            assert!(
                line.starts_with("error exhausted"),
                "{}: {line}",
                driver.name
            );
            assert_eq!(
                primary.client().stat("refused_exhausted"),
                before + 1,
                "a lasting error was retried"
            );
        }
        for driver in &self.drivers {
            let count = || {
                primary
                    .client()
                    .run(&format!("IDGEN.COUNT {}", driver.name))
            };
            // Wait until the allocators are at rest. Each of the three has fetched 100 IDs three times, and a fourth
            // time ahead of need. One more ID came from `next`.
            wait_until(driver.name, || count() == "1201");
        }
        for verb in VERBS {
            database.kill();
            primary.client().wait_for("idgen_ledger_status", "failing");
            let mut monitor = primary.client();
            monitor.run("MONITOR");
            self.take(verb, |drivers| {
                let mut calls = HashMap::<String, usize>::new();
                wait_until("every client has retried", || {
                    for _ in drivers {
                        let line = monitor.receive_text();
                        *calls
                            .entry(line.split('"').nth(3).unwrap_or_default().into())
                            .or_default() += 1;
                    }
                    drivers
                        .iter()
                        .all(|driver| calls.get(driver.name) >= Some(&REFUSALS))
                });
                database.launch();
            });
        }
    }

    fn use_a_key_prefix(&self, primary: &Server) {
        let takes_one = |it: &&Driver| ["jedis", "jedis-7", "node-redis"].contains(&it.name);
        for driver in self.drivers.iter().filter(takes_one) {
            let suffix = "-own";
            let line = driver.ask("prefixed", suffix, &[]).to_lowercase();
            assert!(
                line.starts_with("error other") && line.contains("ignore"),
                "{line}"
            );
            for (option, prefix) in [("apply", "app:"), ("ignore", "")] {
                assert_eq!(driver.ask("prefixed", suffix, &[option]), "1");
                let key = format!("EXISTS {prefix}{}{suffix}", driver.name);
                assert_eq!(primary.client().run(&key), "1");
            }
        }
    }

    /// Breaks each client's connection while its DROP waits for a reply. The libraries in `resending` send the command
    /// again by themselves, and the others fail. docs/clients.md has the same list.
    fn lose_a_drop(&self, primary: &Server, resending: &[&str]) {
        let mut client = primary.client();
        for driver in &self.drivers {
            assert_eq!(driver.ask("create", "-dropped", &["SEQUENCE"]), "");
            client.run("CLIENT PAUSE 600000 WRITE");
            driver.send("drop", "-dropped", &[]);
            let mut waiting = None;
            wait_until("the DROP waits", || {
                let list = client.run("CLIENT LIST");
                let is_drop = |line: &&str| line.to_lowercase().contains("cmd=idgen.drop");
                let line = list
                    .lines()
                    .filter(is_drop)
                    .find(|it| it.contains("flags=b"));
                waiting = line.and_then(|it| Some(it.split(' ').next()?.replace("id=", "")));
                waiting.is_some()
            });
            client.run(&format!("CLIENT KILL ID {}", waiting.unwrap()));
            client.run("CLIENT UNPAUSE");
            let line = driver.receive();
            let resends = resending.iter().any(|it| driver.name.starts_with(it));
            let expected = if resends { "1" } else { "error unavailable" };
            assert!(line.starts_with(expected), "{}: {line}", driver.name);
        }
    }

    fn go_through_doubt(&self, primary: &Server, database: &Database) {
        database.sql("ALTER TABLE idgen_ledger RENAME TO away");
        primary.client().wait_for("idgen_in_doubt", "1");
        all_fail(
            &self.drivers,
            ["impatient", "5000"],
            "unavailable",
            "in doubt",
        );
        database.sql("ALTER TABLE away RENAME TO idgen_ledger");
        primary.client().wait_for("idgen_in_doubt", "0");
    }

    fn go_through_a_failover(&mut self, finish: impl FnOnce()) {
        self.take("allocate", |_| finish());
        VERBS.iter().for_each(|verb| self.take(verb, |_| {}));
    }
}

#[test]
fn every_client_goes_through_errors_and_a_restart_of_one_server() {
    let mut database = Database::start(Backend::Postgres);
    let mut server = Server::start(&database.config());
    let mut clients = Clients::start("server", server.port, &server);
    clients.go_through_errors(&server, &mut database);
    clients.use_a_key_prefix(&server);
    clients.lose_a_drop(&server, &["spring", "go-redis", "ioredis"]);
    server.kill();
    clients.go_through_a_failover(|| server.wipe_and_restart());
}

#[test]
fn every_client_goes_through_errors_and_a_sentinel_failover() {
    let mut database = Database::start(Backend::Postgres);
    let mut group = Watched::start(&database.config());
    let mut clients = Clients::start("sentinel", group.sentinel.port, &group.servers[0]);
    clients.go_through_errors(&group.servers[0], &mut database);
    clients.use_a_key_prefix(&group.servers[0]);
    clients.lose_a_drop(
        &group.servers[0],
        &["spring", "go-redis", "ioredis", "node-redis"],
    );
    group.servers[0].kill();
    clients.go_through_a_failover(|| group.lose_primary());
}

#[test]
fn every_client_goes_through_errors_and_a_cluster_failover() {
    let mut database = Database::start(Backend::Postgres);
    let mut cluster = Cluster::start(&database.config());
    let mut clients = Clients::start("cluster", cluster.primaries[2].port, &cluster.primaries[0]);
    clients.go_through_errors(&cluster.primaries[0], &mut database);
    // A client may try the wrong node while it starts, and after an error. Only a later MOVED is a fault.
    cluster
        .nodes()
        .for_each(|node| _ = node.client().run("CONFIG RESETSTAT"));
    (0..5).for_each(|_| clients.take("next", |_| {}));
    for node in cluster.nodes() {
        assert_eq!(
            node.client().info("errorstat_MOVED"),
            "",
            "a client has gone to the wrong node"
        );
    }
    clients.use_a_key_prefix(&cluster.primaries[0]);
    clients.lose_a_drop(
        &cluster.primaries[0],
        &["spring", "go-redis", "ioredis", "jedis", "asyncio"],
    );
    clients.go_through_doubt(&cluster.primaries[0], &database);
    cluster.primaries[0].kill();
    clients.go_through_a_failover(|| cluster.lose_primary());
}
