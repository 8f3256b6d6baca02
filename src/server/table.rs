//! Every name that the module remembers.
//!
//! Names are only added, since DROP leaves a tombstone. So a slot is stable: a key holds it to find
//! its generator without a second look-up, and a walk can stop and resume at one.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use hashbrown::HashTable;

use crate::core::definition::Definition;
use crate::core::generator::Generator;
use crate::core::name::Name;
use crate::core::record::Record;

/// Entries are kept in chunks so that growing never copies them.
const CHUNK_ENTRIES: usize = 256;
const SHARED_DEFINITIONS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u32);

impl Slot {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Entry {
    pub name: Name,
    pub generator: Generator,
}

#[derive(Default)]
pub struct Table {
    chunks: Vec<Vec<Entry>>,
    /// With each name's hash, so that growing does not visit the entries.
    index: HashTable<(u32, Slot)>,
    hasher: RandomState,
    recent_definitions: Vec<Arc<Definition>>,
    live: usize,
    /// The latest time that a generator has reached.
    reached_ms: i64,
    /// Where the walk that recomputes `reached_ms` goes on.
    lead_walk: Option<usize>,
}

impl Table {
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn live(&self) -> usize {
        self.live
    }

    pub fn reached_ms(&self) -> i64 {
        self.reached_ms
    }

    #[inline]
    pub fn entry(&self, slot: Slot) -> &Entry {
        &self.chunks[slot.index() / CHUNK_ENTRIES][slot.index() % CHUNK_ENTRIES]
    }

    /// For issuing. What may create or drop a generator goes through [`Self::update`].
    #[inline]
    pub fn generator(&mut self, slot: Slot) -> &mut Generator {
        &mut self.chunks[slot.index() / CHUNK_ENTRIES][slot.index() % CHUNK_ENTRIES].generator
    }

    /// At most `limit` slots, from the one numbered `start`.
    pub fn slots(&self, start: usize, limit: usize) -> impl Iterator<Item = Slot> + use<> {
        (start..self.len())
            .take(limit)
            .map(|index| Slot(index as u32))
    }

    /// The ledger takes very many writes in linear time only in this order.
    pub fn in_name_order(&self, slots: impl IntoIterator<Item = Slot>) -> Vec<Slot> {
        let mut named: Vec<_> = (slots.into_iter())
            .map(|slot| (self.entry(slot).name.as_bytes(), slot))
            .collect();
        named.sort_unstable_by_key(|(name, _)| *name);
        named.dedup();
        named.into_iter().map(|(_, slot)| slot).collect()
    }

    pub fn find(&self, name: &Name) -> Option<Slot> {
        let hash = self.hash(name);
        let is_match =
            |&(known, slot): &(u32, Slot)| known == hash && self.entry(slot).name == *name;
        self.index.find(widen(hash), is_match).map(|found| found.1)
    }

    pub fn find_or_add(&mut self, name: Name) -> Slot {
        if let Some(slot) = self.find(&name) {
            return slot;
        }
        let (hash, slot) = (self.hash(&name), Slot(self.len() as u32));
        if slot.index() % CHUNK_ENTRIES == 0 {
            self.chunks.push(Vec::with_capacity(CHUNK_ENTRIES));
        }
        let generator = Generator::default();
        self.chunks[slot.index() / CHUNK_ENTRIES].push(Entry { name, generator });
        (self.index).insert_unique(widen(hash), (hash, slot), |known| widen(known.0));
        slot
    }

    /// Changes a generator, and keeps the table's totals right.
    pub fn update<R>(&mut self, slot: Slot, change: impl FnOnce(&mut Generator) -> R) -> R {
        let generator = self.generator(slot);
        let (was_live, had_reached_ms) = (generator.record().is_live(), generator.reached_ms());
        let result = change(generator);
        let (is_live, reached_ms) = (generator.record().is_live(), generator.reached_ms());
        self.live = self.live + usize::from(is_live) - usize::from(was_live);
        if reached_ms < had_reached_ms && had_reached_ms == self.reached_ms {
            (self.reached_ms, self.lead_walk) = (0, Some(0));
        }
        self.note_reached(reached_ms);
        result
    }

    #[inline]
    pub fn note_reached(&mut self, reached_ms: i64) {
        self.reached_ms = self.reached_ms.max(reached_ms);
    }

    /// Goes on recomputing the lead after its holder was dropped; `true` while there is more to do.
    pub fn walk_lead(&mut self, limit: usize) -> bool {
        if let Some(start) = self.lead_walk {
            for slot in self.slots(start, limit) {
                self.note_reached(self.entry(slot).generator.reached_ms());
            }
            self.lead_walk = Some(start + limit).filter(|&next| next < self.len());
        }
        self.lead_walk.is_some()
    }

    /// Most names have one of a few definitions, and can point to the same copy.
    pub fn share(&mut self, definition: &Definition) -> Arc<Definition> {
        let recent = &mut self.recent_definitions;
        if let Some(known) = recent.iter().find(|known| ***known == *definition) {
            return known.clone();
        }
        let shared = Arc::new(definition.clone());
        recent.insert(0, shared.clone());
        recent.truncate(SHARED_DEFINITIONS);
        shared
    }

    pub fn share_definitions(&mut self, record: &mut Record) {
        for state in &mut record.states {
            state.definition = self.share(&state.definition);
        }
    }

    fn hash(&self, name: &Name) -> u32 {
        self.hasher.hash_one(name.as_bytes()) as u32
    }
}

/// The hash table reads both the high and the low bits of a hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
