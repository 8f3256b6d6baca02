//! What a server checks twice a second: that commits work, that the table has not gone back to a backup,
//! and which names other servers have changed.
//!
//! Two rows serve that. Their ids come from one byte, and no name is so short. Each holds a [`Log`].

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::row::{Backend, Failure, NewRow, RowId, StoredRow, Written, new_token, row_id};
use crate::stored::record::Record;

/// Some server writes the heartbeat this often, and a server that has seen no commit for twice as long fails.
const HEARTBEAT: Duration = Duration::from_secs(2);
const RACE_PAUSE: Duration = Duration::from_millis(10);
const MAX_CHANGES: usize = 256;
const MAX_WITNESSES: usize = 32;

#[derive(Clone, Copy)]
enum OwnRow {
    Heartbeat = 0,
    /// The names of the last ADVANCE, ALTER, REPAIR and DROP commands.
    Changes = 1,
}

/// Frozen: the order of these fields is the format.
#[derive(Default, Serialize, Deserialize)]
struct Log {
    count: u64,
    latest: Vec<RowId>,
}

impl OwnRow {
    fn id(self) -> RowId {
        row_id(&[self as u8])
    }

    /// With the row's token, which is 0 if it is missing.
    fn log_in(self, rows: &Rows) -> (i64, Log) {
        let parse = |row: &StoredRow| {
            (
                row.token,
                postcard::from_bytes(&row.record).unwrap_or_default(),
            )
        };
        rows.get(&self.id()[..]).map(parse).unwrap_or_default()
    }
}

type Rows = HashMap<Vec<u8>, StoredRow>;

pub struct Watch {
    pub writer: String,
    /// Whether a row has been seen to lack what it once had.
    pub has_gone_back: bool,
    heartbeats: u64,
    last_commit: Instant,
    changes: Option<u64>,
    /// Some of this server's latest writes, to be read back.
    witnesses: Vec<(RowId, Vec<u8>)>,
}

pub enum Changes {
    Rows(Vec<StoredRow>),
    TooMany,
}

impl Watch {
    pub fn new(writer: String) -> Self {
        Self {
            writer,
            has_gone_back: false,
            heartbeats: 0,
            last_commit: Instant::now(),
            changes: None,
            witnesses: Vec::new(),
        }
    }

    pub fn note_write(&mut self, id: RowId, record: &[u8]) {
        self.last_commit = Instant::now();
        self.witnesses.retain(|witness| witness.0 != id);
        // The first is from before the last check, so it shows a restore that later writes have followed.
        self.witnesses.truncate(MAX_WITNESSES - 1);
        self.witnesses.push((id, record.into()));
    }

    /// Every reading of a witness is a check, since a lost claim is about to mend that one row.
    pub async fn read(
        &mut self,
        backend: &mut impl Backend,
        ids: &[RowId],
    ) -> Result<Rows, Failure> {
        let rows = match ids {
            [] => Vec::new(),
            _ => backend.read(ids).await?,
        };
        let rows: Rows = rows.into_iter().map(|row| (row.id.clone(), row)).collect();
        let is_lost = |(id, written): &mut (RowId, Vec<u8>)| {
            ids.contains(id)
                && rows
                    .get(&id[..])
                    .is_none_or(|row| lacks(&row.record, written))
        };
        self.has_gone_back |= self.witnesses.extract_if(.., is_lost).count() > 0;
        Ok(rows)
    }

    /// Comes first on each connection, so that the status is healthy only after a write has succeeded.
    pub async fn prove(&mut self, backend: &mut impl Backend) -> Result<(), Failure> {
        let changes = OwnRow::Changes.log_in(&self.read(backend, &[OwnRow::Changes.id()]).await?);
        self.changes.get_or_insert(changes.1.count);
        self.heartbeats = self.append(backend, OwnRow::Heartbeat, &[]).await?;
        Ok(())
    }

    pub async fn log_changes(
        &mut self,
        backend: &mut impl Backend,
        ids: &[RowId],
    ) -> Result<(), Failure> {
        if !ids.is_empty() {
            let count = self.append(backend, OwnRow::Changes, ids).await?;
            // Its own changes are no news.
            self.changes = self.changes.map(|seen| {
                if seen + ids.len() as u64 == count {
                    count
                } else {
                    seen
                }
            });
        }
        Ok(())
    }

    pub async fn check(&mut self, backend: &mut impl Backend) -> Result<Changes, Failure> {
        let own = [OwnRow::Heartbeat, OwnRow::Changes].map(OwnRow::id);
        let ids: Vec<_> = own
            .into_iter()
            .chain(self.witnesses.iter().map(|it| it.0))
            .collect();
        let rows = self.read(backend, &ids).await?;
        self.witnesses
            .drain(..self.witnesses.len().saturating_sub(1));

        let (token, heartbeat) = OwnRow::Heartbeat.log_in(&rows);
        if token == 0 {
            return Err("its table has lost rows".into());
        }
        self.has_gone_back |= heartbeat.count < self.heartbeats;
        if std::mem::replace(&mut self.heartbeats, heartbeat.count) != heartbeat.count {
            self.last_commit = Instant::now();
        } else if self.last_commit.elapsed() >= HEARTBEAT
            && self
                .try_append(backend, OwnRow::Heartbeat, (token, heartbeat), &[])
                .await?
                .is_none()
            && self.last_commit.elapsed() >= 2 * HEARTBEAT
        {
            return Err(nothing_commits());
        }

        let (_, Log { count, latest }) = OwnRow::Changes.log_in(&rows);
        let new = count.saturating_sub(self.changes.unwrap_or(count)) as usize;
        let changes = match latest.len().checked_sub(new) {
            Some(start) => Changes::Rows(
                self.read(backend, &latest[start..])
                    .await?
                    .into_values()
                    .collect(),
            ),
            None => Changes::TooMany,
        };
        self.changes = Some(count);
        Ok(changes)
    }

    /// Gives the log's new count.
    async fn append(
        &mut self,
        backend: &mut impl Backend,
        row: OwnRow,
        ids: &[RowId],
    ) -> Result<u64, Failure> {
        let started = Instant::now();
        while started.elapsed() < 2 * HEARTBEAT {
            let seen = row.log_in(&self.read(backend, &[row.id()]).await?);
            if let Some(count) = self.try_append(backend, row, seen, ids).await? {
                return Ok(count);
            }
            tokio::time::sleep(RACE_PAUSE.max(started.elapsed() / 4)).await;
        }
        Err(nothing_commits())
    }

    async fn try_append(
        &mut self,
        backend: &mut impl Backend,
        row: OwnRow,
        (previous, mut log): (i64, Log),
        ids: &[RowId],
    ) -> Result<Option<u64>, Failure> {
        log.count = log.count.saturating_add(ids.len().max(1) as u64);
        log.latest.extend(ids);
        log.latest
            .drain(..log.latest.len().saturating_sub(MAX_CHANGES));
        let new = NewRow {
            id: row.id(),
            token: new_token()?,
            previous,
            record: &postcard::to_stdvec(&log)?,
            db: -1,
            name: [&b"(heartbeat)"[..], b"(changes)"][row as usize],
            definition: "no generator".into(),
            reserved: log.count.to_string(),
            written_by: self.writer.clone(),
        };
        let token = new.token;
        let Written {
            tokens,
            is_complete,
        } = backend.write(&[new]).await?;
        let is_written = !tokens.is_empty()
            || !is_complete && row.log_in(&self.read(backend, &[row.id()]).await?).0 == token;
        if is_written {
            self.last_commit = Instant::now();
        }
        Ok(is_written.then_some(log.count))
    }
}

/// A row that cannot be read is its name's own trouble.
fn lacks(stored: &[u8], written: &[u8]) -> bool {
    stored != written
        && matches!((Record::decode(stored), Record::decode(written)), (Ok(stored), Ok(written)) if !stored.includes(&written))
}

fn nothing_commits() -> Failure {
    "no write commits: look for a lock on its table, or a synchronous standby that is away".into()
}
