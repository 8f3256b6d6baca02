//! A slow walk over the table, for the figures in INFO that no single call keeps up to date.

use super::Table;
use crate::engine::generator::Clock;

const STEP: usize = 500;

#[derive(Default)]
pub struct Survey {
    /// The next index, and the generators near their end before it.
    walk: Option<(usize, usize)>,
    near_end: usize,
}

impl Survey {
    /// The result of the last walk. It starts the next, so a small table's result is current.
    pub fn generators_near_end(&mut self, table: &mut Table, clock: Clock) -> (usize, bool) {
        self.walk.get_or_insert_default();
        let has_more = self.step(table, clock);
        (self.near_end, has_more)
    }

    /// `true` while there is more to do.
    pub fn step(&mut self, table: &mut Table, clock: Clock) -> bool {
        if table.take_lost_lead() {
            self.walk = Some((0, 0));
        }
        let Some((start, mut near_end)) = self.walk.take() else {
            return false;
        };
        for index in table.indexes(start, STEP) {
            let generator = &table.entry(index).generator;
            let mut states = generator.record().states.iter();
            near_end += usize::from(states.any(|s| s.is_near_its_end(generator.position(), clock)));
            let reached_ms = generator.reached_ms();
            table.note_reached(reached_ms);
        }
        match start + STEP {
            next if next < table.len() => self.walk = Some((next, near_end)),
            _ => self.near_end = near_end,
        }
        self.walk.is_some()
    }
}
