//! ACL categories apply to idgen's commands on every server, even on Redis 7.0, which gives a module's commands none.

use crate::harness::Server;

const WRITING: [&str; 6] = [
    "IDGEN.NEXT a",
    "IDGEN.SEGMENT a 5",
    "IDGEN.INCR a",
    "IDGEN.CREATE a SEQUENCE",
    "IDGEN.ALTER a MAX 9000",
    "IDGEN.ADVANCE a 700",
];
const DANGEROUS: [&str; 5] = [
    "IDGEN.REWIND a FROM 900 TO 800",
    "IDGEN.RECORDS 0",
    "IDGEN.REPAIR a AFTER 5 SEQUENCE",
    "IDGEN.RESUME",
    "IDGEN.DROP a",
];

#[test]
fn a_user_without_a_category_is_refused_its_commands() {
    let server = Server::start("");
    let (mut admin, mut client) = (server.client(), server.client());
    admin.run("IDGEN.CREATE a SEQUENCE");
    for (rules, may_write, may_endanger) in [
        ("-@write -@dangerous", false, false),
        ("-@write -idgen.records", false, false),
        ("-@dangerous", true, false),
        ("", true, true),
    ] {
        admin.run(&format!("ACL SETUSER app reset on nopass ~a +@all {rules}"));
        client.run_all(&["AUTH app any", "IDGEN.INFO a"]);
        for (commands, is_allowed) in [(&WRITING[..], may_write), (&DANGEROUS[..], may_endanger)] {
            for command in commands {
                let reply = client.try_run(command);
                assert_eq!(
                    reply.as_ref().err().map(|it| &it[..6]),
                    (!is_allowed).then_some("NOPERM"),
                    "{rules}: {command}: {reply:?}"
                );
            }
        }
    }
}

#[test]
fn a_script_has_the_permissions_of_its_own_user() {
    let server = Server::start("");
    let (mut admin, mut client) = (server.client(), server.client());
    admin.run_all(&[
        "IDGEN.CREATE a SEQUENCE",
        "ACL SETUSER app on nopass ~* +@all -@dangerous",
    ]);
    client.run("AUTH app any");
    let script = "EVAL \"return redis.call('IDGEN.DROP', KEYS[1])\" 1 a";
    assert!(client.try_run(script).is_err());
    assert_eq!(admin.run(script), "1");
}

#[test]
fn a_command_that_is_allowed_by_name_needs_no_other_permission() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "ACL SETUSER app on nopass ~* -@all +idgen.segment +idgen.drop",
        "AUTH app any",
    ]);
    assert_eq!(
        [client.run("IDGEN.SEGMENT a 5"), client.run("IDGEN.DROP a")],
        ["1 5", "1"]
    );
}
