//! Runs the client packages' examples as the manual does.

use std::collections::HashSet;

use crate::harness::Server;
use crate::programs::{go, java, node, output, python};

#[test]
fn each_example_prints_an_id_with_every_digit_right() {
    let rest = &["1", "Acme", "{EU}-000001"][..];
    for (command, rest) in [
        (python("example.py server"), rest),
        (python("async_example.py server"), rest),
        (node("example.mjs"), rest),
        (go("example", "server"), rest),
        (java("JedisExample"), rest),
        (java("SpringExample"), &[]),
    ] {
        let server = Server::start("");
        let printed = output(command, server.port);
        assert_eq!(printed[0], server.client().map("IDGEN.INFO order")["last"]);
        assert_eq!(printed[1..], *rest);
    }
}

#[test]
fn the_python_allocators_repeat_nothing_after_a_fork() {
    let server = Server::start("");
    let ids = output(python("forking.py"), server.port);
    assert_eq!(
        (ids.len(), ids.iter().collect::<HashSet<_>>().len()),
        (10_818, 10_818)
    );
}

#[test]
fn the_python_package_works_under_gevent() {
    let server = Server::start("");
    for threads in ["real-threads", "patched-threads"] {
        let ids = output(python(&format!("greenlets.py {threads}")), server.port);
        assert_eq!(ids.iter().collect::<HashSet<_>>().len(), 1500, "{threads}");
    }
}

#[test]
fn django_fills_a_key_above_the_rows_that_exist() {
    let server = Server::start("");
    server
        .client()
        .run("ACL SETUSER narrow on nopass ~* +@connection +idgen.segment");
    for (args, expected) in [
        ("default", "1 2 3"),
        ("5000 default", "5000 5001 5002 5003"),
        ("5003 narrow", "5003 6001 6002 6003"),
    ] {
        let keys = output(python(&format!("django_example.py {args}")), server.port);
        assert_eq!(keys.join(" "), expected);
    }
    let mut too_low = python(&format!("django_example.py 9000 narrow {}", server.port));
    assert!(!too_low.output().unwrap().status.success());
}
