//! Which tickets enough replicas have acknowledged.
//!
//! The primary follows its writes with a barrier, at which a replica syncs its ledger. The
//! replication offset after a barrier is a checkpoint: a replica that has reached it has made every
//! earlier ticket durable. One checkpoint is awaited at a time, so that a replica syncs in groups
//! and a slow disk does not make it fall ever further behind.

use super::Ticket;

#[derive(Clone, Debug, Default)]
pub struct Acks {
    acknowledged: Ticket,
    checkpoint: Option<(Ticket, u64)>,
}

impl Acks {
    pub fn acknowledged(&self) -> Ticket {
        self.acknowledged
    }

    pub fn has_checkpoint(&self) -> bool {
        self.checkpoint.is_some()
    }

    pub fn set_checkpoint(&mut self, ticket: Ticket, offset: u64) {
        // A replica that is still loading its first snapshot reports offset 0.
        self.checkpoint = Some((ticket, offset.max(1)));
    }

    /// Takes in the offsets that the replicas report, of which `min_replicas` (1 or more) must agree.
    pub fn observe(&mut self, offsets: &[u64], min_replicas: usize) {
        if let Some((ticket, offset)) = self.checkpoint
            && offsets.iter().filter(|&&each| each >= offset).count() >= min_replicas
        {
            (self.acknowledged, self.checkpoint) = (ticket, None);
        }
    }

    /// For tickets that need no replica.
    pub fn waive_through(&mut self, ticket: Ticket) {
        self.acknowledged = ticket;
        self.checkpoint = None;
    }
}
