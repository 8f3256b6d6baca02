//! What the manual tells an operator to do, and what must be true afterwards.

use super::checker::DROPPED_DB;
use super::clients::{Verb, create, is_counter, is_measured, issue, names, repair};
use super::keyspace::SimKeyCommand;
use super::node::Caller;
use super::world::{Expected, Flaw, SERVERS, World};
use crate::engine::testing::Advice;
use crate::engine::{AdvanceTo, Operation, Settings};
use crate::id::error::{Cause, Result};
use crate::stored::name::Name;
use crate::stored::persistent_state::ListedKeys;
use crate::stored::record::Record;

/// Once nothing is wrong any more, a script must succeed within this many tries.
const TRIES: usize = 3;
const SCRIPT_CALLS: usize = 20;

impl World {
    /// Repairs every disk and network, makes `primary` the only primary, and gives every server the same URL. If the
    /// primary is still in doubt, the operator raises each generator above its highest ID and sends IDGEN.RESUME.
    pub fn restore_service(&mut self, primary: usize) {
        SERVERS.for_each(|index| self.fix(index));
        if self.random.bool() {
            self.restore_table();
        }
        let has_kept_table = self.lost_table.take().is_none();
        for index in SERVERS.filter(|&index| index != primary) {
            self.demote(index, primary);
        }
        self.expected[primary] = Expected::Either;
        let first_doubt = self.nodes[primary].access().doubt();
        self.settle_slowly();
        for index in SERVERS {
            if self.nodes[index].machine.config.url != self.url {
                self.nodes[index].set_url(self.url);
            }
        }
        self.settle_until_moves_end();
        self.drop_table_that_holds_back_move(primary);
        self.check_table_advice(primary, first_doubt, has_kept_table);
        if let Some(doubt) = self.nodes[primary].access().doubt() {
            self.has_resumed = true;
            // The error of every doubt offers this way as the last resort. It counts only where it is the first advice.
            if doubt.first_advice().0 == Advice::RaiseAndResume {
                self.totals.doubts_ended.insert(doubt);
            }
            if self.flaw != Some(Flaw::CarelessResume) {
                names().for_each(|name| self.advance_past_highest(primary, &name));
            }
            let skip = self.random.choice([0, 0, 0, 50]).unwrap();
            if skip > 0 {
                // A skip leaves a gap on purpose.
                self.gaps.clear();
            }
            self.trace(format_args!("{primary} RESUME SKIP {skip}"));
            let call = self.nodes[primary].resume(skip);
            if let Err(refusal) = self.wait_for_reply(primary, call) {
                assert!(refusal.message.contains("the other primaries"), "{refusal}");
            }
        }
        self.settle_slowly();
        assert!(
            self.nodes[primary].has_authority(),
            "service has not resumed"
        );
        self.expected[primary] = Expected::Issues;
    }

    /// A move cannot begin if the new URL leads to a table that other servers have retired. IDGEN.DOCTOR then says to
    /// drop that table, and the operator does so.
    fn drop_table_that_holds_back_move(&mut self, primary: usize) {
        let machine = &self.nodes[primary].machine;
        let health = machine.thread.as_ref().map(|it| it.handle.health());
        let trouble = health.and_then(|it| it.move_trouble);
        if trouble.is_some_and(|it| it.contains("Drop that table")) {
            let database = &machine.config.databases[self.url.unwrap()];
            database.borrow_mut().table = None;
            self.trace(format_args!("the operator drops the retired table"));
            self.settle_until_moves_end();
        }
    }

    fn advance_past_highest(&mut self, index: usize, name: &Name) {
        if is_counter(name) {
            self.nodes[index].run_key_command(SimKeyCommand::Delete(name.clone()));
        }
        if name.parts().0 == DROPPED_DB {
            // In this database the operator drops the generator and creates it again, whichever incarnation it has.
            self.checker.note_dropped(name, |_| true);
        }
        let operations = match self.checker.highest(name) {
            _ if name.parts().0 == DROPPED_DB => [Operation::Drop, create(name), repair(name)],
            Some(highest) => [
                create(name),
                repair(name),
                Operation::Advance(AdvanceTo::Id(highest)),
            ],
            // The generator has issued no ID, but this server may lack its definition.
            None => return drop(self.complete(index, name, create(name))),
        };
        // The key may have no generator, two definitions, or only a definition that RENAME or COPY has brought from
        // another key. CREATE and REPAIR fix the first two cases. If REPAIR fails, the operator drops the generator
        // first.
        let failed = (operations.clone()).map(|each| self.complete(index, name, each).is_err());
        if failed[1] {
            self.complete(index, name, Operation::Drop).unwrap();
            for operation in operations {
                // The highest ID may itself come from another key's definition. ADVANCE then refuses that ID, and the
                // operator tries the highest ID that has no FORMAT.
                if let Err(error) = self.complete(index, name, operation) {
                    let causes = ["does not match the FORMAT", "is not an ID of"];
                    assert!(
                        causes.iter().any(|it| error.message.contains(it)),
                        "{error}"
                    );
                    if let Some(number) = self.checker.highest_unformatted_id(name) {
                        let id = AdvanceTo::Id(number.to_string().into());
                        _ = self.complete(index, name, Operation::Advance(id));
                    }
                }
            }
        }
    }

    /// Removes the pattern of the listed keys for a while. Once a key is no longer listed, Redis's own INCR goes on
    /// from the key's string. So by then the string must be at least the highest number that any server has issued.
    pub fn leave_pattern(&mut self, index: usize) {
        self.record_replies();
        let node = &mut self.nodes[index];
        let settings = node.machine.config.settings.clone();
        let may_fall =
            |name: &Name| name.parts().0 == DROPPED_DB || self.checker.has_been_rewound(name);
        let is_checked = |name: &Name| node.is_listed(name) && !may_fall(name);
        let given: Vec<_> = names()
            .filter(is_checked)
            .map(|name| (self.checker.highest_number(&name), name))
            .collect();
        let without = Settings {
            listed: ListedKeys::default(),
            ..settings.clone()
        };
        node.engine.configure(without, &mut node.machine);
        for _ in 0..self.random.usize(..60) {
            let any = self.random.usize(SERVERS);
            self.run_background(any);
            self.run_background(index);
        }
        let node = &mut self.nodes[index];
        for (highest, name) in given {
            let is_counter =
                |record: Record| record.sole().is_ok_and(|it| it.definition.is_counter());
            if !node.is_listed(&name) && node.record(&name).is_some_and(is_counter) {
                let string = node.machine.string(&name).unwrap_or(0) as u64;
                assert!(
                    string >= highest || self.flaw.is_some(),
                    "{name:?} is left at {string}, below {highest}"
                );
                self.totals.keys_left += 1;
            }
        }
        node.engine.configure(settings, &mut node.machine);
    }

    /// Repairs the deployment at the end of a run. Every generator must then issue IDs, even to a script, and no client
    /// may still be blocked. Returns the primary.
    pub fn check_service(&mut self) -> usize {
        let has_authority = SERVERS
            .into_iter()
            .find(|&index| self.nodes[index].has_authority());
        let primary = has_authority
            .or(SERVERS
                .into_iter()
                .find(|&index| !self.nodes[index].is_replica()))
            .unwrap();
        self.restore_service(primary);
        // The measured keys in database 0 are left out. After SWAPDB, a generator goes on above the IDs of the key that
        // it was swapped with. So IDs from database 0 could show as a gap in the measured generator.
        for name in names().filter(|name| !is_measured(name) || name.parts().0 == 1) {
            let refusals: Vec<_> = (0..TRIES)
                .map_while(|_| self.try_script(primary, &name).err())
                .collect();
            assert!(refusals.len() < TRIES, "{name:?} is refused: {refusals:?}");
        }
        self.settle();
        assert!(
            self.nodes.iter().all(|node| node.waiting.is_empty()),
            "a call has had no reply"
        );
        let cover = if self.url.is_some() {
            "covered"
        } else {
            "uncovered"
        };
        for index in SERVERS {
            assert_eq!(
                self.nodes[index].failover(),
                if index == primary { cover } else { "replica" }
            );
        }
        primary
    }

    fn try_script(&mut self, index: usize, name: &Name) -> Result<()> {
        let next = |_| {
            self.call(index, name, issue(name, 1, Verb::Next), Caller::Script)
                .map(drop)
        };
        let result = (0..SCRIPT_CALLS).try_for_each(next);
        if result.is_err() {
            self.settle();
        }
        if result
            .as_ref()
            .is_err_and(|error| error.cause == Cause::Conflict)
        {
            self.complete(index, name, repair(name))?;
        }
        result
    }
}
