//! Runs each runbook of docs/moving-in.md by its own text, while clients increment on every server.

use std::collections::VecDeque;
use std::fs;
use std::process::Command;

use crate::harness::{
    Backend, Cluster, Database, Load, PASSWORD, Server, module_path, program, wait_until,
};

const BUSY_KEY: &str = "icr:order";
const IDLE_KEY: &str = "icr:idle";
/// The commands that the runbooks say to repeat until they give the output shown.
const REPEATED: [&str; 2] = ["IDGEN.DOCTOR", "ROLE"];

/// The blocks of code under one heading, each without its indentation.
struct Runbook(VecDeque<String>);

impl Runbook {
    fn under(heading: &str) -> Self {
        let page = fs::read_to_string("docs/moving-in.md").unwrap();
        let section = page.split_once(&format!("# {heading}\n")).unwrap().1;
        let blocks = section
            .split("\n#")
            .next()
            .unwrap()
            .split("```")
            .skip(1)
            .step_by(2);
        let unindented = |block: &str| {
            let indent = block.rsplit('\n').next().unwrap().len();
            let lines = block
                .lines()
                .skip(1)
                .map(|line| line.get(indent..).unwrap_or_default());
            lines.collect::<Vec<_>>().join("\n")
        };
        Self(blocks.map(unindented).collect())
    }

    /// A test has to use every block, so that a step which is added to the page cannot go untested.
    fn steps<const N: usize>(self) -> [String; N] {
        Vec::from(self.0).try_into().unwrap()
    }
}

/// The lines of a `conf` block, for this machine. Without a database, the ledger's lines are left out.
fn local_config(block: &str, database: Option<&Database>) -> String {
    let block = block.replace(
        "/usr/local/lib/redis/modules/libidgen.so",
        module_path().to_str().unwrap(),
    );
    let Some(database) = database else {
        let lines = block
            .lines()
            .filter(|line| !line.starts_with("idgen.ledger-"));
        return lines.map(|line| format!("{line}\n")).collect();
    };
    fs::write(database.path("password"), PASSWORD).unwrap();
    block
        .replace(
            "postgres://idgen@db.internal/ids",
            &database.url().replace(&format!(":{PASSWORD}"), ""),
        )
        .replace("/etc/redis/ledger-password", &database.path("password"))
}

/// Runs a `shell` block against `server`, and asserts that it prints what the block shows.
#[track_caller]
fn run(block: &str, server: &Server) {
    let (command, shown) = block.split_once('\n').unwrap();
    if REPEATED.iter().any(|it| command.ends_with(it)) {
        wait_until(block, || is_as_shown(&printed_by(block, server), shown));
    } else {
        let printed = printed_by(block, server);
        assert!(is_as_shown(&printed, shown), "{command}: {printed}");
    }
}

fn printed_by(block: &str, server: &Server) -> String {
    let command = block.lines().next().unwrap().replace(" -p 26379", "");
    let words = command
        .strip_prefix("$ redis-cli -h ")
        .unwrap()
        .split(' ')
        .skip(1);
    let mut cli = Command::new(program("redis-cli"));
    let output = cli
        .args(["--no-raw", "-p", &server.port.to_string()])
        .args(words)
        .output();
    let printed = String::from_utf8(output.unwrap().stdout).unwrap();
    if !command.ends_with("ROLE") {
        return printed;
    }
    // Put the example's offset in place of the primary's, and leave the addresses to the example.
    let offset = printed.lines().nth(1).unwrap().rsplit(' ').next().unwrap();
    let printed = printed
        .replace(&format!(" {offset}\n"), " 52107\n")
        .replace(&format!("3) \"{offset}\""), "3) \"52107\"");
    let as_shown = |(index, (line, shown)): (usize, (&str, &str))| {
        let is_address = index >= 2 && index % 3 != 1;
        format!("{}\n", if is_address { shown } else { line })
    };
    printed
        .lines()
        .zip(block.lines().skip(1))
        .enumerate()
        .map(as_shown)
        .collect()
}

fn is_as_shown(printed: &str, shown: &str) -> bool {
    let [printed, shown] = [printed, shown].map(|it| it.trim().lines().collect::<Vec<_>>());
    let fits = |(printed, shown): (&&str, &&str)| match shown.strip_suffix("...") {
        Some(beginning) => printed.starts_with(beginning),
        None => printed == shown,
    };
    printed.len() == shown.len() && printed.iter().zip(&shown).all(fits)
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
        let [config, shut_down, doctor] = Runbook::under("One server").steps();
        let mut server = Server::new(persistence).without_module().started();
        server.client().run(&format!("INCRBY {IDLE_KEY} 41000"));
        let load = count_on([&server], &[BUSY_KEY]);
        load.wait_for_successes(server.port);

        // The first start fails for a mistake in the lines.
        let old_config = server.config.clone();
        server.config += &local_config(&config, None).replace("icr:", "icr:;");
        run(&shut_down, &server);
        server.wait_for_exit();
        assert!(!server.try_launch());
        server.config = old_config + &local_config(&config, None);
        server.launch();
        run(&doctor, &server);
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
    ] = Runbook::under("Sentinel").steps();
    let [resume, doctor_without_database] = Runbook::under("Sentinel without a database").steps();
    let config = local_config(&config, database);
    let mut group = Group::start();
    let load = count_on(&group.servers, &[BUSY_KEY]);
    for replica in &mut group.servers[1..] {
        replica.config += &config;
        replica.restart();
        run(&check, replica);
    }
    group.wait_for_sentinel();
    let address = format!("127.0.0.1 {}", group.servers[1].port);
    let [primary, replica, _] = &mut group.servers;
    primary.config += &(config + &replicaof.replace("redis-2 6379", &address));
    load.wait_for_successes(primary.port);
    if is_interrupted {
        run(&pause, primary);
        replica.crash_and_restart();
        assert!(replica.client().run("ROLE").starts_with("slave"));
        primary.client().run("CLIENT UNPAUSE");
        load.wait_for_successes(primary.port);
        replica.client().wait_for("master_link_status", "up");
        group.wait_for_sentinel();
    }

    let primary = &mut group.servers[0];
    run(&pause, primary);
    run(&role, primary);
    run(&shut_down, primary);
    primary.wait_for_exit();
    if is_interrupted {
        // A service manager starts the old primary at once, and nobody tells Sentinel to fail over.
        primary.launch();
    } else {
        let printed = printed_by(&fail_over, &group.sentinel);
        assert!(
            fail_over.ends_with(&printed) || printed.contains("INPROG"),
            "{printed}"
        );
    }
    if database.is_none() {
        run(&resume, group.new_primary());
    }
    load.wait_for_successes(group.new_primary().port);
    if !is_interrupted {
        group.servers[0].launch();
    }
    for server in &group.servers {
        run(
            database.map_or(&doctor_without_database, |_| &doctor),
            server,
        );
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
    for replica in &mut group.servers[1..] {
        replica.config += &local_config(&Runbook::under("Sentinel").0[0], Some(&database));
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
    let [config, check, pause, role, shut_down, fail_over, doctor] =
        Runbook::under("Cluster").steps();
    let database = Database::start(Backend::Postgres);
    let config = local_config(&config, Some(&database));
    let mut cluster = Cluster::without_module();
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
        run(&check, &cluster.replicas[shard]);
        cluster.settle();
        let (primary, replica) = (&mut cluster.primaries[shard], &mut cluster.replicas[shard]);
        primary.config += &config;
        replica.client().wait_for("master_link_status", "up");
        load.wait_for_successes(primary.port);
        run(&pause, primary);
        run(&role, primary);
        run(&shut_down, primary);
        primary.wait_for_exit();
        // In the second shard nobody promotes the replica. In the third, a service manager is faster than that.
        if shard == 0 {
            run(&fail_over, replica);
        }
        if shard < 2 {
            replica.client().wait_for("role", "master");
        }
        primary.launch();
        if shard == 2 {
            cluster.settle();
            printed_by(&fail_over, &cluster.replicas[shard]);
        }
        cluster.primaries[shard].client().wait_for("role", "slave");
        std::mem::swap(&mut cluster.primaries[shard], &mut cluster.replicas[shard]);
        run(&doctor, &cluster.primaries[shard]);
        run(&doctor, &cluster.replicas[shard]);
        cluster.settle();
    }
    for ((primary, load), idle_key) in cluster.primaries.iter().zip(loads).zip(&idle_keys) {
        assert_is_protected(primary, load, idle_key);
    }
}
