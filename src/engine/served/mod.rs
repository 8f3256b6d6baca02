//! A served counter's key is a real string, and its generator keeps a floor under it.

mod counters;
mod misuse;
mod patterns;
pub mod spelling;
mod strings;

pub use counters::{Counters, Holding, Write, moved};
pub use misuse::{ByPattern, Suspect, add_to_pattern, suspects};
pub use patterns::Patterns;
pub use strings::Strings;
