//! A model of the ledger file and its thread, on a disk that can hang or fail.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::engine::ports::store::{
    Awaited, Condition, File, FileProgress, LedgerWrite, OutcomeKind, Store, StoreEvent, Ticket,
    Urgency, WriteNumber, WriteOutcome,
};
use crate::engine::{HashedTombstones, Names, Saved};
use crate::stored::hashed_tombstone::{self, TombstonePage};
use crate::stored::name::Name;
use crate::stored::packed::Packed;
use crate::stored::persistent_state::{Evidence, Header, PersistentState, Role};
use crate::stored::record::Record;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SimHealth {
    #[default]
    Works,
    Hangs,
    Fails,
}

/// What has been synced, and so survives a crash.
#[derive(Clone)]
pub struct Contents {
    pub header: Header,
    pub records: BTreeMap<Name, Vec<u8>>,
}

enum DiskWrite {
    Record(Name, Vec<u8>, Option<WriteNumber>),
    PersistentState(PersistentState, u64),
}

pub struct Disk {
    pub contents: Contents,
    pub health: SimHealth,
    /// A deliberate flaw: a persistent state that says "replica" is never written.
    pub forgets_demotions: bool,
    pub condition: Condition,
    /// Whether the file's thread has woken the server since the last turn.
    pub has_woken: bool,
    queue: Vec<DiskWrite>,
    events: VecDeque<StoreEvent>,
    progress: FileProgress,
}

impl Disk {
    pub fn open(contents: Contents) -> (Self, Saved) {
        let (mut names, mut hashed_tombstones) = (Names::default(), HashedTombstones::default());
        for (name, record) in &contents.records {
            if name.is_hashed_tombstone() {
                hashed_tombstones.add(name.clone(), record.clone());
            } else {
                names.add(Packed::new(name.parts(), &Record::decode(record).unwrap()));
            }
        }
        let saved = Saved {
            names,
            hashed_tombstones,
            persistent: contents.header.persistent.clone(),
            is_copy: contents.header.is_copy,
        };
        let disk = Self {
            progress: FileProgress {
                last_write: contents.header.last_write,
                ..FileProgress::default()
            },
            contents,
            health: SimHealth::Works,
            forgets_demotions: false,
            condition: Condition::default(),
            has_woken: false,
            queue: Vec::new(),
            events: VecDeque::new(),
        };
        (disk, saved)
    }

    /// One pass of the file's thread. If the disk works, all queued writes are synced.
    pub fn commit(&mut self) {
        let has_work = !self.queue.is_empty() || self.condition.failure.is_some();
        self.has_woken |= has_work && self.health != SimHealth::Hangs;
        match self.health {
            SimHealth::Hangs if self.queue.is_empty() => {}
            SimHealth::Hangs => self.condition.silent_for += Duration::from_millis(300),
            SimHealth::Fails => self.condition.failure = Some("the disk fails".into()),
            SimHealth::Works => {
                self.condition = Condition::default();
                std::mem::take(&mut self.queue)
                    .into_iter()
                    .for_each(|write| self.apply(write));
                self.progress.synced = self.progress.queued;
                self.progress.last_write = self.contents.header.last_write;
            }
        }
    }

    pub fn has_unsynced_state(&self) -> bool {
        (self.queue.iter()).any(|write| matches!(write, DiskWrite::PersistentState(..)))
    }

    /// Whether the file replaces a lost file, and is still marked as lacking that file's records.
    pub fn lacks_records(&self) -> bool {
        let used_ledgers = &self.contents.header.persistent.used_ledgers;
        used_ledgers
            .iter()
            .any(|it| it.evidence == Evidence::LostFile)
    }

    /// The file is deleted while in use. Its thread makes a new file with only the hashed tombstones, and tells the
    /// engine of the loss.
    pub fn lose_file(&mut self) {
        (self.contents.records).retain(|name, _| name.is_hashed_tombstone());
        self.contents.header.persistent = self.contents.header.persistent.after_loss();
        self.progress.losses += 1;
        self.has_woken = true;
    }

    fn apply(&mut self, write: DiskWrite) {
        match write {
            DiskWrite::PersistentState(persistent, _)
                if persistent.role == Role::Replica && self.forgets_demotions => {}
            DiskWrite::PersistentState(mut persistent, losses_fixed) => {
                if losses_fixed < self.progress.losses {
                    persistent = persistent.after_loss();
                }
                self.contents.header.persistent = persistent;
                self.contents.header.is_copy = false;
            }
            DiskWrite::Record(name, record, ledger_write) => {
                let records = &mut self.contents.records;
                let old = records.remove(&name.hashed_tombstone());
                records.remove(&name);
                records.extend(
                    hashed_tombstone::after_write(old.as_deref(), &record)
                        .map(|it| (name.hashed_tombstone(), it)),
                );
                records.extend(
                    (!hashed_tombstone::is_dropped(&record)).then(|| (name.clone(), record)),
                );
                if let Some(number) = ledger_write {
                    self.contents.header.last_write = number;
                    let kind = OutcomeKind::Won(None);
                    self.events
                        .push_back(StoreEvent::Outcome(WriteOutcome { number, name, kind }));
                }
            }
        }
    }

    fn queue(&mut self, write: DiskWrite) -> Ticket {
        if let DiskWrite::Record(_, record, _) = &write {
            Record::decode(record).expect("a stored record must read back");
        }
        self.queue.push(write);
        self.progress.queued += 1;
        self.progress.queued
    }
}

impl Store for Disk {
    fn queue_write(&mut self, ledger_write: LedgerWrite) {
        let record = ledger_write.proposal.unwrap().record;
        self.queue(DiskWrite::Record(
            ledger_write.name,
            record,
            Some(ledger_write.number),
        ));
    }

    fn submit(&mut self, _: Urgency) {}

    fn take_event(&mut self, awaited: Awaited, timeout: Duration) -> Option<StoreEvent> {
        if !timeout.is_zero() {
            self.commit();
        }
        let place = self.events.iter().position(|it| awaited.includes(it))?;
        self.events.remove(place)
    }

    fn condition(&self) -> Condition {
        self.condition.clone()
    }
}

impl File for Disk {
    fn save(&mut self, name: &Name, record: Vec<u8>) -> Ticket {
        self.queue(DiskWrite::Record(name.clone(), record, None))
    }

    fn save_persistent_state(&mut self, persistent: PersistentState, losses_fixed: u64) -> Ticket {
        self.queue(DiskWrite::PersistentState(persistent, losses_fixed))
    }

    fn sync(&mut self, _: Duration) -> bool {
        self.commit();
        self.queue.is_empty()
    }

    fn hashed_tombstones(
        &mut self,
        from: &Name,
        limit: usize,
        _: Duration,
    ) -> Option<TombstonePage> {
        let hashed_tombstones = self.contents.records.range(from.clone()..).take(limit);
        Some(
            hashed_tombstones
                .map(|(hashed_tombstone, record)| (hashed_tombstone.clone(), record.clone()))
                .collect(),
        )
    }

    fn progress(&self) -> FileProgress {
        FileProgress {
            has_hashed_tombstones: (self.contents.records.last_key_value())
                .is_some_and(|it| it.0.is_hashed_tombstone()),
            ..self.progress
        }
    }
}
