//! What libraries do with a served counter, besides INCR. Each runs as a script, so nothing is held.

use super::checker::DROPPED_DB;
use super::keyspace::KeyCommand;
use super::node::Node;
use super::world::World;
use crate::engine::{Operation, Request};
use crate::id::error::Result;
use crate::stored::name::Name;

impl World {
    fn get(&mut self, index: usize, name: &Name) -> Result<i64> {
        let node = &mut self.nodes[index];
        node.engine.check_is_primary()?;
        if !node.engine.counters(&mut node.machine).is_sure_of(name) {
            node.call(name, Operation::Read, false)?;
        }
        let counter = node.engine.counters(&mut node.machine).read(name, true)?;
        Ok(counter.number().unwrap())
    }

    /// Redisson's RIdGenerator: the block begins at what GET says, so INCRBY must go on from there.
    pub fn take_block(&mut self, index: usize, name: &Name) {
        let (size, start) = (self.random.u64(1..60), self.get(index, name));
        self.trace(format_args!("{index} GET {name:?} gives {start:?}"));
        let incrby = Operation::Issue(Request::counter(size));
        if let Ok(start) = start
            && self.call(index, name, incrby, false).is_ok()
        {
            let sent = self.nodes[index]
                .sent
                .iter()
                .rfind(|it| it.name == *name)
                .unwrap();
            let first = sent.issued.number(&sent.definition, 0);
            assert!(
                first as i64 <= start + 1,
                "a block of {name:?} does not follow its GET"
            );
        }
    }

    /// GET, and SET to a higher number. Once that has replied, the node's IDs must lie above it.
    pub fn set_counter(&mut self, index: usize, name: &Name) {
        let Ok(number) = self.get(index, name) else {
            return;
        };
        let number = number + self.random.choice([1, 1, 1, 500]).unwrap();
        let is_covered = self
            .call(index, name, Operation::Cover(number), false)
            .is_ok();
        self.trace(format_args!("{index} SET {name:?} {number}: {is_covered}"));
        self.record_replies();
        if is_covered {
            self.nodes[index].run_key_command(KeyCommand::Set(name.clone(), number));
            let Node {
                engine, machine, ..
            } = &mut self.nodes[index];
            engine.counters(machine).note_written(name);
            if name.parts().0 != DROPPED_DB
                && self.nodes[index]
                    .record(name)
                    .is_some_and(|it| it.sole().is_ok())
            {
                self.checker.record_set(index, name, number as u64);
            }
        }
    }
}
