//! How many names there are of each kind.

use super::slot::Slot;
use crate::stored::Summary;

/// What a remembered key takes in memory besides its name: its slot, its packed record and its place in the index.
const REMEMBERED_BYTES: usize = size_of::<Slot>() + 64;

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub generators: usize,
    pub in_conflict: usize,
    /// The keys that have a remembered number and no generator.
    pub remembered: usize,
    pub remembered_bytes: usize,
    /// The generators that have replaced a string.
    pub adopted: usize,
}

impl Totals {
    pub fn in_use(self) -> usize {
        self.generators + self.remembered
    }

    /// An estimate of the memory that it takes to remember this key.
    pub fn bytes_to_remember(key: &[u8]) -> usize {
        REMEMBERED_BYTES + key.len()
    }

    /// The record of `key` has changed. For a new name, `before` is empty.
    pub(super) fn note_change(&mut self, key: &[u8], before: Summary, after: Summary) {
        let follow = |total: &mut usize, weight: usize, counts: fn(Summary) -> bool| {
            *total =
                *total + weight * usize::from(counts(after)) - weight * usize::from(counts(before));
        };
        follow(&mut self.generators, 1, Summary::is_live);
        follow(&mut self.in_conflict, 1, |it| it.states > 1);
        follow(&mut self.remembered, 1, Summary::is_only_remembered);
        follow(
            &mut self.remembered_bytes,
            Self::bytes_to_remember(key),
            Summary::is_only_remembered,
        );
        follow(&mut self.adopted, 1, |it| it.adopted.is_some());
    }
}
