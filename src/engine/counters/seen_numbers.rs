//! Numbers that have been seen in listed keys, and that have yet to be written to their records as remembered numbers.
//!
//! A number waits here for a short delay. So a key that is set very often costs one write for each delay. A key that
//! gets its expiry from a second command, as with Django's MSET and EXPIRE, costs no write at all.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::misuse::{ByPattern, add_to_pattern};
use crate::engine::catalog::names::{Names, Totals};
use crate::engine::catalog::records::Records;
use crate::engine::context::Context;
use crate::stored::name::Name;

const DELAY: Duration = Duration::from_millis(200);
pub const MAX_REMEMBERED: usize = 1_000_000;
/// Remembered keys take at most one part in so many of `maxmemory`.
const MEMORY_SHARE: usize = 10;
/// How long `maxmemory` is cached. Asking the server for it costs far more than remembering a key.
const MEMORY_LIMIT_LIFE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct SeenNumbers {
    highest: BTreeMap<Name, i64>,
    /// Each name with the end of its delay, the earliest first.
    queue: VecDeque<(Duration, Name)>,
    bytes: usize,
    memory_limit: Option<usize>,
    memory_limit_expires_at: Duration,
    /// How many numbers were not remembered, because a limit had been reached.
    pub left_out: ByPattern,
}

impl SeenNumbers {
    /// The key's remembered number, including a number that is still waiting here.
    pub fn remembered(&self, name: &Name, names: &Names) -> Option<i64> {
        names.summary_of(name).remembered.max(self.unwritten(name))
    }

    pub fn unwritten(&self, name: &Name) -> Option<i64> {
        self.highest.get(name).copied()
    }

    /// The listed key holds this number, or is about to.
    pub fn note(&mut self, name: &Name, number: i64, records: &mut Records, cx: &mut Context) {
        if !needs_remembering(name, number, records, cx) {
            return;
        }
        if let Some(highest) = self.highest.get_mut(name) {
            *highest = number.max(*highest);
        } else if self.admit(name, records.names(), cx) {
            if self.queue.is_empty() {
                cx.driver.ask_for_turn();
            }
            self.highest.insert(name.clone(), number);
            self.queue.push_back((cx.now.steady + DELAY, name.clone()));
            self.bytes += Totals::bytes_to_remember(name.parts().1);
        }
    }

    /// Whether the key may get a remembered number. If a limit prevents that, the key is counted in `left_out`.
    pub fn admit(&mut self, name: &Name, names: &Names, cx: &mut Context) -> bool {
        let is_admitted = names.summary_of(name).is_in_use() || self.has_room(names, cx);
        if !is_admitted {
            add_to_pattern(&mut self.left_out, name.parts().1, &cx.settings.listed);
        }
        is_admitted
    }

    pub fn has_room(&mut self, names: &Names, cx: &mut Context) -> bool {
        if cx.now.steady >= self.memory_limit_expires_at {
            self.memory_limit = cx.driver.memory_limit();
            self.memory_limit_expires_at = cx.now.steady + MEMORY_LIMIT_LIFE;
        }
        let totals = names.totals();
        let bytes = totals.remembered_bytes + self.bytes;
        totals.remembered + self.highest.len() < MAX_REMEMBERED
            && self.memory_limit.is_none_or(|it| bytes < it / MEMORY_SHARE)
    }

    /// When the next delay ends.
    pub fn next_due(&self) -> Option<Duration> {
        self.queue.front().map(|first| first.0)
    }

    /// The next number whose delay ends by `time`.
    pub fn take_due(&mut self, time: Duration) -> Option<(Name, i64)> {
        while self.next_due()? <= time {
            let (_, name) = self.queue.pop_front()?;
            if self.queue.is_empty() {
                self.queue.shrink_to_fit();
            }
            if let Some(number) = self.forget(&name) {
                return Some((name, number));
            }
        }
        None
    }

    pub fn forget(&mut self, name: &Name) -> Option<i64> {
        let number = self.highest.remove(name)?;
        self.bytes -= Totals::bytes_to_remember(name.parts().1);
        Some(number)
    }
}

/// Whether the key's record has to be raised, so that the key's next increment starts above `number`.
pub fn needs_remembering(name: &Name, number: i64, records: &mut Records, cx: &Context) -> bool {
    let known = records.names().summary_of(name);
    if number <= known.remembered.unwrap_or(0) || records.names().check_name(name.parts()).is_err()
    {
        return false;
    }
    if !known.is_live() {
        return true;
    }
    let last = records.find(name, cx).and_then(|it| it.last_number());
    last.is_some_and(|last| number > last)
}
