//! The value of a key, and what it brings when RENAME, MOVE, COPY, SWAPDB or RESTORE puts it under a name.
//!
//! The table is the authority, because the server may lose or evict any key. A key only carries its
//! generator through RDB, AOF, DUMP and slot migration.

use std::borrow::Cow;
use std::sync::Arc;

use super::table::{Slot, Table};
use crate::stored::name::Name;
use crate::stored::record::{Origin, Record};

#[derive(Clone, Debug)]
pub enum KeyValue {
    /// Stands for an entry of the table: the key's own, unless SWAPDB has moved the key.
    Bound(Slot),
    /// A name's record as it was when the value left that name.
    Detached(Arc<(Name, Record)>),
    /// The same from RESTORE, until its event says that the command has succeeded.
    Restored(Arc<(Name, Record)>),
}

impl KeyValue {
    /// The name that the value comes from, and its record.
    pub fn contents<'a>(&'a self, table: &'a Table) -> ((u32, &'a [u8]), &'a Record) {
        match self {
            Self::Detached(saved) | Self::Restored(saved) => (saved.0.parts(), &saved.1),
            Self::Bound(slot) => {
                let entry = table.entry(*slot);
                (entry.name, entry.generator.record())
            }
        }
    }

    /// Comes before the record is saved or copied, so that its counts are exact.
    pub fn end_run(&self, table: &mut Table) {
        if let Self::Bound(slot) = self {
            table.end_run(*slot);
        }
    }

    /// The slot, if the value already stands for `name`.
    #[inline]
    pub fn slot_of(&self, table: &Table, name: (u32, &[u8])) -> Option<Slot> {
        match *self {
            Self::Bound(slot) if table.entry(slot).name == name => Some(slot),
            _ => None,
        }
    }

    /// What the value brings to `name`; `None` if it comes from that name.
    pub fn seed(&self, table: &Table, name: (u32, &[u8])) -> Option<Record> {
        let (home, record) = self.contents(table);
        (home != name).then(|| record.clone().into_seed())
    }

    /// What to save under `name`: all that the table knows, which may be more than the key came with.
    pub fn to_save<'a>(&'a self, table: &'a Table, name: (u32, &[u8])) -> (Name, Cow<'a, Record>) {
        if table.check_name(name).is_err() {
            let (home, record) = self.contents(table);
            return (home.into(), Cow::Borrowed(record));
        }
        let known = (table.find(name)).map(|slot| table.entry(slot).generator.record());
        let mut record = known.map_or_else(Cow::default, Cow::Borrowed);
        if let Some(seed) = self.seed(table, name) {
            record.to_mut().receive(seed, Origin::Client);
        }
        (name.into(), record)
    }
}
