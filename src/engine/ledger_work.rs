//! The work of a turn that concerns the ledger: it takes in what the stores say, and keeps them filled.

use std::time::Duration;

use super::calls::WaitingCalls;
use super::claims::{Claims, Generators, merge_row};
use super::context::Context;
use super::driver::Driver;
use super::names::Walk;
use super::records::Records;
use super::refill::{FileRefill, TableRefill};
use super::right::{Access, Facts, Right};
use super::served::Strings;
use super::settings::Settings;
use super::store::News;

/// The news that one turn takes, and the names that one step of a hand-back looks at.
const STEP: usize = 250;
const MAX_HANDING_BACK: usize = 5000;

/// The parts that a claim passes, which the engine lends for one input.
pub struct Parts<'a> {
    pub settings: &'a Settings,
    pub right: &'a mut Right,
    pub records: &'a mut Records,
    pub strings: &'a mut Strings,
    pub calls: &'a mut WaitingCalls,
    pub claims: &'a mut Claims,
    pub driver: &'a mut dyn Driver,
}

impl Parts<'_> {
    pub fn with_claims<R>(
        &mut self,
        work: impl FnOnce(&mut Claims, &mut WaitingCalls, &mut Generators, &mut Context) -> R,
    ) -> R {
        let mut generators = Generators {
            records: self.records,
            strings: self.strings,
        };
        let mut cx = Context::new(self.settings, self.right, self.driver);
        work(self.claims, self.calls, &mut generators, &mut cx)
    }

    pub fn context(&mut self) -> Context<'_> {
        Context::new(self.settings, self.right, self.driver)
    }
}

#[derive(Default)]
pub struct LedgerWork {
    table_refill: TableRefill,
    file_refill: FileRefill,
    hand_back: Walk,
    /// Whether a replica still has the ranges that it won as a primary, in order to hand them back.
    has_old_ranges: bool,
    /// Whether a row could not be read since the URL was last changed.
    has_missed_row: bool,
}

impl LedgerWork {
    pub fn facts(&self, parts: &mut Parts) -> Facts {
        Facts {
            is_loading: parts.records.loading_from().is_some(),
            has_names: !parts.records.names().is_empty(),
            is_file_incomplete: (self.file_refill).is_incomplete(parts.driver.file().progress()),
            is_table_complete: self.table_refill.is_done(parts.claims),
        }
    }

    pub fn has_read_table(&self) -> bool {
        self.table_refill.has_read()
    }

    /// Decides anew whether this server may issue.
    pub fn settle(&mut self, parts: &mut Parts) {
        let before = parts.right.access();
        if before == Access::Checking && self.table_refill.has_read() {
            let names = parts.records.names();
            let has_row = |index| names.notes(index).token.is_some();
            (parts.right).note_checked(names.has_unknown_generators(has_row), parts.driver);
        }
        let facts = self.facts(parts);
        parts.right.settle(facts, parts.settings, parts.driver);
        if parts.right.access() != before {
            self.table_refill.restart();
        }
    }

    pub fn refill_table(&mut self) {
        self.table_refill.restart();
    }

    pub fn note_new_url(&mut self) {
        self.has_missed_row = false;
    }

    /// For a planned stop or a demotion.
    pub fn start_hand_back(&mut self, claims: &mut Claims) {
        claims.drop_chores();
        claims.hand_back_what_is_under_way();
        self.hand_back.start();
        self.has_old_ranges = true;
    }

    pub fn stop_hand_back(&mut self) {
        self.hand_back.stop();
        self.has_old_ranges = false;
    }

    pub fn is_handing_back(&self, claims: &Claims) -> bool {
        self.hand_back.is_running() || claims.upkeep() > 0
    }

    /// Waits up to `patience` for one item of news, and takes it in; `false` if none has come.
    pub fn wait_for_news(&mut self, patience: Duration, parts: &mut Parts) -> bool {
        let is_table = parts.right.uses_table() && !parts.claims.has_any_in_file();
        let news = parts.context().store_of(is_table).take_news(patience);
        news.map(|news| self.take_in(news, parts)).is_some()
    }

    /// Says whether there is more to do at once.
    pub fn step(&mut self, parts: &mut Parts) -> bool {
        let mut taken = 0;
        while taken < STEP
            && let Some(news) = next_news(parts.driver)
        {
            self.take_in(news, parts);
            taken += 1;
        }
        self.file_refill
            .step(parts.records, parts.right, parts.driver);
        self.settle(parts);
        let has_more = self.step_table_refill(parts) | self.step_hand_back(parts);
        let has_parked = parts.with_claims(Claims::serve_parked);
        if self.table_refill.is_done(parts.claims) {
            self.settle(parts);
        }
        taken == STEP || has_more || has_parked
    }

    pub fn take_in(&mut self, news: News, parts: &mut Parts) {
        match news {
            News::Verdict(verdict) if verdict.name.is_grave() => {
                self.table_refill.note_grave_copied()
            }
            News::Verdict(verdict) => parts.with_claims(|claims, calls, generators, cx| {
                claims.judge(verdict, calls, generators, cx)
            }),
            News::Found(found) => {
                parts.right.note_found(found);
                self.settle(parts);
            }
            News::Left { has_retired } => {
                parts.right.note_left(has_retired && !self.has_missed_row);
                self.settle(parts);
            }
            // A replica learns from its primary, and a server in doubt has no table of its own.
            _ if parts.right.is_replica() || !parts.right.uses_table() => {
                self.has_missed_row = true
            }
            News::Row(grave, row, _) if grave.is_grave() => {
                parts.records.receive_grave(grave, row.record, parts.driver)
            }
            News::Row(name, row, reading) => {
                let merged = parts.with_claims(|_, _, generators, cx| {
                    merge_row(&name, Some(row), generators, cx)
                });
                // A row that cannot be read is refused when its name is used.
                self.has_missed_row |= merged.is_err();
                // An earlier release has left a dropped name in its row, so that is written again.
                let names = parts.records.names();
                let live = names.find(name.parts()).filter(|&it| names.is_live(it));
                if let (Ok(true), Some(reading), Some(index)) = (merged, reading, live) {
                    self.table_refill.note_whole(reading, index);
                }
            }
            News::EndOfReading(reading) => self.table_refill.note_end(reading),
            News::MayLackRecords => self.table_refill.restart(),
            News::MissedChanges => {
                parts.right.end_term();
                self.table_refill.restart();
            }
        }
    }

    fn step_table_refill(&mut self, parts: &mut Parts) -> bool {
        let access = parts.right.access();
        // What the file is about to confirm has to be copied too.
        if !matches!(access, Access::Table(_) | Access::Checking)
            || parts.claims.has_any_in_file()
            || !parts.right.may_replicate()
        {
            return false;
        }
        (self.table_refill).begin_if_due(parts.right.is_filling_table(), parts.driver);
        let Access::Table(table) = access else {
            return false;
        };
        (self.table_refill).copy_some(parts.records.names(), parts.claims)
            || (self.table_refill).copy_graves(table, parts.claims, parts.driver)
    }

    fn step_hand_back(&mut self, parts: &mut Parts) -> bool {
        if !self.has_old_ranges {
            return false;
        }
        if !(self.is_handing_back(parts.claims)
            && parts.right.may_claim()
            && parts.context().is_store_usable())
        {
            self.stop_hand_back();
            parts.claims.drop_chores();
            parts.right.end_term();
        }
        if parts.claims.upkeep() >= MAX_HANDING_BACK {
            return false;
        }
        let names = parts.records.names_mut();
        for index in self.hand_back.step(names.len(), STEP) {
            let generator = names.if_awake(index).map(|entry| &entry.generator);
            if generator.is_some_and(|it| it.has_range() || !it.uncounted().is_empty()) {
                parts.claims.give_all_back(&names.name(index).into());
            }
        }
        self.has_old_ranges && (self.hand_back.is_running() || parts.claims.upkeep() == 0)
    }
}

fn next_news(driver: &mut dyn Driver) -> Option<News> {
    let of_file = driver.file().take_news(Duration::ZERO);
    of_file.or_else(|| driver.table()?.take_news(Duration::ZERO))
}
