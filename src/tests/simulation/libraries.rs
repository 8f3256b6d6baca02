//! The ways in which applications and libraries take numbers from a protected counter, other than a plain INCR.

use std::ops::RangeInclusive;

use super::checker::DROPPED_DB;
use super::keyspace::SimKeyCommand;
use super::node::{Caller, SimNode};
use super::world::{Flaw, SERVERS, World};
use crate::engine::{DecisionRound, Operation, Write, WriteKind};
use crate::id::error::{Result, invalid, require};
use crate::stored::name::Name;

type Block = RangeInclusive<i64>;

/// How a client keeps others from writing between its GET and its SET.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Isolation {
    /// GET and SET are in one script.
    Script,
    /// WATCH and GET, and then SET in MULTI.
    Watch,
    /// GET, and then SET with IFEQ.
    Condition,
}

impl SimNode {
    pub fn is_listed(&self, name: &Name) -> bool {
        self.engine.settings().listed.contains(name.parts().1)
    }

    fn get(&mut self, name: &Name, caller: Caller) -> Result<i64> {
        self.engine.authority().check_is_primary()?;
        let mut counters = self.engine.counters(&mut self.machine);
        counters.forget_reads();
        counters.get(name, caller.scope())?;
        Ok(counters.read(name)?.number().unwrap())
    }
}

fn increase(by: i64) -> impl Fn(i64) -> Option<Write> {
    move |before| {
        Some(Write {
            number: before + by,
            kind: WriteKind::Increment,
            sets_expiry: false,
        })
    }
}

impl World {
    /// A client takes a block of numbers in one of these ways, and hands out every number of the block as an ID.
    pub fn use_library(&mut self, index: usize, name: &Name) {
        if !self.nodes[index].is_listed(name) {
            return;
        }
        let size = self.random.choice([1, 1, 7, 60, 200]).unwrap();
        let block = match self.random.u32(..7) {
            0 => self.get_and_set(index, name, size, Isolation::Script),
            1 => self.get_and_set(index, name, size, Isolation::Watch),
            2 => self.get_and_set(index, name, size, Isolation::Condition),
            3 => self.increx(index, name, size),
            4 => self.start_if_missing(index, name),
            _ => self.get_and_incrby(index, name, size),
        };
        self.trace(format_args!("{index} takes {block:?} of {name:?}"));
        self.record_replies();
        let record = self.nodes[index].record(name);
        if name.parts().0 != DROPPED_DB && record.is_some_and(|it| it.sole().is_ok()) {
            for number in block.into_iter().flatten() {
                self.checker.record_set(index, name, number as u64);
            }
        }
        let node = &mut self.nodes[index];
        node.engine.end_blocked_write(name, &mut node.machine);
        node.send_unblocked_replies();
    }

    /// As Redisson's RIdGenerator does in a script. The block begins after the number from GET, so the INCRBY must go
    /// on from exactly that number.
    pub fn get_and_incrby(&mut self, index: usize, name: &Name, size: i64) -> Result<Block> {
        let reader = match self.flaw {
            Some(Flaw::UnnotedGet) => Caller::Client,
            _ => Caller::Script,
        };
        let read = self.nodes[index].get(name, reader)?;
        self.write(index, name, Caller::Script, increase(size))?;
        Ok(read + 1..=read + size)
    }

    /// A script that checks EXISTS. If the key is missing, it sets a first number and hands that out.
    fn start_if_missing(&mut self, index: usize, name: &Name) -> Result<Block> {
        let node = &mut self.nodes[index];
        require!(!node.machine.keys.contains_key(name), "the key exists");
        node.engine.counters(&mut node.machine).forget_reads();
        let write = Write {
            number: self.random.choice([1, 5, 1000]).unwrap(),
            kind: match self.flaw {
                Some(Flaw::UnnotedScript) => WriteKind::Plain,
                _ => WriteKind::Script { is_compared: false },
            },
            sets_expiry: false,
        };
        let first = self.write(index, name, Caller::Script, |_| Some(write))?;
        Ok(first..=first)
    }

    fn increx(&mut self, index: usize, name: &Name, size: i64) -> Result<Block> {
        let end = self.write(index, name, Caller::Client, increase(size))?;
        Ok(end - size + 1..=end)
    }

    fn get_and_set(
        &mut self,
        index: usize,
        name: &Name,
        size: i64,
        isolation: Isolation,
    ) -> Result<Block> {
        let (reader, writer) = match isolation {
            Isolation::Script => (Caller::Script, Caller::Script),
            Isolation::Watch => (Caller::Client, Caller::Script),
            Isolation::Condition => (Caller::Client, Caller::Client),
        };
        let watched = self.nodes[index].machine.string(name);
        let read = self.nodes[index].get(name, reader)?;
        self.trace(format_args!("{index} reads {read} for {isolation:?}"));
        if isolation != Isolation::Script {
            (0..self.random.u32(..8)).for_each(|_| self.run_background(index));
        }
        let is_unchanged = self.nodes[index].machine.string(name) == watched;
        require!(
            isolation != Isolation::Watch || is_unchanged,
            "EXEC says nil"
        );
        let kind = match isolation {
            Isolation::Script => WriteKind::Script { is_compared: false },
            Isolation::Watch if self.flaw == Some(Flaw::UnnotedWatch) => WriteKind::Plain,
            Isolation::Watch => WriteKind::Watched,
            Isolation::Condition => WriteKind::Compared,
        };
        let set = |before: i64| {
            (isolation != Isolation::Condition || before == read).then_some(Write {
                number: read + size,
                kind,
                sets_expiry: false,
            })
        };
        self.write(index, name, writer, set)?;
        Ok(read + 1..=read + size)
    }

    /// Runs one of Redis's own commands on a listed key, in the same steps as `host/counters/run.rs`. `foresee` gets
    /// the key's number, and says what the command would write. Returns the number that has been written.
    fn write(
        &mut self,
        index: usize,
        name: &Name,
        caller: Caller,
        foresee: impl Fn(i64) -> Option<Write>,
    ) -> Result<i64> {
        for calls_made in 0..4 {
            let node = &mut self.nodes[index];
            require!(node.is_listed(name), "the pattern has been taken away");
            node.engine.authority().check_is_primary()?;
            let mut counters = node.engine.counters(&mut node.machine);
            let before = counters.read(name)?;
            let write = foresee(before.number().unwrap());
            let round = if calls_made == 0 {
                DecisionRound::First
            } else {
                DecisionRound::AfterCall
            };
            if let Some(operation) = counters.decide(name, write, caller.scope(), round)? {
                // This model blocks a client once at most. For any further call, the server itself waits.
                let waits_as = if calls_made == 0 {
                    caller
                } else {
                    Caller::Script
                };
                self.call_and_wait(index, name, operation, waits_as)?;
                continue;
            }
            counters.begin_write(name, write, caller.scope());
            if let Some(write) = write {
                node.run_key_command(SimKeyCommand::Set(name.clone(), write.number));
            }
            node.engine.end_write(name, write, &mut node.machine)?;
            return write
                .map(|it| it.number)
                .ok_or_else(|| invalid!("the condition is false"));
        }
        Err(invalid!("the counter keeps moving"))
    }

    /// Sends the call that a write needs first. While the client is blocked, all servers go on. The client may give up.
    fn call_and_wait(
        &mut self,
        index: usize,
        name: &Name,
        operation: Operation,
        caller: Caller,
    ) -> Result<()> {
        let Some(id) = self.nodes[index].call(name, operation, caller)? else {
            return Ok(());
        };
        for _ in 0..20 {
            let any = self.random.usize(SERVERS);
            self.run_background(any);
            self.run_background(index);
            if let Some(reply) = self.nodes[index].replies.remove(&id) {
                return reply;
            }
        }
        Err(invalid!("the client has gone"))
    }
}
