//! Which tickets enough replicas have acknowledged, and whether they know all that this primary does.
//!
//! The primary follows its writes with a barrier, at which a replica syncs its ledger. The offset
//! after a barrier is a checkpoint: a replica that has reached it has made every earlier ticket
//! durable. One checkpoint is awaited at a time, so that a replica syncs in groups.
//!
//! A partial resync carries nothing of what the primary's ledger knows beyond its RDB. So when a
//! replica comes online, the primary sends every record again, in a roll call.

use std::time::Duration;

use super::core::Core;
use super::effect::{Effect, Ticket};
use crate::stored::name::Name;
use crate::stored::roll_call::{PLAIN_BARRIER, Part};

/// A roll call sends this much, and then pauses, so that it crowds out nothing.
const PART_BYTES: usize = 32 << 10;
const PART_PAUSE: Duration = Duration::from_millis(5);

/// What the server says of its replication.
#[derive(Clone, Debug, Default)]
pub struct Replication {
    pub offset: u64,
    /// The connections that are online, oldest first.
    pub links: Vec<Link>,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub ip: String,
    pub port: u16,
    pub offset: u64,
}

impl Replication {
    /// The acknowledged offset of each replica. A tool that only reads the stream has no port, and a
    /// replica whose old connection is half dead is listed twice.
    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        let is_replica = |(index, link): &(usize, &Link)| {
            let is_same = |later: &Link| (&later.ip, later.port) == (&link.ip, link.port);
            link.port != 0 && !self.links[index + 1..].iter().any(is_same)
        };
        let links = self.links.iter().enumerate();
        links.filter(is_replica).map(|(_, link)| link.offset)
    }

    pub fn online(&self) -> usize {
        self.offsets().count()
    }

    fn count_at(&self, offset: u64) -> usize {
        self.offsets().filter(|&each| each >= offset).count()
    }
}

/// What the replicas need before a failover is covered.
#[derive(Clone, Copy)]
enum Debt {
    /// The records from this slot on, of which the next part is due at this time.
    RollCall(usize, Duration),
    /// A roll call once there is a record, since only that ends a replica's doubt.
    FirstRollCall,
    Barrier,
    /// The offset after the barrier that has just been sent.
    NextOffset,
    Offset(u64),
}

pub struct Replicas {
    seen: Replication,
    acknowledged: Ticket,
    checkpoint: Option<(Ticket, u64)>,
    /// The last ticket before the last barrier.
    behind_barrier: Ticket,
    debt: Debt,
}

impl Replicas {
    pub fn new() -> Self {
        Self {
            seen: Replication::default(),
            acknowledged: 0,
            checkpoint: None,
            behind_barrier: 0,
            debt: Debt::RollCall(0, Duration::ZERO),
        }
    }

    pub fn acknowledged(&self) -> Ticket {
        self.acknowledged
    }

    /// The number of replicas online, if that is below `needed`.
    pub fn too_few(&self, needed: usize) -> Option<usize> {
        Some(self.seen.online()).filter(|&online| online < needed)
    }

    pub fn has_more_to_send(&self, core: &Core) -> bool {
        match self.debt {
            Debt::Offset(_) => false,
            Debt::FirstRollCall => !core.table.is_empty(),
            _ => true,
        }
    }

    pub fn begin_roll_call(&mut self) {
        self.debt = Debt::RollCall(0, Duration::ZERO);
    }

    /// For a new `min-replicas`, since nobody has waited for the earlier writes.
    pub fn owe_everything_sent(&mut self) {
        if !matches!(self.debt, Debt::RollCall(..) | Debt::FirstRollCall) {
            self.debt = Debt::Barrier;
        }
    }

    /// For tickets that need no replica.
    pub fn waive_through(&mut self, ticket: Ticket) {
        (self.acknowledged, self.checkpoint) = (ticket, None);
    }

    pub fn observe(&mut self, replication: Replication, needed: usize) {
        if let Some((ticket, offset)) = self.checkpoint
            && replication.count_at(offset) >= needed
        {
            (self.acknowledged, self.checkpoint) = (ticket, None);
        }
        self.seen = replication;
    }

    /// Sends what is due, and says when to come again. The server's offset includes a barrier only in
    /// the next turn, and a replica acknowledges it at once only when it gets a further one.
    pub fn turn(&mut self, core: &mut Core, now: Duration) -> Option<Duration> {
        // A replica that is still loading its first snapshot reports offset 0.
        let offset = self.seen.offset.max(1);
        let mut barrier = None;
        self.debt = match self.debt {
            Debt::Offset(_) => self.debt,
            _ if self.seen.online() == 0 => Debt::Offset(0),
            // A replica without the module would log each barrier as a critical error.
            _ if core.table.is_empty() => Debt::FirstRollCall,
            Debt::FirstRollCall => Debt::RollCall(0, now),
            Debt::RollCall(_, due) if now < due => self.debt,
            Debt::RollCall(start, _) => {
                let (part, next) = roll_call_part(core, start);
                barrier = Some(part.encode());
                next.map_or(Debt::NextOffset, |next| {
                    Debt::RollCall(next, now + PART_PAUSE)
                })
            }
            Debt::Barrier => {
                barrier = Some(PLAIN_BARRIER.to_vec());
                Debt::NextOffset
            }
            Debt::NextOffset => {
                barrier = Some(PLAIN_BARRIER.to_vec());
                Debt::Offset(offset)
            }
        };
        let needed = core.settings.min_replicas;
        let needs_checkpoint = |this: &Self| {
            needed > 0
                && this.acknowledged < core.published
                && this.checkpoint.is_none()
                && this.too_few(needed).is_none()
        };
        if needs_checkpoint(self) {
            if self.behind_barrier > self.acknowledged {
                self.checkpoint = Some((self.behind_barrier, offset));
            }
            barrier.get_or_insert_with(|| PLAIN_BARRIER.to_vec());
            self.behind_barrier = core.published;
        }
        let due = match self.debt {
            _ if needs_checkpoint(self) => Some(now),
            Debt::RollCall(_, due) => Some(due),
            Debt::Barrier | Debt::NextOffset => Some(now),
            Debt::Offset(_) | Debt::FirstRollCall => None,
        };
        core.effects.extend(barrier.map(Effect::Barrier));
        due
    }

    pub fn cover(&self, replication: &Replication, needed: usize) -> &'static str {
        let online = replication.online();
        let is_paid = match self.debt {
            Debt::Offset(at) => replication.count_at(at) == online,
            debt => matches!(debt, Debt::FirstRollCall),
        };
        match needed {
            0 if online == 0 => "no_replicas",
            0 => "uncovered",
            _ if online < needed => "too_few_replicas",
            _ if online > needed => "partly_covered",
            _ if is_paid => "covered",
            _ => "catching_up",
        }
    }
}

/// The records from slot `start` on that fit one part, and the slot after them if there is one.
fn roll_call_part(core: &Core, start: usize) -> (Part, Option<usize>) {
    let (mut records, mut bytes) = (Vec::new(), 0);
    for slot in core.table.slots(start, usize::MAX) {
        let entry = core.table.entry(slot);
        let record = entry.generator.record().with_counts_since(None).encode();
        let name = Name::from(entry.name).as_bytes().to_vec();
        bytes += name.len() + record.len();
        records.push((name, record));
        if bytes >= PART_BYTES {
            break;
        }
    }
    let next = Some(start + records.len()).filter(|&next| next < core.table.len());
    let part = Part {
        is_first: start == 0,
        is_last: next.is_none(),
        records,
    };
    (part, next)
}
