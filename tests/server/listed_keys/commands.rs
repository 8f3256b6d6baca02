//! idgen knows, for every command of the server that can write a string, what that command does to a counter.

#[path = "../../../src/host/counters/known.rs"]
mod known;

use std::collections::BTreeSet;

use redis::Value;

use super::LISTED;
use crate::harness::{Server, example_path};

const LISTED_WRITES: [&str; 9] = [
    "incr", "incrby", "increx", "decrby", "set", "setnx", "setex", "psetex", "getset",
];
/// The ACL categories whose commands refuse a string, or replace it with a value of their own type.
const OTHER_TYPES: [&str; 8] = [
    "@list",
    "@hash",
    "@set",
    "@sortedset",
    "@stream",
    "@geo",
    "@array",
    "@scripting",
];

/// The commands that may write a string, according to the server's reply to COMMAND.
fn string_writers(server: &Server) -> BTreeSet<String> {
    let commands: Vec<Vec<Value>> =
        redis::from_redis_value(server.client().value("COMMAND")).unwrap();
    let writer = |command: &Vec<Value>| {
        let words =
            |index: usize| redis::from_redis_value::<Vec<String>>(command[index].clone()).unwrap();
        let (flags, categories) = (words(2), words(6));
        let has_flag = |flag: &str| flags.iter().any(|it| it == flag);
        let is_of_other_type = categories
            .iter()
            .any(|it| OTHER_TYPES.contains(&it.as_str()));
        (has_flag("write") && !has_flag("module") && !is_of_other_type).then(|| words(0).concat())
    };
    commands.iter().filter_map(writer).collect()
}

#[test]
fn every_command_that_can_write_a_string_is_classified() {
    let server = Server::start(LISTED);
    let mut unknown = string_writers(&server);
    unknown.retain(|name| !LISTED_WRITES.contains(&name.as_str()));
    assert!(unknown.contains("mset") && unknown.contains("del"));
    unknown.retain(|name| !known::is_classified(name.as_bytes()));
    assert_eq!(unknown, BTreeSet::new());
    assert!(!server.log().contains("does not know it"));
}

#[test]
fn the_log_names_a_string_command_that_is_not_classified() {
    let idle = format!("loadmodule {}", example_path("idle_module"));
    let server = Server::new(&idle).without_module().started();
    let mut client = server.client();
    client.run(&format!(
        "MODULE LOAD {}",
        crate::harness::module_path().display()
    ));
    // A module's command has no category on Redis 7.0.
    let has_category = client.run("COMMAND INFO idle.count").contains("@string");
    assert_eq!(
        has_category,
        !client.info("redis_version").starts_with("7.0.")
    );
    assert_eq!(
        server
            .log()
            .contains("the command 'idle.count' may write a string"),
        has_category
    );
}
