//! The file's thread: gathers writes into groups, commits them, and retries until the disk works.

use std::mem::take;
use std::sync::PoisonError;
use std::thread;
use std::time::{Duration, Instant};

use super::store::{Batch, Failure, Store};
use super::{Queue, Shared, Writes};
use crate::ledger::{Signals, lock};

/// Bounds how long one commit takes, so that a wait for many can see progress.
const MAX_GROUP: usize = 10_000;
const MAX_GATHER: Duration = Duration::from_millis(50);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// How often an idle thread checks that the file is still there.
const IDLE_CHECK: Duration = Duration::from_millis(500);

/// While nobody waits, writes gather this long, or many busy names would keep a core committing. A write
/// that is `timeout` old counts as a stalled disk, so most of that time is left to the disk.
pub fn gather_time(timeout: Duration) -> Duration {
    MAX_GATHER.min(timeout / 4)
}

pub fn run(mut store: Store, shared: &Shared, signals: Signals) {
    let (mut records, mut bookmarks) = (Writes::new(), Writes::new());
    let mut last_commit = Instant::now();
    loop {
        let has_work = |queue: &Queue| {
            queue.health.done < queue.health.queued || queue.health.failure.is_some()
        };
        let wait = |queue, time, is_over: &dyn Fn(&Queue) -> bool| {
            let goes_on = |queue: &mut Queue| !queue.is_closed && !is_over(queue);
            let waited = shared.has_work.wait_timeout_while(queue, time, goes_on);
            waited.unwrap_or_else(PoisonError::into_inner).0
        };
        let queue = wait(lock(&shared.queue), IDLE_CHECK, &has_work);
        let gather = queue.gather.saturating_sub(last_commit.elapsed());
        let mut queue = wait(queue, gather, &|queue| queue.is_urgent);
        if queue.is_closed {
            return;
        }
        let (ticket, is_idle) = (queue.health.queued, !has_work(&queue));
        let (mut new_records, mut new_bookmarks) =
            (take(&mut queue.records), take(&mut queue.bookmarks));
        queue.is_urgent = false;
        drop(queue);
        if is_idle && store.is_usable() {
            continue;
        }
        records.append(&mut new_records);
        bookmarks.append(&mut new_bookmarks);

        let result = commit_in_groups(&mut store, [&records, &bookmarks], ticket, shared);
        if let Err(failure) = &result {
            let health = &mut lock(&shared.queue).health;
            health.failure = Some(failure.describe(store.path()).into());
            health.losses = store.losses();
        }
        shared.has_progress.notify_all();
        (signals.wake)();
        match result {
            Ok(()) => (records, bookmarks) = Default::default(),
            Err(_) => thread::sleep(RETRY_PAUSE),
        }
        last_commit = Instant::now();
    }
}

/// In name order, in which redb takes very many writes in linear time.
fn commit_in_groups(
    store: &mut Store,
    [records, bookmarks]: [&Writes; 2],
    ticket: u64,
    shared: &Shared,
) -> Result<(), Failure> {
    let (mut records, mut bookmarks) = (records.iter(), bookmarks.iter());
    loop {
        let started = Instant::now();
        store.commit(&Batch {
            records: records.by_ref().take(MAX_GROUP).collect(),
            bookmarks: bookmarks.by_ref().take(MAX_GROUP).collect(),
        })?;
        let is_last = records.len() + bookmarks.len() == 0;
        let health = &mut lock(&shared.queue).health;
        health.note_commit(started);
        (health.failure, health.losses, health.bytes) = (None, store.losses(), store.file_bytes());
        if is_last {
            health.done = ticket;
        }
        health.busy_since = (health.done < health.queued).then(Instant::now);
        if is_last {
            return Ok(());
        }
        shared.has_progress.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gathering_leaves_most_of_a_short_timeout_to_the_disk() {
        let gather_ms = |timeout_ms| gather_time(Duration::from_millis(timeout_ms)).as_millis();
        assert_eq!([20, 200, 1000].map(gather_ms), [5, 50, 50]);
    }
}
