//! One generator for each of very many tenants, and a long run of reservations. Prints Markdown.

mod support;

use std::fs;

use support::harness::Server;
use support::{drive, longest_delay_ms, milliseconds, pipeline, tenant, used_memory};

const NEXT: &str = "IDGEN.NEXT";
const CLIENTS: usize = 50;
const STARTS: usize = 5;
const RESERVATIONS: u64 = 200_000;

fn main() {
    println!("## Scale on {}\n", support::describe(&Server::start("")));
    println!("| Generators | 100,000 | 1,000,000 |\n| --- | --- | --- |");
    let [few, many] = [100_000, 1_000_000].map(measure_tenants);
    for ((label, few), (_, many)) in few.iter().zip(&many) {
        println!("| {label} | {few:.0} | {many:.0} |");
    }
    migration();
    long_run();
}

fn measure_tenants(names: u64) -> Vec<(&'static str, f64)> {
    let mut server = Server::start("");
    let empty_bytes = used_memory(&server);
    let bytes_each = |server: &Server| (used_memory(server) - empty_bytes) / names as f64;
    let (new_per_second, new_delay_ms) = call_every_generator(&server, NEXT, names);
    let mut figures = vec![
        ("New generators a second", new_per_second),
        (
            "Longest delay of another client meanwhile, ms",
            new_delay_ms,
        ),
        (
            "the same beside INCR",
            call_every_generator(&Server::new("").without_module().started(), "INCR", names).1,
        ),
        (
            "`used_memory` for each busy generator, bytes",
            bytes_each(&server),
        ),
        (
            "Ledger for each generator, bytes",
            server.client().stat("ledger_bytes") as f64 / names as f64,
        ),
    ];

    server.client().run("SAVE");
    let mut starts_ms = [(); STARTS].map(|()| {
        server.kill();
        milliseconds(|| server.launch())
    });
    starts_ms.sort_by(f64::total_cmp);
    figures.push((
        "Start after kill -9, with an RDB of every key, ms",
        starts_ms[STARTS / 2],
    ));
    figures.push((
        "`used_memory` for each idle generator, bytes",
        bytes_each(&server),
    ));

    server.shut_down();
    fs::remove_file(server.path("dump.rdb")).unwrap();
    let server = server.with_clock("2080-01-01T23:00:00Z").started();
    call_every_generator(&server, NEXT, names);
    server.set_clock("2080-01-02T00:00:00Z");
    figures.push((
        "Longest delay while every generator passes midnight, ms",
        call_every_generator(&server, NEXT, names).1,
    ));
    figures
}

/// Takes an ID from each generator. Returns the calls a second, and the slowest PING of another client in milliseconds.
fn call_every_generator(server: &Server, command: &str, names: u64) -> (f64, f64) {
    let next = |index| pipeline(&[&format!("{command} {}", tenant(index))]);
    let mut elapsed_ms = 0.0;
    let delay_ms = longest_delay_ms(server, || {
        elapsed_ms = milliseconds(|| drop(drive(server, CLIENTS, names, next)))
    });
    (names as f64 * 1e3 / elapsed_ms, delay_ms)
}

fn migration() {
    let [source, target] = [(); 2].map(|()| Server::new("").with_faulty_disk().started());
    drive(&source, CLIENTS, 1000, |index| {
        pipeline(&[&format!("IDGEN.NEXT n{index}")])
    });
    [&source, &target]
        .iter()
        .for_each(|server| server.set_disk("slow"));
    let keys: String = (0..1000).map(|index| format!(" n{index}")).collect();
    let migrate = || {
        drop(source.client().run(&format!(
            "MIGRATE 127.0.0.1 {} \"\" 0 60000 KEYS{keys}",
            target.port
        )))
    };
    let mut on_target = 0.0;
    let on_source = longest_delay_ms(&source, || on_target = longest_delay_ms(&target, migrate));
    println!(
        "\nMIGRATE of 1,000 generators with a 10 ms sync: the longest delay of another client is {on_source:.0} ms on \
         the source, and {on_target:.0} ms on the target."
    );
}

fn long_run() {
    let server = Server::start("");
    server.client().run("IDGEN.CREATE order SEQUENCE RESERVE 0");
    println!("\n| Reservations | `used_memory`, bytes | Ledger, bytes |\n| --- | --- | --- |");
    for _ in 0..5 {
        drive(&server, CLIENTS, RESERVATIONS, |_| {
            pipeline(&["IDGEN.NEXT order"])
        });
        let memory = used_memory(&server);
        let [reservations, ledger] =
            ["reservations", "ledger_bytes"].map(|name| server.client().stat(name));
        println!("| {reservations} | {memory} | {ledger} |");
    }
}
