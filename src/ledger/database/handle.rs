//! The server's side of the database's thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::row::{PAGE, System};
use crate::engine::store::{Awaited, Claim, Condition, Found, News, ReadingNumber, Store, Table};
use crate::ledger::health::{Health, Mailbox};
use crate::stored::identity::{Identity, LedgerId};

pub struct Requests<Address> {
    pub claims: VecDeque<Claim>,
    pub reading: Option<Reading>,
    pub look_again: bool,
    pub identity: Option<(Found, Identity)>,
    pub change: Option<Change<Address>>,
    /// The thread's answer: the table's full name, once it has been reached.
    pub full_name: String,
}

impl<Address> Default for Requests<Address> {
    fn default() -> Self {
        Self {
            claims: VecDeque::new(),
            reading: None,
            look_again: false,
            identity: None,
            change: None,
            full_name: String::new(),
        }
    }
}

/// A reading of the whole table.
#[derive(Clone, PartialEq)]
pub struct Reading {
    pub number: ReadingNumber,
    /// The id of the last row that has been read.
    pub after: Vec<u8>,
}

pub struct Change<Address> {
    pub address: Option<Address>,
    /// The table to retire, unless the address leads to that very table.
    pub retire: Option<LedgerId>,
}

pub struct Shared<Address> {
    pub(super) mailbox: Mailbox<Requests<Address>>,
    pub(super) has_work: Notify,
}

pub struct Handle<S: System>(pub(super) Arc<Shared<S::Address>>);

impl<S: System> Default for Handle<S> {
    fn default() -> Self {
        Self(Arc::new(Shared {
            mailbox: Mailbox::default(),
            has_work: Notify::new(),
        }))
    }
}

impl<S: System> Handle<S> {
    pub fn health(&self) -> Health {
        self.0.mailbox.lock().health.clone()
    }

    pub fn full_name(&self) -> String {
        self.0.mailbox.lock().requests.full_name.clone()
    }

    /// Connects in the background, since the server must start while the database is down. A [`News::Left`] follows.
    pub fn change_address(&self, address: Option<S::Address>, retire: Option<LedgerId>) {
        let mut mail = self.0.mailbox.lock();
        mail.requests.change = Some(Change { address, retire });
        mail.health.is_connecting = true;
        mail.health.failure = None;
        mail.health.trouble = None;
        mail.health.busy_since = Some(S::now());
        self.0.has_work.notify_one();
    }

    fn request(&self, add: impl FnOnce(&mut Requests<S::Address>)) {
        add(&mut self.0.mailbox.lock().requests);
        self.0.has_work.notify_one();
    }
}

impl<S: System> Store for Handle<S> {
    fn claim(&mut self, claim: Claim) {
        let mut mail = self.0.mailbox.lock();
        mail.requests.claims.push_back(claim);
        mail.health.queued += 1;
    }

    fn submit(&mut self, _: bool) {
        if !self.0.mailbox.lock().requests.claims.is_empty() {
            self.0.has_work.notify_one();
        }
    }

    fn take_news(&mut self, awaited: Awaited, patience: Duration) -> Option<News> {
        let news = self.0.mailbox.take_news(awaited, patience)?;
        // A reading pauses while a page of news is waiting.
        if self.0.mailbox.lock().news.len() == PAGE - 1 {
            self.0.has_work.notify_one();
        }
        Some(news)
    }

    fn condition(&self) -> Condition {
        self.0.mailbox.lock().health.condition(S::now)
    }
}

impl<S: System> Table for Handle<S> {
    fn read_all(&mut self, number: ReadingNumber) {
        let after = Vec::new();
        self.request(|requests| requests.reading = Some(Reading { number, after }));
    }

    fn look_again(&mut self) {
        self.request(|requests| requests.look_again = true);
    }

    fn set_identity(&mut self, found: Found, identity: Identity) {
        self.request(|requests| requests.identity = Some((found, identity)));
    }
}
