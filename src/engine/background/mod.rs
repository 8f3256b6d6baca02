//! Work that goes on across turns of the server's event loop.
//!
//! This folder owns the jobs that run a step at a time, such as refilling a ledger, releasing unused IDs, walking over
//! the keys and informing replicas. It also owns the waits in which the server itself drives that work for a script.
//! It may call `issue`, `counters`, `catalog`, `authority`, `ports` and `model`.

pub mod adopted;
pub mod inline_waits;
pub mod key_search;
pub mod ledger_work;
pub mod refill;
pub mod release;
pub mod replicas;
pub mod resume;
pub mod survey;
pub mod upkeep;
pub mod wait_budget;
