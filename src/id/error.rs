//! The error that a refused command returns: a cause for the statistics, and a message for the caller.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a call was refused. INFO counts the refusals of each cause, so that an operator can see what to look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The caller has made a mistake in the arguments.
    Invalid,
    /// The key holds something other than a generator.
    WrongType,
    /// The generator has no IDs left.
    Exhausted,
    /// Two definitions have met on one key.
    Conflict,
    /// The server's clock is before the generator's epoch.
    Clock,
    /// The server is a replica.
    ReadOnly,
    /// The ledger has failed, or has not answered in time.
    Ledger,
    /// Writes are paused for a failover, or the server's role changed while the call waited.
    Replicas,
    /// The server is in doubt.
    Doubt,
    /// The key's cluster slot moved to another node while the call waited.
    SlotMoved,
    /// A protected counter is not at the number that the command relies on, so the command could repeat a number.
    CounterMoved,
    /// A fault in idgen.
    Internal,
}

impl Cause {
    /// Each cause, with its name in the `refused_*` fields of INFO.
    pub const ALL: [(Self, &str); 12] = [
        (Self::Invalid, "invalid"),
        (Self::WrongType, "wrongtype"),
        (Self::Exhausted, "exhausted"),
        (Self::Conflict, "conflict"),
        (Self::Clock, "clock"),
        (Self::ReadOnly, "readonly"),
        (Self::Ledger, "ledger"),
        (Self::Replicas, "replicas"),
        (Self::Doubt, "doubt"),
        (Self::SlotMoved, "slot_moved"),
        (Self::CounterMoved, "counter_moved"),
        (Self::Internal, "internal"),
    ];

    /// The first word of the error reply, which clients match on.
    pub fn code(self) -> &'static str {
        match self {
            Self::Invalid | Self::Conflict | Self::Clock | Self::Internal => "ERR",
            Self::WrongType => "WRONGTYPE",
            Self::Exhausted => "EXHAUSTED",
            Self::ReadOnly => "READONLY",
            Self::Ledger | Self::Replicas | Self::Doubt | Self::SlotMoved | Self::CounterMoved => {
                "TRYAGAIN"
            }
        }
    }

    #[cold]
    pub fn error(self, message: impl Into<String>) -> Error {
        Error {
            cause: self,
            message: message.into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub cause: Cause,
    pub message: String,
}

impl Error {
    pub fn followed_by(mut self, advice: &str) -> Self {
        if !advice.is_empty() {
            self.message = format!("{}. {advice}", self.message);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// An [`Error`] for bad input, with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => {
        $crate::id::error::Cause::Invalid.error(format!($($message)*))
    };
}

/// Returns an error for bad input unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::id::error::invalid!($($message)*));
        }
    };
}

pub(crate) use {invalid, require};

/// Quotes a caller's bytes for a message. They are shortened and escaped, so that a line break in them cannot end a
/// reply or forge a log line.
pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    const SHOWN_BYTES: usize = 128;
    match bytes.as_ref().split_at_checked(SHOWN_BYTES) {
        Some((head, rest)) if !rest.is_empty() => format!("'{}...'", head.escape_ascii()),
        _ => format!("'{}'", bytes.as_ref().escape_ascii()),
    }
}
