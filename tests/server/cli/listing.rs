//! `list`, and that `import` reads back what `list --csv` writes.

use redis::Value;

use crate::harness::{CliOutput, Server, cli_command};

const SCRAMBLED: &str = "IDGEN.CREATE code SEQUENCE FORMAT T-{seq:7} ALPHABET BASE32 SCRAMBLE";

fn csv_of(server: &Server) -> String {
    server.cli(&["list", "--csv"]).success()
}

fn without_counts(csv: &str) -> Vec<Vec<String>> {
    let records = csv::Reader::from_reader(csv.as_bytes()).into_records();
    let cells = |record: csv::StringRecord| {
        [0, 1, 3, 4, 5]
            .map(|index| record[index].to_owned())
            .to_vec()
    };
    records.map(|record| cells(record.unwrap())).collect()
}

#[test]
fn the_table_has_the_name_the_last_id_the_count_and_the_definition() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.SEGMENT user 500",
        "IDGEN.CREATE unused SEQUENCE MAX 9",
        "IDGEN.NEXT other",
    ]);
    client.run_all(&["SELECT 2", "IDGEN.NEXT urgent"]);
    assert_eq!(
        server.cli(&["list", "u*"]).success(),
        "NAME    LAST ID  TODAY  DEFINITION\n\
         unused  -        0      SEQUENCE START 1 INCREMENT 1 MAX 9 TZ UTC RESERVE AUTO RETAIN 400\n\
         user    500      500    SEQUENCE START 1 INCREMENT 1 MAX 9223372036854775807 TZ UTC RESERVE AUTO RETAIN 400\n"
    );
    let in_database_2 = CliOutput::of(
        &mut cli_command(&format!("{}/2", server.url()), &["list"]),
        b"",
    )
    .success();
    assert!(in_database_2.contains("urgent") && !in_database_2.contains("user"));
}

#[test]
fn any_key_survives_list_and_import_and_none_is_a_spreadsheet_formula() {
    let chosen: [&[u8]; 24] = [
        b"",
        b" ",
        b"a ",
        b"\"a\"",
        b"a,b",
        b"a;=1+1",
        b"a\nb\r\n",
        b"\xff\xfe",
        b"\0",
        b"=1+1",
        b"+1",
        b"-1",
        b"@1",
        b"\t=1",
        b" =1",
        b"'a",
        b"007",
        b"1E5",
        b"1-2",
        b"TRUE",
        b"mar1",
        b"a\\x0a",
        "\u{feff}订单".as_bytes(),
        b"\x1b[2J",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = b"a1 ,;\t\r\n\"'=-\\\xc3\xa9\xff";
    let drawn = (0..300).map(|_| {
        (0..random.usize(1..6))
            .map(|_| *random.choice(pieces).unwrap())
            .collect::<Vec<_>>()
    });
    let names: std::collections::BTreeSet<_> =
        chosen.map(Vec::from).into_iter().chain(drawn).collect();
    let [staging, production] = [(); 2].map(|()| Server::start(""));
    let mut client = staging.client();
    for (number, name) in (1_u32..).zip(&names) {
        client
            .call(&[b"IDGEN.SEGMENT", name, number.to_string().as_bytes()])
            .unwrap();
    }

    let csv = csv_of(&staging);
    for row in without_counts(&csv) {
        let is_formula = |cell: &str| cell.trim_start().starts_with(['=', '+', '-', '@']);
        assert!(!row[0].split(';').any(is_formula), "{row:?}");
        // A spreadsheet would rewrite a cell that looks like a number, such as 007. So such a key needs the column
        // `name_hex`, and that column must not look like a number either.
        assert!(
            row[3].parse::<f64>().is_err()
                && (row[0].parse::<f64>().is_err() || !row[3].is_empty()),
            "{row:?}"
        );
    }
    assert!(
        !staging
            .cli(&["list"])
            .success()
            .contains(['\x1b', '\r', '\0'])
    );
    production.import(&csv).success();
    let mut client = production.client();
    assert_eq!(client.stat("generators"), names.len() as u64);
    for (next, name) in (2_u32..).zip(&names) {
        assert_eq!(
            client.call(&[b"IDGEN.NEXT", name]),
            Ok(Value::BulkString(next.to_string().into())),
            "{name:?}"
        );
    }
}

#[test]
fn every_kind_of_definition_survives_list_and_import() {
    let [staging, production, empty] =
        [(); 3].map(|()| Server::new("").with_clock("2026-12-25T08:00:00Z").started());
    let mut client = staging.client();
    let definitions = [
        "TIMESTAMP NODEBITS 4 TZ +08:00 RETAIN 7",
        "SNOWFLAKE EPOCH 1288834974657 TICK 10 BITS 39 16 8 FORMAT x{id} ALPHABET BASE62",
        "SEQUENCE START 5 INCREMENT 5 MAX 5 RESERVE 0",
        "SEQUENCE FORMAT \"O'Neil, Inc #{fy} \\ {seq:4}\" RESET YEARLY YEARSTART 04-01 TZ Asia/Kolkata",
        "SEQUENCE FORMAT ={seq:3}{check} CHARACTERS 23456789BCDF",
        "SEQUENCE FORMAT '{seq}",
    ];
    for (index, definition) in definitions.iter().enumerate() {
        client.run(&format!("IDGEN.NEXT g{index} AS {definition}"));
    }
    let csv = csv_of(&staging);
    assert!(
        without_counts(&csv)
            .iter()
            .all(|row| !row[1].starts_with('='))
    );

    let definitions_only = CliOutput::of(
        &mut cli_command(&empty.url(), &["import", "-", "--definitions-only"]),
        csv.as_bytes(),
    );
    assert_eq!(
        definitions_only.success(),
        "6 generators in the file: 6 created.\n"
    );
    production.import(&csv).success();
    let after_first_run = csv_of(&production);
    production.import(&csv).success();
    assert_eq!(csv_of(&production), after_first_run);
    for (index, listed) in without_counts(&csv).iter().enumerate() {
        let info = |server: &Server| server.client().map(&format!("IDGEN.INFO g{index}"));
        assert_eq!(info(&production)["arguments"], info(&staging)["arguments"]);
        assert_eq!(
            [&info(&empty)["arguments"], &info(&empty)["last"]],
            [&info(&staging)["arguments"], "nil"]
        );
        // Only a sequence's last ID must be equal. A timestamp or a snowflake goes on above the last ID of any node.
        let is_sequence = listed[2].starts_with("SEQUENCE");
        assert!(!is_sequence || info(&production)["last"] == info(&staging)["last"]);
    }
    assert!(
        production.client().number("IDGEN.NEXT g0") > without_counts(&csv)[0][1].parse().unwrap()
    );
}

#[test]
fn a_scrambled_generator_needs_its_secret_and_then_goes_on() {
    let [staging, production, mistaken] = [(); 3].map(|()| Server::start(""));
    let create = |server: &Server, secret| server.client().run(&format!("{SCRAMBLED} {secret}"));
    create(&staging, "a-secret-for-the-tests");
    staging.client().run("IDGEN.NEXT code COUNT 40");
    let listed = staging.cli(&["list", "--csv"]);
    assert!(
        listed.stderr.contains("never exported") && !format!("{listed:?}").contains("a-secret")
    );
    let arguments = staging.client().map("IDGEN.INFO code")["arguments"].clone();
    production
        .client()
        .refuses(&format!("IDGEN.CREATE code {arguments}"), "ERR", "secret");

    production
        .import(&listed.stdout)
        .assert_fails(1, "line 2: 'code': it is scrambled");
    create(&mistaken, "another-secret-by-mistake");
    mistaken
        .import(&listed.stdout)
        .assert_fails(1, "another secret");
    create(&production, "a-secret-for-the-tests");
    production.import(&listed.stdout).success();
    assert_eq!(
        production.client().run("IDGEN.NEXT code"),
        staging.client().run("IDGEN.NEXT code")
    );
}
