//! Files and rows that released versions wrote. Every later version must read them without losing anything.

mod format1;
mod format2;
mod format3;
mod format4;
mod format5;

use std::fs;
use std::path::Path;

use crate::harness::{Backend, Database, Server};

const AOF: [&str; 3] = [
    "appendonlydir/appendonly.aof.manifest",
    "appendonlydir/appendonly.aof.2.base.aof",
    "appendonlydir/appendonly.aof.2.incr.aof",
];

/// Starts a server on some `files` of a sample. `time` is some hours before the sample was recorded, so the next IDs
/// depend only on the sample and not on the clock.
fn started_on(directory: &str, time: &str, config: &str, files: &[&str]) -> Server {
    let server = Server::new(config).with_clock(time);
    for file in files {
        fs::create_dir_all(server.path(file).parent().unwrap()).unwrap();
        fs::copy(Path::new(directory).join(file), server.path(file)).unwrap();
    }
    let server = server.started();
    // Data without its ledger is in doubt, whichever release has written it.
    if !files.is_empty() && !files.contains(&"idgen.ledger") {
        (server.client()).refuses("IDGEN.NEXT unseen", "TRYAGAIN", "in doubt");
        server.client().run("IDGEN.RESUME");
    }
    server
}

/// A database whose ledger table has the rows of a sample.
fn with_rows(backend: Backend, directory: &str) -> Database {
    let database = Database::start(backend);
    (Server::start(&database.config()).client()).wait_for("idgen_ledger_status", "ok");
    database.sql("DELETE FROM idgen_ledger");
    for line in fs::read_to_string(format!("{directory}/rows.txt"))
        .unwrap()
        .lines()
    {
        let columns: Vec<_> = line.splitn(7, ' ').collect();
        let [id, record, name] = [0, 3, 5].map(|column| database.bytes(columns[column]));
        let (row_version, previous, db) = (columns[1], columns[2], columns[4]);
        let writer = columns.get(6).unwrap_or(&"");
        database.sql(&format!(
            "INSERT INTO idgen_ledger VALUES ({id}, {row_version}, {previous}, {record}, {db}, {name}, '', '', '{writer}', now())"
        ));
    }
    database
}
