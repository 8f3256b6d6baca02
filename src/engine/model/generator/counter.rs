//! A generator as a counter: a plain SEQUENCE that goes up by 1, and so can stand behind INCR on a listed key.

use super::Generator;
use super::grant::{Clock, Grant, Request};

pub enum RaisePlan {
    /// The counter has reached the number already, or the generator is not a counter.
    NotNeeded,
    /// This process has reserved the numbers in between.
    Take(Grant),
    NotReserved,
}

impl Generator {
    /// The number that the counter continues after. `None` if the generator is not a counter.
    pub fn last_number(&self) -> Option<i64> {
        let [state] = &self.record.states[..] else {
            return None;
        };
        state.definition.last_number(self.position())
    }

    /// The lowest number that the key's string may hold. `None` for a counter that has yet to issue its 1, because its
    /// key may still count through negative numbers.
    pub fn floor(&self) -> Option<i64> {
        self.last_number()
            .filter(|&last| last != 0 || self.position().count > 0)
    }

    /// What it takes to raise the counter to `number`. Nothing changes.
    pub fn plan_up_to(&self, number: i64, clock: Clock) -> RaisePlan {
        let Some(last) = self.last_number().filter(|&last| last < number) else {
            return RaisePlan::NotNeeded;
        };
        match self.plan(&Request::counter(number.abs_diff(last)), clock) {
            Ok(grant) if self.has_won(grant.end) => RaisePlan::Take(grant),
            _ => RaisePlan::NotReserved,
        }
    }

    /// Whether raising the counter to `number` skips past everything that is reserved in the SQL ledger. The other
    /// primaries then have to give up their ranges, or they would go on issuing below `number`.
    pub fn is_jump_to(&self, number: i64) -> bool {
        let Some(last) = self.last_number() else {
            return false;
        };
        let top = self.record.reservable_from();
        let reserved = top.count.saturating_sub(self.position().count);
        self.notes.row_version.is_some()
            && i128::from(number) > i128::from(last) + i128::from(reserved) + 1
    }

    /// Moves the cursor above every range that other primaries have reserved.
    pub fn pass_other_ranges(&mut self) {
        self.enter_next_range();
        if !self.can_release() {
            self.stand_at(self.record.reservable_from());
        }
    }

    /// Whether the counter has passed `number`, so that a SET of `number` would be undone. `current` is the number in
    /// the string.
    ///
    /// There is one exception. A client may write back the number that it has just got from this process, for example
    /// to give the key an expiry.
    pub fn has_passed(&self, number: i64, current: Option<i64>) -> bool {
        let Some(last) = self.floor() else {
            return false;
        };
        let is_written_back = number == last && current == Some(number) && self.own_ids() > 0;
        number <= last && !is_written_back
    }

    /// How many numbers the cursor has passed since its last jump.
    fn own_ids(&self) -> u64 {
        self.position()
            .count
            .saturating_sub(self.notes.own_numbers_from)
    }

    /// Whether a client may have computed `number` by adding 1 to a value that it read from an earlier primary, or from
    /// this server before a restart, while the counter has passed `number` since.
    ///
    /// Suppose that the counter has jumped to 133 at a failover, and this process has issued 134 to 140. The client can
    /// have read 133 at most, so this is true for 1 to 134.
    pub fn may_come_from_stale_read(&self, number: i64) -> bool {
        let Some(last) = self.last_number() else {
            return false;
        };
        let has_earlier_numbers = self.notes.own_numbers_from > 0;
        let is_passed = (1..=last).contains(&number);
        let is_at_most_first_own_number = last.abs_diff(number) >= self.own_ids().saturating_sub(1);
        has_earlier_numbers && is_passed && is_at_most_first_own_number
    }

    /// The key's string holds `number`, or is about to.
    pub fn note_string(&mut self, number: i64) {
        if number >= self.notes.highest_string {
            self.notes.highest_string = number;
            self.notes.is_lowered = false;
        }
    }

    /// 0 if the string has held no number since the last `forget_ranges`, as after a change of role.
    pub fn highest_string(&self) -> i64 {
        self.notes.highest_string
    }

    /// The key's string holds `number`. Says whether that is less than it has held, and has not been reported yet.
    pub fn note_lowered(&mut self, number: i64) -> bool {
        self.notes.highest_string > number.max(0)
            && !std::mem::replace(&mut self.notes.is_lowered, true)
    }
}
