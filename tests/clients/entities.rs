//! A Spring Boot application whose keys come from `@IdgenKey`, under Hibernate and MyBatis-Plus.

use std::fs::{self, File};

use crate::harness::{Backend, Database, Server, Watched, wait_until};
use crate::programs::{Running, jars_of, java_in};

const LOG: &str = "shop.log";
/// Each with its key's type, and the pattern of its keys.
const TABLES: [(&str, &str, &str); 6] = [
    ("customer", "bigint", "[0-9]{1,6}"),
    ("invoice", "varchar(255)", "INV-[0-9]{6}"),
    ("purchase", "bigint", "[0-9]{18,19}"),
    ("parcel", "integer", "[0-9]{1,6}"),
    ("coupon", "text", "C-[0-9]{6}"),
    ("visit", "text", "[0-9a-f]{32}"),
];

fn database_with_tables() -> Database {
    let database = Database::start(Backend::Postgres);
    for (table, key, _) in TABLES {
        database.sql(&format!(
            "CREATE TABLE {table} (id {key} PRIMARY KEY, writer bigint)"
        ));
    }
    database
}

fn start_shop(project: &str, database: &Database, redis_args: &str) -> Running {
    let args = format!(
        "shop.Shop --spring.datasource.url=jdbc:postgresql://127.0.0.1:{}/ids --spring.datasource.username=postgres \
         --spring.data.redis.timeout=2s {redis_args}",
        database.port
    );
    let mut options = File::options();
    options.append(true).create(true);
    let [stdout, stderr] = [(); 2].map(|()| options.open(database.path(LOG)).unwrap());
    let mut java = java_in(project, &args);
    Running(java.stdout(stdout).stderr(stderr).spawn().unwrap())
}

fn log(database: &Database) -> String {
    fs::read_to_string(database.path(LOG)).unwrap()
}

/// The rows are more than its allocators can have in hand.
fn wait_for_more_rows(Running(shop): &mut Running, database: &Database, table: &str) {
    let sql = format!("SELECT 'x' FROM {table} WHERE writer = {}", shop.id());
    let mut session = database.admin_session();
    let present = session.run(&sql).len();
    // Row by row, since on busy cores Java's start alone takes much of one wait.
    for enough in present + 1..=present + 110 {
        wait_until("the shop inserts", || {
            assert!(shop.try_wait().unwrap().is_none(), "{}", log(database));
            session.run(&sql).len() >= enough
        });
    }
}

#[test]
fn two_processes_insert_through_a_failover() {
    let database = database_with_tables();
    let mut group = Watched::start(&database.config());
    let args = format!(
        "--spring.data.redis.sentinel.master=ids --spring.data.redis.sentinel.nodes=127.0.0.1:{}",
        group.sentinel.port
    );
    let mut shops = [(); 2].map(|()| start_shop("shop", &database, &args));
    let mut insert_more = || {
        for shop in &mut shops {
            wait_for_more_rows(shop, &database, "visit");
        }
    };
    insert_more();
    let refusal = "put @IdgenKey on the field that is the key of shop.Receipt";
    assert!(log(&database).contains(refusal));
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
    wait_until("a key repeats", || log(&database).contains("duplicate key"));
}

#[test]
fn each_framework_works_alone_on_spring_boot_4() {
    let (database, server) = (database_with_tables(), Server::start(""));
    let args = format!(
        "--spring.data.redis.host=127.0.0.1 --spring.data.redis.port={}",
        server.port
    );
    for (project, absent_jar, table) in [
        ("shop-without-Hibernate", "/hibernate-core", "parcel"),
        ("shop-without-MybatisPlus", "/mybatis", "customer"),
    ] {
        let jars = jars_of(project);
        assert!(jars.contains("/spring-boot-4.") && !jars.contains(absent_jar));
        wait_for_more_rows(&mut start_shop(project, &database, &args), &database, table);
        let first = database.sql(&format!("SELECT min(id) FROM {table}"));
        assert_eq!(first, ["1"], "{table}");
    }
}
