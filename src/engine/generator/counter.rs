//! A generator that INCR can serve: a plain sequence that goes up by 1.

use super::Generator;
use crate::id::definition::Kind;

impl Generator {
    /// The number that it continues after; `None` unless it is such a counter.
    #[inline(always)]
    pub fn last_number(&self) -> Option<i64> {
        let [state] = &self.record.states[..] else {
            return None;
        };
        match state.definition.kind() {
            Kind::Sequence(sequence) if state.definition.is_counter() => {
                Some((sequence.start + self.position().count).wrapping_sub(1) as i64)
            }
            _ => None,
        }
    }

    /// The same, unless it has yet to give its 1. Until then its key may count through negative numbers.
    pub fn floor(&self) -> Option<i64> {
        (self.last_number()).filter(|&last| last != 0 || self.position().count > 0)
    }

    /// Whether `number` is in use, and may be 1 more than what an earlier primary has shown.
    pub fn is_inherited(&self, number: i64) -> bool {
        let own_ids = self.position().count.saturating_sub(self.inherited);
        let is_in_use =
            |last: i64| number <= last && last.abs_diff(number) >= own_ids.saturating_sub(1);
        self.inherited > 0 && number > 0 && self.last_number().is_some_and(is_in_use)
    }

    /// Whether its next ID needs no claim, so that no other server can have moved it.
    pub fn has_range(&self) -> bool {
        !self.cursor.is_used_up()
    }

    #[inline(always)]
    pub fn note_held(&mut self, number: i64) {
        self.held = number;
    }

    /// Whether it is news that its key holds less than before.
    pub fn note_lowered(&mut self, number: i64) -> bool {
        self.held > number.max(0) && std::mem::take(&mut self.held) > 0
    }
}
