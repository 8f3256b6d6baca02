//! A list that only grows. It never moves an item, so growing never stalls the server with a large copy.

use std::ops::{Index, IndexMut};

use crate::engine::model::name_index::NameIndex;

/// One of the allocator's size classes, so that a chunk wastes no memory.
const CHUNK_BYTES: usize = 64 << 10;

pub struct Chunks<T>(Vec<Vec<T>>);

impl<T> Default for Chunks<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Chunks<T> {
    const ITEMS: usize = CHUNK_BYTES / size_of::<T>();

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

impl<T> Index<NameIndex> for Chunks<T> {
    type Output = T;

    fn index(&self, index: NameIndex) -> &T {
        &self.0[index.number() / Self::ITEMS][index.number() % Self::ITEMS]
    }
}

impl<T> IndexMut<NameIndex> for Chunks<T> {
    fn index_mut(&mut self, index: NameIndex) -> &mut T {
        &mut self.0[index.number() / Self::ITEMS][index.number() % Self::ITEMS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_keep_their_index_and_their_address() {
        let mut chunks = Chunks::default();
        chunks.push([0_u32; 3]);
        let first = &raw const chunks[NameIndex(0)];
        (1..10_000).for_each(|index| chunks.push([index; 3]));
        assert!((0..10_000).all(|index| chunks[NameIndex(index)] == [index; 3]));
        assert_eq!(&raw const chunks[NameIndex(0)], first);
    }
}
