//! The old table of a move: finding it, retiring it, and reading all of it.

use super::backend::Backend;
use super::failure::Failure;
use super::handle::Plan;
use super::row::{StoredRow, row_id};
use super::system::System;
use super::watch::{RACE_PAUSE, Watch};
use crate::engine::ports::store::{Found, Move};
use crate::stored::identity::{Identity, Stage};

/// A connection for a move, apart from the worker's main connection.
pub struct Connection<S> {
    pub backend: Box<dyn Backend>,
    pub watch: Watch<S>,
}

impl<S: System> Connection<S> {
    /// Connects to the first host that takes writes, beginning with `first_host`.
    pub async fn open(
        address: &S::Address,
        first_host: usize,
        written_by: &str,
    ) -> Result<Self, Failure> {
        let hosts = S::hosts(address);
        let open = async |host| {
            let mut backend = S::connect(address, host % hosts).await?;
            let mut watch = Watch::new(written_by.into());
            watch.look(&mut *backend).await?;
            watch.find_site(&mut *backend, address).await?;
            Ok(Self { backend, watch })
        };
        let mut result = S::step(open(first_host)).await;
        for host in first_host + 1..first_host + hosts {
            if result.is_err() {
                result = S::step(open(host)).await;
            }
        }
        result
    }

    /// Whether this is a restored dump of the table that is to be moved.
    pub fn is_at_copy_of(&self, planned: &Move) -> bool {
        let sites = self.watch.site().zip(planned.site);
        sites.is_some_and(|(found, last)| found.is_copy_of(last))
    }
}

pub struct OldTable<S> {
    connection: Connection<S>,
    planned: Move,
    /// The id of the last row that has been read; `None` after the last page.
    after: Option<Vec<u8>>,
}

impl<S: System> OldTable<S> {
    /// `None` if the table is not there, or another server has retired it.
    pub async fn open(plan: &Plan<S::Address>, written_by: &str) -> Result<Option<Self>, Failure> {
        let connection = Connection::open(&plan.from, plan.host, written_by).await;
        let same_place = plan
            .to
            .as_ref()
            .filter(|to| S::location(to) == S::location(&plan.from));
        let connection = match (connection, same_place) {
            // Both URLs name the same table, so the new one can stand in. The old URL's password may have been revoked,
            // or forgotten in a restart, since the ledger file never holds a password.
            (Err(_), Some(to)) => Connection::open(to, plan.host, written_by).await?,
            (connection, _) => connection?,
        };
        let planned = &plan.planned;
        let old = Self {
            connection,
            planned: planned.clone(),
            after: Some(Vec::new()),
        };
        let is_there = old.is_in_service() || old.is_retired_by_this_server();
        Ok((is_there && !old.connection.is_at_copy_of(planned)).then_some(old))
    }

    pub fn is_in_service(&self) -> bool {
        self.connection.watch.table() == Some(self.planned.table)
    }

    fn is_retired_by_this_server(&self) -> bool {
        !self.is_in_service()
            && self.connection.watch.identity_version() == self.planned.row_version
    }

    /// Whether `new` leads to this very table, as when only the URL's password has changed. A dump has another
    /// fingerprint. A physical copy has the same one, so this writes a random marker here and looks for it through
    /// `new`.
    pub async fn is_same_table_as(&mut self, new: &mut Connection<S>) -> Result<bool, Failure> {
        let Connection { backend, watch } = &mut self.connection;
        let fingerprint = |watch: &Watch<S>| watch.site().map(|it| it.fingerprint);
        if new.watch.table() != watch.table() || fingerprint(&new.watch) != fingerprint(watch) {
            return Ok(false);
        }
        let marker = row_id(&S::random().to_le_bytes());
        watch.log_changes(&mut **backend, &[marker]).await?;
        new.watch.lists_change(&mut *new.backend, marker).await
    }

    /// No ledger write can commit in the table after this. Returns `false` if another server has retired the table
    /// first.
    pub async fn retire(&mut self) -> Result<bool, Failure> {
        while self.is_in_service()
            && !self
                .set_stage(Stage::Retired, self.planned.row_version)
                .await?
        {
            S::sleep(RACE_PAUSE).await;
        }
        Ok(self.is_retired_by_this_server())
    }

    /// Puts the retired table back into service. That is safe only until the engine hears that all rows have been read,
    /// because from then on the new ledger may issue IDs.
    pub async fn reopen(&mut self) -> Result<(), Failure> {
        let Move {
            file, is_filling, ..
        } = self.planned;
        let stage = if is_filling {
            Stage::Filling(file)
        } else {
            Stage::Open
        };
        self.set_stage(stage, S::write_version()).await.map(drop)
    }

    async fn set_stage(&mut self, stage: Stage, row_version: i64) -> Result<bool, Failure> {
        let Connection { backend, watch } = &mut self.connection;
        let Found::Table(identity) = watch.found().clone() else {
            return Ok(false);
        };
        watch
            .set_identity(&mut **backend, &Identity { stage, ..identity }, row_version)
            .await
    }

    /// Fails at a damaged row, because the new ledger could not know which IDs that generator has issued.
    pub async fn next_page(&mut self) -> Result<Option<Vec<StoredRow>>, Failure> {
        let Some(after) = &self.after else {
            return Ok(None);
        };
        let Connection { backend, watch } = &mut self.connection;
        let page = watch.read_page(&mut **backend, after).await?;
        if let Some(row) = page.rows.iter().find(|row| row.is_damaged()) {
            return Err(Failure::DamagedRow(row.clone().into()));
        }
        self.after = page.next;
        Ok(Some(page.rows))
    }
}
