//! After a load or a promotion, looks for the strings that ADOPT had replaced and that older data has brought back.

use crate::engine::catalog::names::Walk;
use crate::engine::context::Context;
use crate::engine::dataset::Dataset;

const STEP: usize = 500;

#[derive(Default)]
pub struct AdoptedStrings {
    walk: Walk,
    step: usize,
}

impl AdoptedStrings {
    /// All is done in one step, because that comes before the first client's INCR. The load itself took far longer.
    pub fn start_after_load(&mut self) {
        self.walk.start();
        self.step = u32::MAX as usize;
    }

    pub fn start_after_promotion(&mut self) {
        self.walk.start();
        self.step = STEP;
    }

    /// Says whether there is more to do.
    pub fn step(&mut self, data: &mut Dataset, cx: &mut Context) -> bool {
        // A replica's keys have to stay as its primary's stream expects them.
        if !cx.authority.may_replicate() || data.records.names().totals().adopted == 0 {
            self.walk.stop();
        }
        for index in self.walk.step(data.records.names().len(), self.step) {
            data.replace_adopted_string(index, cx);
        }
        self.walk.is_running()
    }
}
