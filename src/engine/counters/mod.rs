//! Listed keys. A protected counter's key is a real Redis string, and its generator keeps that string from going back.
//!
//! This folder owns the patterns that list keys, the rule for which number may go into a listed key, and the numbers
//! that have been seen in such keys. It may call `catalog`, `context.rs`, `authority`, `ports` and `model`.

pub mod glob;
mod misuse;
mod patterns;
mod rule;
mod seen_numbers;
pub mod spelling;
mod strings;
mod write;

pub use misuse::{ByPattern, Suspect, add_to_pattern, suspects};
pub use patterns::{Patterns, RemovedPatterns};
pub use rule::{CommandScope, Counters, DecisionRound, slot_moved};
pub use seen_numbers::{MAX_REMEMBERED, SeenNumbers, needs_remembering};
pub use strings::Strings;
pub use write::{KeyContent, Write, WriteKind};
