//! Promotions, demotions and the FAILOVER command, with the state that the manual promises after each.

use super::world::{Expected, Flaw, Ledgers, SERVERS, World};
use crate::engine::FailoverRequest;

#[derive(Clone, Copy, PartialEq)]
pub enum FailoverMode {
    /// The primary waits until the replica has the whole stream.
    Normal,
    /// FAILOVER FORCE after its timeout. The replica takes over with as much of the stream as it has.
    Force,
}

impl World {
    /// Promotes a replica without its primary's help, as Sentinel or REPLICAOF NO ONE does.
    pub fn promote(&mut self, index: usize) {
        let primary = self.nodes[index].machine.config.primary.unwrap();
        let is_covered = self.is_covered(index, primary);
        self.expected[index] = match self.ledgers {
            Ledgers::File => Expected::InDoubt,
            _ if is_covered => Expected::Issues,
            _ => Expected::Either,
        };
        self.interrupt(index);
        self.nodes[index].replicaof_no_one();
    }

    /// Whether INFO promises that the replica would issue IDs at once after a promotion. INFO can lag behind a lost
    /// table or behind an event of the database thread, so neither case counts as a promise.
    fn is_covered(&mut self, replica: usize, primary: usize) -> bool {
        let thread = self.nodes[replica].machine.thread.as_ref();
        let has_no_events = thread.is_some_and(|it| !it.has_woken);
        let has_url = |index: usize| self.nodes[index].machine.config.url == self.url;
        has_url(replica)
            && has_url(primary)
            && has_no_events
            && self.lost_table.is_none()
            && self.nodes[primary].has_authority()
            && self.has_caught_up(replica, primary)
            && self.nodes[primary].failover() == "covered"
            && self.nodes[replica].failover() == "replica"
    }

    /// Gives the primary a turn, and returns whether the replica then has the primary's whole stream.
    pub fn has_caught_up(&mut self, replica: usize, primary: usize) -> bool {
        self.nodes[primary].turn();
        let [replica_machine, machine] = [replica, primary].map(|it| &self.nodes[it].machine);
        machine.followers.contains(&replica)
            && !machine.is_paused
            && replica_machine.stream.len() == machine.stream.len()
    }

    pub fn demote(&mut self, index: usize, primary: usize) {
        self.interrupt(index);
        self.nodes[index].demote(primary);
        self.expected[index] = Expected::Either;
    }

    /// FAILOVER to the replica `index`, right after some commands whose clients may still be blocked.
    pub fn fail_over_under_load(&mut self, index: usize, mode: FailoverMode) {
        (0..5).for_each(|_| self.run_client());
        self.fail_over(index, mode);
    }

    /// FAILOVER to the replica `index`, in Redis's order: the primary pauses writes, becomes a replica, and then asks
    /// the target to take over.
    pub fn fail_over(&mut self, index: usize, mode: FailoverMode) {
        let primary = self.nodes[index].machine.config.primary.unwrap();
        let is_promised = self.nodes[primary].failover() == "uncovered"
            && self.nodes[index].machine.config.url.is_none();
        self.nodes[primary].machine.is_paused = true;
        (0..5).for_each(|_| self.run_background(primary));
        if mode == FailoverMode::Normal {
            self.replicate_to(index, usize::MAX);
        }
        let [own, theirs] = [index, primary].map(|it| self.nodes[it].machine.stream.len() as u64);
        let request = FailoverRequest {
            replication_id: self.nodes[primary].machine.replication_id.to_string(),
            offset: 1 + if self.flaw == Some(Flaw::NoOffsetCheck) {
                own
            } else {
                theirs
            },
        };
        // The engine may have asked for an abort at an earlier demotion, when no FAILOVER was under way.
        self.nodes[primary].machine.has_aborted_failover = false;
        self.demote(primary, index);
        if std::mem::take(&mut self.nodes[primary].machine.has_aborted_failover) {
            return self.nodes[primary].replicaof_no_one();
        }
        self.interrupt(index);
        self.nodes[index].take_over(request);
        self.totals.hand_overs +=
            u64::from(self.ledgers == Ledgers::File && self.nodes[index].has_authority());
        self.expected[index] = match self.ledgers {
            Ledgers::File if own != theirs => Expected::InDoubt,
            _ if is_promised && own == theirs => Expected::Issues,
            _ => Expected::Either,
        };
    }

    /// Runs the fault `IssueAlone`.
    pub fn issue_alone(&mut self, index: usize) {
        self.fix(index);
        self.settle();
        self.nodes[index].save();
        for _ in 0..20 {
            self.run_client();
            self.nodes[index].machine.disk.commit();
            self.nodes[index].turn();
        }
        self.nodes[index].machine.aof.clear();
        self.restart(index);
        if let Some(replica) = SERVERS
            .into_iter()
            .find(|&it| self.nodes[it].machine.config.primary == Some(index))
        {
            self.replicate_to(replica, usize::MAX);
            if self.random.bool() {
                self.nodes[index].turn();
            }
            self.fail_over_under_load(replica, FailoverMode::Normal);
        }
    }
}
