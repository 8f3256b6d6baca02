//! The engine's part of INFO.

use crate::engine::authority::{Access, Forecast};
use crate::engine::background::replicas::Failover;
use crate::engine::counters::Suspect;
use crate::stored::persistent_state::ListedKeys;

pub struct Report {
    pub ids_issued: u64,
    pub blocked_calls: u64,
    pub inline_waits: u64,
    pub timeouts: u64,
    pub reservations: u64,
    pub counters_lowered: u64,
    pub generators: usize,
    pub remembered_keys: usize,
    pub dropped_names: usize,
    /// Whether some listed keys have yet to be found, or to reach the ledger.
    pub is_finding_keys: bool,
    /// The prefixes and patterns with keys that are not remembered, because a limit on remembered keys has been
    /// reached.
    pub patterns_over_limit: Vec<Vec<u8>>,
    /// `None` until a walk has seen every generator. Until then `max_clock_lead_ms` may be too low.
    pub generators_near_end: Option<usize>,
    /// Roughly the memory that all generators and remembered keys take. Eviction cannot free it.
    pub name_bytes: usize,
    pub generators_in_conflict: usize,
    pub suspects: Vec<Suspect>,
    pub patterns_added: ListedKeys,
    pub waiting_calls: usize,
    pub max_clock_lead_ms: i64,
    pub count_lag_ms: u128,
    pub failover: Failover,
    /// On a replica, the forecast for this server. On a primary, the forecast for a replica with the same settings.
    pub forecast: Forecast,
    pub is_node_id_used_elsewhere: bool,
    pub access: Access,
    /// Whether the ledger still lacks records that this server has.
    pub is_refilling: bool,
    /// Whether the ledger file was lost while in use, and the new file is not complete yet.
    pub is_refilling_file: bool,
}
