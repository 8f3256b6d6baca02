//! What a generator notes at a clean stop, and how the next start goes on from that.

use super::Generator;
use super::cursor::Cursor;
use crate::id::calendar::{date_of, day_number};
use crate::stored::state::Bookmark;
use crate::stored::stop_note::LastUse;

impl Generator {
    pub fn bookmark(&self) -> Option<Bookmark> {
        let (cursor, ceiling) = (self.position(), self.ceiling());
        (cursor < ceiling).then_some(Bookmark { cursor, ceiling })
    }

    /// Only before the generator's first use in this process.
    pub fn go_back_to(&mut self, bookmark: Bookmark) {
        if bookmark.ceiling == self.ceiling() {
            let position = bookmark.cursor.min(bookmark.ceiling);
            (self.cursor, self.inherited) = (Cursor::at(position), position.count);
        }
    }

    pub fn last_use(&self) -> Option<LastUse> {
        let (day, state) = (self.first_unpublished_day?, self.record.states.first()?);
        Some(LastUse {
            incarnation: *state.incarnations.first()?,
            floor_ms: state.floor_ms,
            counts: state.counts.since(day_number(day)),
        })
    }

    /// It may be from any earlier stop, and so of a generator that has been dropped since.
    pub fn merge_last_use(&mut self, used: &LastUse) {
        let mut states = self.record.states.iter_mut();
        let Some(state) = states.find(|it| it.incarnations.contains(&used.incarnation)) else {
            return;
        };
        state.floor_ms = state.floor_ms.max(used.floor_ms);
        state.counts.merge(&used.counts, state.tuning.retain_days);
        let first_day = used.counts.days().next().map_or(0, |entry| entry.0);
        self.note_unpublished(date_of(first_day.into()));
    }
}
