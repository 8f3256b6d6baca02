//! All that lies around one engine, as its [`Driver`]: keys, the disk, the stream and the database's thread.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use super::database::Database;
use super::keyspace::{KeyCommand, Snapshot, Value};
use super::replication::{Command, Follower};
use crate::engine::driver::{
    Claim, ClaimOutcome, Driver, Event, Key, KeyChange, News, Now, Patience, Progress, Replicated,
    Ticket,
};
use crate::engine::{Answer, CallId, Link, Mark, Replication, Resyncs, Settings};
use crate::id::error::Result;
use crate::stored::name::Name;
use crate::stored::record::Record;
use crate::stored::stop_note::Pages;

/// That the database lists.
const MAX_CHANGES: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Works,
    Hangs,
    Fails,
}

/// What outlives the process.
#[derive(Clone, Default)]
pub struct Directory {
    pub ledger: Option<BTreeMap<Name, Vec<u8>>>,
    pub notes: Pages,
    /// Whether no start has used the bookmarks in the notes.
    pub has_bookmarks: bool,
    pub mark: Option<Mark>,
    pub rdb: Option<Snapshot>,
}

#[derive(Clone, Default)]
pub struct Config {
    pub settings: Settings,
    pub has_url: bool,
    /// The node that it is a replica of.
    pub primary: Option<usize>,
    /// Whether the server has keyspace events, as Redis does.
    pub reports_keys: bool,
    /// Those whose slots are another shard's.
    pub foreign_keys: BTreeSet<&'static [u8]>,
    pub database: Rc<RefCell<Database>>,
}

#[derive(Default)]
pub struct Machine {
    pub config: Config,
    pub directory: Directory,
    pub now: Now,
    pub keys: BTreeMap<Name, Value>,
    /// All that has made the dataset. Its length is the replication offset.
    pub stream: Vec<Rc<Command>>,
    pub has_backlog: bool,
    pub followers: BTreeMap<usize, Follower>,
    pub resyncs: Resyncs,
    /// Whether a tool reads the stream, and acknowledges all of it.
    pub has_tool: bool,
    pub is_paused: bool,
    pub disk: Health,
    pub database: Health,
    pub is_connected: bool,
    pub progress: Progress,
    pub unsynced: VecDeque<(Ticket, Name, Vec<u8>)>,
    pub claims: VecDeque<Claim>,
    pub news: VecDeque<News>,
    pub walk: Option<u64>,
    /// How many of the database's changes it has heard of.
    pub changes_seen: usize,
    /// Since its last turn. No time passes in one, so a call that gets nowhere would never time out.
    pub inline_waits: u32,
    pub last_held: CallId,
    pub released: Vec<(CallId, Result<Answer>)>,
}

impl Machine {
    pub fn is_replica(&self) -> bool {
        self.config.primary.is_some()
    }

    /// Commits up to `writes` of the queued ones.
    pub fn commit(&mut self, writes: usize) {
        match self.disk {
            Health::Hangs => {}
            Health::Fails => self.progress.file.failure = Some("the disk fails".into()),
            Health::Works => {
                self.progress.file.failure = None;
                for (ticket, name, record) in self.unsynced.drain(..writes.min(self.unsynced.len()))
                {
                    (self.directory.ledger.get_or_insert_default()).insert(name, record);
                    self.progress.file.synced = ticket;
                }
            }
        }
    }

    /// Lets the database's thread take one claim, or else read what it reads unasked; `false` if it took none.
    pub fn run_claim(&mut self) -> bool {
        let (seen, mut database) = (
            &mut self.progress.database,
            self.config.database.borrow_mut(),
        );
        match self.database {
            _ if !self.config.has_url => {}
            Health::Hangs => seen.silent_for += Duration::from_millis(300),
            Health::Fails => {
                (seen.failure, self.is_connected) = (Some("the database fails".into()), false);
                for claim in self.claims.drain(..) {
                    (self.news).push_back(News::Answer(claim.name.clone(), ClaimOutcome::Unknown));
                    database.abandoned.push(claim);
                }
            }
            Health::Works => {
                (seen.failure, seen.silent_for) = (None, Duration::ZERO);
                seen.losses += u64::from(!std::mem::replace(&mut self.is_connected, true));
                if let Some(claim) = self.claims.pop_front() {
                    (self.news).push_back(News::Answer(claim.name.clone(), database.run(&claim)));
                    return true;
                }
                let news_of = |name: &Name, walk| {
                    Some(News::Row(
                        name.clone(),
                        database.rows.get(name)?.clone(),
                        walk,
                    ))
                };
                match &database.changes[self.changes_seen..] {
                    changes if changes.len() > MAX_CHANGES => {
                        self.news.push_back(News::MissedChanges)
                    }
                    changes => self
                        .news
                        .extend(changes.iter().filter_map(|name| news_of(name, 0))),
                }
                self.changes_seen = database.changes.len();
                if let Some(walk) = self.walk.take() {
                    self.news
                        .extend(database.rows.keys().filter_map(|name| news_of(name, walk)));
                    self.news.push_back(News::EndOfTable(walk));
                }
            }
        }
        false
    }

    pub fn append(&mut self, command: Command) {
        assert!(
            !self.is_paused && !self.is_replica(),
            "the server may not replicate now"
        );
        self.stream.push(Rc::new(command));
    }
}

fn read_back(record: &[u8]) -> Record {
    Record::decode(record).expect("a stored record must read back")
}

impl Driver for Machine {
    fn now(&self) -> Now {
        self.now
    }

    fn warn(&mut self, _: &str) {}

    fn notice(&mut self, _: &str) {}

    fn ask_for_turn(&mut self) {}

    fn hold(&mut self, call: CallId) -> bool {
        self.last_held = call;
        true
    }

    fn release(&mut self, call: CallId, reply: Result<Answer>) {
        self.released.push((call, reply));
    }

    fn may_reply_at_once(&self) -> bool {
        !self.config.reports_keys
    }

    fn key(&mut self, name: &Name) -> Key {
        match self.keys.get(name) {
            Some(Value::Generator(value)) => Key::Generator(value.clone()),
            Some(Value::String(number)) => Key::String(Some(*number)),
            None if self.config.foreign_keys.contains(name.parts().1) => Key::Elsewhere,
            None => Key::Missing,
        }
    }

    fn change_key(&mut self, name: &Name, change: KeyChange) -> bool {
        match change {
            KeyChange::Rebind(value) | KeyChange::Set { value, .. } => {
                self.keys.insert(name.clone(), Value::Generator(value))
            }
            KeyChange::Delete => self.keys.remove(name),
        };
        true
    }

    fn raise_string(&mut self, name: &Name, from: Option<i64>, to: i64) -> bool {
        let held = match self.keys.insert(name.clone(), Value::String(to)) {
            Some(Value::Generator(_)) => None,
            Some(Value::String(held)) => Some(held),
            None => Some(0),
        };
        assert!(
            held == from && from <= Some(to),
            "{name:?} is not raised from {from:?}"
        );
        self.append(Command::Keys(KeyCommand::Set(name.clone(), to)));
        true
    }

    fn announce(&mut self, _: &Name, _: Event) {}

    fn is_paused(&self) -> bool {
        self.is_paused
    }

    fn replicate(&mut self, command: Replicated) -> bool {
        match command {
            // That is for its AOF.
            Replicated::Merge(..) if self.is_replica() => {}
            Replicated::Merge(name, record) => {
                self.append(Command::Merge(name.clone(), record.into()))
            }
            Replicated::MergeOverString(name, record) => {
                self.append(Command::Keys(KeyCommand::Delete(name.clone())));
                self.append(Command::Merge(name.clone(), record.into()));
            }
            Replicated::Barrier(argument) | Replicated::Keyless(argument) => {
                self.append(Command::Barrier(argument.into()))
            }
            Replicated::Delete(name) => {
                self.append(Command::Keys(KeyCommand::Delete(name.clone())))
            }
        }
        true
    }

    fn replication(&self) -> Replication {
        let offset = self.stream.len() as u64;
        let link = |port, offset| Link {
            ip: "replica".into(),
            port,
            offset,
        };
        let replicas = self.followers.iter().flat_map(|(&index, follower)| {
            (follower.offsets()).map(move |offset| link(6379 + index as u16, offset))
        });
        Replication {
            offset,
            links: (replicas.chain(self.has_tool.then(|| link(0, offset)))).collect(),
            has_backlog: self.has_backlog,
        }
    }

    fn resyncs(&self) -> Resyncs {
        self.resyncs
    }

    fn progress(&self) -> Progress {
        self.progress.clone()
    }

    fn write(&mut self, ticket: Ticket, name: &Name, record: Vec<u8>) {
        (self.config.database.borrow_mut().written).push((name.clone(), read_back(&record)));
        self.unsynced.push_back((ticket, name.clone(), record));
    }

    fn hurry_writes(&mut self) {}

    fn sync(&mut self, _: Patience) {
        self.commit(usize::MAX);
    }

    fn write_last(&mut self, notes: Pages) -> bool {
        self.commit(usize::MAX);
        if self.disk == Health::Works {
            (self.directory.notes, self.directory.has_bookmarks) = (notes, true);
        }
        self.disk == Health::Works
    }

    fn set_mark(&mut self, mark: Option<Mark>) {
        self.directory.mark = mark;
    }

    fn set_mark_now(&mut self, mark: Mark) -> std::result::Result<(), String> {
        self.set_mark(Some(mark));
        Ok(())
    }

    fn claim(&mut self, claim: Claim) {
        if let Some(proposal) = &claim.proposal {
            read_back(&proposal.record);
        }
        self.claims.push_back(claim);
    }

    fn hurry_claims(&mut self) {}

    fn read_table(&mut self, walk: u64) {
        self.walk = Some(walk);
    }

    fn give_up_lost_table(&mut self) {}

    fn take_news(&mut self, limit: usize, patience: Duration) -> (Vec<News>, bool) {
        while !patience.is_zero() && self.run_claim() {}
        let taken = self.news.drain(..limit.min(self.news.len()));
        (taken.collect(), !self.news.is_empty())
    }

    fn wait_for_answer(&mut self, name: &Name, _: Duration) -> Option<ClaimOutcome> {
        self.inline_waits += 1;
        assert!(
            self.inline_waits < 1000,
            "a call on {name:?} claims without end"
        );
        while self.run_claim() {}
        let place =
            (self.news.iter()).position(|it| matches!(it, News::Answer(own, _) if own == name))?;
        match self.news.remove(place)? {
            News::Answer(_, outcome) => Some(outcome),
            _ => None,
        }
    }
}
