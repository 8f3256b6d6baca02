//! Files and rows that released versions wrote, which every later version must open whole.

mod format1;
mod format2;
mod format3;

use std::fs;
use std::path::Path;

use crate::harness::Server;

const AOF: [&str; 3] = [
    "appendonlydir/appendonly.aof.manifest",
    "appendonlydir/appendonly.aof.2.base.aof",
    "appendonlydir/appendonly.aof.2.incr.aof",
];

/// With a clock some hours behind the samples, the IDs that follow depend on them alone.
fn started_on(directory: &str, time: &str, config: &str, files: &[&str]) -> Server {
    let server = Server::new(config).with_clock(time);
    for file in files {
        fs::create_dir_all(server.path(file).parent().unwrap()).unwrap();
        fs::copy(Path::new(directory).join(file), server.path(file)).unwrap();
    }
    server.started()
}
