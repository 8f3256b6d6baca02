//! What is kept of a name, how two copies of it merge, and its bytes in each stored format.
//! No Redis, clock, I/O or `unsafe`.
//!
//! The live types have no serde derives. Only the frozen types beside them decide the bytes.

pub mod counts;
mod encoding;
mod format1;
mod format2;
mod format3;
pub mod incarnation;
pub mod name;
pub mod record;
pub mod roll_call;
pub mod state;
pub mod stop_note;
