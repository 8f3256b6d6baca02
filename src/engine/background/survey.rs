//! A slow walk over all generators, for the figures in INFO that no single call keeps up to date.

use std::time::Duration;

use crate::engine::catalog::names::{Names, Walk};
use crate::engine::context::{Context, WALK_PAUSE};
use crate::engine::counters::{ByPattern, add_to_pattern};
use crate::id::calendar::DAY_MS;

const STEP: usize = 500;
/// A walk decodes every packed generator, so frequent INFO calls must not keep the server walking. After a walk, the
/// survey rests this long for each step of that walk.
const REST_FOR_STEP: Duration = Duration::from_millis(30);

/// A walk notes the generators that could come near their end within this span, just by the passing of time. Any other
/// way of coming near the end changes the generator's record, which is noticed at once. So one walk keeps
/// `generators_near_end` correct for this long.
const FORESIGHT_MS: i64 = 30 * DAY_MS;
/// How many of those generators one INFO call examines at most.
const MAX_EXAMINED: usize = 2000;

#[derive(Clone, Default)]
pub struct SurveyTotals {
    /// The time up to which the walk has looked ahead. `None` before the first walk, and after `start_over`.
    foreseen_until_ms: Option<i64>,
    /// The protected counters that this process has written, and whose keys are gone.
    pub gone: ByPattern,
}

/// Whether a step counts the keys that are gone. A step that runs inside INFO must not open any key.
#[derive(Clone, Copy, PartialEq)]
pub enum GoneKeys {
    Count,
    Ignore,
}

#[derive(Default)]
pub struct Survey {
    walk: Walk,
    so_far: SurveyTotals,
    found: SurveyTotals,
    /// Whether INFO has asked for a walk since the last walk ended.
    is_wanted: bool,
    /// No walk that INFO has asked for begins before this time.
    rests_until: Duration,
}

impl Survey {
    /// What the last complete walk has found.
    pub fn found(&self) -> &SurveyTotals {
        &self.found
    }

    /// `None` if no walk is running or wanted.
    pub fn next_step(&self, now: Duration) -> Option<Duration> {
        if self.walk.is_running() {
            return Some(now + WALK_PAUSE);
        }
        self.is_wanted.then_some(self.rests_until)
    }

    /// `None` until a walk has seen every generator.
    pub fn generators_near_end(&self, names: &mut Names, cx: &Context) -> Option<usize> {
        let is_current = self
            .found
            .foreseen_until_ms
            .is_some_and(|it| cx.now.wall_ms < it);
        is_current.then(|| names.count_near_end(cx.clock(), MAX_EXAMINED))
    }

    /// Begins a new walk at once, because the last walk's totals are out of date.
    pub fn start_over(&mut self) {
        self.found.foreseen_until_ms = None;
        self.start();
    }

    fn start(&mut self) {
        self.walk.start();
        self.so_far = SurveyTotals::default();
    }

    /// Asks for another walk. With few generators, the walk is done at once, so that INFO shows current figures.
    pub fn ask(&mut self, names: &mut Names, cx: &mut Context) {
        self.is_wanted = true;
        if names.len() <= STEP {
            self.step(GoneKeys::Ignore, names, cx);
        } else {
            cx.driver.ask_for_turn();
        }
    }

    pub fn step(&mut self, gone_keys: GoneKeys, names: &mut Names, cx: &mut Context) {
        let is_due = self.is_wanted && !self.walk.is_running() && cx.now.steady >= self.rests_until;
        if names.take_lost_lead() {
            self.start_over();
        } else if is_due {
            self.start();
        }
        if !self.walk.is_running() {
            return;
        }
        if self.so_far.foreseen_until_ms.is_none() {
            let until_ms = *self
                .so_far
                .foreseen_until_ms
                .insert(cx.now.wall_ms + FORESIGHT_MS);
            names.watch_until(until_ms);
        }
        for index in self.walk.step(names.len(), STEP) {
            if !names.is_live(index) {
                continue;
            }
            let name = names.name(index);
            let generator = names.generator(index);
            if gone_keys == GoneKeys::Count
                && generator.highest_string() > 0
                && cx.driver.is_key_gone(&name.into())
            {
                add_to_pattern(&mut self.so_far.gone, name.1, &cx.settings.listed);
            }
            names.note_reached(generator.reached_ms());
            names.note_if_endangered(index);
        }
        if !self.walk.is_running() {
            self.found = std::mem::take(&mut self.so_far);
            self.rests_until = cx.now.steady + REST_FOR_STEP * (names.len() / STEP) as u32;
            self.is_wanted = false;
        }
    }
}
