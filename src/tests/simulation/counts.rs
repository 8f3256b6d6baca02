//! Checks that IDGEN.COUNT is neither too high nor too low, and that an idle generator leaves no gap.

use super::clients::{Verb, issue, measured_names};
use super::failovers::FailoverMode;
use super::node::SimNode;
use super::world::{IDLE, SERVERS, World};
use crate::engine::Operation;
use crate::stored::name::Name;

impl SimNode {
    /// The generator's counts, as IDGEN.COUNT gives them, added up over all days.
    fn count(&mut self, name: &Name) -> u64 {
        let names = self.engine.snapshot().1;
        let Some(generator) = names.find(name.parts()).map(|index| names.generator(index)) else {
            return 0;
        };
        let record = generator.counted_record();
        let days = record.states.iter().flat_map(|state| state.counts.days());
        days.map(|day| day.1).sum()
    }
}

impl World {
    pub fn check_counts_are_not_too_high(&mut self) {
        for (name, _) in measured_names() {
            let issued = self.checker.ids_of(&name);
            for index in SERVERS {
                let count = self.nodes[index].count(&name);
                assert!(
                    count <= issued,
                    "{name:?} is counted too high on {index}: {count} of {issued}"
                );
            }
        }
    }

    /// Needs a healthy `primary`. A crash one second after the last ID must lose no count. After `idle-seconds`,
    /// neither a crash nor a failover may leave a gap.
    pub fn check_counts_and_release(&mut self, mut primary: usize) {
        let (name, _) = measured_names().next().unwrap();
        self.take_one(primary, &name);
        // This empties the AOF. Otherwise the restart could replay an earlier SWAPDB, which leaves a gap of its own.
        self.nodes[primary].save();
        // Read the row first, as IDGEN.COUNT does. A former primary may have added its counts to the row.
        self.complete(primary, &name, Operation::Read).unwrap();
        let before = self.nodes[primary].count(&name);
        (0..15).for_each(|_| _ = self.take_one(primary, &name));
        self.wait_ms(1000);
        self.restart(primary);
        self.settle();
        assert_eq!(
            self.nodes[primary].count(&name),
            before + 15,
            "counts were lost"
        );

        let last = self.take_one(primary, &name);
        let replica = (primary + 1) % SERVERS.end;
        // A replica that has been a second primary may know of more IDs than this primary does. Such a replica does not
        // trust this primary's release, so a failover to it would rightly leave a gap.
        let known = self.nodes[replica].record(&name).unwrap();
        let knows_all = self.nodes[primary].record(&name).unwrap().includes(&known);
        self.wait_ms(IDLE.as_millis() as u64 + 1000);
        if knows_all && self.random.bool() {
            self.fail_over(replica, FailoverMode::Normal);
            primary = replica;
        } else {
            self.restart(primary);
        }
        self.settle();
        assert_eq!(
            self.take_one(primary, &name),
            last + 1,
            "an idle generator has left a gap"
        );
    }

    pub fn take_one(&mut self, index: usize, name: &Name) -> u64 {
        self.complete(index, name, issue(name, 1, Verb::Segment))
            .unwrap();
        self.record_replies();
        String::from_utf8(self.checker.last(index, name))
            .unwrap()
            .parse()
            .unwrap()
    }

    pub fn wait_ms(&mut self, time_ms: u64) {
        for _ in 0..time_ms / 250 {
            // `settle` takes the other 40 ms.
            self.pass_time(210);
            self.settle();
        }
    }
}
