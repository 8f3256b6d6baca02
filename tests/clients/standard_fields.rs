//! Checks the standard check digits against an independent library.

use crate::harness::Server;
use crate::programs::{output, python_with_libraries};

#[test]
fn python_stdnum_accepts_the_ids_of_random_definitions() {
    let server = Server::start("idgen.node-id 7");
    let script = python_with_libraries("tests/clients/standard_fields.py");
    let checked: u32 = output(script, server.port)[0].parse().unwrap();
    assert!(checked > 9000, "{checked}");
}
