//! Runs each runbook of docs/moving-in.md by its own text, while clients increment on every server.

use std::fs;

use super::page::steps;
use super::site::Site;
use crate::harness::{Backend, Cluster, Database, Load, Server, wait_until};

const PAGE: &str = "moving-in";
const BUSY_KEY: &str = "icr:order";
const IDLE_KEY: &str = "icr:idle";

/// The lines of a `conf` block, for this machine. Without a database, the ledger's lines are left out.
fn local_config(block: &str, server: &Server, database: Option<&Database>) -> String {
    let site = Site::of([server]);
    match database {
        Some(database) => site.with_database("db.internal", database).local(block),
        None => (block
            .lines()
            .filter(|line| !line.starts_with("idgen.ledger-")))
        .map(|line| site.local(line))
        .collect(),
    }
}

/// For a step that is done on several servers, whichever of them its example names.
fn on(server: &Server) -> Site {
    Site::of([server; 2])
}

/// Repeats the block's ROLE until it lists as many replicas as the block, each with the primary's offset.
fn wait_for_same_offsets(block: &str, primary: &Server) {
    let offset_lines = |text: &str, offset: &str| {
        let quoted = format!("3) \"{offset}\"");
        text.lines().filter(|line| line.ends_with(&quoted)).count()
    };
    wait_until("the replicas have caught up", || {
        let printed = on(primary).printed_by(block);
        let offset = printed.lines().nth(1).unwrap().rsplit(' ').next().unwrap();
        offset_lines(&printed, offset) == offset_lines(block, "52107")
    });
}

/// Each server has clients of its own, which find it at once if it takes writes beside another.
fn count_on<'a>(servers: impl IntoIterator<Item = &'a Server>, keys: &[&str]) -> Load {
    let servers = servers.into_iter();
    servers.fold(Load::of_counters(keys), |load, server| {
        load.on(&[server.port])
    })
}

/// The busy counter is covered by the clients' record, which goes on through this.
#[track_caller]
fn assert_is_protected(primary: &Server, load: Load, idle_key: &str) {
    load.wait_for_successes(primary.port);
    primary.client().run("FLUSHALL");
    load.wait_for_successes(primary.port);
    assert_eq!(primary.client().retry(&format!("INCR {idle_key}")), "41001");
    load.finish().assert_unique();
}

#[test]
fn one_server() {
    for persistence in ["", "appendonly yes"] {
        let [config, shut_down, doctor] = steps(PAGE, "One server");
        let mut server = Server::new(persistence).without_module().started();
        server.client().run(&format!("INCRBY {IDLE_KEY} 41000"));
        let load = count_on([&server], &[BUSY_KEY]);
        load.wait_for_successes(server.port);

        // The first start fails for a mistake in the lines.
        let old_config = server.config.clone();
        server.config += &local_config(&config, &server, None).replace("icr:", "icr:;");
        on(&server).run(&shut_down);
        server.wait_for_exit();
        assert!(!server.try_launch());
        server.config = old_config + &local_config(&config, &server, None);
        server.launch();
        on(&server).repeat(&doctor);
        server.crash_and_restart();
        assert_is_protected(&server, load, IDLE_KEY);
    }
}

/// A primary, two replicas and a Sentinel, none of which has idgen.
struct Group {
    servers: [Server; 3],
    sentinel: Server,
}

impl Group {
    fn start() -> Self {
        let primary = Server::new("").without_module().started();
        let follow = format!("replicaof 127.0.0.1 {}", primary.port);
        let [second, third] = [(); 2].map(|()| Server::new(&follow).without_module().started());
        primary.client().run(&format!("INCRBY {IDLE_KEY} 41000"));
        let sentinel = Server::sentinel(&format!(
            "sentinel monitor mymaster 127.0.0.1 {} 1\nsentinel down-after-milliseconds mymaster 5000\n\
             sentinel failover-timeout mymaster 10000",
            primary.port
        ));
        sentinel.client().run("SENTINEL DEBUG INFO-PERIOD 500");
        Self {
            servers: [primary, second, third],
            sentinel,
        }
    }

    fn wait_for_sentinel(&self) {
        wait_until("Sentinel knows both replicas", || {
            let replicas = self.sentinel.client().run("SENTINEL REPLICAS mymaster");
            ["master-link-status ok", "flags slave link"]
                .iter()
                .all(|it| replicas.matches(it).count() == 2)
        });
    }

    fn new_primary(&self) -> &Server {
        let mut primary = None;
        wait_until("Sentinel promotes a replica", || {
            let address = self
                .sentinel
                .client()
                .run("SENTINEL GET-MASTER-ADDR-BY-NAME mymaster");
            primary = self.servers[1..]
                .iter()
                .find(|it| address.ends_with(&format!(" {}", it.port)));
            primary.is_some()
        });
        primary.unwrap()
    }
}

fn move_a_group(database: Option<&Database>, is_interrupted: bool) {
    let [
        config,
        check,
        replicaof,
        pause,
        role,
        shut_down,
        fail_over,
        doctor,
    ] = steps(PAGE, "Sentinel");
    let [resume, doctor_without_database] = steps(PAGE, "Sentinel without a database");
    let mut group = Group::start();
    let config = local_config(&config, &group.servers[0], database);
    let load = count_on(&group.servers, &[BUSY_KEY]);
    for replica in &mut group.servers[1..] {
        replica.config += &config;
        replica.restart();
        on(replica).repeat(&check);
    }
    group.wait_for_sentinel();
    let site = Site::of(&group.servers).with_sentinel(&group.sentinel);
    let [primary, replica, _] = &mut group.servers;
    primary.config += &(config + &site.local(&replicaof));
    load.wait_for_successes(primary.port);
    if is_interrupted {
        on(primary).run(&pause);
        replica.crash_and_restart();
        assert!(replica.client().run("ROLE").starts_with("slave"));
        primary.client().run("CLIENT UNPAUSE");
        load.wait_for_successes(primary.port);
        replica.client().wait_for("master_link_status", "up");
        group.wait_for_sentinel();
    }

    let primary = &mut group.servers[0];
    on(primary).run(&pause);
    wait_for_same_offsets(&role, primary);
    on(primary).run(&shut_down);
    primary.wait_for_exit();
    if is_interrupted {
        // A service manager starts the old primary at once, and nobody tells Sentinel to fail over.
        primary.launch();
    } else {
        let printed = site.printed_by(&fail_over);
        assert!(
            fail_over.ends_with(printed.trim()) || printed.contains("INPROG"),
            "{printed}"
        );
    }
    if database.is_none() {
        on(group.new_primary()).run(&resume);
    }
    load.wait_for_successes(group.new_primary().port);
    if !is_interrupted {
        group.servers[0].launch();
    }
    if database.is_some() {
        site.repeat(&doctor);
    } else {
        (group.servers.iter()).for_each(|server| on(server).repeat(&doctor_without_database));
    }
    assert_is_protected(group.new_primary(), load, IDLE_KEY);
}

#[test]
fn sentinel_with_a_database() {
    move_a_group(Some(&Database::start(Backend::Postgres)), false);
}

#[test]
fn sentinel_with_a_database_interrupted() {
    move_a_group(Some(&Database::start(Backend::Postgres)), true);
}

#[test]
fn sentinel_without_a_database() {
    move_a_group(None, false);
}

#[test]
fn sentinel_without_a_database_interrupted() {
    move_a_group(None, true);
}

/// This is why the runbook stops the primary. It also shows that these clients would find a repeat.
#[test]
fn a_plain_sentinel_failover_from_a_primary_without_idgen_repeats() {
    let database = Database::start(Backend::Postgres);
    let mut group = Group::start();
    let [config, ..] = steps::<8>(PAGE, "Sentinel");
    for replica in &mut group.servers[1..] {
        replica.config += &local_config(&config, replica, Some(&database));
        replica.restart();
    }
    group.wait_for_sentinel();
    let load = count_on(&group.servers, &[BUSY_KEY]);
    wait_until("Sentinel begins", || {
        group
            .sentinel
            .client()
            .try_run("SENTINEL FAILOVER mymaster")
            .is_ok()
    });
    load.wait_for_successes(group.new_primary().port);
    assert!(load.finish().idgen_repeats() > 0);
    group.servers[0].kill();
    fs::write(group.servers[0].path("log"), "").unwrap();
}

/// A key in each of the harness's three shards, which have the slots up to 16381, then 16382 and 16383.
fn key_in_shard(shard: usize, name: &str, node: &Server) -> String {
    let mut client = node.client();
    let slot = [0, 16382, 16383][shard];
    let find = format!(
        "EVAL \"for i = 0, 1e6 do if redis.call('CLUSTER', 'KEYSLOT', i) == {slot} then return i end end\" 0"
    );
    format!("{name}{{{}}}", client.run(&find))
}

#[test]
fn cluster_with_an_interruption_in_its_second_and_third_shard() {
    let [config, check, pause, role, shut_down, fail_over, doctor] = steps(PAGE, "Cluster");
    let database = Database::start(Backend::Postgres);
    let mut cluster = Cluster::without_module();
    let config = local_config(&config, &cluster.primaries[0], Some(&database));
    let keys = |name| [0, 1, 2].map(|shard| key_in_shard(shard, name, &cluster.primaries[0]));
    let [busy_keys, idle_keys] = [BUSY_KEY, IDLE_KEY].map(keys);
    for (primary, key) in cluster.primaries.iter().zip(&idle_keys) {
        primary.client().run(&format!("INCRBY {key} 41000"));
    }
    let loads = [0, 1, 2].map(|shard| {
        count_on(
            [&cluster.primaries[shard], &cluster.replicas[shard]],
            &[&busy_keys[shard]],
        )
    });

    for (shard, load) in loads.iter().enumerate() {
        cluster.replicas[shard].config += &config;
        cluster.replicas[shard].restart();
        on(&cluster.replicas[shard]).repeat(&check);
        cluster.settle();
        let (primary, replica) = (&mut cluster.primaries[shard], &mut cluster.replicas[shard]);
        primary.config += &config;
        replica.client().wait_for("master_link_status", "up");
        load.wait_for_successes(primary.port);
        on(primary).run(&pause);
        wait_for_same_offsets(&role, primary);
        on(primary).run(&shut_down);
        primary.wait_for_exit();
        // In the second shard nobody promotes the replica. In the third, a service manager is faster than that.
        if shard == 0 {
            on(replica).run(&fail_over);
        }
        if shard < 2 {
            replica.client().wait_for("role", "master");
        }
        primary.launch();
        if shard == 2 {
            cluster.settle();
            on(&cluster.replicas[shard]).printed_by(&fail_over);
        }
        cluster.primaries[shard].client().wait_for("role", "slave");
        std::mem::swap(&mut cluster.primaries[shard], &mut cluster.replicas[shard]);
        on(&cluster.primaries[shard]).repeat(&doctor);
        on(&cluster.replicas[shard]).repeat(&doctor);
        cluster.settle();
    }
    for ((primary, load), idle_key) in cluster.primaries.iter().zip(loads).zip(&idle_keys) {
        assert_is_protected(primary, load, idle_key);
    }
}
