//! ACLs check the command that the filter has put in place.

use super::{SERVED, expect, number, on_both_ledgers};
use crate::harness::{Client, Server};

fn user(server: &Server, rules: &str) -> Client {
    server
        .client()
        .run(&format!("ACL SETUSER app reset on >secret {rules}"));
    let mut client = server.client();
    client.run("AUTH app secret");
    client
}

#[test]
fn the_served_command_and_its_key_are_checked() {
    let server = Server::start(SERVED);
    user(&server, "~id:* +incr +get").refuses("INCR id:a", "NOPERM", "idgen.incr");
    let mut client = user(&server, "~id:* +idgen.incr +idgen.get");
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
fn a_set_that_is_allowed_is_covered() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let rules = ["%W~id:* +@all", "~* +set +idgen.set"];
        for (round, rules) in (1..).zip(rules) {
            server.client().retry("INCR id:a");
            assert_eq!(
                user(&server, rules).run(&format!("SET id:a {round}00000")),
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
fn a_user_without_idgen_set_is_refused_only_numbers_in_served_keys() {
    let server = Server::start(SERVED);
    let mut client = user(&server, "~* +set");
    client.refuses("SET id:a 5", "NOPERM", "idgen.set");
    expect(
        &mut client,
        &[("SET id:a text", "OK"), ("SET plain 5", "OK")],
    );
}

#[test]
fn nobody_gains_set_or_a_reading() {
    let server = Server::start(SERVED);
    server.client().run("INCR id:a");
    for (rules, command) in [
        ("~* +@all -set", "SET id:a 5"),
        ("%W~* +@all", "SET id:a 5 GET"),
    ] {
        assert!(user(&server, rules).try_run(command).is_err(), "{rules}");
    }
    let mut admin = server.client();
    admin.run("CONFIG SET requirepass secret");
    server.client().refuses("SET id:a 5", "NOAUTH", "");
    assert_eq!(admin.run("INCR id:a"), "2");
}
