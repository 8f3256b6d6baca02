//! The names whose keys were in place a moment ago. Opening a key costs as much as all the rest of a
//! call, so a busy name opens its key only a few times a second, which also keeps it from eviction.
//!
//! Removing a key voids every sighting. No ID depends on that, since the table is the authority.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::table::{Slot, Table};

/// Names that share a place take turns in it, so crafted names can cost no more than the look-up.
const PLACES: usize = 1 << 15;
const WINDOW_MS: u64 = 128;

#[derive(Clone, Copy)]
struct Sighting {
    round: u32,
    slot: Slot,
}

pub struct Sightings {
    places: Vec<Option<Sighting>>,
    hasher: RandomState,
    round: u32,
    window: u64,
}

impl Sightings {
    pub fn new() -> Self {
        Self {
            places: vec![None; PLACES],
            hasher: RandomState::default(),
            round: 0,
            window: 0,
        }
    }

    #[inline(always)]
    pub fn find(&mut self, table: &Table, name: (u32, &[u8]), now_ms: i64) -> Option<Slot> {
        let window = now_ms as u64 / WINDOW_MS;
        if window != self.window {
            self.window = window;
            self.void();
        }
        let Sighting { round, slot } = self.places[self.place(name)]?;
        (round == self.round && table.entry(slot).name.parts() == name).then_some(slot)
    }

    pub fn note(&mut self, name: (u32, &[u8]), slot: Slot) {
        let (place, round) = (self.place(name), self.round);
        self.places[place] = Some(Sighting { round, slot });
    }

    pub fn void(&mut self) {
        self.round = self.round.wrapping_add(1);
    }

    #[inline(always)]
    fn place(&self, name: (u32, &[u8])) -> usize {
        self.hasher.hash_one(name) as usize % PLACES
    }
}
