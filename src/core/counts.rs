//! How many IDs each day had.

use serde::{Deserialize, Serialize};

pub const DEFAULT_RETAIN_DAYS: u16 = 400;
pub const MAX_RETAIN_DAYS: u16 = 3660;

/// `(day number, IDs)`, by rising day.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts(Vec<(i32, u64)>);

impl Counts {
    pub fn on(&self, day: i32) -> u64 {
        self.find(day).map_or(0, |index| self.0[index].1)
    }

    #[inline]
    pub fn add(&mut self, day: i32, ids: u64, retain_days: u16) {
        match self.0.last_mut() {
            Some((last, count)) if *last == day => *count = count.saturating_add(ids),
            _ => {
                self.raise(day, self.on(day).saturating_add(ids));
                self.trim(retain_days);
            }
        }
    }

    pub fn merge(&mut self, other: &Self, retain_days: u16) {
        for &(day, count) in &other.0 {
            self.raise(day, count);
        }
        self.trim(retain_days);
    }

    pub fn since(&self, day: i32) -> Self {
        let (Ok(index) | Err(index)) = self.find(day);
        Self(self.0[index..].to_vec())
    }

    /// Keeps the latest entries, not the latest dates, so a clock that jumps ahead erases nothing.
    pub fn trim(&mut self, retain_days: u16) {
        let excess = self.0.len().saturating_sub(retain_days.into());
        self.0.drain(..excess);
    }

    pub fn is_valid(&self, retain_days: u16) -> bool {
        self.0.len() <= retain_days.into() && self.0.is_sorted_by(|a, b| a.0 < b.0)
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<(i32, u64)>()
    }

    fn find(&self, day: i32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&day, |entry| entry.0)
    }

    fn raise(&mut self, day: i32, count: u64) {
        match self.find(day) {
            Ok(index) => self.0[index].1 = count.max(self.0[index].1),
            Err(index) => {
                // With a million names, a vector's spare room would be most of their memory.
                self.0.reserve_exact(1);
                self.0.insert(index, (day, count));
            }
        }
    }
}
