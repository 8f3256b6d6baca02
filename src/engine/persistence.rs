//! The inputs for what the server saves, loads and moves. Saving may run in a forked child, so it
//! takes no driver.

use std::sync::Arc;

use super::Engine;
use super::doubt::Mark;
use super::driver::Driver;
use super::table::{Entry, KeyValue, Table};
use crate::id::error::{Error, Result};
use crate::stored::name::{Name, NameRef};
use crate::stored::record::Record;
use crate::stored::stop_note::StopNote;

/// What the file ledger had at the start.
#[derive(Default)]
pub struct Saved {
    pub(super) table: Table,
    /// Whether there was no file.
    pub is_new: bool,
    /// The mark of doubt that lay beside it.
    pub mark: Option<Mark>,
}

impl Saved {
    pub fn add(&mut self, name: Name, record: Record) {
        self.table.resume(name, record);
    }

    /// Comes after all the records.
    pub fn add_note(&mut self, note: StopNote) {
        let Some(index) = self.table.find(note.name.parts()) else {
            return;
        };
        self.table.update(index, |generator| {
            if let Some(bookmark) = note.bookmark {
                generator.go_back_to(bookmark);
            }
            if let Some(used) = &note.last_use {
                generator.merge_last_use(used);
            }
        });
    }

    pub fn generators(&self) -> usize {
        self.table.live()
    }
}

impl Engine {
    /// A value from an RDB or RESTORE that was saved under `home`, for the key at `place` if the server
    /// says. RESTORE can still fail, so it changes nothing yet if an arrival `is_reported` later.
    pub fn load_value(
        &mut self,
        place: Option<NameRef>,
        (home, record): (Name, Record),
        is_reported: bool,
        driver: &mut dyn Driver,
    ) -> Result<KeyValue> {
        let is_loading = self.core.arrivals.is_loading();
        if let Some(place) = place.filter(|_| !is_loading) {
            self.core.table.check_name(place)?;
        }
        let Some(place) = place.filter(|_| is_loading || !is_reported) else {
            return Ok(KeyValue::Restored(Arc::new((home, record))));
        };
        let value = self.core.receive_value(&place.into(), home, record, driver);
        if !is_loading {
            self.end_input(driver);
        }
        Ok(value)
    }

    /// A name that had no key when an RDB was saved.
    pub fn load_keyless(&mut self, name: &Name, record: Record, driver: &mut dyn Driver) {
        self.core.receive_keyless(name, record, driver);
    }

    /// A value could not be read. On a replica that may have been its primary's RESTORE.
    pub fn note_unreadable(&mut self, error: &Error, driver: &mut dyn Driver) {
        if self.core.is_replica {
            self.core.doubt.miss_record(&error.message);
        }
        self.end_input(driver);
    }

    /// The value leaves its key, or is copied. Gives what it takes along.
    pub fn detach_value(
        &mut self,
        from: NameRef,
        value: &mut KeyValue,
        driver: &mut dyn Driver,
    ) -> KeyValue {
        let was_bound = value.is_bound_to(&self.core.table, from);
        let detached = self.core.detach(&from.into(), value, driver);
        if !was_bound {
            self.end_input(driver);
        }
        detached
    }

    pub fn begin_snapshot(&mut self) {
        self.snapshot = vec![false; self.core.table.len()];
    }

    /// The name and the encoded record to save for the key at `place`.
    pub fn save_value(&mut self, place: Option<NameRef>, value: &KeyValue) -> (Name, Vec<u8>) {
        let table = &self.core.table;
        let place = place.unwrap_or(value.contents(table).0.parts());
        if let Some(is_saved) =
            (table.find(place)).and_then(|it| self.snapshot.get_mut(it.number()))
        {
            *is_saved = true;
        }
        let (name, record) = value.to_save(table, place);
        (name, record.encode())
    }

    /// Gives `save` the names that no key has carried, so that a full sync brings a replica everything.
    pub fn end_snapshot(&mut self, mut save: impl FnMut(&Name, &[u8])) {
        let (saved, table) = (std::mem::take(&mut self.snapshot), &self.core.table);
        for index in table.indexes(0, usize::MAX) {
            if saved.get(index.number()) != Some(&true) {
                save(&table.entry(index).name, &table.record(index).encode());
            }
        }
    }

    /// The record that a key's value stands for, and the bytes that its name takes in the table.
    pub fn value_contents<'a>(&'a self, value: &'a KeyValue) -> (&'a Record, usize) {
        let (name, record) = value.contents(&self.core.table);
        (
            record,
            size_of::<Entry>() + name.heap_bytes() + record.heap_bytes(),
        )
    }
}
