//! The thread that talks to the database, with its drivers.

mod address;
mod groups;
mod mysql;
mod postgres;
mod row;
mod tls;
mod watch;
mod worker;

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use address::Address;

use super::{Shared, TableName};
use crate::ledger::Signals;

pub(super) fn spawn(
    address: Address,
    table: TableName,
    writer: String,
    shared: Arc<Shared>,
    signals: Signals,
) -> io::Result<JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let worker = worker::Worker::new(address, table, writer, shared.clone(), signals);
    thread::Builder::new()
        .name("idgen-database".into())
        .spawn(move || {
            runtime.spawn(worker.run());
            runtime.block_on(shared.stop.notified());
            runtime.shutdown_timeout(Duration::from_secs(1));
        })
}
