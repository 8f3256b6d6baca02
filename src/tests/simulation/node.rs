//! One server: an engine on its machine, with the part of the host that passes commands in and replies out.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::database::Thread;
use super::disk::{Contents, Disk, SimHealth};
use super::keyspace::SimValue;
use super::machine::{Directory, Machine, SimConfig};
use super::replication::StreamCommand;
use crate::engine::ports::driver::{Driver, Now};
use crate::engine::ports::store::StoreKind;
use crate::engine::testing::Forecast;
use crate::engine::{
    Access, Answer, Call, CallId, CommandScope, Engine, Issued, LoadSource, Node as NodeField,
    Operation, ServerEvent, StartRole, WaitMode,
};
use crate::id::definition::Definition;
use crate::id::error::Result;
use crate::stored::identity::LedgerId;
use crate::stored::incarnation::Incarnation;
use crate::stored::name::Name;
use crate::stored::persistent_state::{Header, PersistentState};
use crate::stored::record::Record;

pub struct SimNode {
    pub engine: Engine,
    pub machine: Machine,
    /// The blocked calls, each with its generator and the number of IDs that it asks for.
    pub waiting: BTreeMap<CallId, (Name, u64)>,
    /// The replies that blocked calls have got.
    pub replies: BTreeMap<CallId, Result<()>>,
    /// The IDs that have been sent to clients, and that the checker has not seen yet.
    pub sent: Vec<Sent>,
}

/// Who sends a command. That decides how the command waits for the ledger.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    /// The client is blocked, and the server goes on.
    Client,
    /// A script or MULTI cannot be blocked, so the server itself waits.
    Script,
}

impl Caller {
    fn wait_mode(self) -> WaitMode {
        match self {
            Self::Client => WaitMode::BlockClient,
            Self::Script => WaitMode::Inline,
        }
    }

    pub fn scope(self) -> CommandScope {
        match self {
            Self::Client => CommandScope::Alone,
            Self::Script => CommandScope::ScriptOrMulti,
        }
    }
}

pub struct Sent {
    pub name: Name,
    pub incarnation: Option<Incarnation>,
    pub definition: Arc<Definition>,
    pub issued: Issued,
}

impl SimNode {
    pub fn start(config: SimConfig, directory: Directory, now: Now, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (disk, saved) = Disk::open(directory.ledger.unwrap_or_else(|| Contents {
            header: Header::of(PersistentState::new(LedgerId(random.u64(..)))),
            records: BTreeMap::new(),
        }));
        let mut machine = Machine {
            config,
            disk,
            rdb: directory.rdb,
            aof: directory.aof,
            thread: None,
            network: Default::default(),
            now,
            replication_id: random.u64(..),
            random,
            keys: BTreeMap::new(),
            unwalked: Vec::new(),
            stream: vec![Rc::new(StreamCommand::Ping)],
            followers: Default::default(),
            full_syncs: 0,
            next_turn: None,
            is_paused: false,
            is_loading: false,
            has_aborted_failover: false,
            panics_on_replication: false,
            clock_readings: Default::default(),
            last_blocked: CallId::default(),
            blocked: Default::default(),
            unblocked: Vec::new(),
        };
        let link = machine.link();
        if let Some((old_url, planned)) = saved.unfinished_move() {
            let old_link = machine.link_to(old_url.parse().unwrap());
            let handle = &machine.thread.insert(Thread::start()).handle;
            handle.change_address(Some(old_link));
            handle.plan_move(link, planned);
        } else if link.is_some() {
            (machine.thread.insert(Thread::start()).handle).change_address(link);
        }
        let settings = machine.config.settings.clone();
        let configured = StoreKind::for_url(machine.config.url);
        let role = if machine.is_replica() {
            StartRole::Replica
        } else {
            StartRole::Primary
        };
        let mut node = Self {
            engine: Engine::start(saved, settings, configured, role, &mut machine),
            machine,
            waiting: BTreeMap::new(),
            replies: BTreeMap::new(),
            sent: Vec::new(),
        };
        if let Some(rdb) = node.machine.rdb.clone() {
            node.load(&rdb, &node.machine.aof.clone(), LoadSource::Disk);
        }
        if role == StartRole::Primary {
            node.begin_own_stream();
        }
        node.turn();
        node
    }

    pub fn is_replica(&self) -> bool {
        self.machine.is_replica()
    }

    pub fn access(&mut self) -> Access {
        self.engine.authority().access()
    }

    pub fn is_in_doubt(&mut self) -> bool {
        self.access().doubt().is_some()
    }

    pub fn has_authority(&mut self) -> bool {
        self.access().has_authority()
    }

    /// Whether the server is leaving a table, or is still filling one.
    pub fn is_changing_ledger(&self) -> bool {
        let authority = self.engine.authority();
        authority.is_moving() || authority.is_filling_table()
    }

    /// The INFO field `idgen_failover`.
    pub fn failover(&mut self) -> &'static str {
        self.engine.report(&mut self.machine).failover.word()
    }

    pub fn forecast(&mut self) -> Forecast {
        self.engine.report(&mut self.machine).forecast
    }

    /// The IDs of a plain sequence that a crash would skip.
    pub fn reserve(&mut self, name: &Name) -> u64 {
        let names = self.engine.snapshot().1;
        names
            .generator(names.find(name.parts()).unwrap())
            .ids_left()
    }

    /// The generator's record. A reading command would also look at the key, and could change the engine's state.
    pub fn record(&mut self, name: &Name) -> Option<Record> {
        let names = self.engine.snapshot().1;
        names
            .find(name.parts())
            .map(|index| names.record(index).into_owned())
    }

    /// CONFIG SET of `ledger-url`.
    pub fn set_url(&mut self, url: Option<usize>) {
        let old_url = std::mem::replace(&mut self.machine.config.url, url);
        if old_url == url {
            return;
        }
        let old_url = old_url.map(|it| it.to_string());
        let link = self.machine.link();
        self.machine.thread.get_or_insert_with(Thread::start);
        let planned = self.engine.change_url(
            old_url.as_deref(),
            StoreKind::for_url(url),
            &mut self.machine,
        );
        let handle = &self.machine.thread.as_ref().unwrap().handle;
        match planned {
            Some(planned) => handle.plan_move(link, planned),
            None => handle.change_address(link),
        }
        self.engine.finish_url_change(&mut self.machine);
    }

    /// Whether the server can reach the database, and waits for other primaries to write back.
    pub fn awaits_primaries(&self) -> bool {
        let thread = self
            .machine
            .thread
            .as_ref()
            .filter(|_| self.machine.network.get() == SimHealth::Works);
        thread.is_some_and(|it| it.handle.health().awaited_primaries > 0)
    }

    /// Sends IDGEN.RESUME SKIP, whose client is always blocked.
    pub fn resume(&mut self, skip: u64) -> CallId {
        assert!(
            self.engine
                .resume(skip, WaitMode::BlockClient, &mut self.machine)
                .is_none()
        );
        (self.waiting).insert(self.machine.last_blocked, (Name::new(0, b""), 0));
        self.machine.last_blocked
    }

    pub fn handle(&mut self, event: ServerEvent) {
        self.engine.handle(event, &mut self.machine);
    }

    /// Runs a writing command. Returns the call's ID if the client is blocked.
    pub fn call(
        &mut self,
        name: &Name,
        mut operation: Operation,
        caller: Caller,
    ) -> Result<Option<CallId>> {
        if let Operation::Issue(request)
        | Operation::Create {
            then: Some(request),
            ..
        } = &mut operation
        {
            request.node = NodeField::Server(self.machine.config.settings.node_id);
        }
        if self.issue_at_once(name, &operation) {
            return Ok(None);
        }
        let ids = operation.request().map_or(0, |request| request.ids);
        let call = Call {
            name: name.clone(),
            operation,
            wait_mode: caller.wait_mode(),
        };
        let reply = self.engine.call(call, &mut self.machine);
        let blocked = reply.is_none().then_some(self.machine.last_blocked);
        self.waiting
            .extend(blocked.map(|id| (id, (name.clone(), ids))));
        if let Some(Ok(answer)) = &reply {
            self.send(name, answer);
        }
        self.send_unblocked_replies();
        reply.transpose().map(|_| blocked)
    }

    /// Tries the fast path, first for a generator's key and then for a protected counter. Returns whether it issued
    /// IDs.
    fn issue_at_once(&mut self, name: &Name, operation: &Operation) -> bool {
        let (Some(request), mut sent) = (operation.request(), None) else {
            return false;
        };
        let key_value = || match self.machine.keys.get(name)? {
            SimValue::Generator(value) => Some(value.clone()),
            SimValue::String(_) => None,
        };
        let now_ms = self.machine.now.wall_ms;
        let (engine, mut note) = (&mut self.engine, |_: &_, ids: &Issued| sent = Some(*ids));
        let definition_hash = None;
        if !engine.fast_path().issue(
            name.parts(),
            &request,
            now_ms,
            definition_hash,
            key_value,
            &mut note,
        ) && let Some(&SimValue::String(current)) = self.machine.keys.get(name)
            && engine.settings().listed.contains(name.parts().1)
            && engine.fast_path().issue_for_listed_key(
                name.parts(),
                current,
                &request,
                now_ms,
                note,
            )
        {
            (self.machine).raise_string(name, current + request.ids as i64);
        }
        let Some(issued) = sent else { return false };
        let record = self.record(name).unwrap();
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

    pub fn send_unblocked_replies(&mut self) {
        for (id, reply) in std::mem::take(&mut self.machine.unblocked) {
            let (name, _) = (self.waiting.remove(&id)).expect("a call has had two replies");
            reply.iter().for_each(|answer| self.send(&name, answer));
            self.replies.insert(id, reply.map(drop));
        }
    }

    /// One turn of the server's event loop.
    pub fn turn(&mut self) {
        self.machine.clock_readings.set(0);
        if self.machine.take_reason_for_turn() {
            self.machine.next_turn = None;
            let next_work = self.engine.work(&mut self.machine);
            let next_timeout = self.engine.time_out(&mut self.machine);
            let times = [self.machine.next_turn, next_work, next_timeout];
            self.machine.next_turn = times.into_iter().flatten().min();
        }
        self.engine.begin_next_turn();
        self.send_unblocked_replies();
    }
}
