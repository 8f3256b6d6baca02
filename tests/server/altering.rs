//! IDGEN.ALTER changes a definition without repeating an ID, and the change survives crashes and failovers.

use crate::harness::{Backend, Database, Pair, Server};

const CREATE: &str = "IDGEN.CREATE a SEQUENCE FORMAT A{seq:2} RESERVE 0";
const WIDEN: &str = "IDGEN.ALTER a FORMAT A{seq:4}";

#[test]
fn a_number_that_has_outgrown_its_width_goes_on() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&[CREATE, "IDGEN.SEGMENT a 99"]);
    client.refuses("IDGEN.NEXT a", "EXHAUSTED", "never");
    for (command, reply) in [
        (WIDEN, "OK"),
        (WIDEN, "OK"),
        (CREATE, "OK"),
        ("IDGEN.NEXT a", "A0100"),
        ("IDGEN.DECODE a A07", "seq 7"),
        ("IDGEN.ALTER a max 101 RETAIN 7 TZ +08:00", "OK"),
        ("IDGEN.NEXT a", "A0101"),
    ] {
        assert_eq!(client.run(command), reply, "{command}");
    }
    let before = client.map("IDGEN.INFO a");
    assert_eq!([&before["remaining"], &before["retain"]], ["0", "7"]);
    for (change, cause) in [
        (
            "a FORMAT A1{seq:3}",
            "IDs could repeat: 'A1111' would be number 1111 under 'A{seq:4}', and number 111",
        ),
        // Only the first definition has IDs of this length.
        ("a FORMAT A{node:1}{seq:1}", "under 'A{seq:2}'"),
        ("a MAX 50", "has used 101 IDs"),
        ("a START 5", "cannot be changed"),
        ("a WIDTH 5", "use MAX, FORMAT, TZ, RESERVE, RETAIN"),
        ("unknown MAX 5", "no such generator"),
    ] {
        client.refuses(&format!("IDGEN.ALTER {change}"), "ERR", cause);
    }
    assert_eq!(client.map("IDGEN.INFO a"), before);
}

#[test]
fn a_change_of_zone_repeats_no_day() {
    let server = Server::new("").with_clock("2026-12-25T20:00:00Z").started();
    let mut client = server.client();
    client.run("IDGEN.CREATE a SEQUENCE FORMAT {yy}{MM}{dd}-{seq} RESET DAILY TZ +08:00");
    assert_eq!(client.run("IDGEN.NEXT a"), "261226-1");
    client.run("IDGEN.ALTER a TZ -08:00");
    for (time, id) in [
        ("2026-12-25T20:01:00Z", "261226-2"),
        ("2026-12-27T09:00:00Z", "261227-1"),
    ] {
        server.set_clock(time);
        assert_eq!(client.run("IDGEN.NEXT a"), id);
    }
}

#[test]
fn an_alter_survives_a_crash_an_old_rdb_and_an_old_dump() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run_all(&[CREATE, "IDGEN.SEGMENT a 5", "SAVE"]);
    let dump = client.dump("a");
    client.run(WIDEN);
    server.crash_and_restart();
    let mut client = server.client();
    assert_eq!(client.run("IDGEN.NEXT a"), "A0006");
    client.restore("a", &dump).unwrap();
    assert_eq!(client.run("IDGEN.NEXT a"), "A0007");
}

#[test]
fn an_alter_reaches_a_replica_and_survives_the_promotion_of_one_that_missed_it() {
    for is_missed in [false, true] {
        let pair = Pair::start("");
        let (mut old, mut new) = (pair.primary.client(), pair.replica.client());
        old.run_all(&[CREATE, "IDGEN.SEGMENT a 5"]);
        old.wait_for_replica();
        if is_missed {
            pair.link.stall();
        }
        old.run(WIDEN);
        if !is_missed {
            old.wait_for_replica();
        }
        new.promote_and_resume();
        assert_eq!(
            new.run("IDGEN.NEXT a"),
            if is_missed { "A06" } else { "A0006" }
        );
        old.follow(pair.replica.port);
        // The link is up before the backlog has been applied.
        new.wait_for_replica();
        new.fail_over();
        assert_eq!(old.run("IDGEN.NEXT a"), "A0007");
    }
}

#[test]
fn a_second_primary_learns_of_an_alter_at_its_next_reservation() {
    let database = Database::start(Backend::Postgres);
    let [first, second] = [(); 2].map(|()| Server::start(&database.config()));
    let (mut first, mut second) = (first.client(), second.client());
    first.retry(CREATE);
    assert_eq!(second.retry("IDGEN.NEXT a"), "A01");
    first.run(WIDEN);
    second.refuses("IDGEN.ALTER a FORMAT A1{seq:3}", "ERR", "IDs could repeat");
    assert_eq!(
        [second.run("IDGEN.NEXT a"), first.run("IDGEN.NEXT a")],
        ["A0002", "A0003"]
    );
}

#[test]
fn a_long_history_is_checked_unless_that_would_stall_the_server() {
    let server = Server::start("");
    let mut client = server.client();
    let prefix = "x".repeat(100);
    client.run_all(&[
        "IDGEN.CREATE short SEQUENCE FORMAT v0-{node}-{seq}",
        &format!("IDGEN.CREATE long SEQUENCE FORMAT {prefix}{{node}}-{{seq}}-0 CHARACTERS 01"),
    ]);
    for version in 1..32 {
        client.run(&format!(
            "IDGEN.ALTER short FORMAT v{version}-{{node}}-{{seq}}"
        ));
    }
    let mut alter = |version| {
        client.try_run(&format!(
            "IDGEN.ALTER long FORMAT {prefix}{{node}}-{{seq}}-v{version}"
        ))
    };
    let refusal = (1..32).find_map(|version| alter(version).err()).unwrap();
    assert!(refusal.contains("would take too long"), "{refusal}");
    client.run("IDGEN.ALTER long FORMAT y{node}-{seq}");
}
