//! A name's place in the catalog.

/// Names are only added, so a name's place is stable, and a walk can stop and resume at one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NameIndex(pub(in crate::engine) u32);

impl NameIndex {
    pub fn number(self) -> usize {
        self.0 as usize
    }
}
