//! What is kept of a name and of a ledger, how two copies merge, and their bytes in each stored format.
//! No Redis, clock, I/O or `unsafe`.
//!
//! A type that derives `Serialize` or `Deserialize` is frozen: the order of its fields is the format.

pub mod counts;
mod encoding;
mod format1;
mod format2;
mod format3;
mod format4;
mod format5;
pub mod hashed_tombstone;
pub mod identity;
pub mod incarnation;
pub mod legacy;
pub mod message;
pub mod name;
pub mod node_users;
pub mod packed;
pub mod persistent_state;
mod receiving;
pub mod record;
pub mod recovery;
pub mod remembered;
pub mod rewind;
pub mod site;
pub mod state;

pub use encoding::Stored;
pub use format5::Summary;
