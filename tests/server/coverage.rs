//! `idgen_failover:covered` must be true.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::harness::{Client, Issued, Pair, Proxy, Server, create_every_kind, wait_until};

#[test]
fn a_replica_with_a_half_dead_link_counts_once() {
    let pair = Pair::start("");
    let (mut client, new_link) = (pair.primary.client(), Proxy::to(pair.primary.port));
    pair.link.stall_forever();
    pair.replica.client().follow(new_link.port);
    client.wait_for("connected_slaves", "2");
    client.run("CONFIG SET idgen.min-replicas 2");
    assert_eq!(client.info("idgen_failover"), "too_few_replicas");
    client.refuses("IDGEN.NEXT plain", "TRYAGAIN", "the replicas online are 1");
}

#[test]
fn a_tool_that_reads_the_stream_is_no_replica() {
    let server = Server::start(Pair::STRICT);
    let (mut client, mut tool) = (
        server.client(),
        TcpStream::connect(("127.0.0.1", server.port)).unwrap(),
    );
    // As `redis-cli --replica` does.
    tool.write_all(b"SYNC\r\n").unwrap();
    tool.read_exact(&mut [0]).unwrap();
    wait_until("the tool is online", || {
        client.info("slave0").contains("state=online")
    });
    assert_eq!(client.info("idgen_failover"), "too_few_replicas");
    client.refuses("IDGEN.NEXT a", "TRYAGAIN", "the replicas online are 0");
}

#[test]
fn a_partial_resync_is_followed_by_all_that_the_ledger_knows() {
    let config = "repl-ping-replica-period 3600";
    let (mut primary, replica) = (Server::start(config), Server::start(config));
    let (mut client, mut issued) = (primary.client(), Issued::default());
    let link = Proxy::to(primary.port);
    replica.client().follow(link.port);
    create_every_kind(&mut client);
    wait_until("the replica is at the RDB's offset", || {
        client.run("SAVE");
        client.info("master_repl_offset") == replica.client().info("slave_repl_offset")
    });
    link.stall_forever();
    issued.burst(&mut client);
    primary.config += Pair::STRICT;
    primary.crash_and_restart();

    replica.client().follow(primary.port);
    primary.client().wait_for("idgen_failover", "covered");
    assert_eq!(primary.client().info("sync_partial_ok"), "1");
    primary.kill();
    replica.client().run("REPLICAOF NO ONE");
    issued.burst(&mut replica.client());
    issued.assert_only_incr_repeats();
}

#[test]
fn config_set_during_a_load_takes_effect() {
    let server = Server::start(
        "key-load-delay 100000\nloading-process-events-interval-bytes 1024\nrdbcompression no",
    );
    let (mut client, mut loader) = (server.client(), server.client());
    // Generators with long names, so that the server runs commands from within the module's reading.
    client.retry(
        r#"EVAL "for i = 1, 500 do redis.pcall('IDGEN.NEXT', string.rep('n', 2000) .. i) end" 0"#,
    );
    client.run("IDGEN.SEGMENT a 5");
    // On Valkey 9, a client whose last reply was held may get no answer from within a load.
    client.run("PING");
    // It lasts until the delay is taken away.
    loader.send("DEBUG RELOAD");
    client.wait_for("loading", "1");
    client.run("CONFIG SET idgen.min-replicas 1");
    assert_eq!(client.info("loading"), "1");
    client.run("CONFIG SET key-load-delay 0");
    assert_eq!(loader.receive_text(), "OK");
    client.refuses("IDGEN.NEXT a", "TRYAGAIN", "min-replicas is 1");
}

#[test]
fn a_replica_that_connects_is_sent_only_what_it_can_lack() {
    let pair = Pair::start("");
    let mut client = pair.primary.client();
    client.run("CONFIG SET idgen.timeout-ms 60000");
    client.run("EVAL \"for i = 1, 300 do redis.call('IDGEN.NEXT', 'name' .. i) end\" 0");
    client.wait_for_replica();
    let offset = |client: &mut Client| client.info("master_repl_offset").parse::<u64>().unwrap();
    let (before, second) = (offset(&mut client), Server::start(""));
    second.client().follow(pair.primary.port);
    client.run("CLIENT KILL TYPE replica");
    client.wait_for("sync_partial_ok", "2");
    wait_until("both have caught up", || {
        client.run("INCR marker");
        client.run("WAIT 2 100") == "2"
    });
    assert_eq!(
        second.client().stat("generators"),
        client.stat("generators")
    );
    // A roll call of every name has 30 KB.
    assert!(offset(&mut client) - before < 5000);
}
