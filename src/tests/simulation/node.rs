//! One server: an engine on its machine, and the clients' commands.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::keyspace::Value;
use super::machine::{Config, Directory, Machine};
use super::replication::Command;
use crate::engine::driver::{Driver, Now};
use crate::engine::{
    Answer, Call, CallId, Engine, Issued, Mark, Operation, Saved, ServerEvent, Source, Start,
};
use crate::id::definition::Definition;
use crate::id::error::Result;
use crate::stored::incarnation::Incarnation;
use crate::stored::name::Name;
use crate::stored::record::Record;
use crate::stored::stop_note::read_page;

pub struct Node {
    pub engine: Engine,
    pub machine: Machine,
    /// With the number of IDs that each asks for.
    pub waiting: BTreeMap<CallId, (Name, u64)>,
    pub replies: BTreeMap<CallId, Result<()>>,
    /// IDs that have left, until the checker takes them.
    pub sent: Vec<Sent>,
}

pub struct Sent {
    pub name: Name,
    pub incarnation: Option<Incarnation>,
    pub definition: Arc<Definition>,
    pub issued: Issued,
}

impl Node {
    pub fn start(config: Config, mut directory: Directory, now: Now, seed: u64) -> Self {
        let mut saved = Saved::default();
        if directory.ledger.is_none() {
            directory.mark.get_or_insert(Mark::Primary);
        }
        (saved.is_new, saved.mark) = (directory.ledger.is_none(), directory.mark);
        for (name, record) in directory.ledger.get_or_insert_default().iter() {
            saved.add(name.clone(), Record::decode(record).unwrap());
        }
        let is_fresh = std::mem::take(&mut directory.has_bookmarks);
        for page in &directory.notes.0 {
            read_page(page, is_fresh, |note| saved.add_note(note)).unwrap();
        }
        let start = Start {
            settings: config.settings.clone(),
            uses_shared_ledger: config.has_url,
            is_replica: config.primary.is_some(),
            seed,
        };
        let changes_seen = config.database.borrow().changes.len();
        let mut machine = Machine {
            changes_seen,
            config,
            directory,
            now,
            stream: vec![Rc::new(Command::Ping)],
            ..Machine::default()
        };
        let mut node = Self {
            engine: Engine::start(saved, start, &mut machine).unwrap(),
            machine,
            waiting: BTreeMap::new(),
            replies: BTreeMap::new(),
            sent: Vec::new(),
        };
        if let Some(rdb) = node.machine.directory.rdb.clone() {
            node.load(&rdb, Source::Disk);
        }
        node.turn();
        node
    }

    pub fn is_replica(&self) -> bool {
        self.machine.is_replica()
    }

    pub fn is_in_doubt(&mut self) -> bool {
        self.engine.report(&mut self.machine).is_in_doubt
    }

    pub fn is_covered(&mut self) -> bool {
        self.engine.report(&mut self.machine).failover_cover == "covered"
    }

    pub fn handle(&mut self, event: ServerEvent) {
        self.engine.handle(event, &mut self.machine);
    }

    /// A writing command. Gives the call if it is held.
    pub fn call(
        &mut self,
        name: &Name,
        operation: Operation,
        can_hold: bool,
    ) -> Result<Option<CallId>> {
        if self.issue_at_once(name, &operation) {
            return Ok(None);
        }
        let ids = operation.request().map_or(0, |request| request.ids);
        let call = Call {
            name: name.clone(),
            operation,
            can_hold,
        };
        let reply = self.engine.call(call, &mut self.machine);
        let held = reply.is_none().then_some(self.machine.last_held);
        self.waiting
            .extend(held.map(|id| (id, (name.clone(), ids))));
        if let Some(Ok(answer)) = &reply {
            self.send(name, answer);
        }
        self.send_released();
        reply.transpose().map(|_| held)
    }

    fn issue_at_once(&mut self, name: &Name, operation: &Operation) -> bool {
        let (Some(request), mut sent) = (operation.request(), None) else {
            return false;
        };
        let key_value = || match self.machine.keys.get(name)? {
            Value::Generator(value) => Some(value.clone()),
            Value::String(_) => None,
        };
        let now_ms = self.machine.now.wall_ms;
        let (engine, mut note) = (&mut self.engine, |_: &_, ids: &Issued| sent = Some(*ids));
        if !engine.issue_at_once(name.parts(), &request, now_ms, key_value, &mut note)
            && let Some(&Value::String(held)) = self.machine.keys.get(name)
            && engine.is_served(name.parts().1)
            && engine.count_at_once(name.parts(), held, &request, now_ms, note)
        {
            assert!((self.machine).raise_string(name, Some(held), held + request.ids as i64));
        }
        let Some(issued) = sent else { return false };
        let record = self.engine.record(name).unwrap();
        self.sent.push(Sent {
            name: name.clone(),
            incarnation: record.incarnations().next(),
            definition: record.states[0].definition.clone(),
            issued,
        });
        true
    }

    fn send(&mut self, name: &Name, answer: &Answer) {
        if let Answer::Ids(ids) = answer {
            self.engine.note_sent(ids);
            self.sent.push(Sent {
                name: name.clone(),
                incarnation: ids.incarnation,
                definition: ids.definition.clone(),
                issued: ids.issued,
            });
        }
    }

    pub fn send_released(&mut self) {
        for (id, reply) in std::mem::take(&mut self.machine.released) {
            let (name, _) = (self.waiting.remove(&id)).expect("a call has had two replies");
            reply.iter().for_each(|answer| self.send(&name, answer));
            self.replies.insert(id, reply.map(drop));
        }
    }

    pub fn turn(&mut self) {
        self.machine.inline_waits = 0;
        self.engine.end_turn(true, &mut self.machine);
        self.send_released();
    }
}
