//! What the server's thread calls to give the worker its work, and to take the results.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::row::PAGE;
use super::system::System;
use crate::engine::ports::store::{
    Awaited, Condition, Found, LedgerWrite, Move, Presence, ReadingNumber, Store, StoreEvent,
    Table, Urgency,
};
use crate::ledger::health::{Health, Mail, Mailbox};
use crate::stored::identity::Identity;

pub struct Requests<Address> {
    pub ledger_writes: VecDeque<LedgerWrite>,
    pub reading: Option<TableScan>,
    pub look_again: bool,
    pub identity: Option<(Found, Identity)>,
    pub presence: Presence,
    /// Stays set until the worker takes it.
    pub change: Option<AddressChange<Address>>,
    pub plan: Option<Plan<Address>>,
    plans_made: u64,
    /// The address that the worker has last been sent to.
    address: Option<Address>,
    pub host: usize,
    /// The table's full name. The worker sets this once it has reached the table.
    pub full_name: String,
}

impl<Address> Default for Requests<Address> {
    fn default() -> Self {
        Self {
            ledger_writes: VecDeque::new(),
            reading: None,
            look_again: false,
            identity: None,
            presence: Presence::default(),
            change: None,
            plan: None,
            plans_made: 0,
            address: None,
            host: 0,
            full_name: String::new(),
        }
    }
}

impl<Address> Requests<Address> {
    pub fn has_plan(&self, number: u64) -> bool {
        self.plan.as_ref().is_some_and(|it| it.number == number)
    }

    /// `None` if the engine has ended that move, or another CONFIG SET has replaced its plan.
    pub fn plan_numbered(&mut self, number: u64) -> Option<&mut Plan<Address>> {
        self.plan.as_mut().filter(|it| it.number == number)
    }
}

pub enum AddressChange<Address> {
    ConnectTo(Address),
    /// The server has gone back to the local ledger.
    Disconnect,
}

/// A reading of the whole table.
#[derive(Clone, PartialEq)]
pub struct TableScan {
    pub number: ReadingNumber,
    /// The id of the last row that has been read.
    pub after: Vec<u8>,
}

/// A move that CONFIG SET has asked for. The worker stays at the old address until the engine ends the move.
#[derive(Clone)]
pub struct Plan<Address> {
    /// Another CONFIG SET makes a plan with the next number.
    pub number: u64,
    pub planned: Move,
    pub from: Address,
    /// The host of `from` to try first.
    pub host: usize,
    /// `None` for a move to the local ledger.
    pub to: Option<Address>,
    /// Whether the ledger file has synced its note of this move. After a crash, only that note shows that this server
    /// has retired the old table, and may finish the move.
    pub may_retire: bool,
    pub finding: Finding,
}

/// What the preparation of a move has found.
#[derive(Clone, Copy, PartialEq)]
pub enum Finding {
    Unknown,
    OldTableIsAway,
    NothingToRetire,
    ReadyToRetire,
}

impl Finding {
    pub fn is_final(self) -> bool {
        matches!(self, Self::NothingToRetire | Self::ReadyToRetire)
    }
}

pub struct WorkerShared<Address> {
    pub(super) mailbox: Mailbox<Requests<Address>>,
    pub(super) has_work: Notify,
    pub(super) has_plan: Notify,
}

pub struct Handle<S: System>(pub(super) Arc<WorkerShared<S::Address>>);

impl<S: System> Default for Handle<S> {
    fn default() -> Self {
        Self(Arc::new(WorkerShared {
            mailbox: Mailbox::default(),
            has_work: Notify::new(),
            has_plan: Notify::new(),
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

    /// Connects in the background, since the server must start while the database is down.
    pub fn change_address(&self, address: Option<S::Address>) {
        self.go_to(address, &mut self.0.mailbox.lock());
    }

    /// Like [`Self::change_address`], but the present address stays in use until the `planned` move has ended.
    pub fn plan_move(&self, address: Option<S::Address>, planned: Move) {
        let mut mail = self.0.mailbox.lock();
        let Some(from) = mail.requests.address.clone() else {
            return self.go_to(address, &mut mail);
        };
        // An event of an earlier plan may still be queued, and the engine must not take it for the end of this move.
        mail.events.retain(|store_event| !store_event.ends_move());
        mail.health.is_connecting = true;
        mail.health.move_trouble = None;
        let requests = &mut mail.requests;
        requests.plans_made += 1;
        requests.plan = Some(Plan {
            number: requests.plans_made,
            planned,
            from,
            host: requests.host,
            to: address,
            may_retire: false,
            finding: Finding::Unknown,
        });
        self.0.has_plan.notify_one();
        self.0.has_work.notify_one();
    }

    /// After this, the only events from the last address are the outcomes of writes, since each write must get one.
    fn go_to(&self, address: Option<S::Address>, mail: &mut Mail<Requests<S::Address>>) {
        mail.events.retain(StoreEvent::outlasts_url_change);
        let requests = &mut mail.requests;
        requests.address = address.clone();
        requests.change = Some(address.map_or(AddressChange::Disconnect, AddressChange::ConnectTo));
        requests.host = 0;
        requests.identity = None;
        requests.reading = None;
        mail.health = Health {
            is_connecting: true,
            busy_since: Some(S::now()),
            failure: None,
            no_room: None,
            move_trouble: None,
            ..mail.health.clone()
        };
        self.0.has_plan.notify_one();
        self.0.has_work.notify_one();
    }

    fn request(&self, add: impl FnOnce(&mut Requests<S::Address>)) {
        add(&mut self.0.mailbox.lock().requests);
        self.0.has_work.notify_one();
    }
}

impl<S: System> Store for Handle<S> {
    fn queue_write(&mut self, ledger_write: LedgerWrite) {
        let mut mail = self.0.mailbox.lock();
        mail.requests.ledger_writes.push_back(ledger_write);
        mail.health.queued += 1;
    }

    fn submit(&mut self, _: Urgency) {
        if !self.0.mailbox.lock().requests.ledger_writes.is_empty() {
            self.0.has_work.notify_one();
        }
    }

    fn take_event(&mut self, awaited: Awaited, timeout: Duration) -> Option<StoreEvent> {
        let store_event = self.0.mailbox.take_event(awaited, timeout)?;
        // A table scan pauses while a page of events is waiting, so the worker has to hear that there is room again.
        if self.0.mailbox.lock().events.len() == PAGE - 1 {
            self.0.has_work.notify_one();
        }
        Some(store_event)
    }

    fn condition(&self) -> Condition {
        self.0.mailbox.lock().health.condition(S::now)
    }
}

impl<S: System> Table for Handle<S> {
    fn read_all(&mut self, number: ReadingNumber) {
        let after = Vec::new();
        self.request(|requests| requests.reading = Some(TableScan { number, after }));
    }

    fn look_again(&mut self) {
        self.request(|requests| requests.look_again = true);
    }

    fn set_identity(&mut self, found: Found, identity: Identity) {
        self.request(|requests| requests.identity = Some((found, identity)));
    }

    fn set_presence(&mut self, presence: Presence) {
        self.request(|requests| requests.presence = presence);
    }

    fn allow_retiring(&mut self) {
        if let Some(plan) = &mut self.0.mailbox.lock().requests.plan
            && !std::mem::replace(&mut plan.may_retire, true)
        {
            self.0.has_work.notify_one();
        }
    }

    fn end_move(&mut self) {
        let mut mail = self.0.mailbox.lock();
        if let Some(plan) = mail.requests.plan.take() {
            self.go_to(plan.to, &mut mail);
        }
    }
}
