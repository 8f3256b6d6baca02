//! What this server knows about each generator.
//!
//! This folder owns the list of names and their records, and the ways in which records get in and out: loads,
//! replication, RESTORE, snapshots and recovery. A name is a key with its database number. It may have a generator, a
//! remembered number, or only tombstones. The folder may call `context.rs`, `authority`, `ports` and `model`.

pub mod arrivals;
pub mod hashed_tombstones;
pub mod names;
pub mod records;
pub mod recovery;
pub mod snapshot;
