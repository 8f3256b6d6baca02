//! An idle generator has no reserve and is packed to save memory, but behaves like any other.

use std::ops::Range;
use std::thread;

use crate::harness::{Backend, Database, Server, wait_until};

/// More generators than the engine keeps decoded because they were used last (`RECENT_NAMES`).
const MANY: Range<u32> = 0..300;

/// A key of 27 bytes.
fn tenant(index: u32) -> String {
    format!("tenant:{index:012}:invoice")
}

fn call_each(server: &Server, command: &str, names: Range<u32>) {
    const CLIENTS: usize = 100;
    thread::scope(|scope| {
        for first in 0..CLIENTS {
            let (mut client, names) = (server.client(), names.clone());
            scope.spawn(move || {
                for index in names.skip(first).step_by(CLIENTS) {
                    client.retry(&format!("{command} {}", tenant(index)));
                }
            });
        }
    });
}

fn used_memory(server: &Server) -> u64 {
    let mut client = server.client();
    client.wait_for("connected_clients", "1");
    client.info("used_memory").parse().unwrap()
}

#[test]
fn a_generator_goes_on_where_it_went_idle() {
    for backend in [None, Some(Backend::Postgres)] {
        let database = backend.map(Database::start);
        let ledger = database.as_ref().map(Database::config).unwrap_or_default();
        let server = Server::start(&format!(
            "idgen.idle-seconds 1\nidgen.incr-prefixes id:\n{ledger}"
        ));
        let mut client = server.client();
        client.retry("IDGEN.CREATE order SEQUENCE FORMAT {node}-{seq}");
        client.run_all(&["INCR id:a", "INCR id:a", "IDGEN.NEXT order NODE 7"]);
        let busy_bytes = client.number("MEMORY USAGE order");
        call_each(&server, "IDGEN.NEXT", MANY);
        wait_until(
            "the generator has released its reserve, and is packed",
            || {
                MANY.for_each(|index| _ = client.run(&format!("IDGEN.INFO {}", tenant(index))));
                client.number("MEMORY USAGE order") < busy_bytes / 2
            },
        );

        assert_eq!(client.map("IDGEN.INFO order")["last"], "7-1");
        assert_eq!(client.run("IDGEN.COUNT order"), "1");
        assert_eq!(client.run("IDGEN.NEXT order"), "0-2");
        client.run("DEL id:a");
        assert_eq!(client.run("INCR id:a"), "3");
        assert_eq!(client.stat("counters_lowered"), 1);
    }
}

#[test]
fn an_idle_generator_takes_350_bytes_with_its_key_and_a_counter_without_its_key_200() {
    const NAMES: u32 = 6000;
    for (command, config, most_bytes) in [
        ("IDGEN.NEXT", "save 86400 1", 350),
        ("INCR", "idgen.incr-prefixes tenant:", 200),
    ] {
        let mut server = Server::start(config);
        // Measure only the second batch. The first also fills the ledger's cache, and some generators stay decoded.
        let [before, after] = [0..NAMES, NAMES..2 * NAMES].map(|names| {
            call_each(&server, command, names);
            server.restart();
            used_memory(&server)
        });
        let bytes = (after - before) / u64::from(NAMES);
        assert!(bytes <= most_bytes, "{command}: {bytes}");
    }
}
