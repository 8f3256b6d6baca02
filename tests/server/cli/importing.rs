//! `import` on files as people and programs write them.

use redis::Value;

use crate::harness::{Backend, CliOutput, Database, Server, cli_command, wait_until};

fn last_ids(server: &Server) -> Vec<String> {
    let mut client = server.client();
    let names = client.scanned_names();
    names
        .iter()
        .map(|name| {
            format!(
                "{name} {}",
                client.map(&format!("IDGEN.INFO {name}"))["last"]
            )
        })
        .collect()
}

#[test]
fn a_file_as_people_save_it_gives_the_same_result() {
    let server = Server::start("");
    let utf16 = "\u{feff}name\tlast\r\ncafé\t41\r\nuser\t7\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    let texts = [
        "name,last\ncafé,41\nuser,7\n",
        "\u{feff}Name;LAST\r\ncafé;41\r\nuser;7",
        "Highest IDs, December\n\nsep=|\n last |note| name \n41|x|café\n||\n\n 7 ||user\n",
        "\"name\"\t\"last\"\n\"café\"\t41\n\"user\"\t\"7\"\n",
        "name,last,definition,\rcafé,'41\ruser,\"=\"\"7\"\"\",sequence,\r",
        "name,last,name_hex\nignored,41,636166C3A9\nuser,3,\nuser,7,\nuser,,\n",
    ];
    for file in texts.map(Vec::from).into_iter().chain([utf16.collect()]) {
        server.import(&file).success();
        assert_eq!(
            last_ids(&server),
            ["café 41", "user 7"],
            "{}",
            file.escape_ascii()
        );
        server.cli(&["drop", "*", "--yes"]).success();
    }
}

#[test]
fn one_bad_row_is_named_and_nothing_is_sent() {
    let server = Server::start("");
    server.client().run_all(&[
        "IDGEN.CREATE stamp TIMESTAMP",
        "HSET hash a b",
        "SET counter 5",
    ]);
    let rows: [(&[u8], &str); 15] = [
        (b"a,6.75128E+17", "a spreadsheet has rounded"),
        (b"a,\"6,75128E+17\"", "a spreadsheet has rounded"),
        (b"a,1,234,5", "this row has 4"),
        (b"a,1,234", "unknown kind"),
        (b"a,\"1,234\"", "is not an ID"),
        (b"(2 rows)", "this row has 1"),
        (b",5", "the name is empty"),
        (b"a ,5", "ends with a space"),
        (b"caf\xe9,5", "not UTF-8"),
        (b"a,500,SEQUENCE MAX 99", "99"),
        (b"a,5,SEQUENCE FORMAT 'x{seq}", "not closed"),
        (b"stamp,5,SEQUENCE", "it is a TIMESTAMP"),
        (b"good,5,TIMESTAMP", "line 3 gives it another definition"),
        (b"hash,5", "WRONGTYPE"),
        (b"counter,5", "ADOPT"),
    ];
    for (row, cause) in rows {
        let output = server.import(
            [
                b"Title\r\nname,last,definition\r\ngood,5,SEQUENCE\r\n\r\n",
                row,
            ]
            .concat(),
        );
        output.assert_fails(1, cause);
        output.assert_fails(1, "line 5: ");
    }
    for (file, cause) in [
        ("", "no header"),
        ("tenant,max\na,5\n", "no header"),
        ("name,last\n", "no rows"),
        ("name,last,Last\na,5,6\n", "twice"),
        ("name,last,name_hex\na,5,4.06E+15\n", "hex digits"),
    ] {
        server.import(file).assert_fails(1, cause);
    }
    assert_eq!(last_ids(&server), ["stamp nil"]);
}

#[test]
fn import_only_raises_and_rounds_a_rounded_id_up() {
    let server = Server::start("");
    server.client().run("IDGEN.SEGMENT high 900");
    let file = "name,last\nhigh,5\nrounded,675127627245158000\nexact,675127627245158401\nshort,100000000000000\ntop,9223372036854770000\nnew,\n";
    let dry_run = CliOutput::of(
        &mut cli_command(&server.url(), &["import", "--dry-run", "-"]),
        file.as_bytes(),
    );
    assert!(
        dry_run
            .success()
            .starts_with("6 generators in the file: 5 would be created")
    );
    assert_eq!(last_ids(&server), ["high 900"]);

    let output = server.import(file);
    assert!(
        output.stderr.starts_with("line 3: 'rounded'")
            && output.stderr.contains("rounded up to 675127627245158999")
    );
    assert!(output.success().contains("no last ID for 1"));
    let expected = [
        "exact 675127627245158401",
        "high 900",
        "new nil",
        "rounded 675127627245158999",
        "short 100000000000000",
        "top 9223372036854775807",
    ];
    assert_eq!(last_ids(&server), expected);
}

#[test]
fn import_reads_what_psql_and_mysql_write() {
    let odd = "invoice:O'Neil \"\\n\n\t\x01\r, FLUSHALL é";
    for backend in [Backend::Postgres, Backend::Mysql] {
        let database = Database::start(backend);
        let bytes = database.bytes(
            &odd.bytes()
                .map(|byte| format!("{byte:02x}"))
                .collect::<String>(),
        );
        let name = backend.pick(
            format!("convert_from({bytes}, 'UTF8')"),
            format!("CONVERT({bytes} USING utf8mb4)"),
        );
        let query = format!("SELECT {name} AS name, 77 AS last UNION ALL SELECT 'empty', NULL");
        let mut tool = database.tool("psql", "mysql");
        tool.args(backend.pick(
            &["--csv", "-c"][..],
            &["-B", "--default-character-set=utf8mb4", "-e"],
        ))
        .arg(query);
        let printed = CliOutput::of(tool.env("PGCLIENTENCODING", "UTF8"), b"").success();

        let server = Server::start("idgen.on-lost-ledger hold");
        server.import(printed).success();
        let mut client = server.client();
        client.run("IDGEN.RESUME");
        assert_eq!(client.stat("generators"), 2);
        assert_eq!(
            client.call(&[b"IDGEN.NEXT", odd.as_bytes()]),
            Ok(Value::BulkString(b"78".into()))
        );
        assert_eq!(client.run("IDGEN.NEXT empty"), "1");
    }
}

#[test]
fn an_import_that_is_interrupted_leaves_no_low_generator_and_can_be_run_again() {
    let mut server = Server::new("").with_faulty_disk().started();
    server.set_disk("slow");
    let rows: String = (0..2000)
        .map(|number| format!("g{number},5000\n"))
        .collect();
    let (file, url) = (format!("name,last\n{rows}"), server.url());
    std::thread::scope(|scope| {
        let import = scope
            .spawn(|| CliOutput::of(&mut cli_command(&url, &["import", "-"]), file.as_bytes()));
        wait_until("the import has begun", || {
            server.client().stat("generators") > 0
        });
        server.set_disk("hang");
        import
            .join()
            .unwrap()
            .assert_fails(1, "run the same command again");
    });
    server.set_disk("works");
    server.crash_and_restart();
    let imported = last_ids(&server);
    assert!((1..2000).contains(&imported.len()) && imported.iter().all(|it| it.ends_with(" 5000")));
    server.import(&file).success();
    assert_eq!(server.client().stat("generators"), 2000);
}
