//! Checks remembered keys. A listed key has been set to a number, and has never been incremented. After the key is
//! deleted and the server is restarted or replaced, the first increment must still go on above that number.

use super::failovers::FailoverMode;
use super::keyspace::SimKeyCommand;
use super::world::{Flaw, SERVERS, World};
use crate::stored::name::Name;

const HIGHEST: i64 = 41_000;

impl World {
    /// Needs a healthy `primary`. Returns the server that is the primary at the end.
    pub fn check_listed_keys_are_remembered(&mut self, mut primary: usize) -> usize {
        let [existing, written] =
            ["listed", "listed-blocks"].map(|key| Name::new(2, key.as_bytes()));
        // The first key exists before its prefix is listed, so the engine has to find the key by its search of the
        // keyspace. A restart may interrupt that search.
        let node = &mut self.nodes[primary];
        node.run_key_command(SimKeyCommand::Set(existing.clone(), HIGHEST));
        node.save();
        let mut settings = node.machine.config.settings.clone();
        settings.listed.prefixes.push(b"listed".into());
        node.engine.configure(settings, &mut node.machine);
        (0..self.random.u32(..20)).for_each(|_| self.run_background(primary));
        if self.random.bool() {
            self.restart(primary);
        }
        self.wait_ms(500);

        let node = &mut self.nodes[primary];
        // MSET writes the second key, and then lowers it. The higher number is the one to remember.
        for number in [HIGHEST, 7] {
            let mset = SimKeyCommand::Set(written.clone(), number);
            match self.flaw {
                Some(Flaw::UnnotedMset) => node.run_key_command(mset),
                _ => node.run_noted_command(mset),
            }
        }
        self.wait_ms(1000);

        for name in [&existing, &written] {
            self.nodes[primary].run_key_command(SimKeyCommand::Delete(name.clone()));
        }
        if self.random.bool() {
            let replica = (primary + 1) % SERVERS.end;
            self.fail_over(replica, FailoverMode::Normal);
            primary = replica;
            let others = SERVERS.filter(|&index| index != replica);
            others.for_each(|index| self.demote(index, replica));
        } else {
            self.restart(primary);
        }
        self.settle_slowly();
        for name in [&existing, &written] {
            let first = self.take_one(primary, name);
            assert_eq!(first, HIGHEST as u64 + 1, "{name:?} has started again");
        }
        primary
    }
}
