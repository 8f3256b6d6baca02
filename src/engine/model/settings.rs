//! The settings that the engine goes by.

use std::time::Duration;

use crate::stored::persistent_state::ListedKeys;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub timeout: Duration,
    /// How long a generator has to be idle before it releases its unused IDs. `None` for never.
    pub idle: Option<Duration>,
    pub auto_create: bool,
    /// Whether `on-lost-ledger` is `hold`.
    pub holds_first_start: bool,
    pub failover_skip: u64,
    pub node_id: u64,
    /// Whether `node-id` is `hostname` or not 0, and so is meant to tell this server from the others.
    pub has_own_node_id: bool,
    pub horizon: Horizon,
    /// The prefixes and patterns in force: those of the settings, and those that the data was listed under earlier.
    pub listed: ListedKeys,
    /// The part of `listed` that has been taken out of the settings. Its counters stay protected until their strings
    /// have been raised above every issued number.
    pub leaving: ListedKeys,
}

/// How far ahead generators reserve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Horizon {
    /// An AUTO reserve holds the IDs for this much time at the present rate.
    pub traffic_ms: u64,
    /// How far ahead of the clock a snowflake reserves.
    pub snowflake_ms: i64,
}

impl Horizon {
    /// The span of time over which use is measured.
    pub fn window_ms(&self) -> i64 {
        self.traffic_ms as i64 / 2
    }
}
