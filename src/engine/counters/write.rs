//! What a listed key holds, and what one of Redis's own commands is about to write into it.

/// What a key holds for its clients. A protected counter shows its generator's number if the string is lower or
/// missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyContent {
    Nothing,
    Number(i64),
    Text,
    OtherType,
}

impl KeyContent {
    /// The number that INCR would start from.
    pub fn number(self) -> Option<i64> {
        match self {
            Self::Nothing => Some(0),
            Self::Number(number) => Some(number),
            Self::Text | Self::OtherType => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub number: i64,
    pub kind: WriteKind,
    /// Whether the command gives the key an expiry.
    pub sets_expiry: bool,
}

/// How the client has arrived at the number that it writes. That decides whether the client may hand the number out as
/// an ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    /// INCR, INCRBY, INCREX or a DECRBY that raises.
    Increment,
    /// A SET by itself, as when an application seeds a counter or caches a number.
    Plain,
    /// A SET with IFEQ or IFDEQ, for which the server checks what the client has read.
    Compared,
    /// A SET in a script, which may also have IFEQ or IFDEQ.
    Script { is_compared: bool },
    /// A SET in MULTI, while some client watches the key.
    Watched,
    /// A SET whose number may come from an earlier GET, with no check by Redis that the key is unchanged. That is a SET
    /// with IFNE or IFDNE, or a SET in a MULTI with no WATCH. Lettuce sends a MULTI again after a reconnect, without
    /// the WATCH before it.
    Unchecked,
}

impl Write {
    pub fn is_increment(self) -> bool {
        self.kind == WriteKind::Increment
    }
}
