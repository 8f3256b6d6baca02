//! How long the server itself may wait for the ledger, as it must for MULTI and scripts.

use std::time::Duration;

/// Waits that come to nothing take at most one part in so many of the server's time.
const SHARE: u32 = 10;

#[derive(Default)]
pub struct Allowance {
    /// In the present turn, which `timeout-ms` bounds.
    waited: Duration,
    resting_until: Duration,
}

impl Allowance {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ledger_that_never_answers_takes_a_tenth_of_the_time() {
        let (timeout, mut allowance) = (Duration::from_secs(1), Allowance::default());
        let (mut now, mut wasted) = (Duration::ZERO, Duration::ZERO);
        while now < Duration::from_secs(100) {
            allowance.begin_turn();
            let wait = allowance.left(timeout, now);
            allowance.note_wait(wait);
            allowance.note_wasted(wait, now + wait);
            wasted += wait;
            now += wait + Duration::from_millis(1);
        }
        assert_eq!(wasted, Duration::from_secs(10));
    }
}
