//! The ledger file, on a disk that can hang or fail.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::engine::ports::store::{
    Awaited, Claim, ClaimNumber, Condition, File, FileProgress, News, OutcomeKind, Store, Ticket,
    Verdict,
};
use crate::engine::{Graves, Names, Saved};
use crate::stored::grave::{self, TombstonePage};
use crate::stored::name::Name;
use crate::stored::packed::Packed;
use crate::stored::record::Record;
use crate::stored::standing::{Evidence, Header, Role, Standing};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SimHealth {
    #[default]
    Works,
    Hangs,
    Fails,
}

#[derive(Clone)]
pub struct Contents {
    pub header: Header,
    pub records: BTreeMap<Name, Vec<u8>>,
}

enum DiskWrite {
    Record(Name, Vec<u8>, Option<ClaimNumber>),
    Standing(Standing, u64),
}

pub struct Disk {
    pub contents: Contents,
    pub health: SimHealth,
    /// Whether the standing of a replica is never written, which is a flaw.
    pub drops_marks: bool,
    pub condition: Condition,
    /// Whether it has woken the server since the last turn.
    pub has_woken: bool,
    queue: Vec<DiskWrite>,
    news: VecDeque<News>,
    progress: FileProgress,
}

impl Disk {
    pub fn open(contents: Contents) -> (Self, Saved) {
        let (mut names, mut graves) = (Names::default(), Graves::default());
        for (name, record) in &contents.records {
            if name.is_grave() {
                graves.add(name.clone(), record.clone());
            } else {
                names.add(Packed::new(name.parts(), &Record::decode(record).unwrap()));
            }
        }
        let saved = Saved {
            names,
            graves,
            standing: contents.header.standing.clone(),
            is_copy: contents.header.is_copy,
        };
        let disk = Self {
            progress: FileProgress {
                last_claim: contents.header.last_claim,
                ..FileProgress::default()
            },
            contents,
            health: SimHealth::Works,
            drops_marks: false,
            condition: Condition::default(),
            has_woken: false,
            queue: Vec::new(),
            news: VecDeque::new(),
        };
        (disk, saved)
    }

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
                self.progress.last_claim = self.contents.header.last_claim;
            }
        }
    }

    pub fn has_unsynced_standing(&self) -> bool {
        (self.queue.iter()).any(|write| matches!(write, DiskWrite::Standing(..)))
    }

    pub fn is_not_whole(&self) -> bool {
        let sources = &self.contents.header.standing.sources;
        sources.iter().any(|it| it.evidence == Evidence::LostFile)
    }

    /// The file is deleted, and its thread makes a new one.
    pub fn lose_file(&mut self) {
        self.contents.records.clear();
        self.contents.header.standing = self.contents.header.standing.after_loss();
        self.progress.losses += 1;
        self.has_woken = true;
    }

    fn apply(&mut self, write: DiskWrite) {
        match write {
            DiskWrite::Standing(standing, _)
                if standing.role == Role::Replica && self.drops_marks => {}
            DiskWrite::Standing(mut standing, losses_mended) => {
                if losses_mended < self.progress.losses {
                    standing = standing.after_loss();
                }
                self.contents.header.standing = standing;
                self.contents.header.is_copy = false;
            }
            DiskWrite::Record(name, record, claim) => {
                let records = &mut self.contents.records;
                let old = records.remove(&name.grave());
                records.remove(&name);
                records.extend(
                    grave::after_write(old.as_deref(), &record).map(|it| (name.grave(), it)),
                );
                records.extend((!grave::is_dropped(&record)).then(|| (name.clone(), record)));
                if let Some(number) = claim {
                    self.contents.header.last_claim = number;
                    let outcome = OutcomeKind::Won(None);
                    self.news.push_back(News::Verdict(Verdict {
                        number,
                        name,
                        outcome,
                    }));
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
    fn claim(&mut self, claim: Claim) {
        let record = claim.proposal.unwrap().record;
        self.queue(DiskWrite::Record(claim.name, record, Some(claim.number)));
    }

    fn submit(&mut self, _: bool) {}

    fn take_news(&mut self, awaited: Awaited, patience: Duration) -> Option<News> {
        if !patience.is_zero() {
            self.commit();
        }
        let place = self.news.iter().position(|it| awaited.includes(it))?;
        self.news.remove(place)
    }

    fn condition(&self) -> Condition {
        self.condition.clone()
    }
}

impl File for Disk {
    fn save(&mut self, name: &Name, record: Vec<u8>) -> Ticket {
        self.queue(DiskWrite::Record(name.clone(), record, None))
    }

    fn save_standing(&mut self, standing: Standing, losses_mended: u64) -> Ticket {
        self.queue(DiskWrite::Standing(standing, losses_mended))
    }

    fn sync(&mut self, _: Duration) -> bool {
        self.commit();
        self.queue.is_empty()
    }

    fn graves(&mut self, from: &Name, limit: usize, _: Duration) -> Option<TombstonePage> {
        let graves = self.contents.records.range(from.clone()..).take(limit);
        Some(
            graves
                .map(|(grave, record)| (grave.clone(), record.clone()))
                .collect(),
        )
    }

    fn progress(&self) -> FileProgress {
        FileProgress {
            has_graves: (self.contents.records.last_key_value()).is_some_and(|it| it.0.is_grave()),
            ..self.progress
        }
    }
}
