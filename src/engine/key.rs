//! What a name's key can hold.
//!
//! The engine's own list of names is the authority, because the server may lose or evict any key. A key only
//! carries a copy of its generator's record through RDB, AOF, DUMP, RENAME and slot migration.

use std::sync::Arc;

use crate::id::error::{Cause, Error};
use crate::stored::name::{Name, NameRef};
use crate::stored::record::Record;

/// Each write copies the name several times, on the server's thread.
pub const MAX_KEY_BYTES: usize = 64 << 10;

/// A name and its encoded record, as of its last claim. They share one allocation, after the name's length.
#[derive(Clone, Debug)]
pub struct KeyValue(Arc<[u8]>);

impl KeyValue {
    pub fn new(home: &Name, encoded_record: &[u8]) -> Self {
        let length = (home.as_bytes().len() as u32).to_le_bytes();
        Self([&length, home.as_bytes(), encoded_record].concat().into())
    }

    fn name_and_record(&self) -> (&[u8], &[u8]) {
        let (length, rest) = self.0.split_first_chunk().expect("a value has a length");
        rest.split_at(u32::from_le_bytes(*length) as usize)
    }

    /// The name that the value was made for. RENAME and its like can put it under another.
    pub fn home(&self) -> NameRef<'_> {
        Name::split(self.name_and_record().0)
    }

    pub fn record(&self) -> Record {
        Record::decode(self.name_and_record().1).expect("a value is made of a valid record")
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

/// What the server has under a name.
pub enum Key {
    Missing,
    Generator(KeyValue),
    /// With its value, if that is an integer.
    String(Option<i64>),
    OtherType,
    /// It is missing, and its slot is another server's.
    Elsewhere,
}

/// The same, once a value from another name has seeded this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyState {
    Generator,
    Missing,
    /// With its value, if that is an integer.
    String(Option<i64>),
    /// The key is served, and is missing or holds this integer.
    Served(Option<i64>),
    /// Not to be touched: it has another type, or its slot is another server's.
    Foreign,
}

pub enum KeyChange {
    /// Gives a key that holds a generator another value. WATCH and client caches do not notice.
    Refresh(KeyValue),
    Set {
        value: KeyValue,
        keeps_ttl: bool,
    },
    Delete,
}

/// A keyspace notification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Create,
    Advance,
    Alter,
    Repair,
    Drop,
}

pub fn wrong_type() -> Error {
    Cause::WrongType.error("Operation against a key holding the wrong kind of value")
}
