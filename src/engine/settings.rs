//! The settings that the engine goes by.

use std::time::Duration;

use super::ServedKeys;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub min_replicas: usize,
    pub timeout: Duration,
    pub auto_create: bool,
    /// `on-lost-ledger hold`.
    pub holds_in_doubt: bool,
    pub horizon: Horizon,
    pub served: ServedKeys,
}

impl Settings {
    /// Whether a replica's doubt would hold issuing back after its promotion.
    pub fn doubt_holds(&self) -> bool {
        self.holds_in_doubt || self.min_replicas > 0
    }
}

/// How far ahead generators reserve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Horizon {
    /// The traffic that an AUTO reserve holds.
    pub traffic_ms: u64,
    pub snowflake_ms: i64,
}

impl Horizon {
    /// The span of time over which use is measured.
    #[inline(always)]
    pub(super) fn window_ms(&self) -> i64 {
        self.traffic_ms as i64 / 2
    }
}
