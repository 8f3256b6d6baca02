//! The glue between the core and a running server.
//!
//! The module's own table is the authority, because Redis may lose or evict any key. A key only
//! carries its generator through RDB, AOF, DUMP and slot migration, and comes back when it is missing.

mod alarm;
mod answer;
mod arrivals;
mod carrier;
mod confirmer;
pub mod ffi;
mod issuing;
mod keys;
mod ledger_watch;
mod lifecycle;
mod managing;
mod persistence;
mod report;
pub mod settings;
mod sightings;
mod table;
mod waiting;

use std::ffi::CStr;

use crate::core::calendar::TIMES_MS;
use crate::core::grant::Clock;
use crate::ledger::Ledger;
pub use answer::{Answer, Encoding, Shape};
pub use carrier::Carrier;
pub use issuing::Order;
pub use managing::Existing;

pub const MERGE_COMMAND: &CStr = c"idgen.merge";
pub const BARRIER_COMMAND: &CStr = c"idgen.barrier";

pub struct Module {
    table: table::Table,
    sightings: sightings::Sightings,
    ledger: Ledger,
    confirmer: confirmer::Confirmer,
    holds: Vec<waiting::Hold>,
    alarm: alarm::Alarm,
    ledger_watch: ledger_watch::LedgerWatch,
    loading: Option<arrivals::Loading>,
    /// While an RDB is written: by slot, whether a key has carried the name.
    snapshot: Option<Vec<bool>>,
    is_replica: bool,
    fresh_second_ms: i64,
    stats: report::Stats,
    /// Reused for formatted IDs.
    scratch: Vec<u8>,
}

impl Module {
    #[inline]
    pub fn clock(&self) -> Clock {
        Clock {
            now_ms: ffi::command_time_ms().clamp(0, TIMES_MS.end - 1),
            fresh_second_ms: self.fresh_second_ms,
        }
    }
}
