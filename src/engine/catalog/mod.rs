//! What this server knows about each generator.
//!
//! This folder owns the table of names and their records, and the ways in which records get in and out: loads,
//! replication, RESTORE, snapshots and recovery. It may call `authority`, `ports` and `model`.

pub mod arrivals;
pub mod hashed_tombstones;
pub mod names;
pub mod records;
pub mod recovery;
pub mod snapshot;
