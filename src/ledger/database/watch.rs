//! Watches the table: that it is still the same table, that writes commit, that it has not gone back to a backup, and
//! which generators other servers have changed.
//!
//! The evidence comes from the identity row, from `own_rows` and from `canaries`.

use std::marker::PhantomData;
use std::time::{Duration, Instant};

use super::backend::{Backend, NewTable, WriteGuard, Written};
use super::canaries::Canaries;
use super::failure::Failure;
use super::own_rows::{Log, LogRow, PrimariesRow, Rows};
use super::primaries::PrimaryEntry;
use super::row::{IDENTITY_ROW, NewRow, OWN_DB, PAGE, RowId, StoredRow, short_hash};
use super::system::System;
use crate::engine::ports::store::Found;
use crate::stored::identity::{Identity, LedgerId, Stage};
use crate::stored::site::Site;
use crate::stored::{Stored, legacy};

/// If no commit has been seen for this long, a server writes the heartbeat. If that write does not commit either, the
/// ledger fails after twice this time.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
/// The pause before a write that has lost to another server's write is tried again.
pub const RACE_PAUSE: Duration = Duration::from_millis(10);
const MAX_CHANGES: usize = if cfg!(test) { 4 } else { 256 };

pub struct Watch<S> {
    pub written_by: String,
    found: Found,
    site: Option<Site>,
    /// The identity row's version when it was last read, or 0 if that row was missing.
    identity_version: i64,
    /// The table that `heartbeats`, `changes_seen` and `canaries` are about.
    watched: Option<LedgerId>,
    /// Whether a canary was lost, or the heartbeat's count has fallen. The worker takes this flag, and counts it as a
    /// break.
    pub has_gone_back: bool,
    heartbeats: u64,
    last_commit: Instant,
    changes_seen: Option<u64>,
    canaries: Canaries,
    system: PhantomData<fn() -> S>,
}

pub struct RowPage {
    pub rows: Vec<StoredRow>,
    /// The id that the next page comes after; `None` for the last.
    pub next: Option<Vec<u8>>,
}

pub enum Changes {
    Rows(Vec<StoredRow>),
    /// More generators have changed since the last check than the log of changes lists.
    TooMany,
}

impl<S: System> Watch<S> {
    pub fn new(written_by: String) -> Self {
        Self {
            written_by,
            found: Found::Missing,
            site: None,
            identity_version: 0,
            watched: None,
            has_gone_back: false,
            heartbeats: 0,
            last_commit: S::now(),
            changes_seen: None,
            canaries: Canaries::default(),
            system: PhantomData,
        }
    }

    pub fn found(&self) -> &Found {
        &self.found
    }

    pub fn site(&self) -> Option<Site> {
        self.site
    }

    pub fn identity_version(&self) -> i64 {
        self.identity_version
    }

    /// Works out the site of the table that the last [`Self::look`] has found. The site tells a table from a restored
    /// dump.
    pub async fn find_site(
        &mut self,
        backend: &mut dyn Backend,
        address: &S::Address,
    ) -> Result<(), Failure> {
        self.site = match &self.found {
            Found::Table(identity) => Some(Site {
                table: identity.id,
                address: short_hash(&S::location(address)),
                fingerprint: short_hash(&backend.fingerprint().await?),
            }),
            _ => None,
        };
        Ok(())
    }

    /// The table's ID, if the table takes ledger writes.
    pub fn table(&self) -> Option<LedgerId> {
        match &self.found {
            Found::Table(identity) if identity.stage != Stage::Retired => Some(identity.id),
            _ => None,
        }
    }

    /// Finds out whether the table exists, and reads its identity.
    pub async fn look(&mut self, backend: &mut dyn Backend) -> Result<(), Failure> {
        if !backend.probe().await? {
            self.found = Found::Missing;
            return Ok(());
        }
        self.note_identity(backend.read(&[IDENTITY_ROW]).await?.first())?;
        if self.found == Found::Emptied {
            let rows = backend.read_after(&[], PAGE).await?;
            let is_legacy = |row: &StoredRow| {
                row.id != IDENTITY_ROW && (row.name().is_none() || legacy::is_legacy(&row.record))
            };
            if !rows.is_empty() && rows.iter().all(is_legacy) {
                self.found = Found::Legacy;
            }
        }
        // A retired table is watched too, since it is still read.
        if let Found::Table(identity) = &self.found
            && self.watched.replace(identity.id) != Some(identity.id)
        {
            self.heartbeats = 0;
            self.changes_seen = None;
            self.canaries = Canaries::default();
        }
        Ok(())
    }

    fn note_identity(&mut self, row: Option<&StoredRow>) -> Result<(), Failure> {
        let unreadable =
            "the table's identity row is damaged, or was written by a later release of idgen";
        self.found = match row {
            Some(row) => Found::Table(Identity::decode(&row.record).ok_or(unreadable)?),
            None => Found::Emptied,
        };
        self.identity_version = row.map_or(0, |row| row.row_version);
        Ok(())
    }

    /// Writes the identity, and creates the table if it is missing. Returns `false` if another server has changed the
    /// identity since it was last read.
    pub async fn set_identity(
        &mut self,
        backend: &mut dyn Backend,
        identity: &Identity,
        row_version: i64,
    ) -> Result<bool, Failure> {
        let mut row = self.own_row(IDENTITY_ROW, "(identity)", identity.encode());
        row.row_version = row_version;
        row.reserved = format!("{:016x} {:?}", identity.id.0, identity.stage);
        if self.found == Found::Missing {
            backend.create_table(NewTable::WithIdentity(&row)).await?;
        } else {
            row.previous = self.identity_version;
            backend
                .write(std::slice::from_ref(&row), WriteGuard::Unguarded)
                .await?;
        }
        self.look(backend).await?;
        Ok(self.found != Found::Missing && self.identity_version == row.row_version)
    }

    /// Writes nothing if the identity row has changed since it was last read, as when another server has retired the
    /// table.
    pub async fn write(
        &mut self,
        backend: &mut dyn Backend,
        rows: &[NewRow],
    ) -> Result<Written, Failure> {
        if rows.is_empty() {
            return Ok(Written::NOTHING);
        }
        backend
            .write(rows, WriteGuard::IdentityVersion(self.identity_version))
            .await
    }

    pub fn note_write(&mut self, id: RowId, record: &[u8]) {
        self.last_commit = S::now();
        self.canaries.add(id, record);
    }

    /// Reads the identity row together with `ids`, because rows from another table would mean nothing.
    ///
    /// Every read also checks the canaries among `ids`. Suppose that a write has lost because a restore has put its row
    /// back. The engine is about to write that one row again, so the next check would find nothing wrong, and the other
    /// rows would stay as the backup had them.
    pub async fn read(
        &mut self,
        backend: &mut dyn Backend,
        ids: &[RowId],
    ) -> Result<Rows, Failure> {
        if ids.is_empty() {
            return Ok(Rows::new());
        }
        let rows = backend.read(&[ids, &[IDENTITY_ROW]].concat()).await?;
        let rows: Rows = rows.into_iter().map(|row| (row.id.clone(), row)).collect();
        self.note_identity(rows.get(&IDENTITY_ROW[..]))?;
        if self.table() != self.watched {
            return Err(Failure::OtherTable);
        }
        self.has_gone_back |= self.canaries.remove_lost(ids, &rows) > 0;
        Ok(rows)
    }

    /// The next page of rows. A scan is complete only when it reaches the identity row, which sorts last. If the rows
    /// end before that, the table has been emptied, or a restore is still filling it.
    pub async fn read_page(
        &self,
        backend: &mut dyn Backend,
        after: &[u8],
    ) -> Result<RowPage, Failure> {
        let rows = backend.read_after(after, PAGE).await?;
        let next = match rows.iter().find(|row| row.id == IDENTITY_ROW) {
            None => Some(rows.last().ok_or(Failure::OtherTable)?.id.clone()),
            Some(row) if Identity::decode(&row.record).map(|it| it.id) == self.watched => None,
            Some(_) => return Err(Failure::OtherTable),
        };
        Ok(RowPage { rows, next })
    }

    /// Writes the heartbeat. The worker does this first on each connection, so that the status is `ok` only after a
    /// write has succeeded.
    pub async fn test_write(&mut self, backend: &mut dyn Backend) -> Result<(), Failure> {
        let (_, changes) = self.read_log(backend, LogRow::Changes).await?;
        self.changes_seen.get_or_insert(changes.count);
        self.heartbeats = self.append(backend, LogRow::Heartbeat, &[]).await?;
        Ok(())
    }

    pub async fn log_changes(
        &mut self,
        backend: &mut dyn Backend,
        ids: &[RowId],
    ) -> Result<(), Failure> {
        if ids.is_empty() {
            return Ok(());
        }
        let count = self.append(backend, LogRow::Changes, ids).await?;
        // Unless another server has appended too, the next check has nothing to read again.
        if self.changes_seen == count.checked_sub(ids.len() as u64) {
            self.changes_seen = Some(count);
        }
        Ok(())
    }

    pub async fn lists_change(
        &mut self,
        backend: &mut dyn Backend,
        id: RowId,
    ) -> Result<bool, Failure> {
        let (_, changes) = self.read_log(backend, LogRow::Changes).await?;
        Ok(changes.latest.contains(&id))
    }

    /// Returns whether the write is known to have won.
    pub async fn write_primaries(
        &mut self,
        backend: &mut dyn Backend,
        read: &PrimariesRow,
        entries: &[PrimaryEntry],
    ) -> Result<bool, Failure> {
        let mut row = self.own_row(
            PrimariesRow::id(),
            "(primaries)",
            postcard::to_stdvec(entries)?,
        );
        row.previous = read.row_version;
        Ok(!self.write(backend, &[row]).await?.row_versions.is_empty())
    }

    /// The regular check. Reads the canaries and idgen's own rows, and writes the heartbeat if that is due. Returns the
    /// rows that other servers have changed since the last check.
    pub async fn check(
        &mut self,
        backend: &mut dyn Backend,
    ) -> Result<(Changes, PrimariesRow), Failure> {
        let mut ids = vec![
            LogRow::Heartbeat.id(),
            LogRow::Changes.id(),
            PrimariesRow::id(),
        ];
        ids.extend(self.canaries.ids());
        let rows = self.read(backend, &ids).await?;
        self.canaries.keep_only_newest();

        let (row_version, heartbeat) = LogRow::Heartbeat.log_in(&rows);
        self.has_gone_back |= heartbeat.count < self.heartbeats;
        if std::mem::replace(&mut self.heartbeats, heartbeat.count) != heartbeat.count {
            self.last_commit = S::now();
        } else if S::now() - self.last_commit >= HEARTBEAT_INTERVAL {
            let written = self.try_append(backend, LogRow::Heartbeat, row_version, heartbeat, &[]);
            if written.await?.is_none() && S::now() - self.last_commit >= 2 * HEARTBEAT_INTERVAL {
                return Err(nothing_commits());
            }
        }

        let (_, Log { count, latest }) = LogRow::Changes.log_in(&rows);
        let unseen = count.saturating_sub(self.changes_seen.unwrap_or(count)) as usize;
        let changes = match latest.len().checked_sub(unseen) {
            Some(start) => {
                let rows = self.read(backend, &latest[start..]).await?;
                Changes::Rows(rows.into_values().collect())
            }
            None => Changes::TooMany,
        };
        self.changes_seen = Some(count);
        Ok((changes, PrimariesRow::among(&rows)))
    }

    async fn read_log(
        &mut self,
        backend: &mut dyn Backend,
        row: LogRow,
    ) -> Result<(i64, Log), Failure> {
        Ok(row.log_in(&self.read(backend, &[row.id()]).await?))
    }

    /// Tries until the write wins against the other servers. Returns the log's new count.
    async fn append(
        &mut self,
        backend: &mut dyn Backend,
        row: LogRow,
        ids: &[RowId],
    ) -> Result<u64, Failure> {
        let started = S::now();
        while S::now() - started < 2 * HEARTBEAT_INTERVAL {
            let (row_version, log) = self.read_log(backend, row).await?;
            if let Some(count) = self.try_append(backend, row, row_version, log, ids).await? {
                return Ok(count);
            }
            S::sleep(RACE_PAUSE.max((S::now() - started) / 4)).await;
        }
        Err(nothing_commits())
    }

    /// Returns the log's new count, or `None` if the write has not won.
    async fn try_append(
        &mut self,
        backend: &mut dyn Backend,
        row: LogRow,
        previous: i64,
        mut log: Log,
        ids: &[RowId],
    ) -> Result<Option<u64>, Failure> {
        log.count = log.count.saturating_add(ids.len().max(1) as u64);
        log.latest.extend(ids);
        log.latest
            .drain(..log.latest.len().saturating_sub(MAX_CHANGES));
        let mut new = self.own_row(row.id(), row.label(), postcard::to_stdvec(&log)?);
        new.previous = previous;
        new.reserved = log.count.to_string();
        let written = self.write(backend, std::slice::from_ref(&new)).await?;
        let is_written = !written.row_versions.is_empty()
            || !written.is_complete && self.read_log(backend, row).await?.0 == new.row_version;
        if is_written {
            self.last_commit = S::now();
        }
        Ok(is_written.then_some(log.count))
    }

    fn own_row(&self, id: RowId, name: &str, record: Vec<u8>) -> NewRow {
        NewRow {
            id,
            row_version: S::write_version(),
            previous: 0,
            record,
            db: OWN_DB,
            name: name.into(),
            definition: "no generator".into(),
            reserved: String::new(),
            written_by: self.written_by.clone(),
        }
    }
}

fn nothing_commits() -> Failure {
    "no write to the table commits. Look for a lock on the table, or for a synchronous standby that is down".into()
}
