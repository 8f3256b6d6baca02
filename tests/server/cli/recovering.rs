//! `recover`, after real failovers with local ledgers.

use std::fs;

use super::on_terminal;
use crate::harness::{CliOutput, Issued, Pair, Server, Watched, cli_command, copy_directory};

const LISTED: &str = "idgen.incr-prefixes id:";

/// Stalls the link, so that the replica misses all that `work` does on the primary. Then crashes and restarts the
/// primary, and promotes the replica.
fn crash_primary_and_promote(pair: &mut Pair, work: impl FnOnce(&Server)) {
    pair.link.stall_forever();
    work(&pair.primary);
    pair.primary.crash_and_restart();
    pair.replica.client().run("REPLICAOF NO ONE");
}

fn recover(promoted: &Server, former: &Server) -> CliOutput {
    promoted.cli(&["recover", "--from", &former.url()])
}

#[test]
fn the_former_primarys_ledger_ends_the_doubt_with_no_repeat() {
    let mut pair = Pair::start(LISTED);
    let mut issued = Issued::default();
    let mut codes = String::new();
    crash_primary_and_promote(&mut pair, |primary| {
        let mut client = primary.client();
        issued.burst(&mut client);
        client.run_all(&[
            "INCRBY id:new 70000",
            "IDGEN.CREATE secret SEQUENCE FORMAT {seq:7} SCRAMBLE a-secret-for-the-tests",
        ]);
        codes = client.run("IDGEN.NEXT secret COUNT 20");
        client.run_all(&["SELECT 3", "IDGEN.SEGMENT elsewhere 900"]);
        let rows: String = (0..700).map(|number| format!("g{number},5000\n")).collect();
        primary.import(format!("name,last\n{rows}")).success();
    });
    let (former, promoted) = (&pair.primary, &pair.replica);
    promoted.assert_in_doubt("idgen-cli recover");
    recover(promoted, former).assert_fails(1, "is a primary");
    former.client().follow(promoted.port);
    let words = format!("recover --from {}", former.url());
    on_terminal(&promoted.url(), &words, "no\n")
        .assert_fails(1, "the last server that issued IDs?");
    promoted.assert_in_doubt("was promoted");

    assert!(
        on_terminal(&promoted.url(), &words, "yes\n")
            .success()
            .contains("issues IDs again")
    );
    let mut client = promoted.client();
    issued.burst(&mut client);
    issued.assert_only_incr_repeats();
    assert!(client.number("INCR id:new") > 70_000);
    assert_eq!(client.run("IDGEN.NEXT g699"), "5001");
    assert!(!codes.contains(&client.run("IDGEN.NEXT secret")));
    client.run("SELECT 3");
    assert!(client.number("IDGEN.NEXT elsewhere") > 900);
    recover(promoted, former).assert_fails(1, "is not in doubt");

    pair.replica.crash_and_restart();
    assert_eq!(pair.replica.client().run("IDGEN.NEXT g0"), "5001");
}

#[test]
fn a_copy_of_the_ledger_and_another_replica_are_refused() {
    let mut pair = Pair::start("");
    crash_primary_and_promote(&mut pair, |primary| {
        _ = primary.client().run("IDGEN.NEXT new")
    });
    pair.primary.shut_down();
    let (mut copy, other) = (Server::new(""), Server::start(""));
    copy_directory(pair.primary.dir.path(), copy.dir.path());
    fs::remove_file(copy.path("log")).unwrap();
    copy.launch();
    for server in [&copy, &other] {
        server.client().follow(pair.replica.port);
        recover(&pair.replica, server).assert_fails(1, "does not cover this doubt");
    }
    let stock = Server::new("").without_module().started();
    recover(&pair.replica, &stock).assert_fails(1, "does not run idgen");
    pair.replica.assert_in_doubt("was promoted");
}

#[test]
fn under_sentinel_recover_finds_the_promoted_replica() {
    let mut group = Watched::start("");
    let mut issued = Issued::default();
    issued.burst(&mut group.servers[0].client());
    let (former_port, former_url) = (group.servers[0].port, group.servers[0].url());
    group.lose_primary();
    group.bring_back(former_port);

    let words = ["--master", "ids", "recover", "--from", &former_url];
    CliOutput::of(&mut cli_command(&group.sentinel.url(), &words), b"").success();
    issued.burst(&mut group.servers[0].client());
    // The replica may have received every write, and then INCR repeats nothing either.
    assert_eq!(issued.idgen_repeats(), 0);
}
