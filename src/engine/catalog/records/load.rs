//! A load merges many records, and brings the file and the keys up to date only at its end.

use crate::engine::catalog::names::{NameIndex, Names};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadSource {
    /// This server's RDB or AOF.
    Disk,
    Primary,
}

pub struct Load {
    pub source: LoadSource,
    /// How many names there were when it began.
    names_before: usize,
    /// Names that the file gets when the load ends.
    pub changed: Vec<NameIndex>,
    /// Names whose keys the load has left with an older record than the file's.
    pub outdated: Vec<NameIndex>,
}

impl Load {
    /// What an `unfinished` load has changed has yet to be saved.
    pub fn begin(source: LoadSource, names: &Names, unfinished: Option<Self>) -> Self {
        Self {
            source,
            names_before: names.len(),
            changed: unfinished.map(|load| load.changed).unwrap_or_default(),
            outdated: Vec::new(),
        }
    }

    /// Whether it has brought a generator that the file has never known.
    pub fn has_unknown_generators(&self, names: &Names) -> bool {
        names.has_unknown_generators(|index| index.number() < self.names_before)
    }

    /// An AOF has many records of one name.
    pub fn remove_repeats(&mut self) {
        for list in [&mut self.changed, &mut self.outdated] {
            list.sort_unstable();
            list.dedup();
        }
    }
}
