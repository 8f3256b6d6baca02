//! A Spring Boot application whose keys come from `@IdgenKey`, under Hibernate and MyBatis-Plus.

use std::fs::{self, File};

use crate::harness::{Backend, Database, Watched, wait_until};
use crate::programs::{Running, java_in};

/// Each with its key's type, and the pattern of its keys.
const TABLES: [(&str, &str, &str); 6] = [
    ("customer", "bigint", "[0-9]{1,6}"),
    ("invoice", "varchar(255)", "INV-[0-9]{6}"),
    ("purchase", "bigint", "[0-9]{18,19}"),
    ("parcel", "integer", "[0-9]{1,6}"),
    ("coupon", "text", "C-[0-9]{6}"),
    ("visit", "text", "[0-9a-f]{32}"),
];

#[test]
fn two_processes_insert_through_a_failover() {
    let database = Database::start(Backend::Postgres);
    let mut group = Watched::start(&database.config());
    for (table, key, _) in TABLES {
        database.sql(&format!(
            "CREATE TABLE {table} (id {key} PRIMARY KEY, writer bigint)"
        ));
    }
    let args = format!(
        "shop.Shop --spring.datasource.url=jdbc:postgresql://127.0.0.1:{}/ids --spring.datasource.username=postgres \
         --spring.data.redis.sentinel.master=ids --spring.data.redis.sentinel.nodes=127.0.0.1:{} \
         --spring.data.redis.timeout=2s",
        database.port, group.sentinel.port
    );
    let log = database.path("shop.log");
    let open_log = || {
        File::options()
            .append(true)
            .create(true)
            .open(&log)
            .unwrap()
    };
    let start = |()| {
        Running(
            java_in("shop", &args)
                .stdout(open_log())
                .stderr(open_log())
                .spawn()
                .unwrap(),
        )
    };
    let mut shops = [(); 2].map(start);

    // A process fills `visit` last. The rows are more than its allocators can have in hand.
    let mut insert_more = || {
        for Running(shop) in &mut shops {
            let sql = format!("SELECT 'x' FROM visit WHERE writer = {}", shop.id());
            let enough = database.sql(&sql).len() + 100;
            wait_until("the shop inserts", || {
                assert!(
                    shop.try_wait().unwrap().is_none(),
                    "{}",
                    fs::read_to_string(&log).unwrap()
                );
                database.sql(&sql).len() >= enough
            });
        }
    };
    insert_more();
    let refusal = "put @IdgenKey on the field that is the key of shop.Receipt";
    assert!(fs::read_to_string(&log).unwrap().contains(refusal));
    group.lose_primary();
    insert_more();
    for (table, _, pattern) in TABLES {
        let sql =
            format!("SELECT bool_and(id::text ~ '^{pattern}$') AND count(*) >= 400 FROM {table}");
        assert_eq!(database.sql(&sql), ["t"], "{table}");
    }
    let mut client = group.servers[0].client();
    assert_eq!(client.map("IDGEN.INFO purchase")["kind"], "SNOWFLAKE");

    // The tables would have noticed a repeat.
    client.retry("IDGEN.DROP invoice");
    wait_until("a key repeats", || {
        fs::read_to_string(&log).unwrap().contains("duplicate key")
    });
}
