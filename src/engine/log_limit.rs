//! Bounds the rate of a warning that clients can cause.

use std::time::Duration;

const LINES: u32 = 10;
const SPAN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct LogLimit {
    since: Duration,
    lines: u32,
}

impl LogLimit {
    pub fn allows_line(&mut self, now: Duration) -> bool {
        if now >= self.since + SPAN {
            self.since = now;
            self.lines = 0;
        }
        self.lines = self.lines.saturating_add(1);
        self.lines <= LINES
    }
}
