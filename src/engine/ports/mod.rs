//! What the engine needs from the outside world.
//!
//! This folder owns the traits for the server (`driver`) and for the two ledgers (`store`), and the messages that pass
//! through them. The host and the simulation each implement the traits. This folder may use only `model`.

pub mod driver;
pub mod store;
