//! Runs the claims in groups. A group is one write, and no lock is held between statements.
//!
//! A distant server would lose every race for a busy row. So one that keeps losing gives the row a token that asks
//! the others to let it have a *turn*.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::row::{Backend, Failure, NewRow, RowId, StoredRow, System, Written, as_token};
use super::watch::Watch;
use crate::engine::ports::store::{Claim, OutcomeKind, Verdict};
use crate::stored::record::Record;

const MAX_GROUP: usize = 1000;
const MAX_GROUP_BYTES: usize = 2 << 20;
/// How long a change waits for a locked row, and a claim for another server's turn. Other claims wait until the
/// lock is gone, which tells the engine that the name is stuck.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const TURN_PATIENCE: Duration = Duration::from_millis(500);
/// A server takes a turn when it has been losing for this long.
const LOSING_TIME: Duration = Duration::from_millis(50);
/// For one group, since each takes two statements.
const MAX_TURNS: usize = 4;
/// A claim that waits is tried again after a quarter of the time so far, within these bounds.
const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(100);

struct Pending {
    claim: Claim,
    id: RowId,
    since: Instant,
    next_try: Instant,
}

impl Pending {
    fn verdict(self, outcome: OutcomeKind) -> Verdict {
        Verdict {
            number: self.claim.number,
            name: self.claim.name,
            outcome,
        }
    }
}

/// A row whose claims have been losing.
struct Losing {
    since: Instant,
    /// That of this server's turn, once it has taken one.
    turn_token: Option<i64>,
}

/// What a group's write has done for one claim.
enum Fate {
    Won,
    /// The row is locked.
    Untouched,
    Lost,
    /// MySQL only says how many rows it has written, and two others have written this one since.
    Unknown,
}

#[derive(Default)]
pub struct Groups {
    ready: VecDeque<Pending>,
    running: Vec<Pending>,
    deferred: Vec<Pending>,
    losing: BTreeMap<RowId, Losing>,
    turns_in_group: usize,
}

impl Groups {
    pub fn add(&mut self, claims: impl Iterator<Item = Claim>, now: Instant) {
        self.ready
            .extend(self.deferred.extract_if(.., |it| it.next_try <= now));
        self.ready.extend(claims.map(|claim| Pending {
            id: claim.name.digest(),
            claim,
            since: now,
            next_try: now,
        }));
    }

    pub fn is_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The verdicts on the waiting claims that would reserve IDs.
    pub fn give_up_reserving(&mut self) -> Vec<Verdict> {
        let reserves = |it: &Pending| it.claim.proposal.as_ref().is_some_and(|it| it.reserves);
        let (refused, others): (VecDeque<_>, _) = self.ready.drain(..).partition(reserves);
        self.ready = others;
        refused
            .into_iter()
            .map(|it| it.verdict(OutcomeKind::NotRun))
            .collect()
    }

    pub fn has_locked_row(&self, now: Instant) -> bool {
        self.deferred
            .iter()
            .any(|it| now - it.since >= LOCK_PATIENCE)
    }

    pub fn next_try(&self) -> Option<Instant> {
        self.deferred.iter().map(|it| it.next_try).min()
    }

    /// The verdicts on all the claims that have none yet.
    pub fn give_up(&mut self) -> Vec<Verdict> {
        let all = std::mem::take(self);
        let sent = all
            .running
            .into_iter()
            .map(|it| it.verdict(OutcomeKind::Unknown));
        let unsent = all.ready.into_iter().chain(all.deferred);
        sent.chain(unsent.map(|it| it.verdict(OutcomeKind::NotRun)))
            .collect()
    }

    /// Runs the next group, and gives the verdicts that it has brought.
    pub async fn run<S: System>(
        &mut self,
        backend: &mut dyn Backend,
        watch: &mut Watch<S>,
    ) -> Result<Vec<Verdict>, Failure> {
        let is_for_another_table = |it: &Pending| it.claim.table != watch.table();
        if self.ready.iter().any(is_for_another_table) {
            return Ok(self.give_up());
        }
        self.gather(S::now());
        let new_row = |it: &Pending| {
            let proposal = it.claim.proposal.as_ref()?;
            Some(NewRow::of(
                &it.claim.name,
                proposal,
                S::write_token(),
                &watch.writer,
            ))
        };
        let mut rows: Vec<_> = self.running.iter().filter_map(new_row).collect();
        rows.sort_unstable_by_key(|row| row.id);
        let written = watch.write(backend, &rows).await?;
        let sent: BTreeMap<_, _> = rows.iter().map(|row| (row.id, row)).collect();
        let is_written = |id: &RowId| {
            sent.get(id)
                .is_some_and(|it| written.tokens.contains(&it.token))
        };
        let ids = self.running.iter().map(|it| it.id);
        let unsure: Vec<_> = ids.filter(|id| !is_written(id)).collect();
        let mut stored = watch.read(backend, &unsure).await?;

        // A claim with no outcome is tried again later.
        let mut outcomes = Vec::new();
        let mut changed = Vec::new();
        for place in 0..self.running.len() {
            let Pending { id, since, .. } = self.running[place];
            let row = stored.remove(&id[..]);
            let waited = S::now() - since;
            let Some(new) = sent.get(&id) else {
                outcomes.push(Some(OutcomeKind::Lost(row.map(StoredRow::into_row))));
                continue;
            };
            let proposal = self.running[place].claim.proposal.as_ref();
            let is_change = proposal.is_some_and(|it| it.is_change);
            outcomes.push(match fate_of(new, row.as_ref(), &written) {
                Fate::Won => {
                    self.losing.remove(&id);
                    watch.note_write(id, &new.record);
                    changed.extend(is_change.then_some(id));
                    Some(OutcomeKind::Won(as_token(new.token)))
                }
                Fate::Untouched => {
                    (is_change && waited >= LOCK_PATIENCE).then_some(OutcomeKind::NotRun)
                }
                Fate::Unknown => Some(OutcomeKind::Unknown),
                Fate::Lost if waited < TURN_PATIENCE && self.is_anothers_turn(id, row.as_ref()) => {
                    self.losing.remove(&id);
                    None
                }
                Fate::Lost => {
                    let row = self.take_turn_if_due(id, row, backend, watch).await?;
                    Some(OutcomeKind::Lost(row.map(StoredRow::into_row)))
                }
            });
        }
        watch.log_changes(backend, &changed).await?;

        let mut verdicts = Vec::new();
        let now = S::now();
        for (mut pending, outcome) in self.running.drain(..).zip(outcomes) {
            if let Some(outcome) = outcome {
                verdicts.push(pending.verdict(outcome));
            } else {
                pending.next_try = now + ((now - pending.since) / 4).clamp(MIN_PAUSE, MAX_PAUSE);
                self.deferred.push(pending);
            }
        }
        Ok(verdicts)
    }

    fn gather(&mut self, now: Instant) {
        let mut bytes = 0;
        let mut ids = BTreeSet::new();
        // A name and its grave have one row, which a statement can write only once.
        while self.running.len() < MAX_GROUP
            && bytes < MAX_GROUP_BYTES
            && self.ready.front().is_some_and(|it| ids.insert(it.id))
            && let Some(next) = self.ready.pop_front()
        {
            let record_bytes = next.claim.proposal.as_ref().map_or(0, |it| it.record.len());
            bytes += next.claim.name.as_bytes().len() + record_bytes;
            self.running.push(next);
        }
        self.losing
            .retain(|_, losing| now - losing.since < 2 * LOCK_PATIENCE);
        self.turns_in_group = 0;
    }

    fn is_anothers_turn(&self, id: RowId, row: Option<&StoredRow>) -> bool {
        let own_turn = self.losing.get(&id).and_then(|it| it.turn_token);
        row.is_some_and(|row| row.gives_a_turn() && Some(row.token) != own_turn)
    }

    /// Gives the row as it is then.
    async fn take_turn_if_due<S: System>(
        &mut self,
        id: RowId,
        row: Option<StoredRow>,
        backend: &mut dyn Backend,
        watch: &mut Watch<S>,
    ) -> Result<Option<StoredRow>, Failure> {
        let losing = self.losing.entry(id).or_insert(Losing {
            since: S::now(),
            turn_token: None,
        });
        let is_due = S::now() - losing.since >= LOSING_TIME && self.turns_in_group < MAX_TURNS;
        // No claim can win a row that cannot be read, and it must stay as it is.
        if !is_due
            || row
                .as_ref()
                .is_none_or(|row| Record::decode(&row.record).is_err())
        {
            return Ok(row);
        }
        self.turns_in_group += 1;
        backend
            .take_turn(id, *losing.turn_token.insert(S::turn_token()))
            .await?;
        Ok(watch.read(backend, &[id]).await?.remove(&id[..]))
    }
}

/// `row` has been read after the write, unless the reply to that already shows the win.
fn fate_of(new: &NewRow, row: Option<&StoredRow>, written: &Written) -> Fate {
    let (token, previous) = row.map_or((0, 0), |row| (row.token, row.previous));
    // Another server may already have built on the row.
    if written.tokens.contains(&new.token) || [token, previous].contains(&new.token) {
        Fate::Won
    } else if token == new.previous && row.is_some() == (token != 0) {
        Fate::Untouched
    } else if written.is_complete || previous == new.previous {
        Fate::Lost
    } else {
        Fate::Unknown
    }
}
