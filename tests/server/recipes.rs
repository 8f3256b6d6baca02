//! The ID schemes that people build on Redis, each done with idgen from end to end.

use crate::harness::{Server, unix};

fn start_at(time: &str) -> Server {
    Server::new("").with_clock(time).started()
}

#[test]
fn the_java_recipe_moves_over_bit_for_bit() {
    let server = start_at("2026-12-25T09:00:00+08:00");
    let mut client = server.client();
    // The Java recipe treats local time as if it were UTC.
    let recipe = |now: i64, count: u64| ((now + 8 * 3600 - 1_640_995_200) as u64) << 32 | count;
    let now = unix("2026-12-25T10:00:00+08:00");
    server.set_clock("2026-12-25T10:00:00+08:00");
    client.run("IDGEN.CREATE order TIMESTAMP EPOCH 1640966400 TZ +08:00");
    client.run(&format!("IDGEN.ADVANCE order {}", recipe(now, 5000)));
    let id = client.number("IDGEN.NEXT order");
    assert!((now..=client.unix_time()).any(|second| id == recipe(second, 5001)));
    client.run("IDGEN.NEXT order COUNT 2");

    server.set_clock("2026-12-26T00:00:00+08:00");
    let (now, id) = (
        unix("2026-12-26T00:00:00+08:00"),
        client.number("IDGEN.NEXT order"),
    );
    assert!((now..=client.unix_time()).any(|second| id == recipe(second, 1)));
    assert_eq!(
        client.run("IDGEN.COUNT order 2026:12:25 2026:12:26"),
        "2026-12-25 3 2026-12-26 1"
    );
    assert_eq!(
        client.run("IDGEN.CREATE order TIMESTAMP TZ +0800 EPOCH 2022-01-01"),
        "OK"
    );
}

#[test]
fn a_template_can_put_the_node_before_the_count() {
    let server = Server::start("idgen.node-id 7");
    let mut client = server.client();
    client.run("IDGEN.CREATE wide SEQUENCE FORMAT {node:2}{seq:16}");
    client.run("IDGEN.CREATE short SEQUENCE FORMAT {node}_{seq}");
    assert_eq!(client.run("IDGEN.NEXT wide"), "070000000000000001");
    assert_eq!(client.run("IDGEN.NEXT wide NODE 42"), "420000000000000002");
    assert_eq!(client.run("IDGEN.SEGMENT short 500 NODE 12"), "12_1 12_500");
    assert_eq!(client.run("IDGEN.DECODE short 12_345"), "node 12 seq 345");
    assert_eq!(
        client.run("IDGEN.DECODE wide 420000000000000002"),
        "node 42 seq 2"
    );
    client.run("IDGEN.CREATE text SEQUENCE FORMAT 订单{{{seq}}}");
    assert_eq!(client.run("IDGEN.NEXT text"), "订单{1}");
}

#[test]
fn order_numbers_restart_each_day_month_or_year() {
    let mut server = start_at("2026-11-29T12:00:00+08:00");
    for options in [
        "d SEQUENCE RESET DAILY",
        "m SEQUENCE RESET monthly",
        "y SEQUENCE RESET Yearly",
    ] {
        server.client().run(&format!(
            "IDGEN.CREATE {options} FORMAT ORD{{yyyy}}{{MM}}{{dd}}-{{seq:6}} TZ Asia/Shanghai"
        ));
    }
    for (time, date, serials) in [
        ("2026-11-29T23:59:00+08:00", "20261129", [1, 1, 1]),
        ("2026-11-30T00:00:00+08:00", "20261130", [1, 2, 2]),
        ("2026-11-29T23:59:50+08:00", "20261130", [2, 3, 3]),
        ("2026-12-01T00:00:00+08:00", "20261201", [1, 1, 4]),
        ("2027-01-01T00:00:00+08:00", "20270101", [1, 1, 1]),
        ("2026-12-31T23:59:50+08:00", "20270101", [2, 2, 2]),
    ] {
        server.shut_down();
        server.set_clock(time);
        server.launch();
        let ids = ["d", "m", "y"].map(|name| server.client().run(&format!("IDGEN.NEXT {name}")));
        assert_eq!(
            ids,
            serials.map(|serial| format!("ORD{date}-{serial:06}")),
            "{time}"
        );
    }
}

#[test]
fn order_numbers_go_on_where_a_zone_skips_or_repeats_midnight() {
    let skipped = [
        ("2026-09-05T23:59:00-04:00", "260905 23:59 1"),
        ("2026-09-06T01:00:00-03:00", "260906 01:00 1"),
    ];
    let repeated = [
        ("2024-11-03T00:30:00-04:00", "241103 00:30 1"),
        ("2024-11-03T00:00:00-05:00", "241103 00:00 2"),
    ];
    let fell_back = [
        ("2006-10-29T00:00:10-02:30", "061029 00:00 1"),
        ("2006-10-28T23:30:00-03:30", "061029 23:30 2"),
    ];
    for (zone, steps) in [
        ("America/Santiago", skipped),
        ("America/Havana", repeated),
        ("America/St_Johns", fell_back),
    ] {
        let server = start_at(steps[0].0);
        let mut client = server.client();
        client.run(&format!("IDGEN.CREATE a SEQUENCE RESET DAILY TZ {zone} FORMAT \"{{yy}}{{MM}}{{dd}} {{HH}}:{{mm}} {{seq}}\""));
        for (time, id) in steps {
            server.set_clock(time);
            assert_eq!(client.run("IDGEN.NEXT a"), id);
        }
    }
}

#[test]
fn snowflakes_have_the_layouts_that_other_decoders_read() {
    let server = Server::start("idgen.node-id 21");
    let mut client = server.client();
    for (definition, epoch_ms, tick_ms, node_bits, count_bits, id_bits) in [
        (
            "twitter SNOWFLAKE EPOCH 1288834974657",
            1_288_834_974_657,
            1,
            10,
            12,
            63,
        ),
        (
            "sony SNOWFLAKE EPOCH 2014-09-01 TICK 10 BITS 39 16 8",
            1_409_529_600_000,
            10,
            16,
            8,
            63,
        ),
        (
            "js SNOWFLAKE TICK 1000 BITS 32 5 16",
            1_640_995_200_000,
            1000,
            5,
            16,
            53,
        ),
    ] {
        let name = definition.split(' ').next().unwrap();
        client.run(&format!("IDGEN.CREATE {definition}"));
        let before = client.unix_time() as u64;
        let id = client.number(&format!("IDGEN.NEXT {name}"));
        let time_ms = (id >> (node_bits + count_bits)) * tick_ms + epoch_ms;
        assert!((before..=client.unix_time() as u64).contains(&(time_ms / 1000)));
        assert_eq!(
            (id >> count_bits & ((1 << node_bits) - 1), id >> id_bits),
            (21, 0)
        );
        assert_eq!(
            client.map(&format!("IDGEN.DECODE {name} {id}"))["unix-ms"],
            time_ms.to_string()
        );
    }
    let id = (1_656_432_460_105_u64 - 1_288_834_974_657) << 22 | 378 << 12 | 9;
    let parts = "time 2022-06-28T16:07:40.105Z unix-ms 1656432460105 node 378 seq 9";
    assert_eq!(client.run(&format!("IDGEN.DECODE twitter {id}")), parts);
}

#[test]
fn slow_snowflakes_spread_over_shards() {
    let server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.CREATE a SNOWFLAKE");
    let mut shards = [0; 16];
    for _ in 0..48 {
        shards[client.number("IDGEN.NEXT a") as usize % 16] += 1;
        client.run("DEBUG SLEEP 0.002");
    }
    assert_eq!(shards, [3; 16]);
}

#[test]
fn adopting_a_live_counter_is_safe_to_repeat_and_to_crash() {
    for config in ["", "appendonly yes"] {
        let mut server = Server::start(config);
        let mut client = server.client();
        client.run("INCRBY user 41000");
        client.run("EXPIRE user 1000");
        assert_eq!(client.run("IDGEN.CREATE user SEQUENCE ADOPT"), "OK");
        client.refuses("INCR user", "WRONGTYPE", "");
        assert_eq!(client.run("TTL user"), "-1");
        server.crash_and_restart();
        let mut client = server.client();
        for id in [41001, 41002] {
            assert_eq!(client.run("IDGEN.CREATE user SEQUENCE ADOPT"), "OK");
            assert_eq!(client.number("IDGEN.NEXT user"), id);
        }
    }
}

#[test]
fn adopt_takes_todays_counter_or_a_negative_one() {
    let server = start_at("2026-12-25T12:00:00Z");
    let mut client = server.client();
    client.run("MSET today 122 below -5 full 1000");
    client.run("IDGEN.CREATE today SEQUENCE ADOPT RESET DAILY FORMAT {yyyy}{MM}{dd}-{seq:6}");
    assert_eq!(client.run("IDGEN.NEXT today"), "20261225-000123");
    client.run("IDGEN.CREATE below SEQUENCE ADOPT");
    assert_eq!(client.run("IDGEN.NEXT below"), "1");
    client.refuses(
        "IDGEN.CREATE full SEQUENCE ADOPT MAX 999",
        "ERR",
        "1000 is above 999",
    );
    assert_eq!(client.run("GET full"), "1000");
}

#[test]
fn advance_continues_above_a_databases_max_id() {
    let mut server = Server::start("");
    server.client().run("IDGEN.CREATE user SEQUENCE");
    server.client().run("IDGEN.ADVANCE user 987654");
    server.crash_and_restart();
    let mut client = server.client();
    for (advance, next) in [
        (987_654, 987_655),
        (987_654, 987_656),
        (5, 987_657),
        (987_660, 987_661),
    ] {
        assert_eq!(client.run(&format!("IDGEN.ADVANCE user {advance}")), "OK");
        assert_eq!(client.number("IDGEN.NEXT user"), next);
    }
}

#[test]
fn two_sites_can_issue_odd_and_even_ids() {
    for (start, segment, after_advance) in [(1, "1 9", "101"), (2, "2 10", "102")] {
        let server = Server::start("");
        let mut client = server.client();
        client.run(&format!(
            "IDGEN.CREATE a SEQUENCE START {start} INCREMENT 2"
        ));
        assert_eq!(client.run("IDGEN.SEGMENT a 5"), segment);
        client.run("IDGEN.ADVANCE a 100");
        assert_eq!(client.run("IDGEN.NEXT a"), after_advance);
    }
}

#[test]
fn decode_and_bounds_convert_between_ids_and_times() {
    let server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.CREATE stamp TIMESTAMP NODEBITS 4 TZ +08:00");
    let second = (unix("2026-12-25T00:00:00+08:00") - 1_640_995_200) as u64;
    let parts = "time 2026-12-25T00:00:00+08:00 unix-ms 1798128000000 node 3 seq 77";
    assert_eq!(
        client.run(&format!(
            "IDGEN.DECODE stamp {}",
            second << 32 | 3 << 28 | 77
        )),
        parts
    );
    let day = format!("{} {}", second << 32, ((second + 86_400) << 32) - 1);
    for span in [
        "2026-12-25 2026-12-25",
        "2026/12/25 20261225",
        "\"2026:12:25 00:00:00\" 2026-12-25T23:59:59",
        "2026-12-24T16:00:00Z 2026-12-25t23:59:59.5+08:00",
        "1798128000 1798214399999",
    ] {
        assert_eq!(
            client.run(&format!("IDGEN.BOUNDS stamp {span}")),
            day,
            "{span}"
        );
    }
    assert_eq!(
        client.run("IDGEN.BOUNDS stamp 0 9000-01-01"),
        format!("0 {}", i64::MAX)
    );

    client.run("IDGEN.CREATE ord SEQUENCE FORMAT ORD{yyyy}{MM}{dd}-{seq:6} RESET DAILY TZ +08:00");
    let parts = "time 2026-12-25T00:00:00+08:00 unix-ms 1798128000000 seq 123";
    assert_eq!(client.run("IDGEN.DECODE ord ORD20261225-000123"), parts);
    assert_eq!(
        client.run("IDGEN.BOUNDS ord 2026-12-01 2026-12-25"),
        "ORD20261201-000000 ORD20261225-999999"
    );
    client.refuses(
        "IDGEN.DECODE ord ORD20261325-000123",
        "ERR",
        "does not match",
    );
    client.run("IDGEN.CREATE unsorted SEQUENCE FORMAT {dd}{MM}{yyyy}-{seq}");
    client.refuses(
        "IDGEN.BOUNDS unsorted 2026-12-01 2026-12-25",
        "ERR",
        "does not sort by time",
    );
}
