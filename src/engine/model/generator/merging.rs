//! Merging a record into a generator, and deciding whether the cursor may keep its ranges afterwards.

use super::{Generator, MAX_LEAD_MS};
use crate::engine::model::row_version::RowVersion;
use crate::stored::counts::Counts;
use crate::stored::record::{Origin, Record};
use crate::stored::state::Position;

impl Generator {
    /// Merges a record that this process has written to the ledger, and gives the record as it was before.
    pub fn receive_won(
        &mut self,
        record: &Record,
        row_version: Option<RowVersion>,
        now_ms: i64,
    ) -> Record {
        let before = self.merge_won(record, row_version, now_ms);
        self.follow_record();
        before
    }

    /// [`Self::receive_won`] for a write that has reserved a range. The cursor waits at the range's `start` for
    /// [`Self::add_range`]. Otherwise a cursor with no range would move to the new high-water mark, and skip the whole
    /// range.
    pub fn receive_won_range(
        &mut self,
        record: &Record,
        row_version: Option<RowVersion>,
        start: Position,
        now_ms: i64,
    ) -> Record {
        let before = self.merge_won(record, row_version, now_ms);
        if !record.is_same_generator(&self.record) {
            self.follow_record();
        } else if !before.is_same_generator(&self.record) {
            self.stand_at(start);
        } else if !self.has_range() {
            self.stand_at(start.max(self.position()));
        }
        before
    }

    fn merge_won(
        &mut self,
        record: &Record,
        row_version: Option<RowVersion>,
        now_ms: i64,
    ) -> Record {
        let before = self.merge(record.clone(), Origin::Row, now_ms);
        self.notes.row_version = row_version.or(self.notes.row_version);
        before
    }

    /// Merges the generator's row of the SQL ledger, and gives the record as it was before.
    pub fn merge_ledger_row(
        &mut self,
        record: Record,
        row_version: RowVersion,
        now_ms: i64,
    ) -> Record {
        let before = self.merge(record, Origin::Row, now_ms);
        self.notes.row_version = Some(row_version);
        // This server keeps its ranges after another primary's reservation. After an ADVANCE or an ALTER it gives them
        // up, since they may lie below the target or no longer fit the definition.
        if let (Ok(old), Ok(new)) = (before.sole(), self.record.sole())
            && (old.revision < new.revision || old.definition != new.definition)
        {
            self.start_afresh();
        }
        self.follow_record();
        before
    }

    pub fn forget_row(&mut self) {
        self.notes.row_version = None;
    }

    /// Merges a record from anywhere but the ledger. Says whether the record has changed.
    pub fn merge_arrival(&mut self, record: Record, origin: Origin, now_ms: i64) -> bool {
        let before = self.merge(record, origin, now_ms);
        // This server may have been the primary, and have sent its counts in a ledger write whose outcome it never
        // learned. The new primary's totals may include those counts, so keeping them could count IDs twice.
        let old_counts = before.states.first().map(|state| &state.counts);
        if origin == Origin::Primary && old_counts != self.state().map(|state| &state.counts) {
            self.uncounted = Counts::default();
        }
        if !self.record.has_same_high_water_marks(&before) {
            self.start_afresh();
            if origin == Origin::Client {
                self.restart_above_high_water();
            }
        }
        self.follow_record();
        self.record != before
    }

    /// Gives up the ranges and any released IDs, because another server may have issued from anywhere below the
    /// high-water mark.
    pub fn restart_above_high_water(&mut self) {
        self.withdraw_release();
        self.forget_ranges();
    }

    pub fn withdraw_release(&mut self) {
        self.record.withdraw_releases();
        self.follow_record();
    }

    /// Gives the record as it was before.
    fn merge(&mut self, arrived: Record, origin: Origin, now_ms: i64) -> Record {
        let before = self.record.clone();
        let was_stuck = self.reached_ms() > now_ms + MAX_LEAD_MS;
        self.record.merge_by_origin(arrived, origin);
        if self.record == before {
            return before;
        }
        if !before.is_same_generator(&self.record) {
            self.start_afresh();
            self.notes.earlier_high_water = None;
            let is_dropped = |old| self.record.tombstones.contains(&old);
            // The counts of a dropped generator go with it. A REWIND drops the incarnation too, but keeps the daily
            // counts.
            if before.incarnations().all(is_dropped) && !self.record.is_rewound_since(&before) {
                self.uncounted = Counts::default();
            }
        } else if let Ok(old) = before.sole()
            && old.high_water.period != self.record.high_water().period
            && self.notes.row_version.is_some()
            && !was_stuck
        {
            self.notes.earlier_high_water = Some(Box::new((old.high_water, old.span)));
        }
        before
    }
}
