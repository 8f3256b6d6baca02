//! The database's real thread, with its drivers.

mod address;
mod mysql;
mod postgres;
mod query;
mod tls;

use std::panic::AssertUnwindSafe;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::task::LocalSet;

pub use address::Address;

use super::handle::Handle;
use super::row::{Backend, Failure, NewRow, RowId, StoredRow, System, Written};
use super::worker::Worker;
use crate::engine::store::Table;
use crate::ledger::health::{Health, Signals};
use crate::stored::identity::LedgerId;
use address::Options;
use mysql::Mysql;
use postgres::Postgres;

pub struct Database {
    handle: Handle<Tokio>,
    stop: oneshot::Sender<()>,
    /// Disconnects when the thread ends.
    has_ended: Receiver<()>,
    thread: JoinHandle<()>,
}

impl Database {
    /// It has no address yet. `writer` is for the column `written_by`.
    pub fn start(writer: String, signals: Signals) -> Result<Self, String> {
        let no_thread = |error| format!("cannot start the ledger's thread: {error}");
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().map_err(no_thread)?;
        let (handle, (stop, stopped)) = (Handle::default(), oneshot::channel());
        let worker = Worker::new(&handle, writer, signals);
        let thread = thread::Builder::new().name("idgen-database".into());
        let (is_running, has_ended) = mpsc::channel();
        let thread = thread.spawn(move || {
            let _is_running = is_running;
            let tasks = LocalSet::new();
            tasks.spawn_local(worker.run());
            let (Ok(()) | Err(_)) = tasks.block_on(&runtime, stopped);
            runtime.block_on(async { drop(tasks) });
            runtime.shutdown_timeout(Duration::from_secs(1));
        });
        Ok(Self {
            handle,
            stop,
            has_ended,
            thread: thread.map_err(no_thread)?,
        })
    }

    pub fn table(&mut self) -> &mut dyn Table {
        &mut self.handle
    }

    pub fn health(&self) -> Health {
        self.handle.health()
    }

    pub fn full_name(&self) -> String {
        self.handle.full_name()
    }

    pub fn change_address(&self, address: Option<Address>, retire: Option<LedgerId>) {
        self.handle.change_address(address, retire);
    }

    /// Abandons what is under way, which at worst leaves a gap; `false` if the thread had panicked.
    #[must_use]
    pub fn stop(self) -> bool {
        drop(self.stop);
        // A file that it reads, such as the password's, may hang.
        self.has_ended.recv_timeout(Duration::from_secs(2)) == Err(RecvTimeoutError::Timeout)
            || self.thread.join().is_ok()
    }
}

struct Tokio;

impl System for Tokio {
    type Address = Address;
    type Backend = Connection;

    fn now() -> Instant {
        Instant::now()
    }

    fn random() -> u64 {
        getrandom::u64().expect("the system has given random numbers at the load")
    }

    async fn sleep(time: Duration) {
        tokio::time::sleep(time).await;
    }

    fn hosts(address: &Address) -> usize {
        address.hosts.len()
    }

    fn accepts_lost_commits(address: &Address) -> bool {
        address.accepts_lost_commits()
    }

    async fn connect(address: &Address, host: usize) -> Result<Connection, Failure> {
        let password = address.read_password()?;
        let (password, table) = (password.as_deref(), &address.table);
        Ok(match &address.hosts[host] {
            Options::Postgres(it) => Connection::Postgres(
                catching(Postgres::connect(it, password, table))
                    .await?
                    .into(),
            ),
            Options::Mysql(it) => {
                Connection::Mysql(catching(Mysql::connect(it, password, table)).await?)
            }
        })
    }

    fn describe(address: &Address, failure: &Failure) -> String {
        address.advise(address::describe(&**failure))
    }
}

/// A driver's panic costs its connection, and not the thread.
async fn catching<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let result = AssertUnwindSafe(work).catch_unwind().await;
    result.unwrap_or_else(|_| Err("its driver has failed: see the server's log".into()))
}

enum Connection {
    Postgres(Box<Postgres>),
    Mysql(Mysql),
}

macro_rules! on_either {
    ($connection:expr, $($call:tt)+) => {
        match $connection {
            Connection::Postgres(backend) => catching(backend.$($call)+).await,
            Connection::Mysql(backend) => catching(backend.$($call)+).await,
        }
    };
}

impl Backend for Connection {
    async fn probe(&mut self) -> Result<bool, Failure> {
        on_either!(self, probe())
    }

    async fn create_table(&mut self, identity: &NewRow) -> Result<(), Failure> {
        on_either!(self, create_table(identity))
    }

    async fn full_name(&mut self) -> Result<String, Failure> {
        on_either!(self, full_name())
    }

    async fn cause_of_lost_commits(&mut self) -> Result<Option<String>, Failure> {
        on_either!(self, cause_of_lost_commits())
    }

    async fn try_to_add_row(&mut self) -> Result<(), Failure> {
        on_either!(self, try_to_add_row())
    }

    async fn write(&mut self, rows: &[NewRow], guard: Option<i64>) -> Result<Written, Failure> {
        on_either!(self, write(rows, guard))
    }

    async fn take_turn(&mut self, id: RowId, token: i64) -> Result<(), Failure> {
        on_either!(self, take_turn(id, token))
    }

    async fn read(&mut self, ids: &[RowId]) -> Result<Vec<StoredRow>, Failure> {
        on_either!(self, read(ids))
    }

    async fn read_after(&mut self, id: &[u8], limit: usize) -> Result<Vec<StoredRow>, Failure> {
        on_either!(self, read_after(id, limit))
    }

    async fn cancel(&self) -> Result<(), Failure> {
        on_either!(self, cancel())
    }
}
