//! The file's thread: gathers writes into groups, commits them, and retries until the disk works.

use std::mem::take;
use std::sync::PoisonError;
use std::thread;
use std::time::{Duration, Instant};

use super::store::{Batch, Failure, Store};
use super::{Queue, Shared, Writes};
use crate::ledger::{Signals, lock};
use crate::stored::stop_note::Pages;

/// These bound how long one commit takes, so that a wait for many can see progress.
const MAX_GROUP: usize = 10_000;
const MAX_PAGES: usize = 32;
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
    let (mut records, mut notes) = (Writes::new(), None);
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
        let mut new_records = take(&mut queue.records);
        notes = queue.notes.take().or(notes);
        queue.is_urgent = false;
        drop(queue);
        if is_idle && store.is_usable() {
            continue;
        }
        records.append(&mut new_records);

        let result = commit_in_groups(&mut store, batches(&records, &notes), ticket, shared);
        if let Err(failure) = &result {
            let health = &mut lock(&shared.queue).health;
            health.failure = Some(failure.describe(store.path()).into());
            health.losses = store.losses();
        }
        shared.has_progress.notify_all();
        (signals.wake)();
        match result {
            Ok(()) => (records, notes) = Default::default(),
            Err(_) => thread::sleep(RETRY_PAUSE),
        }
        last_commit = Instant::now();
    }
}

/// At least one. The records are in name order, in which redb takes very many writes in linear time.
fn batches<'a>(records: &'a Writes, notes: &'a Option<Pages>) -> Vec<Batch<'a>> {
    let (mut batches, mut records) = (Vec::new(), records.iter());
    while batches.is_empty() || records.len() > 0 {
        batches.push(Batch::Records(records.by_ref().take(MAX_GROUP).collect()));
    }
    if let Some(Pages(pages)) = notes {
        batches.push(Batch::ForgetNotes);
        batches.extend(pages.chunks(MAX_PAGES).map(Batch::Notes));
        batches.push(Batch::ReleaseBookmarks);
    }
    batches
}

fn commit_in_groups(
    store: &mut Store,
    batches: Vec<Batch>,
    ticket: u64,
    shared: &Shared,
) -> Result<(), Failure> {
    for (number, batch) in (1..).zip(&batches) {
        let (started, is_last) = (Instant::now(), number == batches.len());
        store.commit(batch)?;
        let health = &mut lock(&shared.queue).health;
        health.note_commit(started);
        (health.failure, health.losses, health.bytes) = (None, store.losses(), store.file_bytes());
        if is_last {
            health.done = ticket;
        }
        health.busy_since = (health.done < health.queued).then(Instant::now);
        shared.has_progress.notify_all();
    }
    Ok(())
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
