//! Stored format 5: three optional fields, followed by a record of format 4. The optional fields come first, so that a
//! [`Summary`] can be read from the first bytes.
//! Frozen: the order of these fields and variants is the stored format.

use serde::{Deserialize, Serialize};

use super::incarnation::Incarnation;
use super::remembered::Remembered;
use super::rewind::Rewind;
use super::{format1, format4, record as live};

#[derive(Serialize, Deserialize)]
pub struct Record {
    numbers: Numbers,
    base: format4::Record,
}

#[derive(Default, Serialize, Deserialize)]
struct Numbers {
    /// The number and its incarnation.
    remembered: Option<(i64, u64)>,
    adopted: Option<i64>,
    /// The incarnation, the hash of the IDs, and the position of FROM.
    last_rewind: Option<(u64, u64, format1::Position)>,
}

impl Record {
    pub fn freeze(record: &live::Record) -> Self {
        Self {
            numbers: Numbers {
                remembered: record.remembered.map(|it| (it.number, it.incarnation.0)),
                adopted: record.adopted,
                last_rewind: (record.last_rewind.as_deref())
                    .map(|it| (it.incarnation.0, it.ids_hash, it.from.into())),
            },
            base: format4::Record::freeze(record),
        }
    }

    /// The caller validates the result.
    pub fn thaw(self) -> Option<live::Record> {
        let remembered = |(number, incarnation)| Remembered {
            number,
            incarnation: Incarnation(incarnation),
        };
        let rewind = |(incarnation, ids_hash, from): (_, _, format1::Position)| {
            Box::new(Rewind {
                incarnation: Incarnation(incarnation),
                ids_hash,
                from: from.into(),
            })
        };
        Some(live::Record {
            last_rewind: self.numbers.last_rewind.map(rewind),
            remembered: self.numbers.remembered.map(remembered),
            adopted: self.numbers.adopted,
            ..self.base.thaw()?
        })
    }
}

/// What can be known of a record without decoding its definitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The number of states. More than one is a conflict.
    pub states: usize,
    pub remembered: Option<i64>,
    pub adopted: Option<i64>,
}

impl Summary {
    /// Reads an encoded record of any format. In formats 1 to 4 the number of states follows the format's number.
    pub fn of_encoded(record: &[u8]) -> Option<Self> {
        let (numbers, base) = match record.split_first()? {
            (..5, base) => (Numbers::default(), base),
            (5, body) => postcard::take_from_bytes(body).ok()?,
            _ => return None,
        };
        Some(Self {
            states: (*base.first()?).into(),
            remembered: numbers.remembered.map(|(number, _)| number),
            adopted: numbers.adopted,
        })
    }

    pub fn is_live(self) -> bool {
        self.states > 0
    }

    /// True if the record has a remembered number and no generator.
    pub fn is_only_remembered(self) -> bool {
        !self.is_live() && self.remembered.is_some()
    }

    /// True if the record has a generator or a remembered number, and not only tombstones.
    pub fn is_in_use(self) -> bool {
        self.is_live() || self.remembered.is_some()
    }
}
