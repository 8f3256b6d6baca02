//! Limits how often a warning is logged, so that clients which cause the warning cannot flood the log.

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
