//! docs/erasing.md, while other tenants take IDs.

use super::page::steps;
use super::site::Site;
use crate::harness::{Load, Server};

#[test]
fn a_tenant_is_erased_whatever_its_keys_are_called_or_hold() {
    let [list, drop, check] = steps("erasing", "Erasing generators");
    let mut server = Server::start("idgen.incr-prefixes tenant:");
    let site = Site::of([&server]);
    let mut client = server.client();
    let names: [&[u8]; 4] = [
        b"tenant:7:a",
        b"tenant:7:b\"a b'\\\n\xff",
        b"tenant:7:gone",
        b"tenant:7:hash",
    ];
    for name in names {
        client.call(&[b"INCR", name]).unwrap();
    }
    client.run_all(&["DEL tenant:7:gone tenant:7:hash", "HSET tenant:7:hash a b"]);
    let load = Load::of_counters(&["tenant:70:a"]).on(&[server.port]);
    load.wait_for_successes(server.port);
    site.run(&list);

    // An earlier run was interrupted by a crash, after it had dropped one generator.
    client.run_all(&["IDGEN.DROP tenant:7:a", "SAVE"]);
    server.crash_and_restart();
    site.run(&drop);
    site.run(&check);
    load.wait_for_successes(server.port);
    load.finish().assert_unique();
    let mut client = server.client();
    assert_eq!(client.run("KEYS tenant:7:*"), "tenant:7:hash");
    assert_eq!(client.run("IDGEN.SCAN 0"), "0 tenant:70:a");
}
