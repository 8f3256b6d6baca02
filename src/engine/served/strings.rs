//! Keeps a served counter's string and its generator in step.

use std::collections::BTreeMap;

use crate::engine::context::Context;
use crate::engine::key::KeyState;
use crate::engine::log_limit::LogLimit;
use crate::engine::names::{NameIndex, Walk};
use crate::engine::records::Records;
use crate::id::error::{Cause, Result, quoted};
use crate::stored::name::Name;

/// The names that one step of the walk looks at.
const WALK_STEP: usize = 500;

#[derive(Default)]
pub struct Strings {
    /// What GET has told scripts and MULTI in this turn.
    told: BTreeMap<Name, i64>,
    /// Raises the strings that are behind their generators.
    walk: Walk,
    log_limit: LogLimit,
    times_lowered: u64,
}

impl Strings {
    pub fn times_lowered(&self) -> u64 {
        self.times_lowered
    }

    pub fn note_told(&mut self, name: &Name, number: i64) {
        self.told.insert(name.clone(), number);
    }

    pub fn forget_told(&mut self) {
        self.told.clear();
    }

    /// Redisson takes the start of its block from GET, and its end from the INCRBY after it.
    pub fn check_follows_get(&mut self, name: &Name, first: u64, key: KeyState) -> Result<()> {
        let (Some(&told), KeyState::Served(held)) = (self.told.get(name), key) else {
            return Ok(());
        };
        let expected = i128::from(told)..=told.max(held.unwrap_or(0)).max(0).into();
        if !expected.contains(&(i128::from(first) - 1)) {
            self.told.remove(name);
            return Err(Cause::Ledger.error(
                "not confirmed: the counter cannot go on from what GET has just said, because another server has \
                 those numbers; retry",
            ));
        }
        Ok(())
    }

    /// Makes the key hold the counter's last number, unless it holds more.
    pub fn raise(
        &mut self,
        index: NameIndex,
        key: KeyState,
        records: &mut Records,
        cx: &mut Context,
    ) {
        let generator = records.generator(index, cx);
        let Some(last) = generator.last_number() else {
            return;
        };
        let from = match key {
            KeyState::Served(Some(held)) if held >= last || generator.floor().is_none() => return,
            KeyState::Served(held) => Some(held.unwrap_or(0)),
            KeyState::Generator => None,
            _ => return,
        };
        self.notice_lowering(index, key, records, cx);
        let entry = records.names_mut().entry_mut(index);
        entry.key_seen_in = 0;
        entry.generator.note_string(last);
        cx.driver.raise_string(&entry.name, from, last);
    }

    /// Counts it once if the key has less than it has held here. A jump of the generator is no lowering.
    pub fn notice_lowering(
        &mut self,
        index: NameIndex,
        key: KeyState,
        records: &mut Records,
        cx: &mut Context,
    ) {
        if let KeyState::Served(held) = key
            && records.generator(index, cx).note_lowered(held.unwrap_or(0))
        {
            self.times_lowered += 1;
            if self.log_limit.allows_line(cx.now.steady) {
                cx.driver.warn(&format!(
                    "the served counter {} was lowered or removed, and goes on from its highest number. If it should \
                     count from zero again, as a rate limiter does, take it out of incr-prefixes and incr-keys",
                    quoted(records.names().entry(index).name.parts().1)
                ));
            }
        }
    }

    /// After a load or a promotion a string may be behind its generator, and a key that has become served may
    /// still have the module's type.
    pub fn start_walk(&mut self) {
        self.walk.start();
    }

    /// `true` while there is more to do.
    pub fn step(&mut self, records: &mut Records, cx: &mut Context) -> bool {
        if cx.right.is_replica() || cx.settings.served.is_empty() {
            self.walk.stop();
        }
        for index in self.walk.step(records.names().len(), WALK_STEP) {
            let name = records.names().entry(index).name.clone();
            if records.is_served(&name, cx)
                && let Ok(key @ (KeyState::Generator | KeyState::Served(Some(_)))) =
                    records.key_state(&name, cx)
                && (!cx.right.has_url() || key == KeyState::Generator)
            {
                self.raise(index, key, records, cx);
            }
        }
        self.walk.is_running()
    }
}
