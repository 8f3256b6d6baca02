//! A user needs the ACL permission for two commands on a listed key: the server's own, such as INCR, and the one that
//! the command filter puts in its place, such as IDGEN.INCR.

use super::{LISTED, expect, number, on_both_ledgers};
use crate::harness::{Client, Server};

fn log_in_with_rules(server: &Server, rules: &str) -> Client {
    server
        .client()
        .run(&format!("ACL SETUSER app reset on >secret {rules}"));
    let mut client = server.client();
    client.run("AUTH app secret");
    client
}

#[test]
fn the_original_command_and_its_key_are_checked() {
    let server = Server::start(LISTED);
    log_in_with_rules(&server, "~id:* +incr +get").refuses("INCR id:a", "NOPERM", "idgen.incr");
    let mut client = log_in_with_rules(&server, "~id:* +incr +get +idgen.incr +idgen.get");
    expect(
        &mut client,
        &[
            ("INCR id:a", "1"),
            ("GET id:a", "1"),
            ("GET id:none", "nil"),
        ],
    );
    client.refuses("INCR other:a", "NOPERM", "key");
    client.refuses("INCRBY id:a 5", "NOPERM", "");
}

#[test]
fn a_set_that_is_allowed_reaches_the_ledger() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let rules = ["%W~id:* +@all", "~* +set +idgen.set"];
        for (round, rules) in (1..).zip(rules) {
            server.client().retry("INCR id:a");
            assert_eq!(
                log_in_with_rules(&server, rules).run(&format!("SET id:a {round}00000")),
                "OK"
            );
            server.crash_and_restart();
            assert!(
                number(&mut server.client(), "INCR id:a") > round * 100_000,
                "{rules}"
            );
        }
    });
}

#[test]
fn a_user_without_idgen_set_is_refused_only_numbers_in_listed_keys() {
    let server = Server::start(LISTED);
    let mut client = log_in_with_rules(&server, "~* +set");
    client.refuses("SET id:a 5", "NOPERM", "idgen.set");
    expect(
        &mut client,
        &[("SET id:a text", "OK"), ("SET plain 5", "OK")],
    );
}

#[test]
fn idgen_lets_no_user_set_or_read_a_key_without_permission() {
    let server = Server::start(LISTED);
    server.client().run("INCR id:a");
    for (rules, command) in [
        ("~* +@all -set", "SET id:a 5"),
        ("%W~* +@all", "SET id:a 5 GET"),
    ] {
        assert!(
            log_in_with_rules(&server, rules).try_run(command).is_err(),
            "{rules}"
        );
    }
    let mut admin = server.client();
    admin.run("CONFIG SET requirepass secret");
    server.client().refuses("SET id:a 5", "NOAUTH", "");
    assert_eq!(admin.run("INCR id:a"), "2");
}

#[test]
fn a_denial_of_the_servers_own_command_applies_and_reserves_nothing() {
    let mut server = Server::start(LISTED);
    server.client().run("INCR id:a");
    let mut client = log_in_with_rules(&server, "~* +@all -get -incr -incrby -set -getset");
    for command in [
        "GET id:a",
        "INCR id:a",
        "INCRBY id:a 900",
        "SET id:a 9223372036854775807",
        "GETSET id:a 900",
        "IDGEN.GET id:a",
        "IDGEN.INCR id:a",
    ] {
        client.refuses(command, "NOPERM", "");
        let script = format!(
            "EVAL \"return redis.pcall('{}')\" 0",
            command.replace(' ', "', '")
        );
        client.refuses(&script, "NOPERM", "");
    }
    assert!(server.client().run("ACL LOG").contains("object GETSET"));
    server.crash_and_restart();
    assert_eq!(server.client().run("INCR id:a"), "34");
}

#[test]
fn a_permission_to_incr_holds_only_for_its_keys_and_until_it_is_taken_away() {
    let server = Server::start(LISTED);
    server.client().run_all(&["INCR id:a", "INCR id:b"]);
    let mut client = log_in_with_rules(&server, "~* +@all -incr \"(~id:a +incr)\"");
    client.send_together(&["INCR id:a", "INCR id:b"]);
    assert_eq!(
        [client.receive_text(), client.receive_text()[..6].into()],
        ["2", "NOPERM"]
    );

    let mut client = log_in_with_rules(&server, "~* +@all");
    client.send_together(&["INCR id:a", "ACL SETUSER app -incr", "INCR id:a"]);
    let replies = [(); 3].map(|()| client.receive_text());
    assert!(
        replies[0] == "3" && replies[2].starts_with("NOPERM"),
        "{replies:?}"
    );

    let mut client = log_in_with_rules(&server, "~* +@all");
    client.run_all(&["MULTI", "INCR id:a", "ACL SETUSER app -incr", "INCR id:a"]);
    assert!(client.run("EXEC").starts_with("4 OK NOPERM"));
}

#[test]
fn a_script_does_not_get_the_permissions_of_the_one_before_it() {
    let server = Server::start(LISTED);
    let (mut admin, mut allowed) = (server.client(), server.client());
    let mut denied = log_in_with_rules(&server, "~* +@all -incr");
    admin.run_all(&["INCR id:a", "CLIENT PAUSE 60000 WRITE"]);
    // Both scripts run when the pause ends, and no command filter sees their EVALs again. The scripts of all users have
    // one client ID, so idgen could mistake the second script's user for the first's.
    for (client, waiting) in [(&mut allowed, "1"), (&mut denied, "2")] {
        client.send("EVAL \"return redis.pcall('INCR', KEYS[1])\" 1 id:a");
        admin.wait_for("blocked_clients", waiting);
    }
    admin.run("CLIENT UNPAUSE");
    assert_eq!(allowed.receive_text(), "2");
    let reply = denied.receive_text();
    assert!(reply.starts_with("NOPERM"), "{reply}");
}
