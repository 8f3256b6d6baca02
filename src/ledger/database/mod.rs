//! The shared ledger: one table in PostgreSQL or MySQL, which only stores bytes.
//!
//! One thread with one connection takes the queued claims in groups. A group is one statement, and no
//! lock is held between statements, so a server that is cut off blocks nobody.

mod address;
mod mysql;
mod postgres;
mod row;
mod worker;

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

pub use address::{Address, TableName};

use super::{Health, Signals, lock};
use crate::engine::driver::{Claim, ClaimOutcome};
use crate::stored::name::Name;

#[derive(Default)]
struct Exchange {
    claims: VecDeque<Claim>,
    answers: VecDeque<(Name, ClaimOutcome)>,
    new_address: Option<Address>,
    health: Health,
}

#[derive(Default)]
struct Shared {
    exchange: Mutex<Exchange>,
    has_work: Notify,
    has_answers: Condvar,
    stop: Notify,
}

pub struct Database {
    shared: Arc<Shared>,
    backend: &'static str,
    thread: JoinHandle<()>,
}

impl Database {
    /// Connects in the background, since the server must start while the database is down.
    pub fn start(
        address: Address,
        table: TableName,
        writer: String,
        signals: Signals,
    ) -> Result<Self, String> {
        let cannot_start = |error| format!("cannot start the ledger's thread: {error}");
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().map_err(cannot_start)?;
        let (shared, backend) = (Arc::new(Shared::default()), address.backend());
        lock(&shared.exchange).health = Health {
            busy_since: Some(Instant::now()),
            is_connecting: true,
            ..Health::default()
        };
        let worker = worker::Worker::new(address, table, writer, shared.clone(), signals);
        let thread = thread::Builder::new().name("idgen-database".into()).spawn({
            let shared = shared.clone();
            move || {
                runtime.spawn(worker.run());
                runtime.block_on(shared.stop.notified());
                runtime.shutdown_timeout(Duration::from_secs(1));
            }
        });
        Ok(Self {
            thread: thread.map_err(cannot_start)?,
            shared,
            backend,
        })
    }

    pub fn backend(&self) -> &'static str {
        self.backend
    }

    pub fn health(&self) -> Health {
        lock(&self.shared.exchange).health.clone()
    }

    /// Queues a claim, which gets exactly one answer. A name has one at a time.
    pub fn claim(&self, claim: Claim) {
        let mut exchange = lock(&self.shared.exchange);
        exchange.claims.push_back(claim);
        exchange.health.queued += 1;
    }

    /// Starts on the queued claims. Called once for many, so that they share a statement.
    pub fn hurry(&self) {
        if !lock(&self.shared.exchange).claims.is_empty() {
            self.shared.has_work.notify_one();
        }
    }

    /// At most `limit` answers, and whether more are left.
    pub fn take_answers(&self, limit: usize) -> (Vec<(Name, ClaimOutcome)>, bool) {
        let answers = &mut lock(&self.shared.exchange).answers;
        let taken = answers.drain(..limit.min(answers.len())).collect();
        (taken, !answers.is_empty())
    }

    /// Waits for the answer about one name, and leaves the others.
    pub fn wait_for_answer(&self, name: &Name, patience: Duration) -> Option<ClaimOutcome> {
        self.hurry();
        let place = |exchange: &Exchange| exchange.answers.iter().position(|each| each.0 == *name);
        let is_pending = |exchange: &mut Exchange| {
            place(exchange).is_none() && exchange.health.failure.is_none()
        };
        let exchange = lock(&self.shared.exchange);
        let waited = (self.shared.has_answers).wait_timeout_while(exchange, patience, is_pending);
        let mut exchange = waited.unwrap_or_else(PoisonError::into_inner).0;
        let index = place(&exchange)?;
        exchange.answers.remove(index).map(|answer| answer.1)
    }

    pub fn change_address(&mut self, address: Address) {
        self.backend = address.backend();
        lock(&self.shared.exchange).new_address = Some(address);
        self.shared.has_work.notify_one();
    }

    /// Abandons what is under way, which at worst leaves a gap; `false` if the thread had panicked.
    #[must_use]
    pub fn stop(self) -> bool {
        self.shared.stop.notify_one();
        self.thread.join().is_ok()
    }
}
