//! The path of one call, from its request to its reply.
//!
//! This folder owns the fast path, the queue of waiting calls, and the writes to the ledger that those calls need. It
//! may call `dataset.rs`, `counters`, `catalog`, `context.rs`, `authority`, `ports` and `model`.

pub mod fast_path;
pub mod waiting_calls;
pub mod writes;
