//! What a name's key can hold.
//!
//! The engine's own list of names is the authority, because the server may lose or evict any key. A key only
//! carries a copy of its generator's record through RDB, AOF, DUMP, RENAME and slot migration.

use crate::id::error::{Cause, Error};
use crate::stored::name::Name;
use crate::stored::packed::Packed;

/// Each write copies the name several times, on the server's thread.
pub const MAX_KEY_BYTES: usize = 64 << 10;

/// What the server has under a name.
pub enum KeyValue {
    Missing,
    Generator(Packed),
    /// With its value, if that is an integer.
    String(Option<i64>),
    OtherType,
    /// It cannot be reached now: it is missing from another server's slot, or a command on another key is running.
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
    Listed(Option<i64>),
    /// Not to be touched: it has another type, or cannot be reached.
    Foreign,
}

impl KeyState {
    /// The integer in its string.
    pub fn number(self) -> Option<i64> {
        match self {
            Self::String(number) | Self::Listed(number) => number,
            _ => None,
        }
    }
}

/// What a key holds, as far as that has to reach the ledger although no client has called for an ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeySummary {
    /// A string that is an integer.
    Number {
        number: i64,
        expires: bool,
    },
    /// A generator that RENAME, COPY, MOVE or SWAPDB has brought from another name.
    MovedGenerator,
    Other,
}

/// The next keys of a walk over all databases.
#[derive(Default)]
pub struct KeyPage {
    pub keys: Vec<(Name, KeySummary)>,
    pub is_last: bool,
}

pub enum KeyChange {
    /// Gives a key that holds a generator another value. WATCH and client caches do not notice.
    Refresh(Packed),
    Set {
        value: Packed,
        keeps_ttl: bool,
    },
    Delete,
}

/// A keyspace notification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyEvent {
    Create,
    Advance,
    Alter,
    Repair,
    Rewind,
    Drop,
}

pub fn wrong_type() -> Error {
    Cause::WrongType.error("Operation against a key holding the wrong kind of value")
}
