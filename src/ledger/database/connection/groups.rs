//! Runs the claims in groups. A group is one write, and no lock is held between statements.
//!
//! A distant server would lose every race for a busy row. So one that keeps losing gives the row an even
//! token, and the others let it have its **turn**.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::row::{
    Backend, Failure, NewRow, RowId, StoredRow, Written, as_token, new_token, row_id,
};
use super::watch::Watch;
use crate::engine::driver::{Claim, ClaimOutcome};
use crate::stored::name::Name;
use crate::stored::record::Record;

const MAX_GROUP: usize = 1000;
const MAX_GROUP_BYTES: usize = 2 << 20;
/// How long a claim waits for a locked row, and for another server's turn.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const TURN_PATIENCE: Duration = Duration::from_millis(500);
/// A server takes a turn when it has been losing for this long.
const LOSING_STREAK: Duration = Duration::from_millis(50);
/// For one group, since each takes two statements.
const MAX_TURNS: usize = 4;
/// A claim that waits is tried again after a quarter of the time so far, and no sooner than this.
const MIN_PAUSE: Duration = Duration::from_millis(2);

struct Pending {
    claim: Claim,
    id: RowId,
    since: Instant,
}

impl Pending {
    /// Such a claim has a statement of its own, since MySQL only says how many rows it has written.
    fn must_run_once(&self) -> bool {
        (self.claim.proposal.as_ref()).is_some_and(|it| it.must_run_once)
    }
}

#[derive(Default)]
pub struct Groups {
    ready: VecDeque<Pending>,
    running: Vec<Pending>,
    /// With the time of their next try.
    deferred: Vec<(Instant, Pending)>,
    /// Since when each row's claims have been losing, and the token of this server's turn.
    losing: HashMap<RowId, (Instant, i64)>,
}

impl Groups {
    pub fn add(&mut self, claims: impl Iterator<Item = Claim>) {
        let since = Instant::now();
        let due = self.deferred.extract_if(.., |each| each.0 <= since);
        self.ready.extend(due.map(|each| each.1));
        self.ready.extend(claims.map(|claim| Pending {
            id: row_id(claim.name.as_bytes()),
            claim,
            since,
        }));
    }

    pub fn is_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn next_try(&self) -> Option<Instant> {
        self.deferred.iter().map(|each| each.0).min()
    }

    /// The names of all the claims that have no answer yet.
    pub fn give_up(&mut self) -> Vec<Name> {
        let Self {
            ready,
            running,
            deferred,
            ..
        } = std::mem::take(self);
        let all = (running.into_iter().chain(ready)).chain(deferred.into_iter().map(|each| each.1));
        all.map(|pending| pending.claim.name).collect()
    }

    fn gather(&mut self) {
        let mut bytes = 0;
        while self.running.len() < MAX_GROUP
            && bytes < MAX_GROUP_BYTES
            && let Some(next) = self.ready.front()
            && (self.running.first())
                .is_none_or(|first| !(first.must_run_once() || next.must_run_once()))
        {
            let record_bytes = (next.claim.proposal.as_ref()).map_or(0, |it| it.record.len());
            bytes += next.claim.name.as_bytes().len() + record_bytes;
            self.running.extend(self.ready.pop_front());
        }
        (self.losing).retain(|_, (since, _)| since.elapsed() < 2 * LOCK_PATIENCE);
    }

    /// Runs the next group, and gives the answers that it has brought.
    pub async fn run(
        &mut self,
        backend: &mut impl Backend,
        watch: &mut Watch,
    ) -> Result<Vec<(Name, ClaimOutcome)>, Failure> {
        self.gather();
        let mut rows = Vec::new();
        for Pending { claim, .. } in &self.running {
            let row = |proposal| NewRow::of(&claim.name, proposal, &watch.writer);
            rows.extend(claim.proposal.as_ref().map(row).transpose()?);
        }
        rows.sort_unstable_by_key(|row| row.id);
        let Written {
            tokens,
            is_complete,
        } = match rows.is_empty() {
            true => Written::NOTHING,
            false => backend.write(&rows).await?,
        };
        let sent: HashMap<_, _> = rows
            .iter()
            .map(|row| (row.id, (row.token, row.previous)))
            .collect();
        let is_written = |id: &RowId| sent.get(id).is_some_and(|it| tokens.contains(&it.0));
        let unsure = (self.running.iter().map(|it| it.id)).filter(|id| !is_written(id));
        let mut stored = watch.read(backend, &unsure.collect::<Vec<_>>()).await?;

        let (mut outcomes, mut changed, mut turns) = (Vec::new(), Vec::new(), 0);
        for pending in &self.running {
            let (id, row) = (pending.id, stored.remove(&pending.id[..]));
            let (Some(proposal), Some(&(token, previous))) =
                (&pending.claim.proposal, sent.get(&id))
            else {
                outcomes.push(Some(found(row)));
                continue;
            };
            // Another server may already have built on the row.
            let is_won = is_written(&id)
                || (row.as_ref()).is_some_and(|row| [row.token, row.previous].contains(&token));
            let is_untouched = row
                .as_ref()
                .map_or(previous == 0, |row| previous != 0 && row.token == previous);
            let is_anothers_turn = |row: &StoredRow| {
                row.token & 1 == 0
                    && row.token != 0
                    && self.losing.get(&id).is_none_or(|own| own.1 != row.token)
            };
            let waited = pending.since.elapsed();
            outcomes.push(if is_won {
                self.losing.remove(&id);
                watch.note_write(id, &proposal.record);
                changed.extend(proposal.is_change.then_some(id));
                as_token(token).map(ClaimOutcome::Won)
            } else if is_untouched {
                (waited >= LOCK_PATIENCE).then_some(ClaimOutcome::Unknown)
            } else if proposal.must_run_once && !is_complete {
                Some(ClaimOutcome::Unknown)
            } else if waited < TURN_PATIENCE && row.as_ref().is_some_and(is_anothers_turn) {
                self.losing.remove(&id);
                None
            } else {
                let (since, turn) = self.losing.entry(id).or_insert((Instant::now(), 0));
                // No claim can win a row that cannot be read, and it must stay as it is.
                let can_be_won = |row: &StoredRow| Record::decode(&row.record).is_ok();
                let is_due = since.elapsed() >= LOSING_STREAK && turns < MAX_TURNS;
                match is_due && row.as_ref().is_some_and(can_be_won) {
                    true => {
                        (*turn, turns) = (new_token()? << 1, turns + 1);
                        backend.take_turn(id, *turn).await?;
                        Some(found(watch.read(backend, &[id]).await?.remove(&id[..])))
                    }
                    false => Some(found(row)),
                }
            });
        }
        watch.log_changes(backend, &changed).await?;

        let (mut answers, now) = (Vec::new(), Instant::now());
        for (pending, outcome) in self.running.drain(..).zip(outcomes) {
            match outcome {
                Some(outcome) => answers.push((pending.claim.name, outcome)),
                None => self
                    .deferred
                    .push((now + ((now - pending.since) / 4).max(MIN_PAUSE), pending)),
            }
        }
        Ok(answers)
    }
}

fn found(row: Option<StoredRow>) -> ClaimOutcome {
    row.map_or(ClaimOutcome::NoRow, |row| {
        ClaimOutcome::Found(row.into_row())
    })
}
