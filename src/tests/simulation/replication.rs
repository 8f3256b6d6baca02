//! A primary's stream, and the replicas that follow it.

use std::rc::Rc;

use super::keyspace::KeyCommand;
use super::node::Node;
use crate::engine::{ServerEvent, Source};
use crate::stored::name::Name;

pub enum Command {
    Ping,
    Merge(Name, Vec<u8>),
    Barrier(Vec<u8>),
    Keys(KeyCommand),
}

/// A primary's connection to one replica.
#[derive(Clone, Copy)]
pub struct Follower {
    acknowledged: u64,
    /// The primary has not noticed that the connection is dead.
    pub is_silent: bool,
    /// The offset of an earlier connection that is still listed.
    half_dead: Option<u64>,
}

impl Follower {
    pub fn offsets(self) -> impl Iterator<Item = u64> {
        self.half_dead.into_iter().chain([self.acknowledged])
    }
}

impl Node {
    pub fn change_role(&mut self, primary: Option<usize>) {
        let was_replica = self.is_replica();
        self.machine.config.primary = primary;
        self.machine.followers.clear();
        if was_replica != self.is_replica() {
            self.handle(ServerEvent::RoleChanged {
                is_replica: !was_replica,
            });
            self.send_released();
        }
    }

    pub fn is_followed_by(&self, index: usize) -> bool {
        (self.machine.followers.get(&index)).is_some_and(|follower| !follower.is_silent)
    }

    /// Connects this replica, which is node `index`: by a partial resync if it can, and `may_be_partial`.
    pub fn follow(&mut self, index: usize, primary: &mut Self, may_be_partial: bool) {
        let last = self.machine.stream.len() - 1;
        let is_prefix = (primary.machine.stream.get(last))
            .is_some_and(|same| Rc::ptr_eq(same, &self.machine.stream[last]));
        if std::mem::replace(&mut primary.machine.has_backlog, true) && is_prefix && may_be_partial
        {
            primary.machine.resyncs.partial += 1;
        } else {
            primary.machine.resyncs.full += 1;
            self.load(&primary.snapshot(), Source::Primary);
        }
        self.handle(ServerEvent::LinkIsWhole);
        let followers = &mut primary.machine.followers;
        let follower = Follower {
            acknowledged: self.machine.stream.len() as u64,
            is_silent: false,
            half_dead: followers.get(&index).map(|old| old.acknowledged),
        };
        followers.insert(index, follower);
        primary.handle(ServerEvent::ReplicaOnline);
    }

    /// Applies up to `commands` of the primary's stream, and acknowledges them.
    pub fn catch_up(&mut self, index: usize, primary: &mut Self, commands: usize) {
        let (stream, followers) = (&primary.machine.stream, &mut primary.machine.followers);
        for command in stream[self.machine.stream.len()..].iter().take(commands) {
            match &**command {
                Command::Ping => {}
                Command::Keys(command) => self.change_keys(command),
                Command::Merge(name, record) => self
                    .engine
                    .merge(name, record, true, &mut self.machine)
                    .unwrap(),
                Command::Barrier(argument) => _ = self.engine.barrier(argument, &mut self.machine),
            }
            self.machine.stream.push(command.clone());
        }
        followers.get_mut(&index).unwrap().acknowledged = self.machine.stream.len() as u64;
    }
}
