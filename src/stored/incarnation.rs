//! Tells one CREATE of a key from another, so that the tombstone of a DROP does not also drop a later generator on the
//! same key.

/// A record keeps this many. To forget one can bring a dropped generator back, but cannot repeat an ID.
pub const MAX_TOMBSTONES: usize = 256;
/// Keeps stand-ins far from the numbers that [`Incarnation::revived`] counts through.
const STAND_IN_OFFSET: u64 = 1 << 62;

/// A random number for each CREATE. A DROP turns it into a tombstone.
///
/// A merge never removes a tombstone, so a dropped generator that comes back needs a new incarnation. That number is
/// computed from the old one, so that all servers that revive the generator agree on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Incarnation(pub u64);

impl Incarnation {
    /// The new incarnation for a dropped generator that RESTORE or a similar command brings back.
    pub fn revived(self, is_dropped: impl Fn(&Self) -> bool) -> Self {
        let mut next = self;
        while is_dropped(&next) {
            next.0 = next.0.wrapping_add(1);
        }
        next
    }

    /// The new incarnation for a generator that a replica has seen dropped, but that its primary still uses. This
    /// happens when a failover has lost the DROP.
    pub fn stand_in(self, is_dropped: impl Fn(&Self) -> bool) -> Self {
        Self(self.0.wrapping_add(STAND_IN_OFFSET)).revived(is_dropped)
    }

    pub fn stands_in_for(self, dropped: Self) -> bool {
        self.0.wrapping_sub(dropped.0).wrapping_sub(STAND_IN_OFFSET) <= MAX_TOMBSTONES as u64
    }
}

/// `list`, followed by the `items` that it lacks. If that is more than `limit`, the oldest are left out.
pub fn union<List: FromIterator<Incarnation>>(
    list: &[Incarnation],
    items: &[Incarnation],
    limit: usize,
) -> List {
    let mut all = list.to_vec();
    for item in items {
        if !all.contains(item) {
            all.push(*item);
        }
    }
    let excess = all.len().saturating_sub(limit);
    all.into_iter().skip(excess).collect()
}
