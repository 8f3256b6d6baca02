//! The highest number that a listed key has held without an increment.
//!
//! A listed key that nobody increments may be an idle counter or a cached number. So it gets no generator, which would
//! stop it from going down. idgen only remembers its highest number, and its first increment starts above that.

use super::incarnation::Incarnation;

/// In a merge the higher number wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remembered {
    /// Above 0.
    pub number: i64,
    /// DROP turns it into a tombstone, so that an old RDB cannot bring the number back.
    pub incarnation: Incarnation,
}
