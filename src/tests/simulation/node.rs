//! One server: it gives its engine inputs and carries out the effects, as `host` does.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use super::database::Database;
use super::keyspace::Snapshot;
use super::replication::{Command, Follower};
use crate::engine::arrivals::Source;
use crate::engine::doubt::Mark;
use crate::engine::effect::{
    Answer, CallId, Claim, ClaimOutcome, Effect, HeldIds, KeyChange, Progress, Ticket, Writes,
};
use crate::engine::grant::Request;
use crate::engine::key_value::KeyValue;
use crate::engine::operation::Operation;
use crate::engine::settings::Settings;
use crate::engine::table::Table;
use crate::engine::{Call, Engine, Now, Outcome, Start};
use crate::id::error::Result;
use crate::stored::name::Name;
use crate::stored::record::Record;
use crate::stored::state::Bookmark;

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
    pub ledger: Option<Writes>,
    pub bookmarks: Writes,
    pub mark: Option<Mark>,
    pub rdb: Option<Snapshot>,
}

#[derive(Clone, Copy)]
pub struct Config {
    pub settings: Settings,
    pub is_shared: bool,
    pub is_replica: bool,
    /// Whether the server has keyspace events, as Redis does.
    pub reports_keys: bool,
}

pub struct Node {
    pub config: Config,
    pub directory: Directory,
    pub now: Now,
    pub engine: Engine,
    pub keys: BTreeMap<Name, KeyValue>,
    /// All that has made the dataset. Its length is the replication offset.
    pub stream: Vec<Rc<Command>>,
    pub follower: Option<Follower>,
    /// Whether a tool reads the stream, and acknowledges all of it.
    pub has_tool: bool,
    pub is_paused: bool,
    pub disk: Health,
    pub database: Health,
    pub progress: Progress,
    pub unsynced: VecDeque<(Ticket, Name, Vec<u8>)>,
    pub claims: VecDeque<Claim>,
    answers: VecDeque<(Name, ClaimOutcome)>,
    /// The IDs that have left of each name's last run.
    runs: BTreeMap<Name, u64>,
    pub waiting: BTreeMap<CallId, Name>,
    pub replies: BTreeMap<CallId, Result<Answer>>,
    /// IDs that have left, until the checker takes them.
    pub sent: Vec<(Name, HeldIds)>,
}

impl Node {
    pub fn start(config: Config, mut directory: Directory, now: Now, seed: u64) -> Self {
        let is_ledger_new = directory.ledger.is_none();
        if is_ledger_new {
            directory.mark.get_or_insert(Mark::Primary);
        }
        let (mut table, bookmarks) = (Table::default(), std::mem::take(&mut directory.bookmarks));
        for (name, record) in directory.ledger.get_or_insert_default().iter() {
            let bookmark = bookmarks
                .get(name)
                .map(|bytes| Bookmark::decode(bytes).unwrap());
            table.resume(name.clone(), Record::decode(record).unwrap(), bookmark);
        }
        let start = Start {
            settings: config.settings,
            is_shared: config.is_shared,
            is_replica: config.is_replica,
            is_ledger_new,
            mark: directory.mark,
            seed,
        };
        let mut node = Self {
            config,
            directory,
            now,
            engine: Engine::new(table, start, now),
            keys: BTreeMap::new(),
            stream: vec![Rc::new(Command::Ping)],
            follower: None,
            has_tool: false,
            is_paused: false,
            disk: Health::Works,
            database: Health::Works,
            progress: Progress::default(),
            unsynced: VecDeque::new(),
            claims: VecDeque::new(),
            answers: VecDeque::new(),
            runs: BTreeMap::new(),
            waiting: BTreeMap::new(),
            replies: BTreeMap::new(),
            sent: Vec::new(),
        };
        if let Some(rdb) = node.directory.rdb.clone() {
            node.load(&rdb, Source::Disk);
        }
        node.turn();
        node
    }

    pub fn shut_down(&mut self) {
        if self.sync(usize::MAX) {
            let (mut records, bookmarks) = self.engine.core.last_writes();
            self.directory
                .ledger
                .get_or_insert_default()
                .append(&mut records);
            self.directory.bookmarks = bookmarks;
        }
    }

    /// A writing command. A script's is given the database, since the server itself waits for that.
    pub fn call(
        &mut self,
        name: &Name,
        operation: Operation,
        script: Option<&mut Database>,
    ) -> Result<Outcome> {
        if let Some(ids) = self.issue_at_once(name, &operation) {
            self.sent.push((name.clone(), ids.clone()));
            return Ok(Outcome::Done(Answer::Ids(ids)));
        }
        self.engine.core.check_is_primary()?;
        let key = self.key_state(name);
        if self.config.is_shared || matches!(operation, Operation::Drop | Operation::Repair { .. })
        {
            self.bind_swapped(name);
        }
        self.observe();
        let call = Call {
            name: name.clone(),
            operation,
            key,
            can_hold: script.is_none(),
        };
        let outcome = self.engine.call(call, self.now);
        self.carry_out();
        match outcome? {
            Outcome::Done(answer) => {
                self.send(name, &answer);
                Ok(Outcome::Done(answer))
            }
            Outcome::Waiting(id) => {
                self.waiting.insert(id, name.clone());
                match script {
                    Some(database) => self.wait_inline(id, database).map(Outcome::Done),
                    None => Ok(Outcome::Waiting(id)),
                }
            }
        }
    }

    fn issue_at_once(&mut self, name: &Name, operation: &Operation) -> Option<HeldIds> {
        let Operation::Issue(request) = operation else {
            return None;
        };
        let (slot, now_ms) = (self.engine.core.table.find(name.parts())?, self.now.wall_ms);
        let mut granted = None;
        if let Some(number) = self.engine.issue_from_run(slot, request, now_ms) {
            // The same run, one ID longer, as the generator itself would have given it.
            let (generator, taken) = (
                self.engine.core.table.entry(slot).generator,
                self.runs.get_mut(name).unwrap(),
            );
            *taken += 1;
            let clock = self.engine.core.clock(now_ms);
            let mut grant = generator
                .plan(
                    &Request {
                        ids: *taken,
                        is_segment: false,
                        ..*request
                    },
                    clock,
                )
                .unwrap();
            (grant.start.count, grant.ids) = (grant.end.count - 1, 1);
            assert_eq!(
                number,
                grant.number(&generator.record().states[0].definition, 0)
            );
            granted = Some(grant);
        } else {
            let table = &mut self.engine.core.table;
            if !table.is_key_seen(slot) {
                self.keys.get(name)?.slot_of(table, name.parts())?;
                table.note_key(slot, true);
            }
            self.engine
                .issue_at_once(slot, request, now_ms, |_, grant| granted = Some(*grant));
            self.runs.insert(name.clone(), 0);
        }
        let record = self.engine.core.table.entry(slot).generator.record();
        Some(HeldIds {
            slot,
            grant: granted?,
            incarnation: record.incarnations().next(),
            definition: record.states[0].definition.clone(),
        })
    }

    fn wait_inline(&mut self, id: CallId, database: &mut Database) -> Result<Answer> {
        let name = self.waiting[&id].clone();
        loop {
            if !self.config.is_shared {
                self.sync(usize::MAX);
            }
            while self.run_claim(database) {}
            self.observe();
            let answer = self.answers.iter().position(|answer| answer.0 == name);
            if let Some((name, outcome)) = answer.and_then(|index| self.answers.remove(index)) {
                let key = self.key_state(&name);
                self.engine.claim_answered(&name, outcome, key, self.now);
            }
            self.carry_out();
            if let Some(reply) = self.replies.remove(&id) {
                return reply;
            }
            if answer.is_none() {
                self.waiting.remove(&id);
                return Err(self.engine.give_up(id));
            }
        }
    }

    fn send(&mut self, name: &Name, answer: &Answer) {
        if let Answer::Ids(ids) = answer {
            self.engine.note_sent(ids);
            self.sent.push((name.clone(), ids.clone()));
        }
    }

    pub fn observe(&mut self) {
        let replication = self.engine.watches_replicas().then(|| self.replication());
        self.engine
            .observe(self.progress.clone(), replication, self.now);
    }

    pub fn turn(&mut self) {
        self.engine.core.count_turn();
        if self.engine.arrivals.take_needs_sync() {
            self.sync(usize::MAX);
        }
        self.observe();
        while !self.is_paused
            && let Some((name, outcome)) = self.answers.pop_front()
        {
            self.bind_swapped(&name);
            let key = self.key_state(&name);
            self.engine.claim_answered(&name, outcome, key, self.now);
            self.carry_out();
        }
        self.engine.turn(self.now, !self.is_paused);
        self.carry_out();
        assert_eq!(
            self.engine.waiting_calls(),
            self.waiting.len(),
            "a call has been forgotten"
        );
    }

    pub fn carry_out(&mut self) {
        let check =
            |record: &[u8]| drop(Record::decode(record).expect("a stored record must read back"));
        for effect in self.engine.take_effects() {
            match effect {
                Effect::Reply(id, reply) => {
                    let name = self
                        .waiting
                        .remove(&id)
                        .expect("a call has had two replies");
                    reply.iter().for_each(|answer| self.send(&name, answer));
                    self.replies.insert(id, reply);
                }
                Effect::Write(ticket, name, record) => {
                    check(&record);
                    self.unsynced.push_back((ticket, name, record));
                }
                Effect::Claim(claim) => {
                    claim
                        .proposal
                        .iter()
                        .for_each(|proposal| check(&proposal.record));
                    self.claims.push_back(claim);
                }
                Effect::Publish(name, change, record) => {
                    check(&record);
                    match change {
                        KeyChange::None => None,
                        KeyChange::Delete => self.keys.remove(&name),
                        KeyChange::Set(slot) | KeyChange::ReplaceString { slot, .. } => {
                            self.keys.insert(name.clone(), KeyValue::Bound(slot))
                        }
                    };
                    self.replicate(Command::Merge(name, record));
                }
                Effect::Barrier(argument) => self.replicate(Command::Barrier(argument)),
                Effect::Mark(mark) => self.directory.mark = mark,
                Effect::Announce(..) | Effect::Warn(_) | Effect::Notice(_) => {}
            }
        }
    }

    /// Commits up to `writes` of the queued ones; `true` if none is left.
    pub fn sync(&mut self, writes: usize) -> bool {
        match self.disk {
            Health::Hangs => {}
            Health::Fails => self.progress.file.failure = Some("the disk fails".into()),
            Health::Works => {
                self.progress.file.failure = None;
                for (ticket, name, record) in self.unsynced.drain(..writes.min(self.unsynced.len()))
                {
                    self.directory
                        .ledger
                        .get_or_insert_default()
                        .insert(name, record);
                    self.progress.file.synced = ticket;
                }
            }
        }
        self.unsynced.is_empty()
    }

    /// Lets the database's thread take one claim; `false` if it could not.
    pub fn run_claim(&mut self, database: &mut Database) -> bool {
        let seen = &mut self.progress.database;
        match self.database {
            Health::Hangs => seen.silent_for += Duration::from_millis(300),
            Health::Fails => {
                seen.failure = Some("the database fails".into());
                for claim in self.claims.drain(..) {
                    self.answers
                        .push_back((claim.name.clone(), ClaimOutcome::Unknown));
                    database.abandoned.push(claim);
                }
            }
            Health::Works => {
                if std::mem::take(seen).failure.is_some() {
                    self.engine.database_changed();
                }
                if let Some(claim) = self.claims.pop_front() {
                    self.answers
                        .push_back((claim.name.clone(), database.run(&claim)));
                    return true;
                }
            }
        }
        false
    }
}
