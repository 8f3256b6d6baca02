//! Disks, replicas and primaries are lost while clients take IDs. With the SQL ledger, every primary goes on issuing.

use std::fs;

use crate::harness::{
    Backend, Database, Issued, KINDS, Load, Pair, Server, copy_directory, create_every_kind,
    wait_until,
};

on_each_database!(
    no_id_repeats_when_a_disk_is_wiped_rolled_back_or_copied,
    no_id_repeats_when_a_replica_that_lacks_everything_is_promoted,
    three_unrelated_primaries_share_their_generators_and_any_two_can_die,
    a_server_moves_from_the_local_to_the_sql_ledger_by_a_restart,
    a_pair_moves_to_the_sql_ledger_by_restarts_and_failovers,
    a_reservation_that_is_won_during_a_write_pause_waits_for_its_end,
);

fn no_id_repeats_when_a_disk_is_wiped_rolled_back_or_copied(backend: Backend) {
    let database = Database::start(backend);
    let [mut server, mut restored, mut copy] = [(); 3].map(|()| Server::new(&database.config()));
    server.launch();
    create_every_kind(&mut server.client());
    let load = Load::default()
        .on(&[server.port])
        .on(&[restored.port, copy.port]);
    load.wait_for_successes(server.port);
    server.client().run("SAVE");
    fs::copy(server.path("dump.rdb"), restored.path("dump.rdb")).unwrap();
    // Copy the directory after a clean shutdown. Both the original and the copy then know of the same released IDs.
    server.shut_down();
    copy_directory(server.dir.path(), copy.dir.path());
    let old_ledger = fs::read(server.path("idgen.ledger")).unwrap();
    for next in [&mut server, &mut copy] {
        next.launch();
        load.wait_for_successes(next.port);
    }
    copy.kill();
    restored.launch();
    load.wait_for_successes(restored.port);

    server.kill();
    fs::write(server.path("idgen.ledger"), old_ledger).unwrap();
    server.launch();
    load.wait_for_successes(server.port);
    server.wipe_and_restart();
    load.wait_for_successes(server.port);
    assert_eq!(
        [
            server.client().stat("in_doubt"),
            restored.client().stat("in_doubt")
        ],
        [0, 0]
    );
    load.finish().assert_unique();
}

fn no_id_repeats_when_a_replica_that_lacks_everything_is_promoted(backend: Backend) {
    let database = Database::start(backend);
    let config = database.config();
    let mut pair = Pair::of(
        Server::start(&config),
        Server::new(&config).with_faulty_disk().started(),
    );
    let mut without_module = Server::new("").without_module().started();
    let load = Load::default()
        .on(&[pair.primary.port])
        .on(&[pair.replica.port]);
    assert_eq!(pair.primary.client().info("idgen_failover"), "covered");

    // A server issues no ID from a table until its ledger file has recorded that table. The disk is about to fail, so
    // make sure of that now: DEBUG RELOAD waits for the ledger file.
    pair.replica.client().wait_for("idgen_failover", "replica");
    pair.replica.client().run("DEBUG RELOAD");

    // The replica's disk fails, it falls behind, it is promoted, it crashes, and it starts as a second primary.
    pair.replica.set_disk("fail");
    load.wait_for_successes(pair.primary.port);
    pair.link.stall();
    load.wait_for_successes(pair.primary.port);
    pair.replica.client().run("REPLICAOF NO ONE");
    load.wait_for_successes(pair.replica.port);
    pair.replica.kill();
    pair.replica.set_disk("ok");
    pair.replica.launch();
    load.wait_for_successes(pair.replica.port);
    load.wait_for_successes(pair.primary.port);

    // The split brain ends the wrong way round: the server that is wiped becomes the primary.
    pair.replica.wipe_and_restart();
    pair.primary.client().follow(pair.replica.port);
    load.wait_for_successes(pair.replica.port);

    // A server that has run without the module has neither generators nor a ledger file.
    without_module.module_args = Some(String::new());
    without_module.config += &config;
    without_module.restart();
    let load = load.on(&[without_module.port]);
    load.wait_for_successes(without_module.port);
    load.finish().assert_unique();
}

fn three_unrelated_primaries_share_their_generators_and_any_two_can_die(backend: Backend) {
    let database = Database::start(backend);
    let mut servers = [(); 3].map(|()| Server::start(&database.config()));
    create_every_kind(&mut servers[0].client());
    let load = servers
        .iter()
        .fold(Load::default(), |load, server| load.on(&[server.port]));
    for _ in 0..3 {
        servers
            .iter()
            .for_each(|server| load.wait_for_successes(server.port));
        servers[1..].iter_mut().for_each(Server::kill);
        load.wait_for_successes(servers[0].port);
        servers[1..].iter_mut().for_each(Server::wipe_and_restart);
        servers.rotate_left(1);
    }
    load.finish().assert_unique();
}

fn a_server_moves_from_the_local_to_the_sql_ledger_by_a_restart(backend: Backend) {
    let database = Database::start(backend);
    let (mut server, mut issued) = (Server::start("idgen.timeout-ms 60000"), Issued::default());
    let mut client = server.client();
    create_every_kind(&mut client);
    issued.burst(&mut client);
    client.run(r#"EVAL "for i = 1, 600 do redis.call('IDGEN.SEGMENT', 'idle' .. i, 9) end" 0"#);
    let counts = |server: &Server| {
        KINDS.map(|(name, _)| server.client().run(&format!("IDGEN.COUNT {name}")))
    };
    let before = counts(&server);
    server.config += &database.config();
    server.restart();
    server.client().wait_for("idgen_ledger_status", "ok");
    assert_eq!(counts(&server), before);
    assert_eq!(
        server.client().info("idgen_ledger_backend"),
        backend.pick("postgres", "mysql")
    );

    server.wipe_and_restart();
    issued.burst(&mut server.client());
    issued.assert_only_incr_repeats();
    assert!((10..100).contains(&server.client().number("IDGEN.NEXT idle600")));
}

fn a_pair_moves_to_the_sql_ledger_by_restarts_and_failovers(backend: Backend) {
    let database = Database::start(backend);
    let mut servers = [Server::start(""), Server::start("")];
    servers[1].client().follow(servers[0].port);
    create_every_kind(&mut servers[0].client());
    let load = Load::default()
        .on(&[servers[0].port])
        .on(&[servers[1].port]);
    let base = Server::new("").config.clone();
    for cover in ["uncovered", "covered"] {
        let [primary, replica] = &mut servers;
        load.wait_for_successes(primary.port);
        replica.config = format!(
            "{base}{}\nreplicaof 127.0.0.1 {}",
            database.config(),
            primary.port
        );
        replica.restart();
        replica.client().wait_for("master_link_status", "up");
        primary.client().wait_for("idgen_ledger_status", "ok");
        primary.client().wait_for("idgen_failover", cover);
        primary.client().fail_over();
        servers.swap(0, 1);
    }
    load.wait_for_successes(servers[0].port);
    load.finish().assert_unique();
}

fn a_reservation_that_is_won_during_a_write_pause_waits_for_its_end(backend: Backend) {
    let database = Database::start(backend);
    let link = crate::harness::Proxy::to(database.port);
    let pair = Pair::start(&format!(
        "idgen.ledger-url {}\nidgen.timeout-ms 60000",
        database.url_at(link.port)
    ));
    let (mut waiting, mut other) = (pair.primary.client(), pair.primary.client());
    link.stall();
    waiting.send("IDGEN.SEGMENT a 5");
    other.wait_for("idgen_held_replies_now", "1");
    other.run("CLIENT PAUSE 600000 WRITE");
    link.resume();
    wait_until("the reservation is in the table", || {
        !database
            .sql("SELECT reserved FROM idgen_ledger WHERE name = 'a'")
            .is_empty()
    });
    other.wait_for("idgen_ledger_queued_writes", "0");
    assert_eq!(
        (other.run("EXISTS a"), other.stat("held_replies_now")),
        ("0".into(), 1)
    );
    other.run("CLIENT UNPAUSE");
    assert_eq!(waiting.receive_text(), "1 5");
    other.wait_for_replica();
    assert_eq!(pair.replica.client().run("EXISTS a"), "1");
}
