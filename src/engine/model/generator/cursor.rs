//! The cursor, which every ID has to pass. It lets out only IDs that this process has reserved, and each of them once.

use std::ops::{Deref, Range};

use super::grant::Grant;
use crate::stored::state::Position;

/// Where a generator stands in this process, and how far the ledger lets it go.
#[derive(Clone, Debug, Default)]
pub struct Cursor {
    /// The position up to which IDs have been issued or skipped. After the first three IDs of a period, its count is 3,
    /// and the fourth ID takes it from 3 to 4.
    position: Position,
    /// This process has reserved the IDs from `position` up to here. No other IDs may leave the server.
    range_end: Position,
    /// A later range of this process. Another primary has reserved the IDs between the two ranges.
    next_range: Option<Box<Range<Position>>>,
}

/// A grant that has passed [`Cursor::take`]. Only that function makes an `Issued`, and a reply with IDs needs an
/// `Issued`.
#[derive(Clone, Copy, Debug)]
pub struct Issued(Grant);

impl Deref for Issued {
    type Target = Grant;

    #[inline(always)]
    fn deref(&self) -> &Grant {
        &self.0
    }
}

impl Cursor {
    /// A cursor with no range.
    pub fn at(position: Position) -> Self {
        Self {
            position,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn position(&self) -> Position {
        self.position
    }

    #[inline(always)]
    pub fn range_end(&self) -> Position {
        self.range_end
    }

    #[inline(always)]
    pub fn has_next_range(&self) -> bool {
        self.next_range.is_some()
    }

    pub fn is_used_up(&self) -> bool {
        self.position >= self.range_end && !self.has_next_range()
    }

    /// Panics, in the release build too, unless the IDs lie between the position and the end of the range. The client
    /// then gets an error in place of an ID that could be issued again.
    #[inline(always)]
    pub fn take(&mut self, grant: Grant) -> Issued {
        assert!(
            self.position <= grant.start && grant.start < grant.end && grant.end <= self.range_end,
            "IDs outside the reserve were about to be issued"
        );
        self.position = grant.end;
        Issued(grant)
    }

    pub fn skip_to(&mut self, position: Position) {
        self.position = self.position.max(position);
    }

    /// The IDs that are left of its ranges, for a sequence with no period.
    #[cfg(test)]
    pub fn ids_left(&self) -> u64 {
        let next = self
            .next_range
            .as_ref()
            .map_or(0, |it| it.end.count - it.start.count);
        self.range_end.count.saturating_sub(self.position.count) + next
    }

    /// What is left of the highest range.
    pub fn last_range(&self) -> Range<Position> {
        match self.next_range.as_deref() {
            Some(next) => next.clone(),
            None => self.position..self.range_end,
        }
    }

    /// Adds a range that this process has reserved, and has issued nothing of.
    pub fn add_range(&mut self, range: Range<Position>) {
        if self.position >= self.range_end {
            self.skip_to(range.start);
        } else if self.range_end != range.start {
            self.next_range = Some(Box::new(range));
            return;
        }
        self.range_end = range.end;
    }

    /// Gives up the rest of the present range, and goes to the next. `false` if there is no next range.
    pub fn enter_next_range(&mut self) -> bool {
        let Some(next) = self.next_range.take() else {
            return false;
        };
        self.skip_to(next.start);
        self.range_end = next.end;
        true
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    #[test]
    fn only_ids_of_the_range_above_the_position_can_be_taken() {
        let at = |count| Position { period: 0, count };
        for (start, end, is_allowed) in [
            (10, 20, true),
            (19, 20, true),
            (9, 11, false),
            (10, 21, false),
            (12, 12, false),
        ] {
            let mut cursor = Cursor::default();
            cursor.add_range(at(10)..at(20));
            let grant = Grant {
                start: at(start),
                end: at(end),
                ids: end - start,
                node: 0,
                time_ms: 0,
                span: None,
                day: Default::default(),
            };
            let taken = catch_unwind(AssertUnwindSafe(|| cursor.take(grant)));
            assert_eq!(taken.is_ok(), is_allowed, "{start} to {end}");
            assert_eq!(cursor.position(), at(if is_allowed { end } else { 10 }));
        }
    }
}
