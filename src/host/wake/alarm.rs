//! A thread that wakes the server at a given time of the monotonic clock.
//!
//! The server's own timers cannot do this job, because they follow the wall clock, and stall when that steps back. The
//! ledger's thread cannot do it either: a call has to time out even while that thread is stuck on its disk.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Instant;

pub struct Alarm {
    times: Sender<Instant>,
    thread: JoinHandle<()>,
    set_for: Option<Instant>,
}

impl Alarm {
    pub fn start(ring: fn()) -> io::Result<Self> {
        let (times, receiver) = mpsc::channel();
        let thread = thread::Builder::new().name("idgen-alarm".into());
        Ok(Self {
            thread: thread.spawn(move || run(&receiver, ring))?,
            times,
            set_for: None,
        })
    }

    /// Makes the alarm ring at `time` or earlier. After an early ring, the caller has to ask again.
    ///
    /// The thread keeps only the last time that it was sent, so `set_for` is the time at which it will ring.
    pub fn ring_by(&mut self, time: Instant) {
        let is_too_late_or_past = |set| time < set || set <= Instant::now();
        if self.set_for.is_none_or(is_too_late_or_past) {
            self.set_for = self.times.send(time).ok().map(|()| time);
        }
    }

    /// Fails if the thread had panicked.
    pub fn stop(self) -> thread::Result<()> {
        drop(self.times);
        self.thread.join()
    }
}

fn run(times: &Receiver<Instant>, ring: fn()) {
    while let Ok(mut due) = times.recv() {
        loop {
            match times.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(time) => due = time,
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
        ring();
    }
}
