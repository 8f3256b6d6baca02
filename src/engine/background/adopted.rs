//! After a load or a promotion, looks for strings that ADOPT had replaced with a generator, and that older data has
//! brought back. INCR on such a string would repeat numbers.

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
    /// The whole walk is one step, so that it is done before the first client's INCR. The load itself took far longer.
    pub fn start_after_load(&mut self) {
        self.walk.start();
        self.step = u32::MAX as usize;
    }

    pub fn start_after_promotion(&mut self) {
        self.walk.start();
        self.step = STEP;
    }

    /// Returns whether there is more to do.
    pub fn step(&mut self, data: &mut Dataset, cx: &mut Context) -> bool {
        // A replica must not change its keys, because its primary's stream expects them as they are.
        if !cx.authority.may_replicate() || data.records.names().totals().adopted == 0 {
            self.walk.stop();
        }
        for index in self.walk.step(data.records.names().len(), self.step) {
            data.replace_adopted_string(index, cx);
        }
        self.walk.is_running()
    }
}
