//! A list that only grows, and that never moves an item, so that no growth stalls the server.

use std::ops::{Index, IndexMut};

/// One of the allocator's sizes.
const CHUNK_BYTES: usize = 64 << 10;

pub struct Chunks<T>(Vec<Vec<T>>);

impl<T> Chunks<T> {
    const ITEMS: usize = CHUNK_BYTES / size_of::<T>();

    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn push(&mut self, item: T) {
        match self.0.last_mut() {
            Some(chunk) if chunk.len() < Self::ITEMS => chunk.push(item),
            _ => {
                let mut chunk = Vec::with_capacity(Self::ITEMS);
                chunk.push(item);
                self.0.push(chunk);
            }
        }
    }
}

impl<T> Index<usize> for Chunks<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        &self.0[index / Self::ITEMS][index % Self::ITEMS]
    }
}

impl<T> IndexMut<usize> for Chunks<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.0[index / Self::ITEMS][index % Self::ITEMS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_keep_their_index_and_their_address() {
        let mut chunks = Chunks::new();
        chunks.push([0_usize; 3]);
        let first = &raw const chunks[0];
        (1..10_000).for_each(|index| chunks.push([index; 3]));
        assert!((0..10_000).all(|index| chunks[index] == [index; 3]));
        assert_eq!(&raw const chunks[0], first);
    }
}
