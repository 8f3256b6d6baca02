//! The tool finds its way through Sentinel, a cluster, TLS and ACLs.

use crate::harness::{
    Backend, CliOutput, Cluster, Database, Server, Watched, cli_command, free_port, wait_until,
};

/// Imports, lists and drops three generators, whose keys lie in the three shards of the harness's cluster.
#[track_caller]
fn assert_manages_generators(run: impl Fn(&[&str], &[u8]) -> CliOutput) {
    let slot =
        |name: &String| crc::Crc::<u16>::new(&crc::CRC_16_XMODEM).checksum(name.as_bytes()) % 16384;
    let in_slot = |wanted| {
        (0..)
            .map(|number| format!("t:{number}"))
            .find(|name| slot(name) == wanted)
            .unwrap()
    };
    let rows = [5, 16382, 16383]
        .map(|wanted| format!("{},41\n", in_slot(wanted)))
        .concat();
    run(&["import", "-"], format!("name,last\n{rows}").as_bytes()).success();
    let listed = run(&["list", "t:*", "--csv"], b"").success();
    assert_eq!(listed.matches(",41,0,SEQUENCE").count(), 3, "{listed}");
    assert!(
        run(&["drop", "t:*", "--yes"], b"")
            .success()
            .ends_with("Dropped 3 generators.\n")
    );
    assert_eq!(run(&["list", "t:*"], b"").success().lines().count(), 1);
}

fn cli_at<'a>(url: &'a str, options: &'a [&str]) -> impl Fn(&[&str], &[u8]) -> CliOutput {
    move |words, input| CliOutput::of(cli_command(url, words).args(options), input)
}

/// Waits until `doctor` has no finding, and returns what it prints then.
fn wait_until_healthy(run: impl Fn(&[&str], &[u8]) -> CliOutput) -> String {
    wait_until("doctor has no finding", || {
        run(&["doctor"], b"").status == 0
    });
    run(&["doctor"], b"").success()
}

#[test]
fn the_tool_finds_the_primary_through_sentinel_or_any_replica() {
    let database = Database::start(Backend::Postgres);
    let mut group = Watched::start(&database.config());
    let (sentinel, replica) = (group.sentinel.url(), group.servers[1].url());
    let by_sentinel = cli_at(&sentinel, &["--master", "ids"]);
    assert_manages_generators(&by_sentinel);
    assert_manages_generators(cli_at(&replica, &[]));
    let report = wait_until_healthy(&by_sentinel);
    assert_eq!(report, wait_until_healthy(cli_at(&replica, &[])));
    let roles: Vec<_> = report
        .lines()
        .map(|line| line.split_whitespace().nth(1).unwrap())
        .collect();
    assert_eq!(roles, ["primary", "replica", "replica"]);
    assert!(report.contains(&format!("idgen {}", env!("CARGO_PKG_VERSION"))));

    cli_at(&sentinel, &[])(&["list"], b"").assert_fails(2, "Add --master");
    cli_at(&sentinel, &["--master", "other"])(&["list"], b"").assert_fails(1, "knows no group");
    cli_at(&replica, &["--master", "ids"])(&["list"], b"")
        .assert_fails(1, "has to name a Sentinel");

    // The servers have a password, and Sentinel has none.
    group
        .servers
        .iter()
        .for_each(|it| _ = it.client().run("ACL SETUSER operator on >secret +@all ~*"));
    let with_login = sentinel.replace("//", "//operator:secret@");
    assert_manages_generators(cli_at(&with_login, &["--master", "ids"]));

    group.servers[2].kill();
    let report = by_sentinel(&["doctor"], b"");
    report.assert_fails(
        1,
        &format!(
            "127.0.0.1:{}: This server could not be checked",
            group.servers[2].port
        ),
    );
}

#[test]
fn the_tool_reaches_every_shard_through_any_node_of_a_cluster() {
    let database = Database::start(Backend::Postgres);
    let mut cluster = Cluster::start(&database.config());
    let url = cluster.replicas[1].url();
    let run = cli_at(&url, &[]);
    assert_manages_generators(&run);
    assert_eq!(wait_until_healthy(&run).lines().count(), 6);

    // Give one shard another SQL ledger. Each node says OK by itself, so only the tool can see the mistake.
    let other = Database::start(Backend::Postgres);
    for node in [&mut cluster.primaries[2], &mut cluster.replicas[2]] {
        node.config += &other.config();
        node.kill();
    }
    cluster.primaries[2].wipe_and_restart();
    cluster.primaries[2].client().wait_for("idgen_health", "ok");
    run(&["doctor"], b"").assert_fails(1, "The servers use different ledgers");
}

#[test]
fn doctor_finds_a_server_without_the_module() {
    let (replica, stock) = (
        Server::start(""),
        Server::new("").without_module().started(),
    );
    assert!(
        replica
            .cli(&["doctor"])
            .success()
            .contains("local ledger  OK: ")
    );
    replica.client().follow(stock.port);
    let finding = format!("127.0.0.1:{}: This server does not run idgen", stock.port);
    replica.cli(&["doctor"]).assert_fails(1, &finding);
    replica.cli(&["list"]).assert_fails(1, "does not run idgen");
}

/// The settings for a second port with TLS, and the URL of that port for the user `operator`.
fn tls_config_and_url(database: &Database) -> (String, String) {
    let port = free_port();
    let [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map(|name| database.path(name));
    let config = format!(
        "tls-port {port}\ntls-ca-cert-file {ca}\ntls-cert-file {cert}\ntls-key-file {key}\n\
         user operator on >p@ss/word ~t:* -@all +info +hello +cluster|nodes +cluster|slots +idgen.doctor +idgen.scan \
         +idgen.info +idgen.count +idgen.decode +idgen.peek +idgen.create +idgen.advance +idgen.drop\n"
    );
    (config, format!("rediss://operator@127.0.0.1:{port}"))
}

#[test]
fn the_tool_works_over_tls_with_only_the_commands_that_the_manual_names() {
    let database = Database::start(Backend::Postgres);
    let [ca, other_ca, cert, key] =
        ["ca.pem", "other.pem", "client.pem", "client.key"].map(|name| database.path(name));
    for is_cluster in [false, true] {
        let (config, url) = tls_config_and_url(&database);
        let server = if is_cluster {
            let node =
                Server::cluster_node(&format!("{config}tls-cluster yes\n{}", database.config()));
            node.client().run("CLUSTER ADDSLOTSRANGE 0 16383");
            wait_until("the cluster is up", || {
                node.client()
                    .run("CLUSTER INFO")
                    .contains("cluster_state:ok")
            });
            node
        } else {
            Server::start(&config)
        };
        let run = |ca: &str, words: &[&str], input: &[u8]| {
            let mut command = cli_command(&url, words);
            command
                .args(["--cacert", ca, "--cert", &cert, "--key", &key])
                .env("REDISCLI_AUTH", "p@ss/word");
            CliOutput::of(&mut command, input)
        };
        wait_until_healthy(|words, input| run(&ca, words, input));
        assert_manages_generators(|words, input| run(&ca, words, input));
        run(&other_ca, &["list"], b"").assert_fails(1, "certificate");
        run(&other_ca, &["list", "--insecure"], b"").success();
        run(&ca, &["import", "-"], b"name,last\nforbidden,5\n").assert_fails(1, "NOPERM");
        assert_eq!(server.client().stat("generators"), 0);
    }
}

#[test]
fn doctor_finds_a_second_primary_in_a_sentinel_group() {
    let group = Watched::start("");
    // Sentinel waits four of these periods before it makes a stray primary a replica again.
    group
        .sentinel
        .client()
        .run("SENTINEL DEBUG PUBLISH-PERIOD 600000");
    let doctor = || {
        CliOutput::of(
            &mut cli_command(&group.sentinel.url(), &["--master", "ids", "doctor"]),
            b"",
        )
    };
    assert!(!doctor().stdout.contains("more than one primary"));
    group.servers[1].client().run("REPLICAOF NO ONE");
    doctor().assert_fails(1, "more than one primary");
}
