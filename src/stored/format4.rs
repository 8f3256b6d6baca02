//! Stored format 4. Frozen: the order of these fields is the format.
//!
//! It is format 3, followed by the hand-back of each state.

use serde::{Deserialize, Serialize};

use super::format1::Position;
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
