//! Runs the worker on a real thread, with the real clock, network and database drivers.
//!
//! This folder owns everything that differs between PostgreSQL and MySQL: the URL, TLS and the SQL. It implements
//! `System` and `Backend`, and no other folder may call a driver.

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

use super::backend::Backend;
use super::failure::Failure;
use super::handle::Handle;
use super::system::{DatabaseServer, STEP_TIMEOUT, System};
use super::worker::Worker;
use crate::engine::ports::store::{Move, Table};
use crate::ledger::health::{Health, Signals};
use address::HostOptions;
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
    /// Starts the worker, which stays idle until it gets an address. `written_by` names this server in the table's
    /// column of that name.
    pub fn start(written_by: String, signals: Signals) -> Result<Self, String> {
        let no_thread = |error| format!("cannot start the SQL ledger's thread: {error}");
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().map_err(no_thread)?;
        let handle = Handle::default();
        let (stop, stopped) = oneshot::channel();
        let worker = Worker::new(&handle, written_by, signals);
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

    pub fn change_address(&self, address: Option<Address>) {
        self.handle.change_address(address);
    }

    pub fn plan_move(&self, address: Option<Address>, planned: Move) {
        self.handle.plan_move(address, planned);
    }

    /// Abandons any running write, which at worst leaves a gap. Fails if the thread had panicked.
    pub fn stop(self) -> thread::Result<()> {
        drop(self.stop);
        // The thread may hang while it reads a file, such as a certificate. That must not keep the server from
        // stopping.
        match self.has_ended.recv_timeout(Duration::from_secs(2)) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            _ => self.thread.join(),
        }
    }
}

struct Tokio;

impl System for Tokio {
    type Address = Address;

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

    fn accepts_several_writers(address: &Address) -> bool {
        address.accepts_several_writers
    }

    fn host_name(address: &Address, host: usize) -> String {
        address.hosts[host].host_name()
    }

    fn location(address: &Address) -> String {
        address.location()
    }

    async fn look_at_host(address: &Address, host: usize) -> Result<DatabaseServer, Failure> {
        let password = address.read_password()?;
        let password = password.as_deref();
        match &address.hosts[host] {
            HostOptions::Postgres(it) => {
                Postgres::connect(&it.for_any_role(), password, &address.table)
                    .await?
                    .describe_server()
                    .await
            }
            HostOptions::Mysql(it) => {
                Mysql::connect(it, password, &address.table)
                    .await?
                    .describe_server()
                    .await
            }
        }
    }

    async fn connect(address: &Address, host: usize) -> Result<Box<dyn Backend>, Failure> {
        let password = address.read_password()?;
        let password = password.as_deref();
        Ok(match &address.hosts[host] {
            HostOptions::Postgres(it) => {
                Box::new(Postgres::connect(it, password, &address.table).await?)
            }
            HostOptions::Mysql(it) => Box::new(Mysql::connect(it, password, &address.table).await?),
        })
    }

    fn describe(address: &Address, failure: &Failure) -> String {
        address.advise(failure.to_string())
    }

    /// Catches a driver's panic, which then ends only the connection and not the thread.
    fn step<T>(
        work: impl Future<Output = Result<T, Failure>>,
    ) -> impl Future<Output = Result<T, Failure>> {
        Self::within(STEP_TIMEOUT, AssertUnwindSafe(work).catch_unwind()).map(|result| {
            let result = result.ok_or(Failure::Timeout(STEP_TIMEOUT))?;
            result.unwrap_or_else(|_| Err("idgen's database driver has had an internal error, which the Redis server's log shows".into()))
        })
    }
}
