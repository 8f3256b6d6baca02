//! Runs ledger writes in groups, and finds the outcome of each. A group is one call of `Backend::write`.
//!
//! A server far from the database would lose every race for a busy row, because a nearer server changes the row between
//! the distant server's read and its write. So a server that keeps losing takes *priority*: it gives the row an even
//! version, and the other servers then leave that row alone for a moment.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::backend::{Backend, Written};
use super::failure::Failure;
use super::row::{NewRow, RowId, StoredRow, as_row_version};
use super::system::System;
use super::watch::Watch;
use crate::engine::ports::store::{LedgerWrite, OutcomeKind, WriteOutcome};
use crate::stored::record::Record;

const MAX_GROUP: usize = 1000;
const MAX_GROUP_BYTES: usize = 2 << 20;
/// How long a change, such as ADVANCE, waits for a locked row. Other writes wait until the lock is gone, which shows
/// the engine that the generator is stuck.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a write waits while another server has priority. That server may have died.
const PRIORITY_TIMEOUT: Duration = Duration::from_millis(500);
/// A server takes priority on a row when it has been losing that row for this long.
const LOSING_TIME: Duration = Duration::from_millis(50);
/// The limit for one group. Taking priority costs two statements, which delay the whole group.
const MAX_PRIORITIES: usize = 4;
/// A deferred write is tried again after a quarter of the time that it has waited, within these bounds.
const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(100);

struct Pending {
    ledger_write: LedgerWrite,
    id: RowId,
    since: Instant,
    next_try: Instant,
}

impl Pending {
    fn outcome(self, kind: OutcomeKind) -> WriteOutcome {
        WriteOutcome {
            number: self.ledger_write.number,
            name: self.ledger_write.name,
            kind,
        }
    }
}

/// A row for which this server's writes have been losing.
struct Losing {
    since: Instant,
    /// The row version with which this server has taken priority, if it has.
    priority_version: Option<i64>,
}

/// What a group's statement has done with one row.
enum GroupResult {
    Won,
    /// The row is still as expected, but was not written. Usually another session has locked it.
    Untouched,
    Lost,
    /// MySQL only says how many rows it has written. If the row has been written twice more before it is read back,
    /// nothing shows whether this server's write had won.
    Unknown,
}

#[derive(Default)]
pub struct Groups {
    ready: VecDeque<Pending>,
    running: Vec<Pending>,
    /// The writes that wait for a locked row, or for another server's priority.
    deferred: Vec<Pending>,
    losing: BTreeMap<RowId, Losing>,
    priorities_in_group: usize,
}

impl Groups {
    pub fn add(&mut self, ledger_writes: impl Iterator<Item = LedgerWrite>, now: Instant) {
        self.ready
            .extend(self.deferred.extract_if(.., |it| it.next_try <= now));
        self.ready.extend(ledger_writes.map(|ledger_write| Pending {
            id: ledger_write.name.digest(),
            ledger_write,
            since: now,
            next_try: now,
        }));
    }

    pub fn is_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Gives up the ready writes that must wait for the other primaries after a break, and returns their outcomes.
    pub fn give_up_those_needing_every_commit(&mut self) -> Vec<WriteOutcome> {
        let must_wait = |it: &Pending| {
            it.ledger_write
                .proposal
                .as_ref()
                .is_some_and(|it| it.needs_every_commit)
        };
        let (refused, others): (VecDeque<_>, _) = self.ready.drain(..).partition(must_wait);
        self.ready = others;
        refused
            .into_iter()
            .map(|it| it.outcome(OutcomeKind::NotRun))
            .collect()
    }

    pub fn has_locked_row(&self, now: Instant) -> bool {
        self.deferred
            .iter()
            .any(|it| now - it.since >= LOCK_TIMEOUT)
    }

    pub fn next_try(&self) -> Option<Instant> {
        self.deferred.iter().map(|it| it.next_try).min()
    }

    /// Gives up every write, and returns the outcomes. A write that has been sent may still commit.
    pub fn give_up(&mut self) -> Vec<WriteOutcome> {
        let all = std::mem::take(self);
        let sent = all
            .running
            .into_iter()
            .map(|it| it.outcome(OutcomeKind::Unknown));
        let unsent = all.ready.into_iter().chain(all.deferred);
        sent.chain(unsent.map(|it| it.outcome(OutcomeKind::NotRun)))
            .collect()
    }

    /// Runs the next group, and returns its outcomes. A write that is deferred has no outcome yet.
    pub async fn run<S: System>(
        &mut self,
        backend: &mut dyn Backend,
        watch: &mut Watch<S>,
    ) -> Result<Vec<WriteOutcome>, Failure> {
        let is_for_another_table = |it: &Pending| it.ledger_write.table != watch.table();
        if self.ready.iter().any(is_for_another_table) {
            return Ok(self.give_up());
        }
        self.fill_group(S::now());
        let new_row = |it: &Pending| {
            let proposal = it.ledger_write.proposal.as_ref()?;
            Some(NewRow::of(
                &it.ledger_write.name,
                proposal,
                S::write_version(),
                &watch.written_by,
            ))
        };
        let mut rows: Vec<_> = self.running.iter().filter_map(new_row).collect();
        rows.sort_unstable_by_key(|row| row.id);
        let written = watch.write(backend, &rows).await?;
        let sent: BTreeMap<_, _> = rows.iter().map(|row| (row.id, row)).collect();
        let is_written = |id: &RowId| {
            sent.get(id)
                .is_some_and(|it| written.row_versions.contains(&it.row_version))
        };
        let ids = self.running.iter().map(|it| it.id);
        let unsure: Vec<_> = ids.filter(|id| !is_written(id)).collect();
        let mut stored = watch.read(backend, &unsure).await?;

        // `None` defers the write.
        let mut kinds = Vec::new();
        let mut changed = Vec::new();
        for place in 0..self.running.len() {
            let Pending { id, since, .. } = self.running[place];
            let row = stored.remove(&id[..]);
            let waited = S::now() - since;
            let Some(new) = sent.get(&id) else {
                kinds.push(Some(OutcomeKind::Lost(row.map(StoredRow::into_row))));
                continue;
            };
            let proposal = self.running[place].ledger_write.proposal.as_ref();
            let is_change = proposal.is_some_and(|it| it.is_change);
            kinds.push(match result_of(new, row.as_ref(), &written) {
                GroupResult::Won => {
                    self.losing.remove(&id);
                    watch.note_write(id, &new.record);
                    changed.extend(is_change.then_some(id));
                    Some(OutcomeKind::Won(as_row_version(new.row_version)))
                }
                GroupResult::Untouched => {
                    (is_change && waited >= LOCK_TIMEOUT).then_some(OutcomeKind::NotRun)
                }
                GroupResult::Unknown => Some(OutcomeKind::Unknown),
                GroupResult::Lost
                    if waited < PRIORITY_TIMEOUT
                        && self.has_other_server_priority(id, row.as_ref()) =>
                {
                    self.losing.remove(&id);
                    None
                }
                GroupResult::Lost => {
                    let row = self.take_priority_if_due(id, row, backend, watch).await?;
                    Some(OutcomeKind::Lost(row.map(StoredRow::into_row)))
                }
            });
        }
        watch.log_changes(backend, &changed).await?;

        let mut outcomes = Vec::new();
        let now = S::now();
        for (mut pending, kind) in self.running.drain(..).zip(kinds) {
            if let Some(kind) = kind {
                outcomes.push(pending.outcome(kind));
            } else {
                pending.next_try = now + ((now - pending.since) / 4).clamp(MIN_PAUSE, MAX_PAUSE);
                self.deferred.push(pending);
            }
        }
        Ok(outcomes)
    }

    fn fill_group(&mut self, now: Instant) {
        let mut bytes = 0;
        let mut ids = BTreeSet::new();
        // A generator and its hashed tombstone share one row, and a statement can write a row only once.
        while self.running.len() < MAX_GROUP
            && bytes < MAX_GROUP_BYTES
            && self.ready.front().is_some_and(|it| ids.insert(it.id))
            && let Some(next) = self.ready.pop_front()
        {
            let record_bytes = next
                .ledger_write
                .proposal
                .as_ref()
                .map_or(0, |it| it.record.len());
            bytes += next.ledger_write.name.as_bytes().len() + record_bytes;
            self.running.push(next);
        }
        self.losing
            .retain(|_, losing| now - losing.since < 2 * LOCK_TIMEOUT);
        self.priorities_in_group = 0;
    }

    fn has_other_server_priority(&self, id: RowId, row: Option<&StoredRow>) -> bool {
        let own_priority = self.losing.get(&id).and_then(|it| it.priority_version);
        row.is_some_and(|row| row.gives_priority() && Some(row.row_version) != own_priority)
    }

    /// Returns the row, which is read again if this server has tried to take priority.
    async fn take_priority_if_due<S: System>(
        &mut self,
        id: RowId,
        row: Option<StoredRow>,
        backend: &mut dyn Backend,
        watch: &mut Watch<S>,
    ) -> Result<Option<StoredRow>, Failure> {
        let losing = self.losing.entry(id).or_insert(Losing {
            since: S::now(),
            priority_version: None,
        });
        let is_due =
            S::now() - losing.since >= LOSING_TIME && self.priorities_in_group < MAX_PRIORITIES;
        // No write can win a damaged row, and such a row must stay as it is.
        let is_readable = |row: &StoredRow| Record::decode(&row.record).is_ok();
        if !is_due || !row.as_ref().is_some_and(is_readable) {
            return Ok(row);
        }
        self.priorities_in_group += 1;
        backend
            .take_priority(id, *losing.priority_version.insert(S::priority_version()))
            .await?;
        Ok(watch.read(backend, &[id]).await?.remove(&id[..]))
    }
}

/// `row` has been read after the write. It is not read if `written` already shows that the write has won.
fn result_of(new: &NewRow, row: Option<&StoredRow>, written: &Written) -> GroupResult {
    let (row_version, previous) = row.map_or((0, 0), |row| (row.row_version, row.previous));
    // If another server has written the row since, this write's version is in the column `previous`.
    if written.row_versions.contains(&new.row_version)
        || [row_version, previous].contains(&new.row_version)
    {
        GroupResult::Won
    } else if row_version == new.previous && row.is_some() == (row_version != 0) {
        GroupResult::Untouched
    } else if written.is_complete || previous == new.previous {
        GroupResult::Lost
    } else {
        GroupResult::Unknown
    }
}
