//! At a planned stop or a demotion, every name gives the ledger its counts and what is left of its range.

use super::claims::Claims;
use super::context::Context;
use super::names::{Names, Walk};

/// The names that one step looks at.
const STEP: usize = 250;
const MAX_UNDER_WAY: usize = 5000;

#[derive(Default)]
pub struct HandBack {
    walk: Walk,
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
        for index in self.walk.step(names.len(), STEP) {
            let generator = names.end_streak(index).map(|entry| &entry.generator);
            if generator.is_some_and(|it| it.has_range() || !it.uncounted().is_empty()) {
                claims.give_all_back(&names.name(index).into());
            }
        }
        self.walk.is_running() || claims.upkeep() == 0
    }
}
