//! Stored format 4: a record of format 3, followed by the release of each state. This file also reads that format's
//! ledger file header and its messages for replicas.
//! Frozen: the order of these fields and variants is the stored format.

use serde::{Deserialize, Serialize};

use super::format1::Position;
use super::identity::{LedgerId, LedgerVersions};
use super::message::{self, Message};
use super::persistent_state::{self, LastPrimary, ListedKeys, Role, UsedLedger};
use super::{format2, format3, record as live_record, state as live};

#[derive(Serialize, Deserialize)]
pub struct Record {
    base: format3::Record,
    releases: Vec<Release>,
}

#[derive(Serialize, Deserialize)]
struct Release {
    serial: u32,
    unused_from: Option<Position>,
}

impl Record {
    pub fn freeze(record: &live_record::Record) -> Self {
        let release = |state: &live::State| Release {
            serial: state.release_serial,
            unused_from: state.unused_from.as_deref().map(|&from| from.into()),
        };
        Self {
            base: format3::Record::freeze(record, |definition| {
                format2::freeze(definition, format3::Alphabet::freeze)
            }),
            releases: record.states.iter().map(release).collect(),
        }
    }

    /// The caller validates the result.
    pub fn thaw(self) -> Option<live_record::Record> {
        let mut record = self.base.thaw()?;
        if record.states.len() != self.releases.len() {
            return None;
        }
        for (state, release) in record.states.iter_mut().zip(self.releases) {
            state.release_serial = release.serial;
            state.unused_from = release.unused_from.map(|from| Box::new(from.into()));
        }
        Some(record)
    }
}

#[derive(Deserialize)]
pub struct Header {
    persistent: PersistentState,
    last_write: u64,
    stamp: Option<Stamp>,
    is_copy: bool,
}

#[derive(Deserialize)]
struct Stamp {
    inode: u64,
    birth_ns: Option<u128>,
}

#[derive(Deserialize)]
struct PersistentState {
    file: LedgerId,
    is_marked_as_ledger: bool,
    used_ledgers: Vec<UsedLedger>,
    taken_over: LedgerVersions,
    role: Role,
    primary: Option<LastPrimary>,
    listed: ListedKeys,
}

impl Header {
    pub fn thaw(self) -> persistent_state::Header {
        let persistent = self.persistent;
        persistent_state::Header {
            persistent: persistent_state::PersistentState {
                is_marked_as_ledger: persistent.is_marked_as_ledger,
                used_ledgers: persistent.used_ledgers,
                taken_over: persistent.taken_over,
                role: persistent.role,
                primary: persistent.primary,
                listed: persistent.listed,
                ..persistent_state::PersistentState::new(persistent.file)
            },
            last_write: self.last_write,
            stamp: self.stamp.map(|stamp| persistent_state::Stamp {
                suffix: ".stamp".into(),
                inode: stamp.inode,
                birth_ns: stamp.birth_ns,
                changed_ns: None,
            }),
            other_stamps: vec![".stamp.new".into()],
            is_copy: self.is_copy,
        }
    }
}

#[derive(Deserialize)]
pub struct Announcement {
    ledger_versions: LedgerVersions,
    taken_over: LedgerVersions,
    primary: Option<LastPrimary>,
    listed: ListedKeys,
}

impl Announcement {
    pub fn thaw(self) -> message::Announcement {
        message::Announcement {
            ledger_versions: self.ledger_versions,
            taken_over: self.taken_over,
            primary: self.primary,
            listed: self.listed,
            newly_listed: ListedKeys::default(),
            node_users: Default::default(),
            has_all_records: false,
            site: None,
        }
    }
}

pub fn thaw_message(message: Message<Announcement>) -> Message {
    match message {
        Message::Record {
            record,
            key,
            ledger_versions,
        } => Message::Record {
            record,
            key,
            ledger_versions,
        },
        Message::Announcement(announcement) => Message::Announcement(announcement.thaw()),
        Message::RecordSyncBegins => Message::RecordSyncBegins,
        Message::RecordSyncEnds(id) => Message::RecordSyncEnds(id),
        Message::HashedTombstones(hashed_tombstones) => {
            Message::HashedTombstones(hashed_tombstones)
        }
    }
}
