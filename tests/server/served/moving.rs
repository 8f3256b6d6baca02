//! With the file, a served string has to bring its floor to the server that it moves to.

use super::{SERVED, expect, number};
use crate::harness::{Server, wait_until};

#[test]
fn a_restored_string_is_in_the_ledger_before_the_reply() {
    let (source, mut target) = (
        Server::start(SERVED),
        Server::new(SERVED).with_faulty_disk().started(),
    );
    let mut client = source.client();
    expect(
        &mut client,
        &[
            ("SELECT 3", "OK"),
            ("INCRBY id:a 7000", "7000"),
            ("SET plain 5", "OK"),
        ],
    );
    target.set_disk("slow");
    client.run(&format!(
        "MIGRATE 127.0.0.1 {} \"\" 3 60000 KEYS plain id:a",
        target.port
    ));
    target.crash_and_restart();
    let mut client = target.client();
    expect(
        &mut client,
        &[
            ("SELECT 3", "OK"),
            ("INCR id:a", "7001"),
            ("IDGEN.SCAN 0", "0 id:a"),
        ],
    );
}

#[test]
fn a_key_of_the_modules_type_becomes_a_string_once_it_is_served() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.INCRBY id:a 70",
        "EXPIRE id:a 9000",
        "IDGEN.NEXT id:stamp",
    ]);
    let payload = client.dump("id:a");
    client.run("CONFIG SET idgen.incr-prefixes id:");
    wait_until("the key is a string", || client.run("MGET id:a") == "70");
    assert!(client.number("TTL id:a") > 8000);
    client.restore("id:b", &payload).unwrap();
    assert!(number(&mut client, "INCR id:b") > 70);
    expect(
        &mut client,
        &[("TYPE id:b", "string"), ("TYPE id:stamp", "idgen-gen")],
    );
}

#[test]
fn the_manuals_command_adopts_every_counter() {
    let manual = std::fs::read_to_string("docs/recipes.md").unwrap();
    let line = manual
        .lines()
        .find(|line| line.contains("redis-cli --scan"))
        .unwrap();
    let mut server = Server::start("");
    let mut client = server.client();
    client.run("EVAL \"for i = 1, 200 do redis.call('SET', 'icr:' .. i, i) end\" 0");
    client.run_all(&[
        "SET \"icr:it's odd\" 9",
        "SET icr:text abc",
        "CONFIG SET idgen.incr-prefixes icr:",
    ]);
    let cli = format!(
        "{} -p {}",
        crate::harness::program("redis-cli").display(),
        server.port
    );
    let run = std::process::Command::new("bash")
        .args(["-c", &line.replace("redis-cli", &cli)])
        .output();
    assert!(run.unwrap().status.success());
    assert_eq!(
        (client.stat("generators"), client.stat("ids_issued")),
        (201, 0)
    );
    server.config += "idgen.incr-prefixes icr:";
    server.crash_and_restart();
    assert!(number(&mut server.client(), "INCR icr:200") > 200);
}
