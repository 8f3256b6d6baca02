//! The state of a load. A load merges many records, and brings the ledger file and the keys up to date only at its end.

use crate::engine::catalog::names::{NameIndex, Names};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadSource {
    /// This server's RDB or AOF.
    Disk,
    Primary,
}

pub struct Load {
    pub source: LoadSource,
    /// How many names the catalog had when the load began.
    names_before: usize,
    /// The names whose records have to be saved to the ledger file when the load ends.
    pub changed: Vec<NameIndex>,
    /// The names whose keys have been loaded with an older record than the catalog has.
    pub outdated: Vec<NameIndex>,
}

impl Load {
    /// The records that an `unfinished` load has changed have yet to be saved, so the new load takes them over.
    pub fn begin(source: LoadSource, names: &Names, unfinished: Option<Self>) -> Self {
        Self {
            source,
            names_before: names.len(),
            changed: unfinished.map(|load| load.changed).unwrap_or_default(),
            outdated: Vec::new(),
        }
    }

    /// Whether the load has brought a generator that the ledger file has never known.
    pub fn has_unknown_generators(&self, names: &Names) -> bool {
        names.has_unknown_generators(|index| index.number() < self.names_before)
    }

    /// An AOF has many records of one generator, so the lists can have a name many times.
    pub fn remove_repeats(&mut self) {
        for list in [&mut self.changed, &mut self.outdated] {
            list.sort_unstable();
            list.dedup();
        }
    }
}
