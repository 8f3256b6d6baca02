//! At a planned stop or a demotion, every name gives the ledger its counts and what is left of its range.

use crate::engine::authority::{Access, Right};
use crate::engine::catalog::names::{NameIndex, Names};
use crate::engine::context::Context;
use crate::engine::issue::claims::Claims;

/// The names that one step looks at.
const STEP: usize = 250;
const MAX_UNDER_WAY: usize = 5000;

#[derive(Default)]
pub struct HandBack {
    /// The names that it has yet to look at. `None` once the server has no ranges that it won as a primary.
    left: Option<Box<dyn ExactSizeIterator<Item = NameIndex> + Send>>,
}

impl HandBack {
    pub fn start(&mut self, names: &Names, claims: &mut Claims, right: &Right) {
        claims.drop_chores();
        claims.hand_back_what_is_under_way();
        let all = names.indexes_from(0);
        // The file takes many records several times as fast in the order of their names. To sort them would stall a
        // server that is not stopping.
        self.left = if right.is_stopping() && right.access() == Access::File {
            let mut awake: Vec<_> = all.filter(|&index| !names.is_quiet(index)).collect();
            awake.sort_by_key(|&index| names.name(index));
            Some(Box::new(awake.into_iter()))
        } else {
            Some(Box::new(all))
        };
    }

    pub fn stop(&mut self, claims: &mut Claims) {
        claims.drop_chores();
        self.left = None;
    }

    pub fn is_running(&self, claims: &Claims) -> bool {
        self.left.as_ref().is_some_and(|left| left.len() > 0) || claims.upkeep() > 0
    }

    /// Says whether it should be called again at once.
    pub fn step(&mut self, names: &mut Names, claims: &mut Claims, cx: &mut Context) -> bool {
        if self.left.is_some() && !(self.is_running(claims) && cx.can_claim()) {
            self.stop(claims);
            cx.right.end_term();
        }
        let Some(left) = &mut self.left else {
            return false;
        };
        if claims.upkeep() >= MAX_UNDER_WAY {
            return false;
        }
        for index in left.take(STEP) {
            let generator = names.end_streak(index).map(|entry| &entry.generator);
            if generator.is_some_and(|it| it.has_range() || !it.uncounted().is_empty()) {
                claims.give_all_back(&names.name(index).into());
            }
        }
        left.len() > 0 || claims.upkeep() == 0
    }
}
