//! A model of replication: a primary's stream, the replicas that follow it, and changes of role.

use std::rc::Rc;

use super::keyspace::SimKeyCommand;
use super::node::SimNode;
use super::world::Flaw;
use crate::engine::{FailoverRequest, LoadSource, SentBy, ServerEvent};
use crate::stored::Stored;
use crate::stored::message::Message;
use crate::stored::name::Name;

pub enum StreamCommand {
    Ping,
    Sync(Name, Vec<u8>),
    Keys(SimKeyCommand),
}

impl StreamCommand {
    /// Whether this command carries a record of a record sync. Only those records come with no ledger versions.
    fn is_record_sync(&self) -> bool {
        let Self::Sync(_, message) = self else {
            return false;
        };
        matches!(Message::decode(message), Some(Message::Record { ledger_versions, .. }) if ledger_versions == Default::default())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Resync {
    Full,
    PartialIfPossible,
}

impl SimNode {
    pub fn demote(&mut self, primary: usize) {
        self.machine.config.primary = Some(primary);
        self.machine.followers.clear();
        self.machine.is_paused = false;
        self.handle(ServerEvent::Demoted);
        self.send_unblocked_replies();
    }

    /// REPLICAOF NO ONE, or the end of a FAILOVER that has been aborted.
    pub fn replicaof_no_one(&mut self) {
        self.become_primary(ServerEvent::Promoted(None));
    }

    /// The promotion that a primary asks for in a FAILOVER.
    pub fn take_over(&mut self, request: FailoverRequest) {
        self.become_primary(ServerEvent::Promoted(Some(request)));
    }

    fn become_primary(&mut self, event: ServerEvent) {
        self.machine.config.primary = None;
        self.machine.followers.clear();
        self.machine.replication_id = self.machine.random.u64(..);
        self.handle(event);
        self.begin_own_stream();
    }

    /// A server that is promoted, or that starts as a primary, gets a new replication ID. So it can no longer join its
    /// old primary by a partial resync. This entry makes the two streams differ.
    pub fn begin_own_stream(&mut self) {
        self.machine.stream.push(Rc::new(StreamCommand::Ping));
    }

    /// Connects this replica, which is node `index`, to `primary`.
    pub fn follow(&mut self, index: usize, primary: &mut Self, resync: Resync) {
        let last = self.machine.stream.len() - 1;
        let is_prefix = (primary.machine.stream.get(last))
            .is_some_and(|same| Rc::ptr_eq(same, &self.machine.stream[last]));
        if !(is_prefix && resync == Resync::PartialIfPossible) {
            primary.machine.full_syncs += 1;
            let snapshot = primary.snapshot();
            self.load(&snapshot, &[], LoadSource::Primary);
            self.machine.rdb = Some(snapshot);
            self.machine.aof.clear();
            self.machine.followers.clear();
        }
        self.machine.replication_id = primary.machine.replication_id;
        primary.machine.followers.insert(index);
        primary.handle(ServerEvent::ReplicaOnline);
    }

    /// Applies up to `commands` of the primary's stream.
    pub fn catch_up(&mut self, primary: &Self, commands: usize, flaw: Option<Flaw>) {
        let misses_record_sync = flaw == Some(Flaw::MissedRecordSync);
        for command in primary.machine.stream[self.machine.stream.len()..]
            .iter()
            .take(commands)
        {
            if !(misses_record_sync && command.is_record_sync()) {
                self.apply(command, LoadSource::Primary);
            }
            if let StreamCommand::Keys(_) = **command {
                self.machine.aof.push(command.clone());
            }
            self.machine.stream.push(command.clone());
        }
    }

    /// The replica gets a message that it cannot decode, as when the primary runs a later version with a new format.
    pub fn miss_a_record(&mut self) {
        let name = Name::new(0, b"");
        let taken = self.engine.with_arrivals(&mut self.machine, |it| {
            it.message(&name, b"\x09", SentBy::Primary)
        });
        assert!(taken.is_err());
    }

    pub fn apply(&mut self, command: &StreamCommand, source: LoadSource) {
        let sent_by = match source {
            LoadSource::Primary => SentBy::Primary,
            LoadSource::Disk => SentBy::ClientOrAof,
        };
        match command {
            StreamCommand::Ping => {}
            StreamCommand::Keys(command) => self.change_keys(command),
            StreamCommand::Sync(name, message) => (self.engine)
                .with_arrivals(&mut self.machine, |it| it.message(name, message, sent_by))
                .unwrap(),
        }
    }
}
