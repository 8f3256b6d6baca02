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
mod layout;
mod limits;
pub mod mistakes;
pub mod render;
pub mod scramble;
pub mod template;
pub mod time_input;
pub mod zone;

pub use alphabet::MAX_ID;
