//! A hash table that is keyed by name. It is split into shards, so that growing never rehashes many items at once.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::stored::name::NameRef;

const SHARDS: usize = 256;

/// An item need not hold its own name. So the caller passes `has_name`, which says whether an item has the name that is
/// sought, and `hash_of`, which gives the [`hash`] of an item's name.
pub struct Shards<T> {
    tables: [HashTable<T>; SHARDS],
    hasher: RandomState,
}

impl<T> Default for Shards<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T> Shards<T> {
    pub fn with_capacity(items: usize) -> Self {
        Self {
            tables: std::array::from_fn(|_| HashTable::with_capacity(items / SHARDS)),
            hasher: RandomState::default(),
        }
    }

    pub fn find(&self, name: NameRef, has_name: impl Fn(&T) -> bool) -> Option<&T> {
        let hash = hash(&self.hasher, name);
        self.tables[shard(hash)].find(hash, has_name)
    }

    #[inline(always)]
    pub fn find_mut(&mut self, name: NameRef, has_name: impl Fn(&T) -> bool) -> Option<&mut T> {
        let hash = hash(&self.hasher, name);
        self.tables[shard(hash)].find_mut(hash, has_name)
    }

    /// The item's name must not be in the table yet.
    pub fn add(&mut self, item: T, hash_of: impl Fn(&RandomState, &T) -> u64) -> &T {
        let rehash = |item: &T| hash_of(&self.hasher, item);
        let hash = rehash(&item);
        self.tables[shard(hash)]
            .insert_unique(hash, item, rehash)
            .into_mut()
    }

    pub fn remove(&mut self, name: NameRef, has_name: impl Fn(&T) -> bool) -> Option<T> {
        let hash = hash(&self.hasher, name);
        let table = &mut self.tables[shard(hash)];
        let (item, _) = table.find_entry(hash, has_name).ok()?.remove();
        if table.is_empty() {
            *table = HashTable::new();
        }
        Some(item)
    }
}

#[inline(always)]
pub fn hash(hasher: &RandomState, (db, key): NameRef) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(key);
    hasher.write_u32(db);
    hasher.finish()
}

/// Uses the middle of the hash, because the table inside a shard uses the high and the low bits.
#[inline(always)]
fn shard(hash: u64) -> usize {
    (hash >> 32) as usize % SHARDS
}
