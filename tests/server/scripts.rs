//! Calls whose client cannot be blocked, such as a script's, so that the server itself waits for the ledger. Each call
//! gets a reply, a retry can succeed, and the server's wait is bounded.

use crate::harness::Server;

#[test]
fn a_script_can_take_more_than_the_reserve() {
    let server = Server::start("idgen.timeout-ms 60000");
    let mut client = server.client();
    client.run("IDGEN.CREATE a SEQUENCE RESERVE 0");
    let script =
        "EVAL \"local id for i = 1, 100 do id = redis.call('IDGEN.NEXT', 'a') end return id\" 0";
    assert_eq!(client.run(script), "100");
}

#[test]
fn a_script_that_runs_out_of_time_is_told_how_to_succeed() {
    let server = Server::new("idgen.timeout-ms 100")
        .with_faulty_disk()
        .started();
    server.set_disk("slow");
    let stopping = r#"EVAL "for i = 1, 100 do redis.call('IDGEN.NEXT', 'n' .. i) end" 0"#;
    (server.client()).refuses(stopping, "", "calls many generators, use redis.pcall");
}

#[test]
fn all_the_waits_of_one_script_share_the_timeout() {
    let server = Server::new("idgen.timeout-ms 300")
        .with_faulty_disk()
        .started();
    server.set_disk("slow");
    let script = "EVAL \"local issued = 0 for i = 1, 1000 do \
                  if type(redis.pcall('IDGEN.NEXT', 'n' .. i)) == 'string' then issued = issued + 1 end end return issued\" 0";
    let mut client = server.client();
    // Each generator that has issued an ID has waited for a sync of 10 ms at least.
    assert!(client.number(script) <= 30);
    client.wait_for("idgen_ledger_queued_writes", "0");
    server.set_disk("ok");
    crate::harness::wait_until("a retry gets an ID from every generator", || {
        client.number(script) == 1000
    });
}

#[test]
fn a_subscribed_resp3_client_gets_its_reply() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&["HELLO 3", "SUBSCRIBE news"]);
    assert_eq!(client.retry("IDGEN.SEGMENT a 5"), "1 5");
    assert_eq!(server.client().stat("held_replies_now"), 0);
}
