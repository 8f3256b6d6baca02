//! The mechanism, as plain functions of state and time: no Redis, clock, I/O or `unsafe`.
//!
//! A generator reserves ahead and issues from memory. An ID may leave the server only when a
//! ceiling at or above it is confirmed, and whoever takes over resumes above every ceiling it knows.
//! The alternative, persisting each ID as INCR does, is either slow or loses the last writes.

pub mod acks;
mod bounds;
pub mod calendar;
pub mod counts;
pub mod decode;
pub mod definition;
mod encoding;
pub mod error;
pub mod generator;
pub mod grant;
pub mod name;
pub mod record;
mod reserve;
pub mod state;
mod status;
pub mod template;
pub mod time_input;

#[cfg(test)]
mod tests;

/// Numbers the writes of one process, from 1. Confirming a ticket confirms all before it.
pub type Ticket = u64;

/// The largest ID, so that every ID fits a signed 64-bit column.
pub const MAX_ID: u64 = i64::MAX as u64;
