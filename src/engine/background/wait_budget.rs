//! Limits how long the whole server may wait for the ledger, as it must for MULTI and scripts.

use std::time::Duration;

/// Waits that end with no answer take at most `1 / SHARE` of the server's time. So clients that keep repeating a script
/// cannot freeze the server while the ledger is slow.
const SHARE: u32 = 10;

#[derive(Default)]
pub struct WaitBudget {
    /// The time waited in the current turn of the event loop. `timeout-ms` limits it.
    waited: Duration,
    /// No wait is allowed before this time.
    resting_until: Duration,
}

impl WaitBudget {
    #[inline(always)]
    pub fn begin_turn(&mut self) {
        self.waited = Duration::ZERO;
    }

    pub fn left(&self, timeout: Duration, now: Duration) -> Duration {
        if now < self.resting_until {
            return Duration::ZERO;
        }
        timeout.saturating_sub(self.waited)
    }

    pub fn note_wait(&mut self, time: Duration) {
        self.waited += time;
    }

    /// For a wait that has just ended with no answer.
    pub fn note_wasted(&mut self, time: Duration, now: Duration) {
        self.resting_until = self.resting_until.max(now + time * (SHARE - 1));
    }
}
