//! The ledger file's thread: gathers writes, commits them, and retries until the disk works.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::{Condvar, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::redb_file::{Batch, LedgerFile};
use crate::engine::ports::store::{OutcomeKind, StoreEvent, WriteNumber, WriteOutcome};
use crate::ledger::health::{Mail, Mailbox, Signals};
use crate::stored::hashed_tombstone::TombstonePage;
use crate::stored::name::Name;

const MAX_GATHER: Duration = Duration::from_millis(50);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// How often an idle thread checks that the file is still there.
const IDLE_CHECK: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Queue {
    pub batch: Batch,
    /// How long the thread gathers writes after one commit before it begins the next.
    pub gather: Duration,
    /// Whether a call waits for a queued write, so that the thread should stop gathering.
    pub is_urgent: bool,
    pub is_closed: bool,
    /// Requests to read hashed tombstones, by their first name and their limit. The thread fills in the answers.
    pub readings: BTreeMap<(Name, usize), Option<TombstonePage>>,
    /// The thread sets this field and the next two after each commit.
    pub has_hashed_tombstones: bool,
    pub last_write: WriteNumber,
    pub losses: u64,
}

#[derive(Default)]
pub struct WriterShared {
    pub mailbox: Mailbox<Queue>,
    pub has_work: Condvar,
}

/// How long writes gather while no call waits for them. Without that pause, many busy generators would keep one core
/// committing. A write that is `timeout` old counts as a stalled disk, so most of that time is left for the disk.
pub fn gather_time(timeout: Duration) -> Duration {
    MAX_GATHER.min(timeout / 4)
}

pub fn report(file: &LedgerFile, mail: &mut Mail<Queue>) {
    mail.health.bytes = file.bytes();
    mail.requests.last_write = file.last_write();
    mail.requests.losses = file.losses();
    mail.requests.has_hashed_tombstones = file.has_hashed_tombstones();
}

pub fn run(mut file: LedgerFile, shared: &WriterShared, signals: Signals) {
    let has_work = |mail: &Mail<Queue>| mail.health.done < mail.health.queued;
    // Failed writes stay here. A batch has one record for each name, so a long outage does not pile up records.
    let mut unwritten = Batch::default();
    let mut last_commit = Instant::now();
    loop {
        let is_due = |mail: &Mail<Queue>| has_work(mail) || mail.health.failure.is_some();
        let mail = wait(shared, shared.mailbox.lock(), IDLE_CHECK, |mail| {
            is_due(mail) || unanswered_reading(mail).is_some()
        });
        let gather = mail.requests.gather.saturating_sub(last_commit.elapsed());
        let mut mail = wait(shared, mail, gather, |mail| {
            mail.requests.is_urgent || unanswered_reading(mail).is_some()
        });
        if mail.requests.is_closed {
            return;
        }
        if let Some(reading) = unanswered_reading(&mail) {
            drop(mail);
            // The error can be dropped: such a file fails its next commit too, and the status then shows the cause.
            let page = file
                .hashed_tombstones(&reading.0, reading.1)
                .unwrap_or_default();
            shared
                .mailbox
                .lock()
                .requests
                .readings
                .insert(reading, Some(page));
            shared.mailbox.has_progress.notify_all();
            (signals.wake)();
            continue;
        }
        let ticket = mail.health.queued;
        let is_idle = !is_due(&mail);
        let has_writes = has_work(&mail);
        let queued = take(&mut mail.requests.batch);
        mail.requests.is_urgent = false;
        drop(mail);
        if is_idle && !file.needs_commit() {
            continue;
        }
        unwritten.append(queued);

        let started = Instant::now();
        let result = file.commit(&mut unwritten);
        let mut mail = shared.mailbox.lock();
        report(&file, &mut mail);
        mail.health.failure = result
            .as_ref()
            .err()
            .map(|it| it.describe(file.path()).into());
        if result.is_ok() {
            if has_writes {
                mail.health.note_commit(started.elapsed());
            }
            mail.health.done = ticket;
            mail.health.busy_since = has_work(&mail).then(Instant::now);
            mail.events
                .extend(unwritten.ledger_writes.drain(..).map(won));
        }
        drop(mail);
        shared.mailbox.has_progress.notify_all();
        (signals.wake)();
        match result {
            Ok(()) => unwritten = Batch::default(),
            Err(_) => thread::sleep(RETRY_PAUSE),
        }
        last_commit = Instant::now();
    }
}

fn unanswered_reading(mail: &Mail<Queue>) -> Option<(Name, usize)> {
    let mut readings = mail.requests.readings.iter();
    readings.find(|it| it.1.is_none()).map(|it| it.0.clone())
}

fn wait<'a>(
    shared: &WriterShared,
    mail: MutexGuard<'a, Mail<Queue>>,
    time: Duration,
    is_over: impl Fn(&Mail<Queue>) -> bool,
) -> MutexGuard<'a, Mail<Queue>> {
    let goes_on = |mail: &mut Mail<Queue>| !mail.requests.is_closed && !is_over(mail);
    let waited = shared.has_work.wait_timeout_while(mail, time, goes_on);
    waited.unwrap_or_else(PoisonError::into_inner).0
}

fn won((number, name): (WriteNumber, Name)) -> StoreEvent {
    StoreEvent::Outcome(WriteOutcome {
        number,
        name,
        kind: OutcomeKind::Won(None),
    })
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
