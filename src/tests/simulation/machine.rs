//! The surroundings of one engine: keys, the disk, the replication stream and the database thread. They are the
//! engine's [`Driver`].

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::rc::Rc;
use std::time::Duration;

use super::database::{SimDatabase, SimLink, Thread};
use super::disk::{Contents, Disk, SimHealth};
use super::keyspace::{SimKeyCommand, SimSnapshot, SimValue};
use super::replication::StreamCommand;
use crate::engine::key::{KeyChange, KeyEvent, KeyPage, KeySummary, KeyValue};
use crate::engine::ports::driver::{Audience, Driver, Now, Replication};
use crate::engine::ports::store::{File, Table};
use crate::engine::{Answer, CallId, Settings};
use crate::id::error::Result;
use crate::stored::name::Name;
use crate::stored::persistent_state::ListedKeys;

/// The files that survive the server's process.
#[derive(Clone, Default)]
pub struct Directory {
    pub ledger: Option<Contents>,
    pub rdb: Option<SimSnapshot>,
    /// What has been written since the RDB.
    pub aof: Vec<Rc<StreamCommand>>,
}

#[derive(Clone, Default)]
pub struct SimConfig {
    pub settings: Settings,
    /// The server's `ledger-url`, as an index into `databases`.
    pub url: Option<usize>,
    pub databases: [Rc<RefCell<SimDatabase>>; 2],
    /// The server's `replicaof`, as the index of a node.
    pub primary: Option<usize>,
    /// Whether the engine gets keyspace events. It gets them on Redis, and not on Valkey.
    pub reports_keys: bool,
}

pub struct Machine {
    pub config: SimConfig,
    pub disk: Disk,
    pub rdb: Option<SimSnapshot>,
    pub aof: Vec<Rc<StreamCommand>>,
    pub thread: Option<Thread>,
    /// The state of this server's network path to the databases. It does not affect replication.
    pub network: Rc<Cell<SimHealth>>,
    pub now: Now,
    pub random: fastrand::Rng,
    pub keys: BTreeMap<Name, SimValue>,
    /// The keys that the present walk has yet to see.
    pub unwalked: Vec<Name>,
    /// The replication stream from its very beginning. Its length is the replication offset.
    pub stream: Vec<Rc<StreamCommand>>,
    pub replication_id: u64,
    /// The replicas that are connected.
    pub followers: BTreeSet<usize>,
    pub full_syncs: u64,
    /// The time at which the engine has asked for its next turn.
    pub next_turn: Option<Duration>,
    pub is_paused: bool,
    pub is_loading: bool,
    pub has_aborted_failover: bool,
    /// Makes [`Driver::replicate`] panic, as it does when a real server refuses to replicate.
    pub panics_on_replication: bool,
    /// How often the engine has read the clock since its last turn. No time passes within a turn, so a loop that waits
    /// for a timeout would never end. This count turns such a loop into a failure.
    pub clock_readings: Cell<u32>,
    pub last_blocked: CallId,
    pub blocked: BTreeSet<CallId>,
    /// Replies to blocked clients that have not been sent yet.
    pub unblocked: Vec<(CallId, Result<Answer>)>,
}

impl Machine {
    pub fn is_replica(&self) -> bool {
        self.config.primary.is_some()
    }

    pub fn directory(&self) -> Directory {
        Directory {
            ledger: Some(self.disk.contents.clone()),
            rdb: self.rdb.clone(),
            aof: self.aof.clone(),
        }
    }

    pub fn string(&self, name: &Name) -> Option<i64> {
        match self.keys.get(name)? {
            SimValue::String(number) => Some(*number),
            SimValue::Generator(_) => None,
        }
    }

    pub fn link(&self) -> Option<SimLink> {
        self.config.url.map(|url| self.link_to(url))
    }

    pub fn link_to(&self, url: usize) -> SimLink {
        SimLink {
            url,
            generation: 0,
            database: self.config.databases[url].clone(),
            health: self.network.clone(),
        }
    }

    pub fn run_thread(&mut self, steps: usize) {
        if let Some(thread) = &mut self.thread {
            thread.run(steps);
        }
    }

    /// As in a server, the engine gets a turn only if it has asked for one or a store has woken it.
    pub fn take_reason_for_turn(&mut self) -> bool {
        let thread = self.thread.as_mut();
        let is_woken =
            take(&mut self.disk.has_woken) | thread.is_some_and(|it| take(&mut it.has_woken));
        is_woken || self.next_turn.is_some_and(|time| time <= self.now.steady)
    }

    pub fn append(&mut self, command: StreamCommand, audience: Audience) {
        assert!(
            !(self.is_paused || self.is_loading),
            "the server may not replicate now"
        );
        let command = Rc::new(command);
        if audience == Audience::ReplicasAndAof {
            self.aof.push(command.clone());
        }
        // A replica passes on its primary's stream, and nothing of its own.
        if !self.is_replica() {
            self.stream.push(command);
        }
    }
}

impl Driver for Machine {
    fn now(&self) -> Now {
        self.clock_readings.set(self.clock_readings.get() + 1);
        assert!(self.clock_readings.get() < 1_000_000, "an input never ends");
        self.now
    }

    fn random(&mut self) -> u64 {
        self.random.u64(..)
    }

    fn warn(&mut self, _: &str) {}

    fn notice(&mut self, _: &str) {}

    fn ask_for_turn(&mut self) {
        self.next_turn = Some(Duration::ZERO);
    }

    fn file(&mut self) -> &mut dyn File {
        &mut self.disk
    }

    fn table(&mut self) -> Option<&mut dyn Table> {
        Some(self.thread.as_mut()?)
    }

    fn block(&mut self, call: CallId) -> bool {
        self.last_blocked = call;
        self.blocked.insert(call)
    }

    fn unblock(&mut self, call: CallId, reply: Result<Answer>) {
        assert!(self.blocked.remove(&call), "a call has had two replies");
        self.unblocked.push((call, reply));
    }

    fn may_reply_at_once(&self) -> bool {
        !self.config.reports_keys
    }

    fn key(&mut self, name: &Name) -> KeyValue {
        match self.keys.get(name) {
            Some(SimValue::Generator(value)) => KeyValue::Generator(value.clone()),
            Some(SimValue::String(number)) => KeyValue::String(Some(*number)),
            None => KeyValue::Missing,
        }
    }

    fn is_key_gone(&mut self, name: &Name) -> bool {
        !self.keys.contains_key(name)
    }

    fn key_summary(&mut self, name: &Name) -> KeySummary {
        match self.keys.get(name) {
            Some(SimValue::Generator(value)) if value.name() != name.parts() => {
                KeySummary::MovedGenerator
            }
            Some(&SimValue::String(number)) => KeySummary::Number {
                number,
                expires: false,
            },
            _ => KeySummary::Other,
        }
    }

    fn restart_key_walk(&mut self) {
        self.unwalked = self.keys.keys().cloned().collect();
    }

    fn walk_keys(&mut self, listed: &ListedKeys) -> KeyPage {
        let is_wanted = |(name, key_summary): &(Name, KeySummary)| {
            *key_summary == KeySummary::MovedGenerator || listed.contains(name.parts().1)
        };
        let next = self
            .unwalked
            .pop()
            .map(|name| (name.clone(), self.key_summary(&name)));
        KeyPage {
            keys: next.into_iter().filter(is_wanted).collect(),
            is_last: self.unwalked.is_empty(),
        }
    }

    fn memory_limit(&self) -> Option<usize> {
        None
    }

    fn evicts_keys(&self) -> bool {
        false
    }

    fn change_key(&mut self, name: &Name, change: KeyChange) {
        match change {
            KeyChange::Refresh(value) | KeyChange::Set { value, .. } => {
                self.keys.insert(name.clone(), SimValue::Generator(value))
            }
            KeyChange::Delete => self.keys.remove(name),
        };
    }

    fn raise_string(&mut self, name: &Name, to: i64) {
        if let Some(SimValue::String(current)) =
            self.keys.insert(name.clone(), SimValue::String(to))
        {
            assert!(current < to, "{name:?} is not raised from {current}");
        }
        assert!(!self.is_replica());
        let set = StreamCommand::Keys(SimKeyCommand::Set(name.clone(), to));
        self.append(set, Audience::ReplicasAndAof);
    }

    fn lower_string(&mut self, name: &Name, to: i64) {
        let old = self.keys.remove(name);
        assert!(matches!(old, Some(SimValue::String(current)) if current > to));
        self.raise_string(name, to);
    }

    fn notify(&mut self, _: &Name, _: KeyEvent) {}

    fn is_paused(&self) -> bool {
        self.is_paused
    }

    fn replicate(&mut self, name: Option<&Name>, message: &[u8], audience: Audience) {
        assert!(!self.panics_on_replication, "the driver is broken");
        let name = name.cloned().unwrap_or(Name::new(0, b""));
        self.append(StreamCommand::Sync(name, message.into()), audience);
    }

    fn replication(&self) -> Replication {
        Replication {
            id: self.replication_id.to_string(),
            offset: self.stream.len() as u64,
            replicas: self.followers.len(),
            has_syncing_replica: false,
        }
    }

    fn full_syncs(&self) -> u64 {
        self.full_syncs
    }

    fn abort_failover(&mut self) {
        self.has_aborted_failover = true;
    }
}
