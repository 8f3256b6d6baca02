//! The database's thread: connects, runs the claims in groups, and connects again after any failure.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::Shared;
use super::address::{Address, Options, TableName};
use super::mysql::Mysql;
use super::postgres::Postgres;
use super::row::{Backend, Failure, NewRow, Written, row_id};
use crate::engine::driver::{Claim, ClaimOutcome, Token};
use crate::ledger::{Signals, lock};

/// A connection that is silent for this long is abandoned.
const PATIENCE: Duration = Duration::from_secs(5);
/// An idle connection is tried this often, so that the status is true before a call needs it.
const PROBE_PAUSE: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const MAX_GROUP: usize = 1000;
const MAX_GROUP_BYTES: usize = 2 << 20;

pub struct Worker {
    address: Address,
    table: TableName,
    writer: String,
    shared: Arc<Shared>,
    signals: Signals,
    /// The claims that are being run.
    group: Vec<Claim>,
    /// The last warning that commits are not synced.
    unsynced_by: Option<String>,
}

impl Worker {
    pub fn new(
        address: Address,
        table: TableName,
        writer: String,
        shared: Arc<Shared>,
        signals: Signals,
    ) -> Self {
        Self {
            address,
            table,
            writer,
            shared,
            signals,
            group: Vec::new(),
            unsynced_by: None,
        }
    }

    pub async fn run(mut self) {
        loop {
            if let Some(address) = lock(&self.shared.exchange).new_address.take() {
                self.address = address;
            }
            if let Err(failure) = self.connect_and_serve().await {
                self.fail(&failure);
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }

    /// Returns when the address has changed.
    async fn connect_and_serve(&mut self) -> Result<(), Failure> {
        (lock(&self.shared.exchange).health.busy_since).get_or_insert_with(Instant::now);
        match self.address.options.clone() {
            Options::Postgres(options) => {
                let backend = in_time(Postgres::connect(&options, &self.table)).await?;
                self.serve(backend).await
            }
            Options::Mysql(options) => {
                let backend = in_time(Mysql::connect(&options, &self.table)).await?;
                self.serve(backend).await
            }
        }
    }

    async fn serve(&mut self, mut backend: impl Backend) -> Result<(), Failure> {
        if !in_time(backend.probe()).await? {
            in_time(backend.create_table()).await?;
        }
        let unsynced_by = in_time(backend.unsynced_by()).await?;
        if let Some(setting) = unsynced_by
            .as_ref()
            .filter(|_| unsynced_by != self.unsynced_by)
        {
            (self.signals.warn)(&format!(
                "the ledger's database has {setting}, so its crash can lose commits, and IDs can then repeat: make it \
                 sync every commit"
            ));
        }
        self.unsynced_by = unsynced_by;
        // After any break it may be another database, or one that was restored from a backup.
        lock(&self.shared.exchange).health.losses += 1;
        self.answer(Vec::new(), None);

        while self.gather().await {
            let started = Instant::now();
            if self.group.is_empty() && !in_time(backend.probe()).await? {
                return Err("its table has been dropped".into());
            }
            let outcomes = in_time(run_group(&mut backend, &self.group, &self.writer)).await?;
            let has_written = self.group.iter().any(|claim| claim.proposal.is_some());
            self.answer(outcomes, has_written.then_some(started));
        }
        Ok(())
    }

    /// Takes the next group, which is empty after a pause with no claims; `false` for a new address.
    async fn gather(&mut self) -> bool {
        let is_idle = {
            let exchange = lock(&self.shared.exchange);
            exchange.claims.is_empty() && exchange.new_address.is_none()
        };
        if is_idle {
            // Either way it is time to look.
            let (Ok(()) | Err(_)) = timeout(PROBE_PAUSE, self.shared.has_work.notified()).await;
        }
        let mut exchange = lock(&self.shared.exchange);
        if exchange.new_address.is_some() {
            return false;
        }
        let mut bytes = 0;
        while self.group.len() < MAX_GROUP
            && bytes < MAX_GROUP_BYTES
            && !self.group.first().is_some_and(must_run_once)
            && (self.group.is_empty() || !exchange.claims.front().is_some_and(must_run_once))
            && let Some(claim) = exchange.claims.pop_front()
        {
            let record_bytes = claim.proposal.as_ref().map_or(0, |each| each.record.len());
            bytes += claim.name.as_bytes().len() + record_bytes;
            self.group.push(claim);
        }
        exchange.health.busy_since = Some(Instant::now());
        true
    }

    fn answer(&mut self, outcomes: Vec<ClaimOutcome>, commit_started: Option<Instant>) {
        let mut exchange = lock(&self.shared.exchange);
        let health = &mut exchange.health;
        (health.failure, health.busy_since, health.is_connecting) = (None, None, false);
        health.done += outcomes.len() as u64;
        if let Some(started) = commit_started {
            health.note_commit(started);
        }
        let names = self.group.drain(..).map(|claim| claim.name);
        exchange.answers.extend(names.zip(outcomes));
        drop(exchange);
        self.signal();
    }

    fn fail(&mut self, failure: &Failure) {
        let cause = self.address.describe(&**failure);
        let mut exchange = lock(&self.shared.exchange);
        exchange.health.failure = Some(format!("the ledger's database fails: {cause}").into());
        exchange.health.done = exchange.health.queued;
        self.group.extend(exchange.claims.drain(..));
        let unknown = |claim: Claim| (claim.name, ClaimOutcome::Unknown);
        exchange.answers.extend(self.group.drain(..).map(unknown));
        drop(exchange);
        self.signal();
    }

    fn signal(&self) {
        self.shared.has_answers.notify_all();
        (self.signals.wake)();
    }
}

impl Drop for Worker {
    /// After a panic in a driver, the status must not stay healthy.
    fn drop(&mut self) {
        self.fail(&"its thread has stopped, so restart this server".into());
    }
}

/// Such a claim has a statement of its own, since MySQL only says how many rows it has written.
fn must_run_once(claim: &Claim) -> bool {
    claim.proposal.as_ref().is_some_and(|it| it.must_run_once)
}

async fn in_time<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let silent = |_| format!("it has not answered for {} seconds", PATIENCE.as_secs());
    timeout(PATIENCE, work).await.map_err(silent)?
}

/// Writes the proposals, and then reads each row that is not known to have been written.
async fn run_group(
    backend: &mut impl Backend,
    group: &[Claim],
    writer: &str,
) -> Result<Vec<ClaimOutcome>, Failure> {
    let mut claims = Vec::new();
    for claim in group {
        let random = getrandom::u64().map_err(|error| error.to_string())?;
        claims.push((claim, row_id(&claim.name), (random | 1) as i64));
    }
    // As ASCII, which every database encoding can store.
    let printable = |text: &str| text.as_bytes().escape_ascii().to_string();
    let mut rows = Vec::new();
    for &(claim, id, token) in &claims {
        rows.extend(claim.proposal.as_ref().map(|proposal| NewRow {
            id,
            token,
            previous: proposal.expected.map_or(0, |token| token.0.get() as i64),
            record: &proposal.record,
            db: claim.name.parts().0.into(),
            name: claim.name.parts().1,
            definition: printable(&proposal.definition),
            reserved: printable(&proposal.reserved),
        }));
    }
    rows.sort_unstable_by_key(|row| row.id);
    let Written {
        tokens,
        is_complete,
    } = match rows.is_empty() {
        true => Written::default(),
        false => backend.write(&rows, writer).await?,
    };
    let written = HashSet::<_>::from_iter(tokens);
    let unsure = claims.iter().filter(|claim| !written.contains(&claim.2));
    let unsure: Vec<_> = unsure.map(|claim| claim.1).collect();
    let mut stored = HashMap::new();
    if !unsure.is_empty() {
        let rows = backend.read(&unsure).await?.into_iter();
        stored.extend(rows.map(|row| (row.id.clone(), row)));
    }
    let as_token = |number: i64| NonZeroU64::new(number as u64).map(Token);
    let outcome = |(claim, id, token): (&Claim, [u8; 32], i64)| {
        let row = stored.remove(&id[..]);
        // Another server may already have built on the row.
        let is_ours = row
            .as_ref()
            .is_some_and(|row| [row.token, row.previous].contains(&token));
        match (
            as_token(token).filter(|_| is_ours || written.contains(&token)),
            row,
        ) {
            (Some(token), _) => ClaimOutcome::Won(token),
            (None, _) if must_run_once(claim) && !is_complete => ClaimOutcome::Unknown,
            (None, None) => ClaimOutcome::NoRow,
            (None, Some(row)) => match as_token(row.token) {
                Some(token) => ClaimOutcome::Found(token, row.record),
                // No server writes the token 0, so the row counts as damaged.
                None => ClaimOutcome::Found(Token(NonZeroU64::MIN), Vec::new()),
            },
        }
    };
    Ok(claims.into_iter().map(outcome).collect())
}
