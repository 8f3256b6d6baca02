//! Runs: consecutive numbers that a generator has checked ahead, and that then leave one by one without it.
//!
//! A generator fills four cache lines, and a call on a busy name would wait for each of them. A run lies
//! beside its name. It ends before anything else changes the generator, which then counts what has left.
//! It also ends with its round, which lasts a second at most.

use super::chunks::Chunks;

/// Packed, to leave the rest of a head to the name.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed)]
pub struct Run {
    next: u64,
    left: u8,
    /// Whether INCR may take from it.
    is_counter: bool,
}

impl Run {
    pub const MAX_IDS: u8 = u8::MAX;

    pub fn new(first: u64, ids: u8, is_counter: bool) -> Self {
        Self {
            next: first,
            left: ids,
            is_counter,
        }
    }

    #[inline(always)]
    pub fn take(&mut self, needs_counter: bool) -> Option<u64> {
        if self.left == 0 || needs_counter && !self.is_counter {
            return None;
        }
        (self.next, self.left) = (self.next + 1, self.left - 1);
        Some(self.next - 1)
    }

    pub fn left(self) -> u8 {
        self.left
    }
}

/// The slots whose key has been seen in place in the present round. Only those may take from a run.
pub struct Round {
    number: u32,
    /// For each 32 slots, the last round in which one was seen, and a bit for each that was.
    groups: Chunks<(u32, u32)>,
}

impl Round {
    const GROUP: usize = u32::BITS as usize;

    pub const fn first() -> Self {
        Self {
            number: 0,
            groups: Chunks::new(),
        }
    }

    pub fn begin_next(&mut self) {
        self.number = self.number.wrapping_add(1);
    }

    /// Slots come in order.
    pub fn add(&mut self, slot: usize) {
        if slot.is_multiple_of(Self::GROUP) {
            self.groups.push((0, 0));
        }
    }

    #[inline(always)]
    pub fn has_seen(&self, slot: usize) -> bool {
        let (round, bits) = self.groups[slot / Self::GROUP];
        round == self.number && bits >> (slot % Self::GROUP) & 1 == 1
    }

    pub fn note(&mut self, slot: usize, is_seen: bool) {
        let (round, bits) = &mut self.groups[slot / Self::GROUP];
        if std::mem::replace(round, self.number) != self.number {
            *bits = 0;
        }
        let place = slot % Self::GROUP;
        *bits = *bits & !(1 << place) | u32::from(is_seen) << place;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_knows_only_what_was_noted_in_it() {
        const SLOTS: usize = 100;
        let (mut round, mut seen) = (Round::first(), [false; SLOTS]);
        (0..SLOTS).for_each(|slot| round.add(slot));
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            if random.u8(..50) == 0 {
                round.begin_next();
                seen.fill(false);
            } else {
                let slot = random.usize(..SLOTS);
                seen[slot] = random.bool();
                round.note(slot, seen[slot]);
            }
            assert_eq!(std::array::from_fn(|slot| round.has_seen(slot)), seen);
        }
    }
}
