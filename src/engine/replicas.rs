//! Which tickets enough replicas have acknowledged, and whether they know all that this primary does.
//!
//! The primary follows its writes with a barrier, at which a replica syncs its ledger. The offset
//! after a barrier is a checkpoint: a replica that has reached it has made every earlier ticket
//! durable. One checkpoint is awaited at a time, so that a replica syncs in groups.
//!
//! A partial resync carries nothing of what the primary's ledger knows beyond its stream, so a roll call
//! follows it. A short one sends just that. A whole one sends every record, for a replica in doubt, and
//! is worth its bytes only under settings with which doubt holds issuing back.

use std::time::Duration;

use super::driver::{Driver, Replicated, Ticket};
use super::settings::Settings;
use super::table::{NameIndex, Table};
use crate::stored::roll_call::{PART_BYTES, PLAIN_BARRIER, Part};

/// A roll call pauses after each part, so that it crowds out nothing.
const PART_PAUSE: Duration = Duration::from_millis(5);

/// What the server says of its replication.
#[derive(Clone, Debug, Default)]
pub struct Replication {
    pub offset: u64,
    /// The connections that are online, oldest first.
    pub links: Vec<Link>,
    /// Without a backlog, no replica can resync partially to what came before.
    pub has_backlog: bool,
}

/// How many resyncs the server has granted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resyncs {
    pub full: u64,
    pub partial: u64,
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
enum ResendState {
    RollCall {
        is_whole: bool,
        next_index: usize,
        due: Duration,
    },
    Barrier,
    /// The offset after the barrier that has just been sent.
    NextOffset,
    Offset(u64),
}

impl ResendState {
    fn roll_call(is_whole: bool) -> Self {
        Self::RollCall {
            is_whole,
            next_index: 0,
            due: Duration::ZERO,
        }
    }
}

pub struct Replicas {
    seen: Replication,
    resyncs: Resyncs,
    acknowledged: Ticket,
    checkpoint: Option<(Ticket, u64)>,
    /// The last ticket before the last barrier.
    behind_barrier: Ticket,
    state: ResendState,
    /// By index, whether the table has more of a name than the stream has carried.
    is_unsent: Vec<bool>,
    /// Whether that has grown since the backlog was last looked at.
    has_new_unsent: bool,
    /// Whether a replica has had only a short roll call.
    has_cut_short: bool,
}

impl Replicas {
    /// The file ledger has brought so many `names`. Replicas may be attached already.
    pub fn new(names: usize) -> Self {
        Self {
            seen: Replication::default(),
            resyncs: Resyncs::default(),
            acknowledged: 0,
            checkpoint: None,
            behind_barrier: 0,
            state: ResendState::roll_call(true),
            is_unsent: vec![true; names],
            has_new_unsent: true,
            has_cut_short: false,
        }
    }

    pub fn acknowledged(&self) -> Ticket {
        self.acknowledged
    }

    /// The number of replicas online, if that is below `needed`.
    pub fn too_few(&self, needed: usize) -> Option<usize> {
        Some(self.seen.online()).filter(|&online| online < needed)
    }

    /// Whether the replication has to be observed.
    pub fn has_work(&self, table: &Table, settings: &Settings) -> bool {
        settings.min_replicas > 0 || self.has_new_unsent || self.has_more_to_send(table)
    }

    fn has_more_to_send(&self, table: &Table) -> bool {
        // A replica without the module would log each barrier as a critical error.
        !(matches!(self.state, ResendState::Offset(_)) || table.is_empty())
    }

    pub fn note_sent(&mut self, index: NameIndex, is_sent: bool) {
        if !is_sent {
            let length = self.is_unsent.len().max(index.number() + 1);
            self.is_unsent.resize(length, false);
            self.has_new_unsent = true;
        }
        if let Some(is_unsent) = self.is_unsent.get_mut(index.number()) {
            *is_unsent = !is_sent;
        }
    }

    /// A full sync begins, whose stream has carried none of the present `names`.
    pub fn begin_new_stream(&mut self, names: usize) {
        self.is_unsent = vec![true; names];
    }

    pub fn begin_whole_roll_call(&mut self) {
        (self.state, self.has_cut_short) = (ResendState::roll_call(true), false);
    }

    /// A replica has come online. Its resync counts as partial unless only full ones have been granted
    /// since the last, and a full one has brought it everything.
    pub fn note_attached(&mut self, resyncs: Resyncs, settings: &Settings) {
        let before = std::mem::replace(&mut self.resyncs, resyncs);
        if resyncs.full != before.full && resyncs.partial == before.partial {
            self.require_barrier(settings);
        } else if settings.doubt_holds()
            || matches!(self.state, ResendState::RollCall { is_whole: true, .. })
        {
            self.begin_whole_roll_call();
        } else {
            (self.state, self.has_cut_short) = (ResendState::roll_call(false), true);
        }
    }

    /// For settings under which the replicas count, since nobody has waited for the earlier writes.
    pub fn require_barrier(&mut self, settings: &Settings) {
        if self.has_cut_short && settings.doubt_holds() {
            self.begin_whole_roll_call();
        } else if settings.min_replicas > 0 && !matches!(self.state, ResendState::RollCall { .. }) {
            self.state = ResendState::Barrier;
        }
    }

    /// Nothing waits for the old role's tickets any more, and its replicas attach anew.
    pub fn change_role(&mut self, published: Ticket) {
        (self.acknowledged, self.checkpoint) = (published, None);
        (self.state, self.has_new_unsent) = (ResendState::Offset(0), true);
    }

    /// `replication` is needed while it [has work](Self::has_work).
    pub fn observe(&mut self, replication: Option<Replication>, needed: usize, published: Ticket) {
        if needed == 0 {
            (self.acknowledged, self.checkpoint) = (published, None);
        }
        let Some(replication) = replication else {
            return;
        };
        if let Some((ticket, offset)) = self.checkpoint
            && replication.count_at(offset) >= needed
        {
            (self.acknowledged, self.checkpoint) = (ticket, None);
        }
        self.seen = replication;
    }

    /// Sends what is due, and says when to come again; `Err` if the server refused to replicate. Its
    /// offset includes a barrier only in the next turn, and a replica acknowledges that at once only when
    /// it gets a further one.
    pub fn turn(
        &mut self,
        table: &Table,
        (needed, published): (usize, Ticket),
        now: Duration,
        driver: &mut dyn Driver,
    ) -> Result<Option<Duration>, ()> {
        if std::mem::take(&mut self.has_new_unsent) && !driver.replication().has_backlog {
            self.is_unsent = Vec::new();
        }
        // A replica that is still loading its first snapshot reports offset 0.
        let offset = self.seen.offset.max(1);
        let (mut part, mut has_barrier) = (None, false);
        self.state = match self.state {
            ResendState::Offset(_) => self.state,
            _ if self.seen.online() == 0 => ResendState::Offset(0),
            _ if table.is_empty() => self.state,
            ResendState::RollCall { due, .. } if now < due => self.state,
            ResendState::RollCall {
                is_whole,
                next_index,
                ..
            } => match self.fill(part.insert(Part::default()), table, is_whole, next_index) {
                Some(next_index) => ResendState::RollCall {
                    is_whole,
                    next_index,
                    due: now + PART_PAUSE,
                },
                None => ResendState::Barrier,
            },
            // Only a primary that counts on its replicas sends plain barriers.
            _ if needed == 0 => ResendState::Offset(0),
            ResendState::Barrier => {
                has_barrier = true;
                ResendState::NextOffset
            }
            ResendState::NextOffset => {
                has_barrier = true;
                ResendState::Offset(offset)
            }
        };
        let needs_checkpoint = |this: &Self| {
            needed > 0
                && this.acknowledged < published
                && this.checkpoint.is_none()
                && this.too_few(needed).is_none()
        };
        if needs_checkpoint(self) {
            if self.behind_barrier > self.acknowledged {
                self.checkpoint = Some((self.behind_barrier, offset));
            }
            (has_barrier, self.behind_barrier) = (true, published);
        }
        let arguments = [
            part.map(|part| part.encode()),
            has_barrier.then(|| PLAIN_BARRIER.to_vec()),
        ];
        if !(arguments.iter().flatten()).all(|it| driver.replicate(Replicated::Barrier(it))) {
            return Err(());
        }
        Ok(match self.state {
            _ if needs_checkpoint(self) => Some(now),
            _ if !self.has_more_to_send(table) => None,
            ResendState::RollCall { due, .. } => Some(due),
            _ => Some(now),
        })
    }

    /// Fills a part with records from index `start` on, and gives the index after them if there is one.
    fn fill(
        &mut self,
        part: &mut Part,
        table: &Table,
        is_whole: bool,
        start: usize,
    ) -> Option<usize> {
        let (mut bytes, mut next) = (0, None);
        for index in table.indexes(start, usize::MAX) {
            if bytes >= PART_BYTES {
                next = Some(index.number());
                break;
            }
            let is_unsent = self.is_unsent.get_mut(index.number());
            if is_unsent.is_some_and(std::mem::take) || is_whole {
                let name = table.entry(index).name.as_bytes().to_vec();
                let record = table.record(index).with_counts_since(None).encode();
                bytes += name.len() + record.len();
                part.records.push((name, record));
            }
        }
        (part.is_first, part.is_last) = (is_whole && start == 0, next.is_none());
        next
    }

    pub fn cover(&self, replication: &Replication, needed: usize, table: &Table) -> &'static str {
        let online = replication.online();
        let has_caught_up = match self.state {
            ResendState::Offset(at) => replication.count_at(at) == online,
            _ => table.is_empty(),
        };
        match needed {
            0 if online == 0 => "no_replicas",
            0 => "uncovered",
            _ if online < needed => "too_few_replicas",
            _ if online > needed => "partly_covered",
            _ if has_caught_up => "covered",
            _ => "catching_up",
        }
    }
}
