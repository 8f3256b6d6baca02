//! Brings this server and the database level: it reads every row, and then proposes what the rows lack.

use crate::engine::core::Core;
use crate::engine::driver::Driver;
use crate::engine::table::NameIndex;

#[derive(Default)]
pub struct Refill {
    stage: Stage,
    /// The number of the last walk.
    walk: u64,
    /// By index, whether that walk has found a row that lacks nothing.
    is_whole: Vec<bool>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Done,
    Due,
    Reading,
    /// With the next index.
    Proposing(usize),
}

impl Refill {
    pub fn restart(&mut self) {
        self.stage = Stage::Due;
    }

    pub fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.stage, Stage::Due | Stage::Reading)
    }

    pub fn note_whole(&mut self, walk: u64, index: NameIndex) {
        if walk == self.walk && self.stage == Stage::Reading {
            self.is_whole
                .resize(self.is_whole.len().max(index.number() + 1), false);
            self.is_whole[index.number()] = true;
        }
    }

    pub fn note_end(&mut self, walk: u64, core: &mut Core) {
        if walk == self.walk && self.stage == Stage::Reading {
            self.stage = Stage::Proposing(0);
            core.doubt.note_has_table(core.last_ticket);
        }
    }

    /// Looks at up to `limit` names, and gives those that have to be proposed.
    pub fn step(&mut self, core: &Core, limit: usize, driver: &mut dyn Driver) -> Vec<NameIndex> {
        if self.stage == Stage::Due {
            *self = Self {
                stage: Stage::Reading,
                walk: self.walk + 1,
                is_whole: Vec::new(),
            };
            driver.read_table(self.walk);
        }
        let Stage::Proposing(start) = self.stage else {
            return Vec::new();
        };
        self.stage = match start + limit {
            next if next < core.table.len() => Stage::Proposing(next),
            _ => Stage::Done,
        };
        let lacks_something = |index: &NameIndex| self.is_whole.get(index.number()) != Some(&true);
        core.table
            .indexes(start, limit)
            .filter(lacks_something)
            .collect()
    }
}
