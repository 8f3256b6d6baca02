//! The number of IDs that a generator has issued on each day, for IDGEN.COUNT.

use thin_vec::ThinVec;

pub const DEFAULT_RETAIN_DAYS: u16 = 400;
pub const MAX_RETAIN_DAYS: u16 = 3660;

/// Pairs of a day number and its IDs, in order of the days. The latest day is stored inline, so that a generator with
/// only one day needs no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    earlier: ThinVec<(i32, u64)>,
    latest_ids: u64,
    latest_day: Option<i32>,
}

impl Counts {
    pub fn days(&self) -> impl Iterator<Item = (i32, u64)> {
        let latest = self.latest_day.map(|day| (day, self.latest_ids));
        self.earlier.iter().copied().chain(latest)
    }

    pub fn on(&self, day: i32) -> u64 {
        if self.latest_day == Some(day) {
            return self.latest_ids;
        }
        let found = self.earlier.binary_search_by_key(&day, |entry| entry.0);
        found.map_or(0, |index| self.earlier[index].1)
    }

    pub fn add(&mut self, day: i32, ids: u64, retain_days: u16) {
        if self.latest_day == Some(day) {
            self.latest_ids = self.latest_ids.saturating_add(ids);
        } else {
            self.raise(day, self.on(day).saturating_add(ids));
            self.trim(retain_days);
        }
    }

    /// Takes the higher total of each day. To add the totals up, use [`Counts::add_all`].
    pub fn merge(&mut self, other: &Self, retain_days: u16) {
        other.days().for_each(|(day, ids)| self.raise(day, ids));
        self.trim(retain_days);
    }

    pub fn is_empty(&self) -> bool {
        self.latest_day.is_none()
    }

    pub fn add_all(&mut self, other: &Self, retain_days: u16) {
        other
            .days()
            .for_each(|(day, ids)| self.add(day, ids, retain_days));
    }

    /// What is left of each day once `other`'s IDs are taken away.
    pub fn minus(&self, other: &Self) -> Self {
        let left = self
            .days()
            .map(|(day, ids)| (day, ids.saturating_sub(other.on(day))));
        left.filter(|&(_, ids)| ids > 0).collect()
    }

    /// The days on which these counts are higher than `other`, each with its full total.
    pub fn above(&self, other: &Self) -> Self {
        let is_above = |&(day, ids): &(i32, u64)| ids > other.on(day);
        self.days().filter(is_above).collect()
    }

    /// Keeps the last `retain_days` entries, whatever their dates. If it went by dates, a clock that jumped a few years
    /// ahead would erase all counts.
    pub fn trim(&mut self, retain_days: u16) {
        let excess = (self.earlier.len() + 1).saturating_sub(retain_days.max(1).into());
        self.earlier.drain(..excess);
    }

    pub fn is_valid(&self, retain_days: u16) -> bool {
        self.earlier.len() < retain_days.into() && self.days().is_sorted_by(|a, b| a.0 < b.0)
    }

    pub fn heap_bytes(&self) -> usize {
        self.earlier.capacity() * size_of::<(i32, u64)>()
    }

    fn raise(&mut self, day: i32, ids: u64) {
        let older = match self.latest_day {
            Some(latest) if latest == day => return self.latest_ids = self.latest_ids.max(ids),
            Some(latest) if latest > day => Some((day, ids)),
            latest => {
                self.latest_day = Some(day);
                let latest_ids = std::mem::replace(&mut self.latest_ids, ids);
                latest.map(|latest| (latest, latest_ids))
            }
        };
        let Some((day, ids)) = older else { return };
        match self.earlier.binary_search_by_key(&day, |entry| entry.0) {
            Ok(index) => self.earlier[index].1 = ids.max(self.earlier[index].1),
            Err(index) => {
                // With a million generators, the vectors' spare capacity would take most of their memory.
                self.earlier.reserve_exact(1);
                self.earlier.insert(index, (day, ids));
            }
        }
    }
}

/// Does not sort the days. [`Counts::is_valid`] refuses days that are out of order.
impl FromIterator<(i32, u64)> for Counts {
    fn from_iter<Days: IntoIterator<Item = (i32, u64)>>(days: Days) -> Self {
        let mut days: Vec<_> = days.into_iter().collect();
        let latest = days.pop();
        let mut earlier = ThinVec::with_capacity(days.len());
        earlier.extend(days);
        Self {
            earlier,
            latest_ids: latest.map_or(0, |entry| entry.1),
            latest_day: latest.map(|entry| entry.0),
        }
    }
}
