//! The hashed tombstones that are waiting to be matched with names.
//!
//! Of a dropped generator, the ledger keeps only its tombstones, under the hash of its name. A hash does not give the
//! name back. So hashed tombstones stay in memory for one walk over all names, which drops the generators that match,
//! and are then freed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::names::{NameIndex, Walk};
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::Ticket;
use crate::stored::hashed_tombstone::{PAGE_HASHED_TOMBSTONES, TombstonePage};
use crate::stored::name::Name;
use crate::stored::record::Record;

/// The names that one step hashes.
const STEP: usize = 1000;

#[derive(Default)]
pub struct HashedTombstones {
    /// The tombstones that the present walk looks for.
    sought: BTreeMap<Name, Vec<u8>>,
    /// The tombstones that have arrived since that walk began, and so need the next walk.
    waiting: BTreeMap<Name, Vec<u8>>,
    walk: Walk,
}

impl HashedTombstones {
    pub fn add(&mut self, hashed_tombstone: Name, record: Vec<u8>) {
        self.waiting.insert(hashed_tombstone, record);
    }

    pub fn is_empty(&self) -> bool {
        self.sought.is_empty() && self.waiting.is_empty()
    }

    pub fn has(&self, name: &Name) -> bool {
        if self.is_empty() {
            return false;
        }
        let hashed_tombstone = name.hashed_tombstone();
        self.sought.contains_key(&hashed_tombstone) || self.waiting.contains_key(&hashed_tombstone)
    }

    pub fn take(&mut self, name: &Name) -> Option<Record> {
        if self.is_empty() {
            return None;
        }
        let hashed_tombstone = name.hashed_tombstone();
        let mut found = [
            self.sought.remove(&hashed_tombstone),
            self.waiting.remove(&hashed_tombstone),
        ]
        .into_iter()
        .flatten();
        let mut record = Record::decode(&found.next()?).ok()?;
        found
            .flat_map(|it| Record::decode(&it))
            .for_each(|it| record.merge(&it));
        Some(record.into_tombstones())
    }

    /// The next few of the `total` names, which the caller checks for a hashed tombstone. After a walk, its unmatched
    /// tombstones are freed.
    pub fn step(&mut self, total: usize) -> impl Iterator<Item = NameIndex> + use<> {
        if !self.walk.is_running() {
            // A few at a time, because freeing a million at once would stall the server.
            for _ in 0..self.sought.len().min(10 * STEP) {
                self.sought.pop_first();
            }
            if self.sought.is_empty() && !self.waiting.is_empty() {
                self.sought = std::mem::take(&mut self.waiting);
                self.walk.start();
            }
        }
        self.walk.step(total, STEP)
    }
}

/// Reads the hashed tombstones of the ledger file, a page at a time, and never waits for the disk.
#[derive(Default)]
pub struct HashedTombstoneReader {
    from: Option<Name>,
    /// The write that the file has to sync before reading begins. A generator that has just been dropped has no hashed
    /// tombstone in the file until then.
    first_write: Option<Ticket>,
}

impl HashedTombstoneReader {
    pub fn start(&mut self) {
        self.from = Some(Name::hashed_tombstone_of(&[0; 32]));
        self.first_write = None;
    }

    pub fn is_running(&self) -> bool {
        self.from.is_some()
    }

    /// `None` at the end, and also while the file has not answered. Its answer causes another turn.
    pub fn next_page(&mut self, driver: &mut dyn Driver) -> Option<TombstonePage> {
        let file = driver.file().progress();
        if file.synced < *self.first_write.get_or_insert(file.queued) {
            return None;
        }
        self.from.take_if(|_| !file.has_hashed_tombstones);
        let mut page = driver.file().hashed_tombstones(
            self.from.as_ref()?,
            PAGE_HASHED_TOMBSTONES + 1,
            Duration::ZERO,
        )?;
        let rest = page.split_off(PAGE_HASHED_TOMBSTONES.min(page.len()));
        self.from = rest.into_iter().next().map(|next| next.0);
        Some(page)
    }
}
