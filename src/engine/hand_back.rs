//! At a planned stop or a demotion, every name gives the ledger its counts and what is left of its range.

use super::claims::Claims;
use super::context::Context;
use super::names::{NameIndex, Names, Walk};

/// The names that one step looks at.
const STEP: usize = 250;
const MAX_UNDER_WAY: usize = 5000;

#[derive(Default)]
pub struct HandBack {
    walk: Walk,
    /// After [`Self::sort`], the walk goes through this list in place of all the names.
    sorted: Option<Vec<NameIndex>>,
    /// Whether the server still has the ranges that it won as a primary. Its term ends once they are back.
    has_old_ranges: bool,
}

impl HandBack {
    pub fn start(&mut self, claims: &mut Claims) {
        claims.drop_chores();
        claims.hand_back_what_is_under_way();
        self.walk.start();
        self.has_old_ranges = true;
    }

    /// The file takes many records several times as fast in the order of their names. To sort them would stall a
    /// server that is not stopping.
    pub fn sort(&mut self, names: &Names) {
        let awake = names.indexes_from(0).filter(|&it| !names.is_quiet(it));
        let sorted = self.sorted.insert(awake.collect());
        sorted.sort_by_key(|&index| names.name(index));
    }

    pub fn stop(&mut self, claims: &mut Claims) {
        claims.drop_chores();
        *self = Self::default();
    }

    pub fn is_running(&self, claims: &Claims) -> bool {
        self.walk.is_running() || claims.upkeep() > 0
    }

    /// Says whether it should be called again at once.
    pub fn step(&mut self, names: &mut Names, claims: &mut Claims, cx: &mut Context) -> bool {
        if !self.has_old_ranges {
            return false;
        }
        if !(self.is_running(claims) && cx.can_claim()) {
            self.stop(claims);
            cx.right.end_term();
            return false;
        }
        if claims.upkeep() >= MAX_UNDER_WAY {
            return false;
        }
        let sorted = self.sorted.as_ref();
        for place in self.walk.step(sorted.map_or(names.len(), Vec::len), STEP) {
            let index = sorted.map_or(place, |sorted| sorted[place.number()]);
            let generator = names.end_streak(index).map(|entry| &entry.generator);
            if generator.is_some_and(|it| it.has_range() || !it.uncounted().is_empty()) {
                claims.give_all_back(&names.name(index).into());
            }
        }
        self.walk.is_running() || claims.upkeep() == 0
    }
}
