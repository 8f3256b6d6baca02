//! The upper limit for any module: the same loads on a module that does next to nothing.

use crate::measure::{Bar, PIPELINED, compare, print_header, side};
use crate::support::harness::module_path;
use crate::{INCR, MANY_INCR, without_module};

pub fn measure() -> Vec<Bar> {
    let library = module_path().with_file_name("examples/libidle_module.so");
    let load = |arguments| without_module(&format!("loadmodule {} {arguments}", library.display()));
    let (idle, filtering, plain) = (load(""), load("filter"), without_module(""));
    // Create the keys, as generators do, because Redis 8.8 prefetches the key of any command.
    side(&idle, MANY_INCR).run(PIPELINED, 500_000);
    for server in [&filtering, &plain] {
        server.client().run("SET other 12345");
    }
    print_header();
    for (label, ours, peer) in [
        (
            "a command that does nothing / INCR",
            side(&idle, "IDLE.NEXT order"),
            INCR,
        ),
        (
            "GET under a filter that does nothing / no module",
            side(&filtering, "GET other"),
            "GET other",
        ),
        (
            "a bare counter for each key / INCR, 10,000 busy keys",
            side(
                &idle,
                "-r 10000 IDLE.COUNT tenant:__rand_int__:eu-west:invoice-nums",
            ),
            MANY_INCR,
        ),
    ] {
        compare(label, PIPELINED, [ours, side(&plain, peer)]);
    }
    Vec::new()
}
