//! Stored format 4. Frozen: the order of these fields is the format.
//!
//! Its record is format 3, followed by the hand-back of each state. It also has a header for the ledger file, and
//! messages for replicas.

use serde::{Deserialize, Serialize};

use super::format1::Position;
use super::identity::{LedgerId, Marks};
use super::message::{self, Message};
use super::standing::{self, LastPrimary, Role, ServedKeys, Source};
use super::{format2, format3, record as live_record, state as live};

#[derive(Serialize, Deserialize)]
pub struct Record {
    base: format3::Record,
    hand_backs: Vec<HandBack>,
}

#[derive(Serialize, Deserialize)]
struct HandBack {
    serial: u32,
    unused_from: Option<Position>,
}

impl Record {
    pub fn freeze(record: &live_record::Record) -> Self {
        let hand_back = |state: &live::State| HandBack {
            serial: state.hand_back_serial,
            unused_from: state.unused_from.as_deref().map(|&from| from.into()),
        };
        Self {
            base: format3::Record::freeze(record, |definition| {
                format2::freeze(definition, format3::Alphabet::freeze)
            }),
            hand_backs: record.states.iter().map(hand_back).collect(),
        }
    }

    /// The caller validates the result.
    pub fn thaw(self) -> Option<live_record::Record> {
        let mut record = self.base.thaw()?;
        if record.states.len() != self.hand_backs.len() {
            return None;
        }
        for (state, hand_back) in record.states.iter_mut().zip(self.hand_backs) {
            state.hand_back_serial = hand_back.serial;
            state.unused_from = hand_back.unused_from.map(|from| Box::new(from.into()));
        }
        Some(record)
    }
}

#[derive(Deserialize)]
pub struct Header {
    standing: Standing,
    last_claim: u64,
    stamp: Option<Stamp>,
    is_copy: bool,
}

#[derive(Deserialize)]
struct Stamp {
    inode: u64,
    birth_ns: Option<u128>,
}

#[derive(Deserialize)]
struct Standing {
    file: LedgerId,
    is_ledger: bool,
    sources: Vec<Source>,
    taken_over: Marks,
    role: Role,
    primary: Option<LastPrimary>,
    served: ServedKeys,
}

impl Header {
    pub fn thaw(self) -> standing::Header {
        let standing = self.standing;
        standing::Header {
            standing: standing::Standing {
                is_ledger: standing.is_ledger,
                sources: standing.sources,
                taken_over: standing.taken_over,
                role: standing.role,
                primary: standing.primary,
                served: standing.served,
                ..standing::Standing::new(standing.file)
            },
            last_claim: self.last_claim,
            stamp: self.stamp.map(|stamp| standing::Stamp {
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
    marks: Marks,
    taken_over: Marks,
    primary: Option<LastPrimary>,
    served: ServedKeys,
}

impl Announcement {
    pub fn thaw(self) -> message::Announcement {
        message::Announcement {
            marks: self.marks,
            taken_over: self.taken_over,
            primary: self.primary,
            served: self.served,
            newly_served: ServedKeys::default(),
            node_users: Default::default(),
            is_whole: false,
            site: None,
        }
    }
}

pub fn thaw_message(message: Message<Announcement>) -> Message {
    match message {
        Message::Record { record, key, marks } => Message::Record { record, key, marks },
        Message::Announcement(announcement) => Message::Announcement(announcement.thaw()),
        Message::RollCallBegins => Message::RollCallBegins,
        Message::RollCallEnds(id) => Message::RollCallEnds(id),
        Message::Graves(graves) => Message::Graves(graves),
    }
}
