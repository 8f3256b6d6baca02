//! Finds what the ledger has to know although no client has asked for an ID: the numbers in listed keys, and generators
//! that a command such as RENAME has moved to another key.
//!
//! The host reports each key that a command may have written. A walk over the whole keyspace finds the others.

use std::time::Duration;

use crate::engine::context::{Context, WALK_PAUSE};
use crate::engine::counters::needs_remembering;
use crate::engine::dataset::Dataset;
use crate::engine::model::key::KeySummary;
use crate::engine::ports::store::{Ticket, Urgency};
use crate::stored::name::Name;
use crate::stored::persistent_state::ListedKeys;

/// One step of the walk takes about `STEP_TIME`. The walk then rests `REST_FACTOR` times as long as the step took, so
/// it uses a tenth of the server's time at most.
const STEP_TIME: Duration = Duration::from_millis(1);
const REST_FACTOR: u32 = 9;
const SAVING_POLL: Duration = Duration::from_millis(20);
/// Time stands still during a step in the simulation, so only this limit ends a step there. It is low in tests, so that
/// faults can come in the middle of a walk.
const MAX_PAGES_IN_STEP: usize = if cfg!(test) { 5 } else { 100 };
/// How many seen numbers one step writes.
const WRITE_STEP: usize = 250;
/// The search pauses while the file has this many writes to sync, so that it cannot outrun the disk.
const MAX_UNSYNCED: u64 = 5000;

#[derive(Default)]
pub struct KeySearch {
    stage: SearchStage,
    /// Whether a walk has to begin. A running walk does not count, because keys that it has passed may have changed.
    is_wanted: bool,
    /// The patterns that were new when the walk began. Their keys are remembered even if they expire.
    new_patterns: ListedKeys,
    rests_until: Duration,
    /// Rises with each page of keys, so that a waiting IDGEN.RESUME can see that the walk is making progress.
    progress: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum SearchStage {
    #[default]
    Idle,
    Walking,
    /// The walk has seen every key, and waits until the ledger has what it found. The ticket is the walk's last write
    /// to the file.
    Saving(Ticket),
}

impl KeySearch {
    /// Makes sure that every key is looked at after this call.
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

    /// Does what is due, and returns the time of the next step. `lacks_records` says that the ledger has yet to get
    /// some of this server's records.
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
            // No timer is needed: the file's thread wakes the event loop when it has synced.
            cx.driver.file().submit(Urgency::Awaited);
            return None;
        }
        write_seen_numbers(cx.now.steady, WRITE_STEP, data, cx);
        let listed = &cx.settings.listed;
        let is_listed =
            |word: &Vec<u8>| listed.prefixes.contains(word) || listed.patterns.contains(word);
        // Some keys may have been left out for lack of memory. If their pattern is still listed, they get another walk
        // once there is room.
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
                cx.driver.file().submit(Urgency::Awaited);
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
            // A key that expires is usually a cache entry, and is not remembered. But under a new pattern, it may be a
            // daily counter that has been counting without idgen.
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

/// Looks at a key that a command may have written.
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

/// Writes up to `limit` of the seen numbers that are due by `time`. Returns whether there may be more.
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

/// Merges the generator in the key into the record of the key's name. `key_state` does that as a side effect.
fn take_moved_generator(name: &Name, data: &mut Dataset, cx: &mut Context) {
    // The key may be too long for a generator. The first call on that key gets the error.
    let (Ok(_) | Err(_)) = data.records.key_state(name, cx);
}
