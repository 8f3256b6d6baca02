//! A grave is what the ledger keeps of a dropped name: its tombstones, under the name's hash. A hash does not give the
//! name back, so graves stay in memory for one walk over all names, which drops those that match, and are then freed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::names::{NameIndex, Walk};
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::Ticket;
use crate::stored::grave::{PAGE_GRAVES, TombstonePage};
use crate::stored::name::Name;
use crate::stored::record::Record;

/// The names that one step hashes.
const STEP: usize = 1000;

#[derive(Default)]
pub struct Graves {
    /// Those that the present walk looks for, and those that wait for the next.
    sought: BTreeMap<Name, Vec<u8>>,
    waiting: BTreeMap<Name, Vec<u8>>,
    walk: Walk,
}

impl Graves {
    pub fn add(&mut self, grave: Name, record: Vec<u8>) {
        self.waiting.insert(grave, record);
    }

    pub fn is_empty(&self) -> bool {
        self.sought.is_empty() && self.waiting.is_empty()
    }

    pub fn has(&self, name: &Name) -> bool {
        if self.is_empty() {
            return false;
        }
        let grave = name.grave();
        self.sought.contains_key(&grave) || self.waiting.contains_key(&grave)
    }

    pub fn take(&mut self, name: &Name) -> Option<Record> {
        if self.is_empty() {
            return None;
        }
        let grave = name.grave();
        let mut found = [self.sought.remove(&grave), self.waiting.remove(&grave)]
            .into_iter()
            .flatten();
        let mut record = Record::decode(&found.next()?).ok()?;
        found
            .flat_map(|it| Record::decode(&it))
            .for_each(|it| record.merge(&it));
        Some(record.into_tombstones())
    }

    /// The next few of the `total` names, which the caller checks for a grave. When a walk has ended, its graves are freed.
    pub fn step(&mut self, total: usize) -> impl Iterator<Item = NameIndex> + use<> {
        if !self.walk.is_running() {
            // A few at a time, since to free a million would stall the server.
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

/// Goes through the file's graves, a page at a time, and never waits.
#[derive(Default)]
pub struct GraveReader {
    from: Option<Name>,
    /// The write that the file has to sync first, since a name that has just been dropped has no grave until then.
    first_write: Option<Ticket>,
}

impl GraveReader {
    pub fn start(&mut self) {
        self.from = Some(Name::grave_of(&[0; 32]));
        self.first_write = None;
    }

    pub fn is_running(&self) -> bool {
        self.from.is_some()
    }

    /// `None` at the end, and until the file has answered, which causes a turn.
    pub fn next_page(&mut self, driver: &mut dyn Driver) -> Option<TombstonePage> {
        let file = driver.file().progress();
        if file.synced < *self.first_write.get_or_insert(file.queued) {
            return None;
        }
        self.from.take_if(|_| !file.has_graves);
        let mut page =
            driver
                .file()
                .graves(self.from.as_ref()?, PAGE_GRAVES + 1, Duration::ZERO)?;
        let rest = page.split_off(PAGE_GRAVES.min(page.len()));
        self.from = rest.into_iter().next().map(|next| next.0);
        Some(page)
    }
}
