//! What libraries do with a served counter, besides INCR. Each runs as a script or in MULTI, so nothing is held.

use super::checker::DROPPED_DB;
use super::keyspace::KeyCommand;
use super::node::Node;
use super::world::{Flaw, World};
use crate::engine::Write;
use crate::id::error::{Result, invalid};
use crate::stored::name::Name;

impl Node {
    fn get(&mut self, name: &Name, is_atomic: bool) -> Result<i64> {
        self.engine.right().check_is_primary()?;
        let mut counters = self.engine.counters(&mut self.machine);
        counters.get(name, is_atomic)?;
        Ok(counters.read(name)?.number().unwrap())
    }

    /// As the host runs the server's own command. Gives the number that it has written.
    fn write(
        &mut self,
        name: &Name,
        foresee: impl Fn(i64) -> Option<Write>,
    ) -> Result<Option<i64>> {
        for calls_made in 0..4 {
            let mut counters = self.engine.counters(&mut self.machine);
            let before = counters.read(name)?;
            let write = foresee(before.number().unwrap());
            if let Some(operation) = counters.decide(name, write, true, calls_made > 0)? {
                self.call(name, operation, false)?;
                continue;
            }
            counters.begin_write(name, write);
            if let Some(write) = write {
                self.run_key_command(KeyCommand::Set(name.clone(), write.number));
            }
            self.engine.end_write(name, &mut self.machine)?;
            return Ok(write.map(|it| it.number));
        }
        Err(invalid!("the counter keeps moving"))
    }
}

impl World {
    /// Redisson's RIdGenerator: the block begins at what GET says, so INCRBY must go on from there.
    pub fn take_block(&mut self, index: usize, name: &Name) {
        let (size, is_noted) = (self.random.i64(1..60), self.flaw != Some(Flaw::UnnotedGet));
        let Ok(start) = self.nodes[index].get(name, is_noted) else {
            return;
        };
        let increase = |before: i64| {
            Some(Write {
                number: before + size,
                is_increment: true,
                is_dependent: false,
            })
        };
        let end = self.nodes[index].write(name, increase);
        self.trace(format_args!(
            "{index} GET {name:?} gives {start}, and INCRBY {end:?}"
        ));
        if end.is_ok() {
            self.record_numbers(index, name, start + 1..=start + size);
        }
    }

    /// GET and then SET to a higher number: in a script, under WATCH, or with IFEQ. Each such number is an ID.
    pub fn set_counter(&mut self, index: usize, name: &Name) {
        let [is_script, has_watch, has_condition] = [0, 1, 2].map({
            let way = self.random.u32(..3);
            move |each| each == way
        });
        let Ok(read) = self.nodes[index].get(name, is_script) else {
            return;
        };
        let number = read + self.random.choice([1, 1, 1, 500]).unwrap();
        let set = |before: i64| {
            (!has_condition || before == read).then_some(Write {
                number,
                is_increment: false,
                is_dependent: has_watch,
            })
        };
        let written = self.nodes[index].write(name, set);
        self.trace(format_args!(
            "{index} SET {name:?} {number} after {read}: {written:?}"
        ));
        if written == Ok(Some(number)) {
            self.record_numbers(index, name, number..=number);
        }
    }

    fn record_numbers(
        &mut self,
        index: usize,
        name: &Name,
        numbers: std::ops::RangeInclusive<i64>,
    ) {
        self.record_replies();
        if name.parts().0 != DROPPED_DB
            && (self.nodes[index].record(name)).is_some_and(|it| it.sole().is_ok())
        {
            numbers.for_each(|number| self.checker.record_set(index, name, number as u64));
        }
    }
}
