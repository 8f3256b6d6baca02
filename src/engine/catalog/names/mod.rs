//! Every name that the module knows, each with its record. Names are only added, since DROP leaves a tombstone.
//!
//! A name takes one of three forms, and [`Names`] changes between them by itself:
//!
//! - **Packed:** the encoded record, whose bytes the Redis key shares, and a few notes. This takes the least memory.
//! - **Decoded:** a [`Generator`]. Any change decodes the name first. It is packed again once it has no range.
//! - **Hot:** decoded, with the cursor lent to a [`HotEntry`]. Any change ends the hot entry first.
//!
//! This folder owns only memory. It may use `model`, and never calls the driver.

mod chunks;
mod shards;
mod slot;
mod totals;
mod walk;

use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};

pub use slot::{DecodedName, Tick};
pub use totals::Totals;
pub use walk::Walk;

pub use crate::engine::model::name_index::NameIndex;

use crate::engine::model::generator::{Clock, Generator, HotEntry, Notes};
use crate::engine::model::key::MAX_KEY_BYTES;
use crate::id::error::{Result, require};
use crate::stored::Summary;
use crate::stored::name::{Name, NameRef};
use crate::stored::packed::Packed;
use crate::stored::record::Record;
use crate::stored::state::State;
use chunks::Chunks;
use shards::{Shards, hash};
use slot::{SharedDefinitions, Slot, SlotForm};

/// So many of the most recently decoded names stay decoded, so that a generator which is only read is not decoded for
/// each command.
const RECENT_NAMES: usize = if cfg!(test) { 1 } else { 256 };

/// An estimate for a name's entry in the index, its allocation, and the record that it gets after it has been added.
const BYTES_BESIDE_SLOT: usize = 80;

#[derive(Default)]
pub struct Names {
    slots: Chunks<Slot>,
    index: Shards<NameIndex>,
    hot_entries: Shards<Box<(Name, HotEntry)>>,
    /// The most recently decoded names, the oldest first.
    recent: VecDeque<NameIndex>,
    definitions: SharedDefinitions,
    len: usize,
    totals: Totals,
    /// A longer key cannot be in the catalog, so it need not be hashed.
    longest_key: usize,
    /// The latest time that any generator has reached. If that is far ahead of the clock, a generator is stuck.
    reached_ms: i64,
    /// Whether the generator that had reached that time has been dropped or repaired since.
    has_lost_lead: bool,
    /// The generators that may be near their end, or come near it before `watched_until_ms`.
    endangered: BTreeSet<NameIndex>,
    watched_until_ms: i64,
    /// The size of the packed names, each as it was when it was added.
    packed_bytes: usize,
    /// How many names are decoded.
    decoded: usize,
    /// The IDs of all generators together, since the process started.
    ids_issued: u64,
    tick: Tick,
    /// The generators that have been used since their daily counts were last taken for the ledger, in the order of
    /// their first such use.
    in_use: VecDeque<(Tick, NameIndex)>,
}

impl Names {
    // The list.

    /// For a start-up, which would otherwise spend a third of its time on growing the index.
    pub fn with_capacity(names: usize) -> Self {
        Self {
            index: Shards::with_capacity(names),
            ..Self::default()
        }
    }

    /// Adds a name that is not in the catalog yet, in its packed form.
    pub fn add(&mut self, packed: Packed) -> NameIndex {
        let index = NameIndex(self.len as u32);
        self.len += 1;
        self.totals
            .note_change(packed.name().1, Summary::default(), packed.summary());
        self.packed_bytes += packed.bytes();
        self.longest_key = self.longest_key.max(packed.name().1.len());
        self.slots.push(Slot::from_packed(packed));
        let slots = &self.slots;
        self.index
            .add(index, |hasher, it| hash(hasher, slots[*it].packed.name()));
        index
    }

    pub fn find(&self, name: NameRef) -> Option<NameIndex> {
        if name.1.len() > self.longest_key {
            return None;
        }
        let has_name = |index: &NameIndex| self.slots[*index].packed.name() == name;
        self.index.find(name, has_name).copied()
    }

    pub fn find_or_add(&mut self, name: NameRef) -> NameIndex {
        self.find(name)
            .unwrap_or_else(|| self.add(Packed::new(name, &Record::default())))
    }

    /// Refuses a new key that is too long. A longer key that a legacy version has stored keeps working.
    pub fn check_name(&self, name: NameRef) -> Result<()> {
        require!(
            name.1.len() <= MAX_KEY_BYTES || self.find(name).is_some(),
            "the key has {} bytes, but a generator's key may have {MAX_KEY_BYTES} at most. Use a shorter key",
            name.1.len()
        );
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn indexes_from(&self, start: usize) -> impl ExactSizeIterator<Item = NameIndex> + use<> {
        (start..self.len).map(|number| NameIndex(number as u32))
    }

    // Reading a name. These methods leave its form as it is.

    pub fn name(&self, index: NameIndex) -> NameRef<'_> {
        self.slots[index].packed.name()
    }

    pub fn summary(&self, index: NameIndex) -> Summary {
        match self.slots[index].decoded() {
            Some(entry) => entry.generator.record().summary(),
            None => self.slots[index].packed.summary(),
        }
    }

    /// The summary is empty for a name that is not known.
    pub fn summary_of(&self, name: &Name) -> Summary {
        let index = self.find(name.parts());
        index.map(|it| self.summary(it)).unwrap_or_default()
    }

    pub fn is_live(&self, index: NameIndex) -> bool {
        self.summary(index).is_live()
    }

    pub fn is_packed(&self, index: NameIndex) -> bool {
        self.slots[index].decoded().is_none()
    }

    pub fn record(&self, index: NameIndex) -> Cow<'_, Record> {
        match self.slots[index].decoded() {
            Some(entry) => Cow::Borrowed(entry.generator.record()),
            None => Cow::Owned(self.slots[index].packed.record()),
        }
    }

    pub fn packed(&self, index: NameIndex) -> Packed {
        self.slots[index].current()
    }

    pub fn generator(&self, index: NameIndex) -> Cow<'_, Generator> {
        let slot = &self.slots[index];
        match &slot.form {
            SlotForm::Packed(notes) => {
                Cow::Owned(Generator::of(slot.packed.record(), notes.clone()))
            }
            SlotForm::Decoded(entry) if entry.has_hot_entry => {
                let name = slot.packed.name();
                let found = self.hot_entries.find(name, |it| it.0.parts() == name);
                let mut generator = entry.generator.clone();
                generator.end_hot_entry(found.expect("the name has a hot entry").1.clone());
                Cow::Owned(generator)
            }
            SlotForm::Decoded(entry) => Cow::Borrowed(&entry.generator),
        }
    }

    pub fn notes(&self, index: NameIndex) -> &Notes {
        match &self.slots[index].form {
            SlotForm::Packed(notes) => notes,
            SlotForm::Decoded(entry) => entry.generator.notes(),
        }
    }

    /// The memory that the name takes here, besides what it shares with its key.
    pub fn bytes_of(&self, name: NameRef) -> usize {
        let of_entry =
            |it: &DecodedName| size_of::<DecodedName>() + it.generator.record().heap_bytes();
        let of_slot = |index| size_of::<Slot>() + self.slots[index].decoded().map_or(0, of_entry);
        self.find(name).map_or(0, of_slot)
    }

    /// An estimate of the memory of all names. Eviction cannot free that memory.
    pub fn bytes(&self) -> usize {
        self.packed_bytes
            + self.len * (size_of::<Slot>() + BYTES_BESIDE_SLOT)
            + self.decoded * size_of::<DecodedName>()
    }

    /// Whether there is a generator that the ledger has never known, neither under its present name nor under a name
    /// that it had before a RENAME. This goes through all names, and is needed only after an upgrade.
    pub fn has_unknown_generators(&self, is_in_ledger: impl Fn(NameIndex) -> bool) -> bool {
        let outside = self.indexes_from(0).filter(|&index| !is_in_ledger(index));
        let mut unknown: BTreeSet<_> = outside
            .filter_map(|index| self.record(index).incarnations().next())
            .collect();
        let mut inside = self.indexes_from(0).filter(|&index| is_in_ledger(index));
        while !unknown.is_empty()
            && let Some(index) = inside.next()
        {
            let record = self.record(index);
            for known in record.incarnations().chain(record.tombstones.clone()) {
                unknown.remove(&known);
            }
        }
        !unknown.is_empty()
    }

    // Changing a name.

    /// Decodes the name if it is packed, and ends its hot entry. The oldest of the recent names may be packed to make
    /// room.
    pub fn decode(&mut self, index: NameIndex) -> &mut DecodedName {
        self.decoded += usize::from(self.is_packed(index));
        let entry = self.slots[index].decode(&mut self.definitions);
        if !std::mem::replace(&mut entry.is_recent, true) {
            self.recent.push_back(index);
        }
        if self.recent.len() > RECENT_NAMES
            && let Some(oldest) = self.recent.pop_front()
        {
            self.slots[oldest].pack();
            self.decoded -= usize::from(self.is_packed(oldest));
        }
        self.end_hot_entry(index)
            .expect("the name has just been decoded")
    }

    /// Gives the generator its cursor back, if a hot entry has the cursor. `None` if the name is packed, and so has no
    /// range and nothing to count.
    pub fn end_hot_entry(&mut self, index: NameIndex) -> Option<&mut DecodedName> {
        let slot = &mut self.slots[index];
        let SlotForm::Decoded(entry) = &mut slot.form else {
            return None;
        };
        if std::mem::take(&mut entry.has_hot_entry) {
            let name = slot.packed.name();
            let found = self.hot_entries.remove(name, |it| it.0.parts() == name);
            let (_, hot_entry) = *found.expect("the name has a hot entry");
            if entry.generator.end_hot_entry(hot_entry) {
                entry.used_at = self.tick;
            }
        }
        Some(entry)
    }

    /// Changes a generator, and keeps the totals right.
    pub fn update<R>(&mut self, index: NameIndex, change: impl FnOnce(&mut Generator) -> R) -> R {
        let generator = &mut self.decode(index).generator;
        let before = generator.record().summary();
        let had_reached_ms = generator.reached_ms();
        let result = change(generator);
        let after = generator.record().summary();
        let reached_ms = generator.reached_ms();
        self.totals
            .note_change(self.slots[index].packed.name().1, before, after);
        if reached_ms < had_reached_ms && had_reached_ms == self.reached_ms {
            self.reached_ms = 0;
            self.has_lost_lead = true;
        }
        self.note_reached(reached_ms);
        self.note_if_endangered(index);
        result
    }

    /// Gives the value for the Redis key. If the name is later packed with the same record, it shares these bytes with
    /// the key.
    pub fn pack_for_key(&mut self, name: &Name, record: &Record) -> Packed {
        let packed = Packed::new(name.parts(), record);
        if let Some(index) = self.find(name.parts()).filter(|&it| !self.is_packed(it)) {
            self.slots[index].packed = packed.clone();
        }
        packed
    }

    /// Makes the generator's next call check its key again.
    pub fn forget_key(&mut self, name: NameRef) {
        if let Some(entry) = self.find(name).and_then(|index| self.end_hot_entry(index)) {
            entry.key_seen_in = 0;
        }
    }

    pub fn share_definitions(&mut self, states: &mut [State]) {
        self.definitions.share(states);
    }

    // Hot entries.

    #[inline(always)]
    pub fn hot_entry(&mut self, name: NameRef) -> Option<&mut (Name, HotEntry)> {
        if name.1.len() > self.longest_key {
            return None;
        }
        let found = self.hot_entries.find_mut(name, |it| it.0.parts() == name);
        found.map(|it| &mut **it)
    }

    /// Keeps the hot entry that the generator at `index` has just begun.
    pub fn keep_hot_entry(
        &mut self,
        index: NameIndex,
        name: Name,
        hot_entry: HotEntry,
    ) -> &HotEntry {
        let entry = self
            .end_hot_entry(index)
            .expect("a generator that has just issued is decoded");
        entry.has_hot_entry = true;
        let kept = self
            .hot_entries
            .add(Box::new((name, hot_entry)), |hasher, it| {
                hash(hasher, it.0.parts())
            });
        &kept.1
    }

    // What other parts of the engine note about the names.

    /// How often the record has been saved to the ledger file outside a ledger write.
    pub fn saves(&self, name: &Name) -> u32 {
        self.find(name.parts())
            .map_or(0, |index| self.slots[index].saves)
    }

    pub fn note_save(&mut self, index: NameIndex) {
        let slot = &mut self.slots[index];
        slot.saves = slot.saves.wrapping_add(1);
    }

    /// Notes that upkeep is waiting for the generator to become idle. `false` if that was noted already.
    pub fn enter_idle_queue(&mut self, index: NameIndex) -> bool {
        !std::mem::replace(&mut self.slots[index].is_in_idle_queue, true)
    }

    pub fn leave_idle_queue(&mut self, index: NameIndex) {
        self.slots[index].is_in_idle_queue = false;
    }

    pub fn ids_issued(&self) -> u64 {
        self.ids_issued
    }

    #[inline(always)]
    pub fn note_issued(&mut self, ids: u64) {
        self.ids_issued = self.ids_issued.wrapping_add(ids);
    }

    pub fn set_tick(&mut self, tick: Tick) {
        self.tick = tick;
    }

    /// Queues the generator for upkeep, which writes its daily counts and later releases its unused IDs.
    pub fn note_use(&mut self, index: NameIndex) {
        let tick = self.tick;
        if let Some(entry) = self.end_hot_entry(index) {
            entry.used_at = tick;
        }
        if !std::mem::replace(&mut self.slots[index].is_in_use_queue, true) {
            self.in_use.push_back((tick, index));
        }
    }

    pub fn oldest_use(&self) -> Option<Tick> {
        self.in_use.front().map(|oldest| oldest.0)
    }

    pub fn take_oldest_use(&mut self) -> Option<NameIndex> {
        let (_, index) = self.in_use.pop_front()?;
        self.slots[index].is_in_use_queue = false;
        if self.in_use.is_empty() {
            self.in_use.shrink_to_fit();
        }
        Some(index)
    }

    /// From now on, a generator counts as endangered if it can come near its end before this time.
    pub fn watch_until(&mut self, time_ms: i64) {
        self.watched_until_ms = time_ms;
    }

    pub fn note_if_endangered(&mut self, index: NameIndex) {
        let is_endangered = |state: &State| state.may_come_near_its_end(self.watched_until_ms);
        if self.record(index).states.iter().any(is_endangered) {
            self.endangered.insert(index);
        }
    }

    /// How many generators are near their end. Only the first `limit` endangered generators are examined, and all the
    /// others count as near their end.
    pub fn count_near_end(&mut self, clock: Clock, limit: usize) -> usize {
        let examined: Vec<_> = self.endangered.iter().copied().take(limit).collect();
        let mut near_end = self.endangered.len() - examined.len();
        for index in examined {
            let generator = self.generator(index);
            near_end += usize::from(generator.is_near_its_end(clock));
            // The generator may be out of danger: its period has ended, or it has been altered or dropped.
            let last_clock = Clock {
                now_ms: self.watched_until_ms,
                ..clock
            };
            let is_endangered = |it: &State| {
                [clock, last_clock]
                    .iter()
                    .any(|&clock| it.is_near_its_end(it.high_water, clock))
            };
            if !generator.record().states.iter().any(is_endangered) {
                self.endangered.remove(&index);
            }
        }
        near_end
    }

    pub fn reached_ms(&self) -> i64 {
        self.reached_ms
    }

    pub fn note_reached(&mut self, reached_ms: i64) {
        self.reached_ms = self.reached_ms.max(reached_ms);
    }

    /// Whether the generator that was furthest ahead has been dropped or repaired. The caller then has to pass every
    /// generator to [`Self::note_reached`] again.
    pub fn take_lost_lead(&mut self) -> bool {
        std::mem::take(&mut self.has_lost_lead)
    }
}
