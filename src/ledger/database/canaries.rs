//! Notices a table that has lost writes although no connection has broken.
//!
//! Suppose that this server reserves up to 500 for `order`, and an operator then restores a dump that says 400 over the
//! live table. Such a restore breaks no connection, and another server could reserve 401 to 500 again. So the worker
//! remembers some of its own recent writes, the *canaries*, and reads their rows back at each check. If a row lacks
//! what was written, the table has gone back, and the engine writes its records again.

use super::own_rows::Rows;
use super::row::RowId;
use crate::stored::record::Record;

const MAX_CANARIES: usize = 32;

struct Canary {
    id: RowId,
    /// The record that this server has committed to the row.
    written: Vec<u8>,
}

impl Canary {
    /// Another server may have written the row since, which is fine if its record includes the canary's. A record
    /// that cannot be decoded is no sign of a restore, and stops only its own generator.
    fn is_lost(&self, rows: &Rows) -> bool {
        let Some(row) = rows.get(&self.id[..]) else {
            return true;
        };
        if row.record == self.written {
            return false;
        }
        match (Record::decode(&row.record), Record::decode(&self.written)) {
            (Ok(stored), Ok(written)) => !stored.includes(&written),
            _ => false,
        }
    }
}

/// Oldest first, with at most one canary for each row.
#[derive(Default)]
pub struct Canaries(Vec<Canary>);

impl Canaries {
    /// A full list gives up its newest canary, and keeps the oldest. Writes that come after a restore are all in the
    /// table, so only a canary from before the restore can reveal it.
    pub fn add(&mut self, id: RowId, record: &[u8]) {
        self.0.retain(|canary| canary.id != id);
        self.0.truncate(MAX_CANARIES - 1);
        self.0.push(Canary {
            id,
            written: record.into(),
        });
    }

    pub fn ids(&self) -> impl Iterator<Item = RowId> {
        self.0.iter().map(|canary| canary.id)
    }

    /// Removes the canaries that the table has lost, and returns their number. `rows` is the answer to a read of
    /// `read_ids`, and says nothing about other rows.
    pub fn remove_lost(&mut self, read_ids: &[RowId], rows: &Rows) -> usize {
        let is_lost = |canary: &mut Canary| read_ids.contains(&canary.id) && canary.is_lost(rows);
        self.0.extract_if(.., is_lost).count()
    }

    /// Call this after a check has read every canary. The newest one is enough from then on, because a backup that
    /// lacks an older write lacks the newest write too.
    pub fn keep_only_newest(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(1));
    }
}
