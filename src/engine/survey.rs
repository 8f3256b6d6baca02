//! A slow walk over the names, for the figures in INFO that no single call keeps up to date.

use std::time::Duration;

use super::context::{Context, WALK_PAUSE};
use super::names::{Names, Walk};
use super::served::{ByPattern, add_to_pattern};

const STEP: usize = 500;
/// A walk decodes every quiet name. So that frequent INFO calls cannot keep the server walking, it rests after
/// each walk: this long for each step that the walk has had.
const REST_FOR_STEP: Duration = Duration::from_millis(30);

#[derive(Clone, Default)]
pub struct Findings {
    pub near_end: usize,
    /// The served counters that this process has written, and whose keys are gone.
    pub gone: ByPattern,
}

/// Whether a step looks for keys that are gone. One that runs inside INFO must open none.
#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    Check,
    Leave,
}

#[derive(Default)]
pub struct Survey {
    walk: Walk,
    so_far: Findings,
    found: Findings,
    /// Whether somebody has asked since the last walk ended, and when the next may begin.
    is_wanted: bool,
    rests_until: Duration,
}

impl Survey {
    /// What the last whole walk has found.
    pub fn found(&self) -> &Findings {
        &self.found
    }

    /// `None` if no walk is running or wanted.
    pub fn next_step(&self, now: Duration) -> Option<Duration> {
        if self.walk.is_running() {
            return Some(now + WALK_PAUSE);
        }
        self.is_wanted.then_some(self.rests_until)
    }

    pub fn start(&mut self) {
        self.walk.start();
        self.so_far = Findings::default();
    }

    /// Asks for another walk. One over a few names is done at once, so that its findings are current.
    pub fn ask(&mut self, names: &mut Names, cx: &mut Context) {
        self.is_wanted = true;
        if names.len() <= STEP {
            self.step(Keys::Leave, names, cx);
        } else {
            cx.driver.ask_for_turn();
        }
    }

    pub fn step(&mut self, keys: Keys, names: &mut Names, cx: &mut Context) {
        let is_due = self.is_wanted && !self.walk.is_running() && cx.now.steady >= self.rests_until;
        if names.take_lost_lead() || is_due {
            self.start();
        }
        if !self.walk.is_running() {
            return;
        }
        for index in self.walk.step(names.len(), STEP) {
            if !names.is_live(index) {
                continue;
            }
            let name = names.name(index);
            let generator = names.generator(index);
            self.so_far.near_end += usize::from(generator.is_near_its_end(cx.clock()));
            if keys == Keys::Check
                && generator.highest_string() > 0
                && cx.driver.is_key_gone(&name.into())
            {
                add_to_pattern(&mut self.so_far.gone, name.1, &cx.settings.served);
            }
            names.note_reached(generator.reached_ms());
        }
        if !self.walk.is_running() {
            self.found = std::mem::take(&mut self.so_far);
            self.rests_until = cx.now.steady + REST_FOR_STEP * (names.len() / STEP) as u32;
            self.is_wanted = false;
        }
    }
}
