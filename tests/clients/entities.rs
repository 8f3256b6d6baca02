//! A Spring Boot application whose keys come from `@IdgenKey`, under Hibernate and MyBatis-Plus.

use std::fs::{self, File};

use crate::harness::{Backend, Database, Server, Watched, wait_until};
use crate::programs::{Running, jars_of, java_in};

const LOG: &str = "shop.log";
/// Each table with the SQL type of its primary key, and a regular expression that its keys must match.
const TABLES: [(&str, &str, &str); 6] = [
    ("customer", "bigint", "[0-9]{1,6}"),
    ("invoice", "varchar(255)", "INV-[0-9]{6}"),
    ("purchase", "bigint", "[0-9]{18,19}"),
    ("parcel", "integer", "[0-9]{1,6}"),
    ("coupon", "text", "C-[0-9]{6}"),
    ("visit", "bigint", "[0-9]{19}"),
];

/// The tables that already have 500 rows when the application starts.
const WITH_ROWS: [&str; 2] = ["guest", "member"];

fn database_with_tables() -> Database {
    let database = Database::start(Backend::Postgres);
    for (table, key, _) in TABLES {
        database.sql(&format!(
            "CREATE TABLE {table} (id {key} PRIMARY KEY, writer bigint)"
        ));
    }
    for table in WITH_ROWS {
        database.sql(&format!(
            "CREATE TABLE {table} (id bigint PRIMARY KEY, room int UNIQUE NOT NULL, badge text UNIQUE NOT NULL, writer bigint); \
             INSERT INTO {table} SELECT i, i + 100, CASE i WHEN 1 THEN 'the-first' ELSE (i + 200)::text END, 0 \
             FROM generate_series(1, 500) i"
        ));
    }
    database
}

/// Each generated column must go on right above its old rows. Every second new row has a negative key, which the
/// application has assigned and idgen must leave alone.
fn assert_above_old_rows(database: &Database, table: &str) {
    let sql = format!(
        "SELECT concat_ws(' ', min(id) FILTER (WHERE id > 0), min(room), min(badge::int), \
         count(*) = 2 * count(*) FILTER (WHERE id < 0)) FROM {table} WHERE writer > 0"
    );
    assert_eq!(database.sql(&sql), ["501 601 701 t"], "{table}");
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

/// Waits until the shop has inserted 110 more rows. Its allocators cannot hold that many IDs, so it must have asked the
/// server for more.
fn wait_for_more_rows(Running(shop): &mut Running, database: &Database, table: &str) {
    let sql = format!("SELECT 'x' FROM {table} WHERE writer = {}", shop.id());
    let mut session = database.admin_session();
    let present = session.run(&sql).len();
    // Each row gets its own wait. On a busy machine, the start of Java alone uses much of one wait's time limit.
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
    let mut shops = [1, 2].map(|worker| {
        let setting = "--mybatis-plus.global-config.sequence";
        let args = format!("{args} {setting}.worker-id={worker} {setting}.datacenter-id=9");
        start_shop("shop", &database, &args)
    });
    let mut insert_more = || {
        for shop in &mut shops {
            wait_for_more_rows(shop, &database, "visit");
        }
    };
    insert_more();
    let workers = "SELECT DISTINCT ((id >> 12) & 1023)::text FROM visit ORDER BY 1";
    assert_eq!(
        database.sql(workers),
        [9 << 5 | 1, 9 << 5 | 2].map(|it| it.to_string())
    );
    group.lose_primary();
    insert_more();
    for (table, _, pattern) in TABLES {
        let sql =
            format!("SELECT bool_and(id::text ~ '^{pattern}$') AND count(*) >= 400 FROM {table}");
        assert_eq!(database.sql(&sql), ["t"], "{table}");
    }
    let mut client = group.servers[0].client();
    assert_eq!(client.map("IDGEN.INFO purchase")["kind"], "SNOWFLAKE");

    // This shows that the test can fail: after a DROP the IDs repeat, and the table's primary key reports that.
    client.retry("IDGEN.DROP invoice");
    wait_until("a key repeats", || log(&database).contains("duplicate key"));
}

#[test]
fn each_framework_works_alone_on_spring_boot_4() {
    let (database, server) = (database_with_tables(), Server::start(""));
    let args = format!("--shop.port={}", server.port);
    for (project, absent_jar, [table, with_rows]) in [
        (
            "shop-without-Hibernate",
            "/hibernate-core",
            ["parcel", "member"],
        ),
        (
            "shop-without-MybatisPlus",
            "/mybatis",
            ["customer", "guest"],
        ),
    ] {
        let jars = jars_of(project);
        assert!(jars.contains("/spring-boot-4.") && !jars.contains(absent_jar));
        wait_for_more_rows(&mut start_shop(project, &database, &args), &database, table);
        let first = database.sql(&format!("SELECT min(id) FROM {table}"));
        assert_eq!(first, ["1"], "{table}");
        assert_above_old_rows(&database, with_rows);
    }
}

#[test]
fn a_user_who_may_not_advance_starts_once_the_generators_are_above_the_rows() {
    let (database, server) = (database_with_tables(), Server::start(""));
    let mut client = server.client();
    client.run("ACL SETUSER narrow on >secret ~* +@connection +idgen.next +idgen.segment");
    for (names, highest) in [
        (["guest", "member"], 500),
        (["room", "locker"], 600),
        (["badge", "card"], 700),
    ] {
        for name in names {
            client.run(&format!("IDGEN.SEGMENT {name} {highest}"));
        }
    }
    let args = format!(
        "--spring.data.redis.url=redis://narrow:secret@127.0.0.1:{}",
        server.port
    );
    wait_for_more_rows(
        &mut start_shop("shop", &database, &args),
        &database,
        "visit",
    );
    WITH_ROWS
        .iter()
        .for_each(|table| assert_above_old_rows(&database, table));
}

#[test]
fn a_field_that_cannot_be_filled_is_refused_with_its_name() {
    let database = Database::start(Backend::Postgres);
    let args = format!(
        "faulty.Faulty jdbc:postgresql://127.0.0.1:{}/ids?user=postgres",
        database.port
    );
    let printed = String::from_utf8(java_in("shop", &args).output().unwrap().stdout).unwrap();
    let refusals: Vec<_> = printed
        .lines()
        .filter(|line| line.starts_with("=> "))
        .collect();
    let expected = [
        "OnGetter.getId: Hibernate inserts no column",
        "OnGetter.getId: under MyBatis-Plus, put it on the field",
        "NoColumn.number: Hibernate inserts no column",
        "NoColumn.number: MyBatis-Plus inserts no column",
        "WrongType.id: it fills a Long",
        "WrongType.id: it fills a Long",
        "Overruled.number: Hibernate inserts no column",
        "Overruled.id: @KeySequence",
        "Narrow.id: the ID 675127627245158401 does not fit an Integer",
    ];
    assert_eq!(refusals.len(), expected.len(), "{printed}");
    for (refusal, expected) in refusals.iter().zip(expected) {
        assert!(refusal.contains(expected), "{refusals:#?}");
    }
}
