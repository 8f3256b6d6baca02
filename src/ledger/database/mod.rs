//! The shared ledger: one table in PostgreSQL or MySQL, which only stores bytes.
//!
//! One thread with one connection takes the queued claims in groups. No lock is held between
//! statements, so a server that is cut off blocks nobody.

#[cfg_attr(not(feature = "shared-ledger"), path = "no_connection.rs")]
mod connection;
mod table_name;

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

pub use connection::Address;
pub use table_name::TableName;

use super::{Health, Signals, lock};
use crate::engine::driver::{Claim, ClaimOutcome, News};
use crate::stored::name::Name;

#[derive(Default)]
struct Exchange {
    claims: VecDeque<Claim>,
    news: VecDeque<News>,
    walk: Option<Walk>,
    new_address: Option<Address>,
    /// Whether IDGEN.RESUME has given up a table that has vanished.
    may_start_afresh: bool,
    /// The table's full name, once it has been reached.
    table: String,
    health: Health,
}

/// A reading of the whole table.
#[derive(Clone, PartialEq)]
struct Walk {
    number: u64,
    after: Vec<u8>,
}

impl Walk {
    fn numbered(number: u64) -> Self {
        Self {
            number,
            after: Vec::new(),
        }
    }
}

#[derive(Default)]
struct Shared {
    exchange: Mutex<Exchange>,
    has_work: Notify,
    has_news: Condvar,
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
        let (shared, backend) = (Arc::new(Shared::default()), address.backend());
        lock(&shared.exchange).health = Health {
            busy_since: Some(Instant::now()),
            is_connecting: true,
            ..Health::default()
        };
        let thread = connection::spawn(address, table, writer, shared.clone(), signals)
            .map_err(|error| format!("cannot start the ledger's thread: {error}"))?;
        Ok(Self {
            shared,
            backend,
            thread,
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

    pub fn read_table(&self, number: u64) {
        lock(&self.shared.exchange).walk = Some(Walk::numbered(number));
        self.shared.has_work.notify_one();
    }

    /// At most `limit` items, and whether more are left. It waits up to `patience` for the first.
    pub fn take_news(&self, limit: usize, patience: Duration) -> (Vec<News>, bool) {
        let mut exchange = self.wait_while(patience, |exchange| exchange.news.is_empty());
        let count = limit.min(exchange.news.len());
        let taken = exchange.news.drain(..count).collect();
        if count > 0 && (exchange.walk.is_some() || exchange.new_address.is_some()) {
            self.shared.has_work.notify_one();
        }
        (taken, !exchange.news.is_empty())
    }

    /// Waits for the answer about one name, and leaves the rest.
    pub fn wait_for_answer(&self, name: &Name, patience: Duration) -> Option<ClaimOutcome> {
        self.hurry();
        let is_it = |news: &News| matches!(news, News::Answer(own, _) if own == name);
        let mut exchange = self.wait_while(patience, |exchange| !exchange.news.iter().any(is_it));
        let index = exchange.news.iter().position(is_it)?;
        match exchange.news.remove(index)? {
            News::Answer(_, outcome) => Some(outcome),
            _ => None,
        }
    }

    fn wait_while(
        &self,
        patience: Duration,
        is_pending: impl Fn(&Exchange) -> bool,
    ) -> MutexGuard<'_, Exchange> {
        let is_pending = |it: &mut Exchange| {
            !patience.is_zero() && it.health.failure.is_none() && is_pending(it)
        };
        let waited = (self.shared.has_news).wait_timeout_while(
            lock(&self.shared.exchange),
            patience,
            is_pending,
        );
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn change_address(&mut self, address: Address) {
        self.backend = address.backend();
        let mut exchange = lock(&self.shared.exchange);
        (exchange.new_address, exchange.health.is_connecting) = (Some(address), true);
        self.shared.has_work.notify_one();
    }

    pub fn give_up_lost_table(&self) {
        let mut exchange = lock(&self.shared.exchange);
        exchange.may_start_afresh = exchange.health.failure.is_some();
    }

    pub fn table(&self) -> String {
        lock(&self.shared.exchange).table.clone()
    }

    /// Abandons what is under way, which at worst leaves a gap; `false` if the thread had panicked.
    #[must_use]
    pub fn stop(self) -> bool {
        self.shared.stop.notify_one();
        self.thread.join().is_ok()
    }
}
