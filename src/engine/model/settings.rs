//! The settings that the engine goes by.

use std::time::Duration;

use crate::stored::persistent_state::ListedKeys;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub timeout: Duration,
    /// After how long a name that has not issued hands its reserve back. `None` for never.
    pub idle: Option<Duration>,
    pub auto_create: bool,
    /// `on-lost-ledger hold`.
    pub holds_first_start: bool,
    pub failover_skip: u64,
    pub node_id: u64,
    /// Whether `node-id` is `hostname` or not 0, and so is meant to tell this server from the others.
    pub has_own_node_id: bool,
    pub horizon: Horizon,
    /// The engine adds to these what the data has been served under, and notes which of that is being left.
    pub listed: ListedKeys,
    pub leaving: ListedKeys,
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
    pub fn window_ms(&self) -> i64 {
        self.traffic_ms as i64 / 2
    }
}
