//! Every name that the module remembers.
//!
//! Names are only added, since DROP leaves a tombstone. So a slot is stable: a key holds it to stand
//! for its generator, and a walk can stop and resume at one.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::chunks::Chunks;
use super::generator::Generator;
use super::head::Head;
use super::run::{Round, Run};
use crate::id::definition::Definition;
use crate::id::error::{Result, require};
use crate::stored::name::Name;
use crate::stored::record::Record;
use crate::stored::state::Bookmark;

/// Each write copies the name several times, on the server's thread.
pub const MAX_KEY_BYTES: usize = 64 << 10;
/// The index is kept in shards, so that growing never moves many entries at once.
const INDEX_SHARDS: usize = 256;
const SHARED_DEFINITIONS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(u32);

impl Slot {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy)]
pub struct Entry<'table> {
    pub name: (u32, &'table [u8]),
    /// Its cursor and counts may lag behind by a run, until [`Table::end_run`].
    pub generator: &'table Generator,
}

pub struct Table {
    heads: Chunks<Head>,
    generators: Chunks<Generator>,
    index: Box<[HashTable<Slot>; INDEX_SHARDS]>,
    hasher: RandomState,
    round: Round,
    recent_definitions: Vec<Arc<Definition>>,
    len: usize,
    live: usize,
    longest_key: usize,
    /// The latest time that a generator has reached.
    reached_ms: i64,
    /// Whether the generator that had reached it has been dropped or repaired since.
    has_lost_lead: bool,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            heads: Chunks::new(),
            generators: Chunks::new(),
            round: Round::first(),
            index: Box::new(std::array::from_fn(|_| HashTable::new())),
            hasher: RandomState::default(),
            recent_definitions: Vec::new(),
            len: 0,
            live: 0,
            longest_key: MAX_KEY_BYTES,
            reached_ms: 0,
            has_lost_lead: false,
        }
    }
}

impl Table {
    /// Adds a name as the file ledger kept it.
    pub fn resume(&mut self, name: Name, mut record: Record, bookmark: Option<Bookmark>) {
        self.share_definitions(&mut record);
        let slot = self.find_or_add(name.parts());
        self.update(slot, |generator| {
            *generator = Generator::resume(record, bookmark)
        });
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

    pub fn reached_ms(&self) -> i64 {
        self.reached_ms
    }

    #[inline]
    pub fn entry(&self, slot: Slot) -> Entry<'_> {
        Entry {
            name: self.heads[slot.index()].name(),
            generator: &self.generators[slot.index()],
        }
    }

    /// What a name takes here, without what its record has on the heap.
    pub fn entry_bytes(name: (u32, &[u8])) -> usize {
        size_of::<Head>() + Head::new(name).heap_bytes() + size_of::<Generator>()
    }

    /// For issuing. What may create or drop a generator goes through [`Self::update`].
    #[inline(always)]
    pub(super) fn generator(&mut self, slot: Slot) -> &mut Generator {
        let generator = &mut self.generators[slot.index()];
        if generator.has_run() {
            generator.end_run(std::mem::take(self.heads[slot.index()].run()));
        }
        generator
    }

    /// Comes before a record is saved, so that its counts are exact.
    pub fn end_run(&mut self, slot: Slot) {
        self.generator(slot);
    }

    #[inline(always)]
    pub(super) fn begin_run(&mut self, slot: Slot, run: Run) {
        self.generator(slot).begin_run(run);
        *self.heads[slot.index()].run() = run;
    }

    #[inline(always)]
    pub(super) fn take_from_run(&mut self, slot: Slot, needs_counter: bool) -> Option<u64> {
        let run = self
            .is_key_seen(slot)
            .then(|| self.heads[slot.index()].run())?;
        run.take(needs_counter)
    }

    /// Ends every run, and forgets which keys were seen in place.
    pub fn begin_round(&mut self) {
        self.round.begin_next();
    }

    #[inline(always)]
    pub fn is_key_seen(&self, slot: Slot) -> bool {
        self.round.has_seen(slot.index())
    }

    pub fn note_key(&mut self, slot: Slot, is_in_place: bool) {
        self.end_run(slot);
        self.round.note(slot.index(), is_in_place);
    }

    /// At most `limit` slots, from the one numbered `start`.
    pub fn slots(&self, start: usize, limit: usize) -> impl Iterator<Item = Slot> + use<> {
        (start..self.len)
            .take(limit)
            .map(|index| Slot(index as u32))
    }

    #[inline(always)]
    #[expect(clippy::manual_find, reason = "the loop of `find` is not inlined")]
    pub fn find(&self, name: (u32, &[u8])) -> Option<Slot> {
        if name.1.len() > self.longest_key {
            return None;
        }
        let hash = hash(&self.hasher, name);
        for &slot in self.index[shard(hash)].iter_hash(hash) {
            if self.heads[slot.index()].has_name(name) {
                return Some(slot);
            }
        }
        None
    }

    /// Refuses a new name that is too long. One that an earlier release has stored keeps working.
    pub fn check_name(&self, name: (u32, &[u8])) -> Result<()> {
        require!(
            name.1.len() <= MAX_KEY_BYTES || self.find(name).is_some(),
            "the name has {} bytes, and a generator's may have {MAX_KEY_BYTES} at most",
            name.1.len()
        );
        Ok(())
    }

    pub(super) fn find_or_add(&mut self, name: (u32, &[u8])) -> Slot {
        if let Some(slot) = self.find(name) {
            return slot;
        }
        let (own_hash, slot) = (hash(&self.hasher, name), Slot(self.len as u32));
        self.len += 1;
        self.longest_key = self.longest_key.max(name.1.len());
        self.heads.push(Head::new(name));
        self.generators.push(Generator::default());
        self.round.add(slot.index());
        let rehash = |known: &Slot| hash(&self.hasher, self.heads[known.index()].name());
        self.index[shard(own_hash)].insert_unique(own_hash, slot, rehash);
        slot
    }

    /// Changes a generator, and keeps the table's totals right.
    pub(super) fn update<R>(&mut self, slot: Slot, change: impl FnOnce(&mut Generator) -> R) -> R {
        let generator = self.generator(slot);
        let (was_live, had_reached_ms) = (generator.record().is_live(), generator.reached_ms());
        let result = change(generator);
        let (is_live, reached_ms) = (generator.record().is_live(), generator.reached_ms());
        self.live = self.live + usize::from(is_live) - usize::from(was_live);
        if reached_ms < had_reached_ms && had_reached_ms == self.reached_ms {
            (self.reached_ms, self.has_lost_lead) = (0, true);
        }
        self.note_reached(reached_ms);
        result
    }

    #[inline]
    pub(super) fn note_reached(&mut self, reached_ms: i64) {
        self.reached_ms = self.reached_ms.max(reached_ms);
    }

    /// Whether every generator has to note again what it has reached.
    pub(super) fn take_lost_lead(&mut self) -> bool {
        std::mem::take(&mut self.has_lost_lead)
    }

    /// Most names have one of a few definitions, and can point to the same copy.
    pub(super) fn share_definitions(&mut self, record: &mut Record) {
        let recent = &mut self.recent_definitions;
        for state in record.states.iter_mut() {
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
fn hash(hasher: &RandomState, (db, key): (u32, &[u8])) -> u64 {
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
