//! Which tickets enough replicas have acknowledged.
//!
//! The primary follows its writes with a barrier, at which a replica syncs its ledger. The
//! replication offset after a barrier is a checkpoint: a replica that has reached it has made every
//! earlier ticket durable.

use std::collections::VecDeque;

use super::Ticket;

#[derive(Clone, Debug, Default)]
pub struct Acks {
    acknowledged: Ticket,
    checkpoints: VecDeque<(Ticket, u64)>,
}

impl Acks {
    pub fn acknowledged(&self) -> Ticket {
        self.acknowledged
    }

    /// The last ticket that is acknowledged or has a checkpoint.
    pub fn covered(&self) -> Ticket {
        (self.checkpoints.back()).map_or(self.acknowledged, |checkpoint| checkpoint.0)
    }

    pub fn add_checkpoint(&mut self, ticket: Ticket, offset: u64) {
        // A replica that is still loading its first snapshot reports offset 0.
        self.checkpoints.push_back((ticket, offset.max(1)));
    }

    /// Takes in the offsets that the replicas report, of which `min_replicas` (1 or more) must agree.
    pub fn observe(&mut self, offsets: &[u64], min_replicas: usize) {
        while let Some(&(ticket, offset)) = self.checkpoints.front()
            && offsets.iter().filter(|&&each| each >= offset).count() >= min_replicas
        {
            self.acknowledged = ticket;
            self.checkpoints.pop_front();
        }
    }

    /// For tickets that need no replica.
    pub fn waive_through(&mut self, ticket: Ticket) {
        self.acknowledged = ticket;
        self.checkpoints.clear();
    }
}
