//! A slow walk over the names, for the figures in INFO that no single call keeps up to date.

use super::generator::Clock;
use super::names::{Names, Walk};

const STEP: usize = 500;

#[derive(Default)]
pub struct Survey {
    walk: Walk,
    /// The generators near their end that the present walk has met, and that the last one found.
    near_end_so_far: usize,
    near_end: usize,
}

impl Survey {
    /// The result of the last walk. It starts the next, so the result for a few names is current.
    pub fn generators_near_end(&mut self, names: &mut Names, clock: Clock) -> usize {
        if !self.is_running() {
            self.start();
        }
        self.step(names, clock);
        self.near_end
    }

    pub fn is_running(&self) -> bool {
        self.walk.is_running()
    }

    pub fn step(&mut self, names: &mut Names, clock: Clock) {
        if names.take_lost_lead() {
            self.start();
        }
        if !self.is_running() {
            return;
        }
        for index in self.walk.step(names.len(), STEP) {
            let generator = &names.entry(index).generator;
            self.near_end_so_far += usize::from(generator.is_near_its_end(clock));
            names.note_reached(generator.reached_ms());
        }
        if !self.is_running() {
            self.near_end = self.near_end_so_far;
        }
    }

    pub fn start(&mut self) {
        self.walk.start();
        self.near_end_so_far = 0;
    }
}
