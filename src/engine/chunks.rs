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
