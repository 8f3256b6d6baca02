//! The first half of a change of ledger: the old table is retired, and then read whole.

use super::row::{Backend, Failure, StoredRow, System, row_id};
use super::watch::{RACE_PAUSE, Watch};
use crate::engine::store::Found;
use crate::stored::identity::{Identity, LedgerId, Stage};

/// Where a table was last reached.
#[derive(Clone)]
pub struct Place<Address> {
    pub address: Address,
    pub host: usize,
    pub table: LedgerId,
}

pub struct OldTable<S: System> {
    backend: Box<dyn Backend>,
    watch: Watch<S>,
    /// The id of the last row that has been read; `None` after the last page.
    after: Option<Vec<u8>>,
}

impl<S: System> OldTable<S> {
    /// `None` if the table is gone, or has been retired already.
    pub async fn open(place: &Place<S::Address>, writer: String) -> Result<Option<Self>, Failure> {
        let mut old = Self {
            backend: S::connect(&place.address, place.host).await?,
            watch: Watch::new(writer),
            after: Some(Vec::new()),
        };
        old.watch.look(&mut *old.backend).await?;
        Ok((old.watch.table() == Some(place.table)).then_some(old))
    }

    /// Whether `other` is this very table, as after a change of the password. A restored dump has its identity too,
    /// but does not show what is written here.
    pub async fn is_also(
        &mut self,
        other: &mut dyn Backend,
        seen: &mut Watch<S>,
    ) -> Result<bool, Failure> {
        if seen.table() != self.watch.table() {
            return Ok(false);
        }
        let sign = row_id(&S::random().to_le_bytes());
        self.watch.log_changes(&mut *self.backend, &[sign]).await?;
        seen.lists_change(other, sign).await
    }

    /// No claim commits in it after this. `false` if another server has been first.
    pub async fn retire(&mut self) -> Result<bool, Failure> {
        let table = self.watch.table();
        while let Found::Table(identity) = self.watch.found().clone()
            && self.watch.table() == table
        {
            let retired = Identity {
                stage: Stage::Retired,
                ..identity
            };
            if self
                .watch
                .set_identity(&mut *self.backend, &retired)
                .await?
            {
                return Ok(true);
            }
            S::sleep(RACE_PAUSE).await;
        }
        Ok(false)
    }

    pub async fn next_page(&mut self) -> Result<Option<Vec<StoredRow>>, Failure> {
        let Some(after) = &self.after else {
            return Ok(None);
        };
        let page = self.watch.read_page(&mut *self.backend, after).await?;
        self.after = page.next;
        Ok(Some(page.rows))
    }
}
