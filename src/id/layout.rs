//! The options of one CREATE, before they are validated: the kind of generator, its zone and its template.

use super::alphabet::MAX_ID;
use super::calendar::Unit;
use super::scramble::Scramble;
use super::template::{Field, Template};
use super::zone::Zone;

/// 2022-01-01T00:00:00Z.
pub const DEFAULT_EPOCH_MS: i64 = 1_640_995_200_000;
/// A TIMESTAMP has the seconds in its upper 31 bits. Its lower 32 bits hold the node and the count.
pub const SECOND_BITS: u32 = 31;
pub const LOW_BITS: u32 = 32;
pub const ID_BITS: u32 = 63;
const _: () = assert!(SECOND_BITS + LOW_BITS == ID_BITS);
pub const MAX_TICK_MS: u64 = 60_000;
/// The largest integer that Lua and JavaScript hold exactly.
pub const MAX_EXACT: u64 = (1 << 53) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamp {
    pub epoch_ms: i64,
    pub node_bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sequence {
    pub start: u64,
    pub increment: u64,
    pub max: u64,
    pub reset: Option<Unit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snowflake {
    pub epoch_ms: i64,
    pub tick_ms: u32,
    pub time_bits: u32,
    pub node_bits: u32,
    pub count_bits: u32,
}

impl Timestamp {
    pub const DEFAULT: Self = Self {
        epoch_ms: DEFAULT_EPOCH_MS,
        node_bits: 0,
    };
}

impl Sequence {
    pub const DEFAULT: Self = Self {
        start: 1,
        increment: 1,
        max: MAX_ID,
        reset: None,
    };

    /// The largest number that both MAX and the width of `format` allow.
    pub fn limit(&self, format: Option<&Template>) -> u64 {
        let width_limit = format.and_then(|format| format.limit(Field::Number));
        self.max.min(width_limit.unwrap_or(MAX_ID))
    }
}

impl Snowflake {
    pub const DEFAULT: Self = Self {
        epoch_ms: DEFAULT_EPOCH_MS,
        tick_ms: 1,
        time_bits: 41,
        node_bits: 10,
        count_bits: 12,
    };

    #[inline]
    pub fn tick_at(&self, time_ms: i64) -> i64 {
        (time_ms - self.epoch_ms).div_euclid(self.tick_ms.into())
    }

    #[inline]
    pub fn tick_start_ms(&self, tick: i64) -> i64 {
        self.epoch_ms
            .saturating_add(tick.saturating_mul(self.tick_ms.into()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Timestamp(Timestamp),
    Sequence(Sequence),
    Snowflake(Snowflake),
}

/// The options that decide what the IDs look like, as CREATE gave them or as ALTER has changed them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub kind: Kind,
    pub zone: Zone,
    pub format: Option<Template>,
    pub scramble: Option<Scramble>,
}

impl Layout {
    pub fn of(kind: Kind) -> Self {
        Self {
            kind,
            zone: Zone::default(),
            format: None,
            scramble: None,
        }
    }
}
