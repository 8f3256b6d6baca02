//! A served counter's key is a real string, and its generator only keeps a floor under it. This keeps the
//! two in step. The record reaches the replicas in a barrier, since the key cannot carry it.

use std::collections::{BTreeMap, BTreeSet};

use super::core::Core;
use super::driver::{Driver, Event, KeyChange, Replicated};
use super::generator::{Grant, Operation, Request};
use super::keys::KeyState;
use super::log_limit::LogLimit;
use super::served_keys::ServedKeys;
use super::table::NameIndex;
use crate::id::error::{Cause, Result, quoted};
use crate::stored::name::Name;

/// The names that one step of the walk looks at.
const WALK_STEP: usize = 500;

#[derive(Default)]
pub struct Strings {
    /// What GET has told scripts and MULTI in this turn.
    pub told: BTreeMap<Name, i64>,
    /// Where the walk that raises stale strings goes on.
    pub walk: Option<usize>,
    /// Names that were served when their waiting calls came. Those must still leave a string.
    formerly_served: BTreeSet<Name>,
    log_limit: LogLimit,
}

impl Core {
    pub fn is_served(&self, name: &Name) -> bool {
        self.settings.served.contains(name.parts().1) || self.strings.formerly_served.contains(name)
    }

    pub fn change_served_keys(&mut self, before: &ServedKeys) {
        let waiting = self
            .calls
            .names()
            .filter(|it| before.contains(it.parts().1));
        self.strings.formerly_served.extend(waiting.cloned());
        self.strings.walk = Some(0);
    }

    pub fn end_turn_of_strings(&mut self) {
        self.strings.told.clear();
        (self.strings.formerly_served).retain(|name| self.calls.has_any_for(name));
    }

    /// The key's part of a commit, if that concerns a string. Gives what the rest should take the key for.
    pub fn commit_to_string(
        &mut self,
        index: NameIndex,
        (key, operation, event): (KeyState, Option<&Operation>, Option<Event>),
        driver: &mut dyn Driver,
    ) -> KeyState {
        let entry = self.table.entry(index);
        let is_counter = entry.generator.last_number().is_some();
        match key {
            KeyState::Generator if is_counter && self.is_served(&entry.name) => {
                self.raise_string(index, key, driver)
            }
            // INCR writes the string when it takes its number, and SET does so itself.
            KeyState::Served(_) if is_counter && operation.is_none_or(Operation::needs_range) => {}
            KeyState::Served(_) if is_counter => self.raise_string(index, key, driver),
            KeyState::Served(Some(_)) if event == Some(Event::Drop) => {
                if !(driver.change_key(&entry.name, KeyChange::Delete)
                    && driver.replicate(Replicated::Delete(&entry.name)))
                {
                    self.note_replication_failed(driver);
                }
            }
            KeyState::Served(None) => return KeyState::Missing,
            KeyState::Served(number) => return KeyState::String(number),
            _ => return key,
        }
        KeyState::Foreign
    }

    /// Makes the key hold the counter's last number, unless it holds more.
    pub fn raise_string(&mut self, index: NameIndex, key: KeyState, driver: &mut dyn Driver) {
        let generator = self.generator(index);
        let (Some(last), has_floor) = (generator.last_number(), generator.floor().is_some()) else {
            return;
        };
        let from = match key {
            KeyState::Served(Some(held)) if held >= last || !has_floor => return,
            KeyState::Served(held) => Some(held.unwrap_or(0)),
            KeyState::Generator => None,
            _ => return,
        };
        self.notice_lowering(index, key, driver);
        let entry = self.table.entry_mut(index);
        entry.key_seen_in = 0;
        entry.generator.note_held(last);
        if !driver.raise_string(&entry.name, from, last) {
            self.note_replication_failed(driver);
        }
    }

    /// Counts it once if the key has less than it has held here. A jump of the generator is no lowering.
    pub fn notice_lowering(&mut self, index: NameIndex, key: KeyState, driver: &mut dyn Driver) {
        if let KeyState::Served(held) = key
            && self.generator(index).note_lowered(held.unwrap_or(0))
        {
            self.stats.counters_lowered += 1;
            if self.strings.log_limit.allows_line(self.now.steady) {
                driver.warn(&format!(
                    "the served counter {} was lowered or removed, and goes on from its highest number. If it should \
                     count from zero again, as a rate limiter does, take it out of incr-prefixes and incr-keys",
                    quoted(self.table.entry(index).name.parts().1)
                ));
            }
        }
    }

    /// Redisson takes the start of its block from GET, and its end from the INCRBY after it.
    pub fn check_follows_get(
        &mut self,
        index: NameIndex,
        grant: &Grant,
        key: KeyState,
    ) -> Result<()> {
        let entry = self.table.entry(index);
        let (Some(&told), KeyState::Served(held)) = (self.strings.told.get(&entry.name), key)
        else {
            return Ok(());
        };
        let first = grant.number(&entry.generator.record().sole()?.definition, 0);
        if !(told.into()..=told.max(held.unwrap_or(0)).max(0).into())
            .contains(&(i128::from(first) - 1))
        {
            self.strings.told.remove(&entry.name);
            return Err(Cause::Ledger.error(
                "not confirmed: the counter cannot go on from what GET has just said, because another server has \
                 those numbers; retry",
            ));
        }
        Ok(())
    }

    /// Moves a counter up to its key's number, if that is confirmed. `None` unless the key is served here.
    pub fn take_string(
        &mut self,
        name: &Name,
        driver: &mut dyn Driver,
    ) -> Option<(NameIndex, KeyState)> {
        let index = self.table.find(name.parts()).filter(|_| !self.is_replica)?;
        let Ok(key @ KeyState::Served(held)) = self.key_state(name, driver) else {
            return None;
        };
        self.now = driver.now();
        let (term, clock) = (self.term, self.clock());
        let generator = self.generator(index);
        if let (Some(held), Some(last)) = (held, generator.last_number())
            && held > last
            && let Ok(grant) = generator.plan(&Request::counter(held.abs_diff(last)), clock)
            && generator.is_confirmed(grant.end)
        {
            generator.take(grant, &term);
            generator.note_held(held);
        }
        Some((index, key))
    }

    /// A string has come by a migration, whose source forgets it. With the file, nothing else keeps it.
    pub fn adopt_arrival(&mut self, name: &Name, driver: &mut dyn Driver) {
        let Ok(key @ KeyState::Served(Some(1..))) = self.key_state(name, driver) else {
            return;
        };
        let mut draft = self.draft(name);
        let before = draft.record().clone();
        // If that fails, so does every INCR.
        let Ok(event) = self.apply(&Operation::Adopt, &mut draft, key) else {
            return;
        };
        if *draft.record() == before {
            return;
        }
        self.arrivals.needs_sync = true;
        if driver.is_paused() {
            let index = self.update_in_memory(name, draft);
            return self.write_unsent(index, driver);
        }
        if let Err(error) = self.commit(name, draft, key, Some(&Operation::Adopt), event, driver) {
            driver.warn(&format!(
                "{} could not be adopted: {error}",
                quoted(name.parts().1)
            ));
        }
    }

    /// After a load or a promotion a string may be behind its generator, and with the file a slot that
    /// moves would take only the string. Release 1.1 has also left keys of the module's type. `true` while there is more.
    pub fn walk_strings(&mut self, raises_stale: bool, driver: &mut dyn Driver) -> bool {
        let Some(start) = self.strings.walk.take_if(|_| !self.arrivals.is_loading()) else {
            return false;
        };
        if self.is_replica || self.settings.served.is_empty() {
            return false;
        }
        for index in self.table.indexes(start, WALK_STEP) {
            let name = self.table.entry(index).name.clone();
            if self.is_served(&name)
                && let Ok(key @ (KeyState::Generator | KeyState::Served(Some(_)))) =
                    self.key_state(&name, driver)
                && (raises_stale || key == KeyState::Generator)
            {
                self.raise_string(index, key, driver);
            }
        }
        self.strings.walk = Some(start + WALK_STEP).filter(|&next| next < self.table.len());
        self.strings.walk.is_some()
    }
}
