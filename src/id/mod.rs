//! What an ID is: a definition, and the one-to-one mapping between its positions and its text.
//! No Redis, clock, I/O or `unsafe`.

pub mod alphabet;
pub mod alter;
mod bounds;
pub mod calendar;
mod check;
mod check_rules;
mod collision;
pub mod decode;
pub mod definition;
mod describe;
pub mod error;
mod limits;
pub mod mistakes;
pub mod render;
pub mod scramble;
pub mod template;
pub mod time_input;
pub mod zone;

/// The largest number, so that every numeric ID fits a signed 64-bit column.
pub const MAX_ID: u64 = i64::MAX as u64;
