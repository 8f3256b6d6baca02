//! An operator follows the first advice in the error of a doubt. The doubt must then end, and no ID may repeat.

use super::world::{Expected, Ledgers, SERVERS, World};
use crate::engine::testing::{Advice, Doubt};

impl World {
    /// Ends a doubt whose advice is to check something and then send IDGEN.RESUME. The caller has made sure that the
    /// check would pass, so no generator is raised.
    pub fn check_and_resume(&mut self, index: usize, expected: Doubt) {
        self.settle();
        let doubt = self.nodes[index].access().doubt();
        assert!(
            self.flaw.is_some() || doubt == Some(expected),
            "{doubt:?} in place of {expected:?}"
        );
        assert_eq!(expected.first_advice().0, Advice::CheckAndResume);
        self.has_resumed = true;
        let call = self.nodes[index].resume(0);
        self.wait_for_reply(index, call).unwrap();
        assert!(
            self.nodes[index].has_authority(),
            "RESUME has not ended {expected:?}"
        );
        self.expected[index] = Expected::Issues;
        self.totals.doubts_ended.insert(expected);
    }

    /// The primary becomes a replica for a FAILOVER. The target rejects the FAILOVER, so the server is a primary again.
    pub fn reject_failover(&mut self, index: usize) {
        self.fix(index);
        self.settle();
        if self.nodes[index].has_authority() {
            self.demote(index, (index + 1) % SERVERS.end);
            self.nodes[index].replicaof_no_one();
            self.check_and_resume(index, Doubt::FailoverRejected);
        }
    }

    /// The server is shut down, and its directory is copied to the machine that takes its place.
    pub fn move_directory(&mut self, index: usize) {
        self.fix(index);
        self.settle();
        let node = &mut self.nodes[index];
        if node.has_authority() {
            node.engine.stop(&mut node.machine);
            let mut directory = node.machine.directory();
            directory.ledger.as_mut().unwrap().header.is_copy = true;
            self.start(index, directory);
            self.check_and_resume(index, Doubt::CopiedFile);
        }
    }

    /// Checks the advice for a doubt about the table. The primary was in `doubt`, and has since been given the right
    /// URL.
    pub fn check_table_advice(&mut self, index: usize, doubt: Option<Doubt>, has_kept_table: bool) {
        let is_about_table =
            |doubt: &Doubt| matches!(doubt.first_advice().0, Advice::UseTheTable | Advice::Wait);
        let Some(doubt) = doubt.filter(is_about_table) else {
            return;
        };
        let remaining = self.nodes[index].access().doubt();
        if remaining.is_none() {
            self.totals.doubts_ended.insert(doubt);
        }
        // After a move to another ledger, a lost table or a RESUME, the table that the advice means may be gone for
        // good.
        let is_that_table = self.ledgers == Ledgers::Table && has_kept_table && !self.has_resumed;
        assert!(
            self.flaw.is_some()
                || !is_that_table
                || !remaining.as_ref().is_some_and(is_about_table),
            "the table is back, and {doubt:?} has become {remaining:?}"
        );
    }
}
