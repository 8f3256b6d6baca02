//! The wall clock, as a command sees it.

use rustix::time::{ClockId, Timespec, clock_gettime};

use crate::ffi;
use crate::id::calendar::TIMES_MS;

pub fn wall_ms() -> i64 {
    in_range(ffi::command_time_ms().unwrap_or_else(ffi::now_ms))
}

/// A wildly wrong clock must not take the calendar out of the range that it can handle.
#[inline(always)]
fn in_range(time_ms: i64) -> i64 {
    time_ms.clamp(0, TIMES_MS.end - 1)
}

/// [`wall_ms`] for the fast path. Redis 7.0 has no cached time for modules, and to read the clock costs as much as the
/// rest of a call. So on 7.0, calls share one reading while they are in the same turn and the same tick of the kernel.
/// A tick is 10 ms at most.
#[derive(Default)]
pub struct CommandClock {
    tick: Timespec,
    time_ms: i64,
}

impl CommandClock {
    #[inline(always)]
    pub fn now_ms(&mut self) -> i64 {
        if let Some(time_ms) = ffi::command_time_ms() {
            return in_range(time_ms);
        }
        let tick = clock_gettime(ClockId::MonotonicCoarse);
        if tick != self.tick {
            self.tick = tick;
            self.time_ms = wall_ms();
        }
        self.time_ms
    }
}
