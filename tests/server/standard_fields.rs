//! `{check:luhn}`, `{check:gs1}`, `{check:rf}` and `{doy}` in each command.

use crate::harness::Server;

fn start_at(time: &str) -> Server {
    Server::new("").with_clock(time).started()
}

#[test]
fn check_digits_work_in_every_command_and_after_a_restart() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.CREATE giro SEQUENCE FORMAT 0004217{seq:7}{check:luhn}",
        "IDGEN.CREATE pallet SEQUENCE FORMAT 02001234{seq:9}{check:gs1}",
        "IDGEN.CREATE bill SEQUENCE FORMAT RF{check:rf}{seq}",
        "IDGEN.ADVANCE bill SEQ 5200812",
    ]);
    assert_eq!(client.run("IDGEN.PEEK giro"), "000421700000019");
    assert_eq!(client.run("IDGEN.NEXT giro"), "000421700000019");
    assert_eq!(client.run("IDGEN.NEXT bill"), "RF065200813");
    let segment = client.run("IDGEN.SEGMENT pallet 13");
    assert_eq!(segment, "020012340000000017 020012340000000130");
    assert_eq!(
        client.map("IDGEN.DECODE bill RF065200813")["seq"],
        "5200813"
    );
    for mistyped in ["DECODE bill RF065200831", "ADVANCE giro 000421790000019"] {
        client.refuses(&format!("IDGEN.{mistyped}"), "ERR", "mistyped");
    }
    client.run("IDGEN.ADVANCE bill RF18539007547034");
    server.restart();
    let mut client = server.client();
    assert_eq!(client.run("IDGEN.NEXT giro"), "000421700000027");
    assert_eq!(client.run("IDGEN.NEXT bill"), "RF88539007547035");
}

#[test]
fn alter_replaces_check_with_the_luhn_digit() {
    let server = Server::start("");
    let mut client = server.client();
    let old = client.run("IDGEN.NEXT giro AS SEQUENCE FORMAT 0004217{seq:7}{check}");
    client.run("IDGEN.ALTER giro FORMAT 0004217{seq:7}{check:luhn}");
    assert_eq!(client.run("IDGEN.NEXT giro"), "000421700000027");
    assert_eq!(client.map(&format!("IDGEN.DECODE giro {old}"))["seq"], "1");

    client.run("IDGEN.CREATE plain SEQUENCE");
    let appended = "IDGEN.ALTER plain FORMAT {seq}{check:luhn}";
    client.refuses(appended, "ERR", "IDs could repeat");

    client.run("IDGEN.CREATE bill SEQUENCE MAX 9999 FORMAT RF{check:rf}INVOICE{seq}");
    client.refuses("IDGEN.ALTER bill MAX 100000000000000", "ERR", "{seq:14}");
    client.run("IDGEN.ALTER bill MAX 99999999999999");
}

#[test]
fn the_day_of_the_year_follows_the_zone_over_the_end_of_a_leap_year() {
    let server = start_at("2028-12-31T09:00:00Z");
    let mut client = server.client();
    let names = ["Pacific/Kiritimati", "UTC", "Pacific/Pago_Pago"];
    for zone in names {
        let definition = "SEQUENCE FORMAT L{yy}{doy}-{seq:3} RESET DAILY";
        client.run(&format!("IDGEN.CREATE {zone} {definition} TZ {zone}"));
    }
    let mut next = || names.map(|name| client.run(&format!("IDGEN.NEXT {name}")));
    assert_eq!(next(), ["L28366-001", "L28366-001", "L28365-001"]);
    server.set_clock("2028-12-31T11:00:00Z");
    assert_eq!(next(), ["L29001-001", "L28366-002", "L28366-001"]);
}

#[test]
fn bounds_exist_where_the_ids_sort() {
    let server = start_at("2027-02-19T08:00:00Z");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.CREATE lot SEQUENCE FORMAT {yy}{doy}{seq:7}{check:gs1} RESET DAILY",
        "IDGEN.CREATE bill SEQUENCE FORMAT RF{check:rf}{yyyy}{seq:7}",
    ]);
    assert_eq!(
        client.run("IDGEN.BOUNDS lot 2027-02-19 2027-03-01"),
        "2705000000000 2706099999999"
    );
    let unsorted = "IDGEN.BOUNDS bill 2027-02-19 2027-03-01";
    client.refuses(unsorted, "ERR", "{check:rf} come first");
}
