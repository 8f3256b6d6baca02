//! The background thread: gathers writes into groups, commits them, and retries until the disk works.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::store::Store;
use super::{Change, Shared, Write};
use crate::core::name::Name;

/// Bounds how long one commit takes, and so how long the next write waits for it.
const MAX_GROUP: usize = 10_000;
/// While nobody waits, writes gather this long, or many busy names would keep a core committing.
const GATHER: Duration = Duration::from_millis(10);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// How often an idle thread checks that the file is still there.
const IDLE_CHECK: Duration = Duration::from_millis(500);

pub fn run(mut store: Store, writes: &Receiver<Write>, shared: &Shared, notify: fn()) {
    // By name, so that a long outage holds one change for each.
    let mut group = BTreeMap::<Name, Change>::new();
    let mut last_ticket = 0;
    loop {
        let is_failing = shared.health().failure.is_some();
        let wait = if is_failing {
            Duration::ZERO
        } else {
            IDLE_CHECK
        };
        let first = match writes.recv_timeout(wait) {
            Ok(write) => Some(write),
            Err(RecvTimeoutError::Timeout) if is_failing || !store.is_usable() => None,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        for write in first.into_iter().chain(writes.try_iter().take(MAX_GROUP)) {
            last_ticket = write.ticket;
            group.entry(write.name).or_default().add(write.change);
        }

        let is_full = last_ticket - shared.health().synced >= MAX_GROUP as u64;
        let started = Instant::now();
        let failure = store.commit(&group).err();
        let mut health = shared.health();
        health.failure = (failure.as_ref()).map(|failure| failure.describe(store.path()).into());
        health.losses = store.losses();
        health.file_bytes = store.file_bytes();
        if failure.is_none() {
            let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            health.synced = last_ticket;
            health.commits += 1;
            health.last_sync_unix_ms = since_epoch.as_millis() as u64;
            health.last_sync_took = started.elapsed();
        }
        drop(health);
        shared.changed.notify_all();
        notify();
        match failure {
            None => {
                group.clear();
                if !is_full {
                    thread::park_timeout(GATHER);
                }
            }
            Some(_) => thread::sleep(RETRY_PAUSE),
        }
    }
}

impl Change {
    fn add(&mut self, later: Self) {
        match (&mut self.record, later.record) {
            (Some(record), Some(later)) => record.merge(&later),
            (record @ None, later) => *record = later,
            (Some(_), None) => {}
        }
        self.bookmark = later.bookmark;
    }
}
