//! Brings to the ledger what lies in keys although no client has called for an ID: the numbers in listed keys, and
//! generators that have moved to another name.
//!
//! The host reports each key that a command may have written. A walk over the whole keyspace finds the others.

use std::time::Duration;

use crate::engine::context::{Context, WALK_PAUSE};
use crate::engine::counters::needs_remembering;
use crate::engine::dataset::Dataset;
use crate::engine::model::key::KeySummary;
use crate::engine::ports::store::Ticket;
use crate::stored::name::Name;
use crate::stored::persistent_state::ListedKeys;

/// One step of the walk takes about this long, and then rests for so many times as long as it has taken.
const STEP_TIME: Duration = Duration::from_millis(1);
const REST_FACTOR: u32 = 9;
const SAVING_POLL: Duration = Duration::from_millis(20);
/// No time passes during a step of the simulation, whose faults have to come between the steps of a walk too.
const MAX_PAGES_IN_STEP: usize = if cfg!(test) { 5 } else { 100 };
/// The sighted numbers that one step writes.
const WRITE_STEP: usize = 250;
/// It goes no faster than the file takes the records.
const MAX_UNSYNCED: u64 = 5000;

#[derive(Default)]
pub struct KeySearch {
    stage: SearchStage,
    /// Whether another walk has to follow, because keys that the present one has passed may have changed.
    is_wanted: bool,
    /// The patterns that were new when the walk began. Their keys are remembered even if they expire.
    new_patterns: ListedKeys,
    rests_until: Duration,
    /// Rises while a walk gets on.
    progress: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum SearchStage {
    #[default]
    Idle,
    Walking,
    /// It has seen every key, and waits until the ledger has them, up to this write of the file.
    Saving(Ticket),
}

impl KeySearch {
    /// Every key will be looked at.
    pub fn ask_for_walk(&mut self) {
        self.is_wanted = true;
    }

    pub fn stop(&mut self) {
        self.stage = SearchStage::Idle;
        self.is_wanted = false;
    }

    /// Whether some keys have not been looked at.
    pub fn is_walking(&self) -> bool {
        self.is_wanted || self.stage == SearchStage::Walking
    }

    /// Whether some keys have not been looked at, or have not reached the ledger.
    pub fn is_running(&self) -> bool {
        self.is_wanted || self.stage != SearchStage::Idle
    }

    pub fn progress(&self) -> u64 {
        self.progress
    }

    /// Does what is due, and says when to come again. The ledger `lacks_records` until the table has them all.
    pub fn step(
        &mut self,
        lacks_records: bool,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> Option<Duration> {
        if !cx.authority.may_replicate() {
            return None;
        }
        let file = cx.driver.file().progress();
        if file.queued - file.synced >= MAX_UNSYNCED {
            // The file's progress causes the next turn.
            cx.driver.file().submit(true);
            return None;
        }
        write_seen_numbers(cx.now.steady, WRITE_STEP, data, cx);
        let listed = &cx.settings.listed;
        let is_listed =
            |word: &Vec<u8>| listed.prefixes.contains(word) || listed.patterns.contains(word);
        data.seen_numbers.left_out.retain(|word, _| is_listed(word));
        if !data.seen_numbers.left_out.is_empty() && !self.is_walking() {
            self.is_wanted = data.seen_numbers.has_room(data.records.names(), cx);
        }
        if self.is_walking() && cx.now.steady >= self.rests_until {
            self.walk(data, cx);
        }
        if let SearchStage::Saving(last_write) = self.stage
            && !self.is_wanted
            && file.synced >= last_write
            && !(lacks_records || data.records.has_unsent())
        {
            self.stage = SearchStage::Idle;
            if data.seen_numbers.left_out.is_empty() {
                cx.authority.note_keys_remembered(&self.new_patterns);
            }
        }
        let next_write = data
            .seen_numbers
            .next_due()
            .map(|due| due.max(cx.now.steady + WALK_PAUSE));
        let next_walk = match self.stage {
            _ if self.is_walking() => Some(self.rests_until.max(cx.now.steady + WALK_PAUSE)),
            SearchStage::Saving(_) => Some(cx.now.steady + SAVING_POLL),
            _ => None,
        };
        next_write.into_iter().chain(next_walk).min()
    }

    fn walk(&mut self, data: &mut Dataset, cx: &mut Context) {
        if self.stage != SearchStage::Walking {
            self.stage = SearchStage::Walking;
            self.is_wanted = false;
            self.new_patterns = cx.authority.newly_listed().clone();
            data.seen_numbers.left_out.clear();
            cx.driver.restart_key_walk();
        }
        cx.read_clock();
        let began = cx.now.steady;
        for _ in 0..MAX_PAGES_IN_STEP {
            let page = cx.driver.walk_keys(&cx.settings.listed);
            for (name, key_summary) in page.keys {
                self.take_found(&name, key_summary, data, cx);
            }
            self.progress += 1;
            cx.read_clock();
            if page.is_last {
                self.stage = SearchStage::Saving(cx.driver.file().progress().queued);
                cx.driver.file().submit(true);
            }
            if page.is_last || cx.now.steady - began >= STEP_TIME {
                break;
            }
        }
        self.rests_until = cx.now.steady + (cx.now.steady - began) * REST_FACTOR;
    }

    fn take_found(
        &self,
        name: &Name,
        key_summary: KeySummary,
        data: &mut Dataset,
        cx: &mut Context,
    ) {
        match key_summary {
            // A key that expires may be a daily counter that has been counting without idgen until now.
            KeySummary::Number { number, expires } => {
                if (!expires || self.new_patterns.contains(name.parts().1))
                    && needs_remembering(name, number, &mut data.records, cx)
                    && data.seen_numbers.admit(name, data.records.names(), cx)
                {
                    data.records.remember(name, number, cx);
                }
            }
            KeySummary::MovedGenerator => take_moved_generator(name, data, cx),
            KeySummary::Other => {}
        }
    }
}

/// A command may have written this key.
pub fn look_at(name: &Name, data: &mut Dataset, cx: &mut Context) {
    let is_counter = data.records.names().summary_of(name).is_live();
    match cx.driver.key_summary(name) {
        KeySummary::Number { number, expires }
            if cx.is_listed(name) && (is_counter || !expires) =>
        {
            data.seen_numbers.note(name, number, &mut data.records, cx)
        }
        KeySummary::MovedGenerator => take_moved_generator(name, data, cx),
        _ => {}
    }
}

/// Writes up to `limit` sighted numbers whose rest ends by `time`. Says whether there may be more.
pub fn write_seen_numbers(
    time: Duration,
    limit: usize,
    data: &mut Dataset,
    cx: &mut Context,
) -> bool {
    for _ in 0..limit {
        let Some((name, number)) = data.seen_numbers.take_due(time) else {
            return false;
        };
        let expires = matches!(
            cx.driver.key_summary(&name),
            KeySummary::Number { expires: true, .. }
        );
        if !expires || data.records.names().summary_of(&name).is_live() {
            data.records.remember(&name, number, cx);
        }
    }
    true
}

/// A look at the key's state merges its generator into the name's record.
fn take_moved_generator(name: &Name, data: &mut Dataset, cx: &mut Context) {
    // The name may be too long for a generator, and its first call says so.
    let (Ok(_) | Err(_)) = data.records.key_state(name, cx);
}
