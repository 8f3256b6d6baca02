//! How long the server itself may wait for the ledger, as it must for MULTI and scripts.

use std::time::Duration;

/// Waits that come to nothing take at most one part in so many of the server's time.
const SHARE: u32 = 10;

#[derive(Default)]
pub struct WaitBudget {
    /// In the present turn, which `timeout-ms` bounds.
    waited: Duration,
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
