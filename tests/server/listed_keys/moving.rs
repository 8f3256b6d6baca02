//! Keys that exist already when their pattern is set.

use super::{expect, number};
use crate::harness::{Server, wait_until};

#[test]
fn a_key_of_the_modules_type_becomes_a_string_once_it_is_listed() {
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
