//! A name's place in the catalog.

/// The catalog only adds names. So an index stays valid, and a walk over the names can stop at an index and go on
/// later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NameIndex(pub(in crate::engine) u32);

impl NameIndex {
    pub fn number(self) -> usize {
        self.0 as usize
    }
}
