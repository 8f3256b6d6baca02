//! The value of a key, and what it brings when RENAME, MOVE, COPY, SWAPDB or RESTORE puts it under a name.
//!
//! The table is the authority, because the server may lose or evict any key. A key only carries its
//! generator through RDB, AOF, DUMP and slot migration.

use std::borrow::Cow;
use std::sync::Arc;

use super::{NameIndex, Table};
use crate::stored::name::{Name, NameRef};
use crate::stored::record::{Origin, Record};

#[derive(Clone, Debug)]
pub enum KeyValue {
    /// Stands for an entry of the table: the key's own, unless SWAPDB has moved the key.
    Bound(NameIndex),
    /// A name's record as it was when the value left that name.
    Detached(Arc<(Name, Record)>),
    /// The same from RESTORE, until its event says that the command has succeeded.
    Restored(Arc<(Name, Record)>),
}

impl KeyValue {
    /// The name that the value comes from, and its record.
    pub(in crate::engine) fn contents<'a>(&'a self, table: &'a Table) -> (&'a Name, &'a Record) {
        match self {
            Self::Detached(saved) | Self::Restored(saved) => (&saved.0, &saved.1),
            Self::Bound(index) => (&table.entry(*index).name, table.record(*index)),
        }
    }

    /// Whether the value already stands for `name`.
    pub(in crate::engine) fn is_bound_to(&self, table: &Table, name: NameRef) -> bool {
        matches!(*self, Self::Bound(index) if table.entry(index).name.parts() == name)
    }

    /// What the value brings to `name`; `None` if it comes from that name.
    pub(in crate::engine) fn seed(&self, table: &Table, name: NameRef) -> Option<Record> {
        let (home, record) = self.contents(table);
        (home.parts() != name).then(|| record.clone().into_seed())
    }

    /// What to save under `name`: all that the table knows, which may be more than the key came with.
    pub(in crate::engine) fn to_save<'a>(
        &'a self,
        table: &'a Table,
        name: NameRef,
    ) -> (Name, Cow<'a, Record>) {
        if table.check_name(name).is_err() {
            let (home, record) = self.contents(table);
            return (home.clone(), Cow::Borrowed(record));
        }
        let known = table.find(name).map(|index| table.record(index));
        let mut record = known.map_or_else(Cow::default, Cow::Borrowed);
        if let Some(seed) = self.seed(table, name) {
            record.to_mut().receive(seed, Origin::Client);
        }
        (name.into(), record)
    }
}
