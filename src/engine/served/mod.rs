//! A served counter's key is a real string, and its generator keeps a floor under it.

mod counters;
mod strings;

pub use counters::Counters;
pub use strings::Strings;
