//! Drives the background work on the ledger: handles the stores' events, and gives the stores the records that they
//! lack.

use std::time::Duration;

use super::key_search::KeySearch;
use super::refill::{FileRefill, TableRefill};
use super::release::Release;
use super::resume::Resume;
use crate::engine::authority::{Access, AuthorityInputs};
use crate::engine::context::Context;
use crate::engine::dataset::Dataset;
use crate::engine::issue::writes::{BackgroundWrite, LedgerWrites};
use crate::engine::ports::store::{Awaited, ReadingNumber, Row, StoreEvent};
use crate::id::error::Cause;
use crate::stored::name::Name;

/// How many store events one step handles.
const STEP: usize = 250;
/// Limits the background updates that a client's ledger write can have to wait behind.
const MAX_UPDATES_UNDER_WAY: usize = 250;

#[derive(Default)]
pub struct LedgerWork {
    pub writes: LedgerWrites,
    pub resume: Resume,
    pub release: Release,
    pub key_search: KeySearch,
    table_refill: TableRefill,
    file_refill: FileRefill,
}

impl LedgerWork {
    pub fn of(writes: LedgerWrites) -> Self {
        Self {
            writes,
            ..Self::default()
        }
    }

    /// Whether this is a primary that has yet to read its table, which may know more than it does.
    pub fn has_unread_table(&self, cx: &Context) -> bool {
        !cx.authority.is_replica() && cx.authority.uses_table() && !self.table_refill.has_read()
    }

    /// Whether the ledger still lacks records that this server has.
    pub fn is_refilling(&self, cx: &mut Context) -> bool {
        match cx.authority.access() {
            Access::Table(_) | Access::Checking => {
                !self.is_table_complete() || cx.authority.is_filling_table() || !cx.is_break_over()
            }
            _ => {
                !cx.authority.has_url()
                    && cx.authority.is_file_incomplete(cx.driver.file().progress())
            }
        }
    }

    pub fn authority_inputs(&self, data: &Dataset) -> AuthorityInputs {
        let names = data.records.names();
        AuthorityInputs {
            is_loading: data.records.loading_from().is_some(),
            has_names: !names.is_empty(),
            has_generators: names.totals().generators > 0,
            losses_fixed: self.file_refill.losses_fixed(),
            is_table_complete: self.is_table_complete(),
        }
    }

    /// Decides again whether this server may issue IDs.
    pub fn review_authority(&mut self, data: &Dataset, cx: &mut Context) {
        let before = cx.authority.access();
        let names = data.records.names();
        if before == Access::Checking && self.table_refill.has_read() {
            let has_row = |index| names.notes(index).row_version.is_some();
            let has_unknown = names.has_unknown_generators(has_row);
            cx.authority.note_checked(has_unknown, cx.driver);
        }
        cx.authority
            .update_access(self.authority_inputs(data), cx.settings, cx.driver);
        if cx.authority.access() != before {
            self.table_refill.restart();
        }
    }

    /// Like [`Self::review_authority`], and then waits for the file to sync. Returns whether it has synced within
    /// `timeout`.
    pub fn review_authority_and_sync(
        &mut self,
        timeout: Duration,
        data: &Dataset,
        cx: &mut Context,
    ) -> bool {
        self.review_authority(data, cx);
        cx.driver.file().sync(timeout)
    }

    pub fn refill_table(&mut self) {
        self.table_refill.restart();
    }

    pub fn wait_for_old_primary(&mut self, cx: &Context) {
        self.table_refill.wait_for_old_primary(cx.now.steady);
    }

    /// The time at which [`Self::step`] has something to do, even if no store has an event.
    pub fn next_step(&self) -> Option<Duration> {
        self.table_refill.next_step()
    }

    /// Whether the table has yet to get records that have changed without a ledger write, such as remembered numbers.
    pub fn has_updates(&self, data: &Dataset, cx: &Context) -> bool {
        cx.authority.table().is_some()
            && (data.records.has_unsent() || self.writes.updates_left() > 0)
    }

    /// Returns the time of the next step.
    pub fn search_keys(&mut self, data: &mut Dataset, cx: &mut Context) -> Option<Duration> {
        let lacks_records = self.key_search.is_running()
            && (self.has_updates(data, cx)
                || self.is_refilling(cx)
                || cx.authority.access() == Access::Pending);
        self.key_search.step(lacks_records, data, cx)
    }

    pub fn start_release(&mut self, data: &Dataset, cx: &Context) {
        let names = data.records.names();
        self.release.start(names, &mut self.writes, cx.authority);
    }

    /// For a demotion or a shutdown.
    pub fn refuse_waiting_calls(&mut self, cx: &mut Context) {
        let error = Cause::Replicas.error(
            "this server became a replica, or began to shut down, while the call waited. Try again on the current \
             primary",
        );
        while let Some((id, _)) = self.writes.calls.oldest() {
            self.writes.calls.reply(id, Err(error.clone()));
        }
        self.resume.end(&Err(error), cx);
        self.writes.unblock_answered(cx);
    }

    /// Does what is due. Returns whether there is more to do at once.
    pub fn step(&mut self, awaited: Awaited, data: &mut Dataset, cx: &mut Context) -> bool {
        let mut taken = 0;
        while taken < STEP
            && let Some(store_event) = next_event(awaited, cx)
        {
            self.handle_event(store_event, data, cx);
            taken += 1;
        }
        let mut has_more = taken == STEP;
        self.file_refill.step(&mut data.records, cx.driver);
        self.review_authority(data, cx);
        let names = data.records.names_mut();
        has_more |= self.table_refill.step(names, &mut self.writes, cx);
        has_more |= self.release.step(names, &mut self.writes, cx);
        self.add_updates(data, cx);
        has_more |= self.writes.run_parked(data, cx);
        let is_table_complete = self.is_table_complete();
        if is_table_complete {
            self.review_authority(data, cx);
        }
        if self
            .resume
            .step(is_table_complete, &self.key_search, data, cx)
        {
            self.table_refill.restart();
            data.strings.start_walk();
            self.review_authority(data, cx);
            has_more = true;
        }
        self.table_refill.update_presence(&self.writes, cx);
        self.writes.submit(cx);
        has_more || self.resume.is_skipping()
    }

    /// Stops the whole server until a store has an event, and handles the event. Returns `false` if none has come
    /// within `timeout`.
    pub fn wait_for_event(
        &mut self,
        awaited: Awaited,
        timeout: Duration,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> bool {
        let store = if self.writes.has_any_in_file() {
            cx.driver.file()
        } else {
            cx.store()
        };
        let store_event = store.take_event(awaited, timeout);
        cx.read_clock();
        store_event
            .map(|store_event| self.handle_event(store_event, data, cx))
            .is_some()
    }

    /// Queues the changed records for the table. A server that has no table just empties the list, because it gives its
    /// next table every record anyway.
    fn add_updates(&mut self, data: &mut Dataset, cx: &Context) {
        for _ in self.writes.updates_left()..MAX_UPDATES_UNDER_WAY {
            let Some(index) = data.records.take_unsent() else {
                return;
            };
            if cx.authority.table().is_some() {
                let name = data.records.names().name(index).into();
                self.writes
                    .add_background_write(&name, BackgroundWrite::Update);
            }
        }
    }

    fn is_table_complete(&self) -> bool {
        self.table_refill.is_done(&self.writes)
    }

    fn handle_event(&mut self, store_event: StoreEvent, data: &mut Dataset, cx: &mut Context) {
        match store_event {
            StoreEvent::Outcome(outcome) if outcome.name.is_hashed_tombstone() => {
                self.table_refill.note_hashed_tombstone_copied()
            }
            StoreEvent::Outcome(outcome) => self.writes.handle_outcome(outcome, data, cx),
            StoreEvent::Found(found, site) => {
                cx.authority.note_found(found, site);
                self.review_authority(data, cx);
            }
            StoreEvent::Move(progress) => {
                cx.authority.note_move(progress, cx.driver);
                self.review_authority(data, cx);
            }
            StoreEvent::MayLackRecords(number) => self.table_refill.note_break(number),
            // A replica learns from its primary, and a server in doubt has no table of its own.
            _ if cx.authority.is_replica() || !cx.authority.uses_table() => {}
            StoreEvent::Row(hashed_tombstone, row, _) if hashed_tombstone.is_hashed_tombstone() => {
                data.records
                    .receive_hashed_tombstone(hashed_tombstone, row.record, cx.driver)
            }
            StoreEvent::Row(name, row, reading) => self.take_row(&name, row, reading, data, cx),
            StoreEvent::EndOfReading(reading) => self.table_refill.note_end(reading),
            StoreEvent::MissedChanges => {
                cx.authority.end_reserve_generation();
                self.table_refill.restart();
            }
        }
    }

    fn take_row(
        &mut self,
        name: &Name,
        row: Row,
        reading: Option<ReadingNumber>,
        data: &mut Dataset,
        cx: &mut Context,
    ) {
        // A damaged row is skipped here. A call on its generator gets the error.
        let Ok(has_everything) = data.merge_row(name, Some(row), cx) else {
            return;
        };
        let names = data.records.names();
        // Older versions of idgen left a dropped generator's name in its row. Such a row does not count as complete, so
        // it is written again, as a hashed tombstone.
        if let Some(index) = names.find(name.parts())
            && let Some(reading) = reading
            && has_everything
            && names.summary(index).is_in_use()
        {
            self.table_refill.note_complete(reading, index);
        }
    }
}

fn next_event(awaited: Awaited, cx: &mut Context) -> Option<StoreEvent> {
    let of_file = cx.driver.file().take_event(awaited, Duration::ZERO);
    of_file.or_else(|| cx.driver.table()?.take_event(awaited, Duration::ZERO))
}
