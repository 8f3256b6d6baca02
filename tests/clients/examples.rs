//! The examples, as the manual runs them.

use std::collections::HashSet;

use crate::harness::Server;
use crate::programs::{go, java, node, output, python};

#[test]
fn each_prints_an_id_with_every_digit_right() {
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
fn django_fills_a_key() {
    let server = Server::start("");
    for expected in [["1", "2", "3"], ["1001", "1002", "1003"]] {
        assert_eq!(output(python("django_example.py"), server.port), expected);
    }
}
