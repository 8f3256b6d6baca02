//! A served counter's key is a real string, and its generator keeps a floor under it.

mod counters;
mod misuse;
mod patterns;
mod sightings;
pub mod spelling;
mod strings;
mod write;

pub use counters::{Counters, moved};
pub use misuse::{ByPattern, Suspect, add_to_pattern, suspects};
pub use patterns::Patterns;
pub use sightings::{MAX_REMEMBERED, Sightings, is_news};
pub use strings::Strings;
pub use write::{Holding, Write, WriteKind};
