//! The work that concerns the ledger: it takes in what the stores say, and keeps them filled.

use std::time::Duration;

use super::hand_back::HandBack;
use super::key_search::KeySearch;
use super::refill::{FileRefill, TableRefill};
use super::resume::Resume;
use crate::engine::authority::{Access, AuthorityInputs};
use crate::engine::context::Context;
use crate::engine::dataset::Dataset;
use crate::engine::issue::claims::{Chore, Claims};
use crate::engine::ports::store::{Awaited, News, ReadingNumber, Row};
use crate::id::error::Cause;
use crate::stored::name::Name;

/// The news that one step takes.
const STEP: usize = 250;
/// A client's claim waits behind no more updates than this.
const MAX_UPDATES_UNDER_WAY: usize = 250;

#[derive(Default)]
pub struct LedgerWork {
    pub claims: Claims,
    pub resume: Resume,
    pub hand_back: HandBack,
    pub key_search: KeySearch,
    table_refill: TableRefill,
    file_refill: FileRefill,
}

impl LedgerWork {
    pub fn of(claims: Claims) -> Self {
        Self {
            claims,
            ..Self::default()
        }
    }

    /// Whether this is a primary that has yet to read its table, which may know more than it does.
    pub fn has_unread_table(&self, cx: &Context) -> bool {
        !cx.right.is_replica() && cx.right.uses_table() && !self.table_refill.has_read()
    }

    /// Whether the ledger still lacks records that this server has.
    pub fn is_refilling(&self, cx: &mut Context) -> bool {
        match cx.right.access() {
            Access::Table(_) | Access::Checking => {
                !self.is_table_complete() || cx.right.is_filling_table() || !cx.may_reserve()
            }
            _ => !cx.right.has_url() && cx.right.is_file_incomplete(cx.driver.file().progress()),
        }
    }

    pub fn facts(&self, data: &Dataset) -> AuthorityInputs {
        let names = data.records.names();
        AuthorityInputs {
            is_loading: data.records.loading_from().is_some(),
            has_names: !names.is_empty(),
            has_generators: names.totals().generators > 0,
            losses_mended: self.file_refill.losses_mended(),
            is_table_complete: self.is_table_complete(),
        }
    }

    /// Decides anew whether this server may issue.
    pub fn settle(&mut self, data: &Dataset, cx: &mut Context) {
        let before = cx.right.access();
        let names = data.records.names();
        if before == Access::Checking && self.table_refill.has_read() {
            let has_row = |index| names.notes(index).token.is_some();
            let has_unknown = names.has_unknown_generators(has_row);
            cx.right.note_checked(has_unknown, cx.driver);
        }
        cx.right.settle(self.facts(data), cx.settings, cx.driver);
        if cx.right.access() != before {
            self.table_refill.restart();
        }
    }

    /// The same, and waits for the file to have that. Says whether it has.
    pub fn settle_and_sync(
        &mut self,
        patience: Duration,
        data: &Dataset,
        cx: &mut Context,
    ) -> bool {
        self.settle(data, cx);
        cx.driver.file().sync(patience)
    }

    pub fn refill_table(&mut self) {
        self.table_refill.restart();
    }

    pub fn wait_for_old_primary(&mut self, cx: &Context) {
        self.table_refill.wait_for_old_primary(cx.now.steady);
    }

    /// When [`Self::step`] has something to do, even if no store has news.
    pub fn next_step(&self) -> Option<Duration> {
        self.table_refill.next_step()
    }

    /// Whether the table has yet to get records that have changed outside of a claim.
    pub fn has_updates(&self, data: &Dataset, cx: &Context) -> bool {
        cx.right.table().is_some() && (data.records.has_unsent() || self.claims.updates_left() > 0)
    }

    /// Says when to come again.
    pub fn search_keys(&mut self, data: &mut Dataset, cx: &mut Context) -> Option<Duration> {
        let lacks_records = self.key_search.is_running()
            && (self.has_updates(data, cx)
                || self.is_refilling(cx)
                || cx.right.access() == Access::Pending);
        self.key_search.step(lacks_records, data, cx)
    }

    pub fn start_hand_back(&mut self, data: &Dataset, cx: &Context) {
        let names = data.records.names();
        self.hand_back.start(names, &mut self.claims, cx.right);
    }

    /// For a demotion or a stop.
    pub fn refuse_waiting_calls(&mut self, cx: &mut Context) {
        let error = Cause::Replicas
            .error("not confirmed: this server's role has changed; retry on the primary");
        while let Some((id, _)) = self.claims.calls.oldest() {
            self.claims.calls.reply(id, Err(error.clone()));
        }
        self.resume.end(&Err(error), cx);
        self.claims.release_replies(cx);
    }

    /// Does what is due, and says whether there is more to do at once.
    pub fn step(&mut self, awaited: Awaited, data: &mut Dataset, cx: &mut Context) -> bool {
        let mut taken = 0;
        while taken < STEP
            && let Some(news) = next_news(awaited, cx)
        {
            self.take_in(news, data, cx);
            taken += 1;
        }
        let mut has_more = taken == STEP;
        self.file_refill.step(&mut data.records, cx.driver);
        self.settle(data, cx);
        let names = data.records.names_mut();
        has_more |= self.table_refill.step(names, &mut self.claims, cx);
        has_more |= self.hand_back.step(names, &mut self.claims, cx);
        self.add_updates(data, cx);
        has_more |= self.claims.serve_parked(data, cx);
        let is_table_complete = self.is_table_complete();
        if is_table_complete {
            self.settle(data, cx);
        }
        if self
            .resume
            .step(is_table_complete, &self.key_search, data, cx)
        {
            self.table_refill.restart();
            data.strings.start_walk();
            self.settle(data, cx);
            has_more = true;
        }
        self.table_refill.tell_others(&self.claims, cx);
        self.claims.submit(cx);
        has_more || self.resume.is_skipping()
    }

    /// Stops the server for up to `patience`, until a store has news, and takes that in; `false` if none has come.
    pub fn wait_for_news(
        &mut self,
        awaited: Awaited,
        patience: Duration,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> bool {
        let is_table = cx.right.uses_table() && !self.claims.has_any_in_file();
        let news = cx.store_of(is_table).take_news(awaited, patience);
        cx.read_clock();
        news.map(|news| self.take_in(news, data, cx)).is_some()
    }

    /// A server that has no table now fills its next one with every record, so it needs no updates.
    fn add_updates(&mut self, data: &mut Dataset, cx: &Context) {
        for _ in self.claims.updates_left()..MAX_UPDATES_UNDER_WAY {
            let Some(index) = data.records.take_unsent() else {
                return;
            };
            if cx.right.table().is_some() {
                let name = data.records.names().name(index).into();
                self.claims.add_chore(&name, Chore::Update);
            }
        }
    }

    fn is_table_complete(&self) -> bool {
        self.table_refill.is_done(&self.claims)
    }

    fn take_in(&mut self, news: News, data: &mut Dataset, cx: &mut Context) {
        match news {
            News::Verdict(verdict) if verdict.name.is_grave() => {
                self.table_refill.note_grave_copied()
            }
            News::Verdict(verdict) => self.claims.judge(verdict, data, cx),
            News::Found(found, site) => {
                cx.right.note_found(found, site);
                self.settle(data, cx);
            }
            News::Move(progress) => {
                cx.right.note_move(progress, cx.driver);
                self.settle(data, cx);
            }
            News::MayLackRecords(number) => self.table_refill.note_break(number),
            // A replica learns from its primary, and a server in doubt has no table of its own.
            _ if cx.right.is_replica() || !cx.right.uses_table() => {}
            News::Row(grave, row, _) if grave.is_grave() => {
                data.records.receive_grave(grave, row.record, cx.driver)
            }
            News::Row(name, row, reading) => self.take_row(&name, row, reading, data, cx),
            News::EndOfReading(reading) => self.table_refill.note_end(reading),
            News::MissedChanges => {
                cx.right.end_term();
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
        // A row that cannot be read is refused when its name is used.
        let Ok(has_everything) = data.merge_row(name, Some(row), cx) else {
            return;
        };
        let names = data.records.names();
        // An earlier release has left a dropped name in its row, so such a row is written again.
        if let Some(index) = names.find(name.parts())
            && let Some(reading) = reading
            && has_everything
            && names.summary(index).is_in_use()
        {
            self.table_refill.note_whole(reading, index);
        }
    }
}

fn next_news(awaited: Awaited, cx: &mut Context) -> Option<News> {
    let of_file = cx.driver.file().take_news(awaited, Duration::ZERO);
    of_file.or_else(|| cx.driver.table()?.take_news(awaited, Duration::ZERO))
}
