//! Writes the counts of busy generators to the ledger, and releases the unused IDs of idle generators. It takes the
//! oldest first, and only a few at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use crate::engine::authority::Authority;
use crate::engine::catalog::names::{DecodedName, NameIndex, Names, Tick};
use crate::engine::context::Context;
use crate::engine::issue::writes::{BackgroundWrite, LedgerWrites};
use crate::stored::name::Name;

const TICK: Duration = Duration::from_millis(250);
/// That is 200 ledger writes a second.
const ROWS_IN_TICK: usize = 50;
/// How long a generator's counts gather before they are written.
const COUNT_TICKS: Tick = 2;
/// How many generators one step looks at. After a change of role, most of them have nothing to write.
const MAX_LOOKS: usize = 2000;
/// No writes are added while this many are waiting for the ledger.
const MAX_UNDER_WAY: usize = 200;

#[derive(Default)]
pub struct Upkeep {
    /// The generators that may have a reserve, each with a time at which it was in use. The earliest comes first.
    idle_queue: BinaryHeap<Reverse<(Tick, NameIndex)>>,
    next_step_at: Duration,
}

fn ticks_in(time: Duration) -> Tick {
    (time.as_millis() / TICK.as_millis()) as Tick
}

/// How long the oldest count has waited for the ledger.
pub fn count_lag(names: &Names, cx: &Context) -> Duration {
    match names.oldest_use() {
        Some(tick) if !cx.authority.is_replica() => cx.now.steady.saturating_sub(TICK * tick),
        _ => Duration::ZERO,
    }
}

/// Must run before a call uses a generator. After a long time with no background work the tick is stale, and the
/// generator would look idle right after its use.
pub fn set_clock(names: &mut Names, now: Duration) {
    names.set_tick(ticks_in(now));
}

impl Upkeep {
    pub fn next_step(&self, names: &Names, authority: &Authority) -> Option<Duration> {
        let has_names = !self.idle_queue.is_empty() || names.oldest_use().is_some();
        (has_names && !authority.is_replica()).then_some(self.next_step_at)
    }

    pub fn step(&mut self, names: &mut Names, writes: &mut LedgerWrites, cx: &mut Context) {
        if let Some(due) = self.next_step(names, cx.authority)
            && due <= cx.now.steady
        {
            self.next_step_at = cx.now.steady + TICK;
            if cx.can_write_ledger() && writes.upkeep() < MAX_UNDER_WAY {
                self.add_background_writes(names, writes, cx);
            }
            if self.idle_queue.is_empty() {
                self.idle_queue.shrink_to_fit();
            }
        }
    }

    fn add_background_writes(
        &mut self,
        names: &mut Names,
        writes: &mut LedgerWrites,
        cx: &Context,
    ) {
        let now = ticks_in(cx.now.steady);
        // One tick is added, because the use may have come at the very end of its tick.
        let idle_at = |used_at: Tick| Some(used_at + ticks_in(cx.settings.idle?) + 1);
        let mut rows = 0;
        for _ in 0..MAX_LOOKS {
            let count_due = names.oldest_use().map(|tick| tick + COUNT_TICKS);
            let idle_due = self
                .idle_queue
                .peek()
                .and_then(|oldest| idle_at(oldest.0.0));
            let due = count_due.into_iter().chain(idle_due).min();
            if rows == ROWS_IN_TICK || due.is_none_or(|due| due > now) {
                return;
            }
            let is_for_counts = due == count_due;
            let index = if is_for_counts {
                names.take_oldest_use()
            } else {
                self.idle_queue.pop().map(|oldest| oldest.0.1)
            };
            let index = index.expect("the name that is due is in its list");
            if !is_for_counts {
                names.leave_idle_queue(index);
            }
            if names.is_packed(index) {
                continue;
            }
            let name = Name::from(names.name(index));
            let DecodedName {
                generator, used_at, ..
            } = names.decode(index);
            generator.refresh(
                cx.authority.reserve_generation(),
                &cx.settings.horizon,
                cx.now.wall_ms,
            );
            let is_idle = idle_at(*used_at).is_some_and(|due| due <= now);
            if is_idle && generator.can_release() && cx.authority.has_authority() {
                writes.add_background_write(&name, BackgroundWrite::Release);
                rows += 1;
            } else if is_for_counts && !generator.uncounted().is_empty() {
                writes.add_background_write(&name, BackgroundWrite::Counts);
                rows += 1;
            }
            // A release can fail, so a generator stays in the queue until it is seen to have no reserve.
            let since = if is_idle { now } else { *used_at };
            if generator.has_range() && names.enter_idle_queue(index) {
                self.idle_queue.push(Reverse((since, index)));
            }
        }
    }
}
