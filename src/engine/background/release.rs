//! At a clean shutdown or a demotion, gives the ledger each generator's counts and releases its unused IDs.

use crate::engine::authority::{Access, Authority};
use crate::engine::catalog::names::{NameIndex, Names};
use crate::engine::context::Context;
use crate::engine::issue::writes::LedgerWrites;

/// How many generators one step looks at.
const STEP: usize = 250;
const MAX_UNDER_WAY: usize = 5000;

#[derive(Default)]
pub struct Release {
    /// The generators that have yet to be looked at. `None` while no release is running.
    left: Option<Box<dyn ExactSizeIterator<Item = NameIndex> + Send>>,
}

impl Release {
    pub fn start(&mut self, names: &Names, writes: &mut LedgerWrites, authority: &Authority) {
        writes.drop_background_writes();
        writes.release_what_is_under_way();
        let all = names.indexes_from(0);
        // The file writes many records several times as fast if they come in the order of their names. Only a shutdown
        // sorts them, because sorting would stall a server that still has clients.
        self.left = if authority.is_stopping() && authority.access() == Access::File {
            let mut decoded: Vec<_> = all.filter(|&index| !names.is_packed(index)).collect();
            decoded.sort_by_key(|&index| names.name(index));
            Some(Box::new(decoded.into_iter()))
        } else {
            Some(Box::new(all))
        };
    }

    pub fn stop(&mut self, writes: &mut LedgerWrites) {
        writes.drop_background_writes();
        self.left = None;
    }

    pub fn is_running(&self, writes: &LedgerWrites) -> bool {
        self.left.as_ref().is_some_and(|left| left.len() > 0) || writes.upkeep() > 0
    }

    /// Returns whether there is more to do at once.
    pub fn step(&mut self, names: &mut Names, writes: &mut LedgerWrites, cx: &mut Context) -> bool {
        let mut can_go_on = || self.is_running(writes) && cx.can_write_ledger();
        if self.left.is_some() && !can_go_on() {
            self.stop(writes);
            cx.authority.end_reserve_generation();
        }
        let Some(left) = &mut self.left else {
            return false;
        };
        if writes.upkeep() >= MAX_UNDER_WAY {
            return false;
        }
        for index in left.take(STEP) {
            let generator = names.end_hot_entry(index).map(|entry| &entry.generator);
            if generator.is_some_and(|it| it.has_range() || !it.uncounted().is_empty()) {
                writes.release_all(&names.name(index).into());
            }
        }
        left.len() > 0 || writes.upkeep() == 0
    }
}
