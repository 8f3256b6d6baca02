//! What a generator's Redis key can hold, and how the engine can change that key.
//!
//! The engine goes by its own catalog, because the server may lose or evict any key. A key only carries a copy of its
//! generator's record through RDB, AOF, DUMP, RENAME and slot migration.

use crate::id::error::{Cause, Error};
use crate::stored::name::Name;
use crate::stored::packed::Packed;

/// The limit exists because each ledger write copies the key several times, on the server's thread.
pub const MAX_KEY_BYTES: usize = 64 << 10;

/// What a key holds, as the driver reports it.
pub enum KeyValue {
    Missing,
    Generator(Packed),
    /// With its value, if that is an integer.
    String(Option<i64>),
    OtherType,
    /// The key cannot be opened at present. In a cluster, either it is missing and its slot is another server's, or a
    /// command on another key is running.
    Elsewhere,
}

/// What a key holds, as `Records::key_state` reports it. If RENAME or the like has brought another key's generator,
/// that generator has been merged already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyState {
    Generator,
    Missing,
    /// With its value, if that is an integer.
    String(Option<i64>),
    /// The key is listed, and is missing or holds this integer. A listed key that holds other text is a `String`.
    Listed(Option<i64>),
    /// idgen must not change the key: it has another type, or cannot be opened.
    Foreign,
}

impl KeyState {
    /// The integer in the key's string.
    pub fn number(self) -> Option<i64> {
        match self {
            Self::String(number) | Self::Listed(number) => number,
            _ => None,
        }
    }
}

/// What a walk over the keyspace needs to know of a key. The ledger has to learn of numbers in listed keys and of moved
/// generators, even if no client asks for an ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeySummary {
    /// A string that is an integer.
    Number {
        number: i64,
        expires: bool,
    },
    /// A generator that RENAME, COPY, MOVE or SWAPDB has brought from another key or database.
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
    /// Replaces the record in a key that already holds a generator. WATCH and client-side caches do not notice.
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
