//! Every name that the module remembers. Names are only added, since DROP leaves a tombstone.

mod chunks;
mod walk;

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

pub use walk::{NameIndex, Walk};

use super::generator::Generator;
use super::key::MAX_KEY_BYTES;
use crate::id::definition::Definition;
use crate::id::error::{Result, require};
use crate::stored::name::{Name, NameRef};
use crate::stored::record::Record;
use crate::stored::state::State;
use chunks::Chunks;

/// The index is kept in shards, so that growing never moves many entries at once.
const INDEX_SHARDS: usize = 256;
const SHARED_DEFINITIONS: usize = 16;

/// A coarse time, which costs a call nothing to read.
pub type Tick = u32;

pub struct Entry {
    pub name: Name,
    /// The [`KeyChecks`] epoch in which the key was last seen in place.
    pub key_seen_in: u32,
    /// How often its record has been saved to the file outside of a claim.
    pub saves: u32,
    /// When it last gave an ID or won a range.
    pub used_at: Tick,
    /// Whether it is among the names in use, and among those that are watched for going quiet.
    is_listed: bool,
    pub is_watched: bool,
    /// What may create or drop it goes through [`Names::update`].
    pub generator: Generator,
}

/// Opening a key costs as much as all the rest of a call, so a busy name opens its key about once a
/// second, which also keeps it from eviction. No ID depends on that, since a key is only a copy.
#[derive(Default)]
pub struct KeyChecks {
    epoch: u32,
    second: i64,
}

impl KeyChecks {
    /// A name's key has to be looked at again unless it was seen in this epoch, which is never 0.
    #[inline(always)]
    pub fn epoch(&mut self, now_ms: i64) -> u32 {
        if now_ms >> 10 != self.second || self.epoch == 0 {
            self.second = now_ms >> 10;
            self.forget_all();
        }
        self.epoch
    }

    pub fn forget_all(&mut self) {
        self.epoch = self.epoch.wrapping_add(1).max(1);
    }
}

pub struct Names {
    entries: Chunks<Entry>,
    index: Box<[HashTable<NameIndex>; INDEX_SHARDS]>,
    hasher: RandomState,
    recent_definitions: Vec<Arc<Definition>>,
    len: usize,
    live: usize,
    in_conflict: usize,
    longest_key: usize,
    /// The latest time that a generator has reached.
    reached_ms: i64,
    /// Whether the generator that had reached it has been dropped or repaired since.
    has_lost_lead: bool,
    tick: Tick,
    /// The names that have been used since their counts were last taken, in the order of that first use.
    in_use: VecDeque<(Tick, NameIndex)>,
}

impl Default for Names {
    fn default() -> Self {
        Self {
            entries: Chunks::new(),
            index: Box::new(std::array::from_fn(|_| HashTable::new())),
            hasher: RandomState::default(),
            recent_definitions: Vec::new(),
            len: 0,
            live: 0,
            in_conflict: 0,
            longest_key: MAX_KEY_BYTES,
            reached_ms: 0,
            has_lost_lead: false,
            tick: 0,
            in_use: VecDeque::new(),
        }
    }
}

impl Names {
    /// Adds a name as the file kept it.
    pub fn add_saved(&mut self, name: &Name, mut record: Record) {
        self.share_definitions(&mut record.states);
        let index = self.find_or_add(name.parts());
        self.update(index, |generator| *generator = Generator::of(record));
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn live(&self) -> usize {
        self.live
    }

    pub fn in_conflict(&self) -> usize {
        self.in_conflict
    }

    pub fn reached_ms(&self) -> i64 {
        self.reached_ms
    }

    #[inline(always)]
    pub fn entry(&self, index: NameIndex) -> &Entry {
        &self.entries[index.number()]
    }

    #[inline(always)]
    pub fn entry_mut(&mut self, index: NameIndex) -> &mut Entry {
        &mut self.entries[index.number()]
    }

    pub fn entry_of(&self, name: &Name) -> Option<&Entry> {
        self.find(name.parts()).map(|index| self.entry(index))
    }

    pub fn record(&self, index: NameIndex) -> &Record {
        self.entry(index).generator.record()
    }

    /// The memory that the name takes here.
    pub fn bytes_of(&self, name: NameRef) -> usize {
        let entry = self.find(name).map(|index| self.entry(index));
        entry.map_or(0, |it| {
            size_of::<Entry>() + it.name.heap_bytes() + it.generator.record().heap_bytes()
        })
    }

    pub fn set_tick(&mut self, tick: Tick) {
        self.tick = tick;
    }

    #[inline(always)]
    pub fn note_use(&mut self, index: NameIndex) {
        let entry = &mut self.entries[index.number()];
        entry.used_at = self.tick;
        if !entry.is_listed {
            entry.is_listed = true;
            self.in_use.push_back((self.tick, index));
        }
    }

    pub fn oldest_use(&self) -> Option<Tick> {
        self.in_use.front().map(|oldest| oldest.0)
    }

    pub fn take_oldest_use(&mut self) -> Option<NameIndex> {
        let (_, index) = self.in_use.pop_front()?;
        self.entry_mut(index).is_listed = false;
        Some(index)
    }

    /// Makes the name's next call look at its key.
    pub fn forget_key(&mut self, name: NameRef) {
        if let Some(index) = self.find(name) {
            self.entry_mut(index).key_seen_in = 0;
        }
    }

    pub fn indexes_from(&self, start: usize) -> impl Iterator<Item = NameIndex> + use<> {
        (start..self.len).map(|number| NameIndex(number as u32))
    }

    /// Whether some generator is one that the ledger has never known, under its own name or under one that
    /// RENAME may have taken it from. It goes through all the names, and is needed only after an upgrade.
    pub fn has_unknown_generators(&self, is_in_ledger: impl Fn(NameIndex) -> bool) -> bool {
        let outside = self.indexes_from(0).filter(|&index| !is_in_ledger(index));
        let mut unknown: BTreeSet<_> = outside
            .filter_map(|index| self.record(index).incarnations().next())
            .collect();
        for index in self.indexes_from(0).filter(|&index| is_in_ledger(index)) {
            let record = self.record(index);
            for known in record
                .incarnations()
                .chain(record.tombstones.iter().copied())
            {
                unknown.remove(&known);
            }
        }
        !unknown.is_empty()
    }

    #[inline(always)]
    pub fn find(&self, name: NameRef) -> Option<NameIndex> {
        if name.1.len() > self.longest_key {
            return None;
        }
        let hash = hash(&self.hasher, name);
        let is_it = |index: &NameIndex| self.entry(*index).name.parts() == name;
        self.index[shard(hash)].find(hash, is_it).copied()
    }

    /// Refuses a new name that is too long. One that an earlier release has stored keeps working.
    pub fn check_name(&self, name: NameRef) -> Result<()> {
        require!(
            name.1.len() <= MAX_KEY_BYTES || self.find(name).is_some(),
            "the name has {} bytes, and a generator's may have {MAX_KEY_BYTES} at most",
            name.1.len()
        );
        Ok(())
    }

    pub fn find_or_add(&mut self, name: NameRef) -> NameIndex {
        if let Some(index) = self.find(name) {
            return index;
        }
        let (own_hash, index) = (hash(&self.hasher, name), NameIndex(self.len as u32));
        self.len += 1;
        self.longest_key = self.longest_key.max(name.1.len());
        self.entries.push(Entry {
            name: name.into(),
            key_seen_in: 0,
            saves: 0,
            used_at: 0,
            is_listed: false,
            is_watched: false,
            generator: Generator::default(),
        });
        let rehash =
            |known: &NameIndex| hash(&self.hasher, self.entries[known.number()].name.parts());
        self.index[shard(own_hash)].insert_unique(own_hash, index, rehash);
        index
    }

    /// Changes a generator, and keeps the totals right.
    pub fn update<R>(&mut self, index: NameIndex, change: impl FnOnce(&mut Generator) -> R) -> R {
        let generator = &mut self.entry_mut(index).generator;
        let (states_before, had_reached_ms) =
            (generator.record().states.len(), generator.reached_ms());
        let result = change(generator);
        let (states, reached_ms) = (generator.record().states.len(), generator.reached_ms());
        self.live = self.live + usize::from(states > 0) - usize::from(states_before > 0);
        self.in_conflict =
            self.in_conflict + usize::from(states > 1) - usize::from(states_before > 1);
        if reached_ms < had_reached_ms && had_reached_ms == self.reached_ms {
            self.reached_ms = 0;
            self.has_lost_lead = true;
        }
        self.note_reached(reached_ms);
        result
    }

    #[inline]
    pub fn note_reached(&mut self, reached_ms: i64) {
        self.reached_ms = self.reached_ms.max(reached_ms);
    }

    /// Whether every generator has to note again what it has reached.
    pub fn take_lost_lead(&mut self) -> bool {
        std::mem::take(&mut self.has_lost_lead)
    }

    /// Most names have one of a few definitions, and can point to the same copy.
    pub fn share_definitions(&mut self, states: &mut [State]) {
        let recent = &mut self.recent_definitions;
        for state in states {
            match recent.iter().find(|known| **known == state.definition) {
                Some(known) => state.definition = known.clone(),
                None => {
                    recent.insert(0, state.definition.clone());
                    recent.truncate(SHARED_DEFINITIONS);
                }
            }
        }
    }
}

#[inline(always)]
fn hash(hasher: &RandomState, (db, key): NameRef) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(key);
    hasher.write_u32(db);
    hasher.finish()
}

/// From the middle of the hash, because a shard reads its high and its low bits.
#[inline(always)]
fn shard(hash: u64) -> usize {
    (hash >> 32) as usize % INDEX_SHARDS
}
