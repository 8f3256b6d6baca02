//! The inputs for served INCR, GET and SET, besides [`Engine::call`].

use super::Engine;
use super::driver::Driver;
use super::keys::KeyState;
use crate::id::error::{Cause, Result};
use crate::stored::name::Name;

/// What a name's key and its generator say.
#[derive(Clone, Copy, Default)]
pub struct Counter {
    /// The key's own number, which is 0 if it is missing. `None` for any other text.
    pub held: Option<i64>,
    /// What the generator makes of it, if it has something to say.
    pub protected: Option<i64>,
    /// Whether the generator has begun to count.
    pub has_floor: bool,
}

impl Counter {
    pub fn number(self) -> Option<i64> {
        self.protected.or(self.held)
    }
}

impl Engine {
    #[inline]
    pub fn is_served(&self, key: &[u8]) -> bool {
        self.core.settings.served.contains(key)
    }

    /// Whether GET can answer at once. Otherwise it first calls [`super::Operation::Read`].
    pub fn is_sure_of(&mut self, name: &Name, driver: &mut dyn Driver) -> bool {
        let core = &mut self.core;
        let index = core.table.find(name.parts());
        let knows_position =
            self.policy.owns_reserves() || index.is_some_and(|it| core.generator(it).has_range());
        core.is_replica
            || knows_position && core.doubt.check(&core.settings).is_ok()
            || !matches!(
                core.key_state(name, driver),
                Ok(KeyState::Served(_) | KeyState::Generator)
            )
    }

    /// The number that a counter continues after. It is noted for a GET that `is_atomic` with what follows.
    pub fn counter(
        &mut self,
        name: &Name,
        is_atomic: bool,
        driver: &mut dyn Driver,
    ) -> Result<Counter> {
        if self.core.table.check_name(name.parts()).is_err() {
            return Ok(Counter::default());
        }
        let (key, core) = (self.bound_key(name, driver)?, &mut self.core);
        let mut counter = Counter {
            held: match key {
                KeyState::String(held) => held,
                KeyState::Served(held) => held.or(Some(0)),
                _ => Some(0),
            },
            ..Counter::default()
        };
        // A replica's generator stands at the top of the reserve, and its string is exact.
        if let Some(index) = core.table.find(name.parts())
            && let Some(held) = counter.held
            && core.table.record(index).is_live()
            && !(core.is_replica && matches!(key, KeyState::Served(_)))
        {
            let generator = core.generator(index);
            generator.record().sole()?.definition.check_is_counter()?;
            counter.has_floor = generator.floor().is_some();
            counter.protected = match key {
                KeyState::Served(None) => generator.floor(),
                KeyState::Served(_) => generator.floor().max(Some(held)),
                KeyState::String(_) => generator.last_number().max(Some(held)),
                _ => generator.last_number(),
            };
            core.notice_lowering(index, key, driver);
        }
        if is_atomic && core.is_served(name) && !self.policy.owns_reserves() {
            (core.strings.told).insert(name.clone(), counter.number().unwrap_or(0));
            driver.ask_for_turn();
        }
        Ok(counter)
    }

    /// For a SET in MULTI. Lettuce sends that again on a new connection, without the WATCH before it, and
    /// Spring then takes its number for a new one.
    pub fn check_is_not_replayed(&mut self, name: &Name, number: i64) -> Result<()> {
        let index = self.core.table.find(name.parts());
        if index.is_some_and(|index| self.core.generator(index).is_inherited(number)) {
            return Err(Cause::Ledger.error(
                "not confirmed: this number is from before a restart or a failover, which a WATCH does not survive; \
                 GET the counter again",
            ));
        }
        Ok(())
    }

    /// The server's own SET or INCRBY has run on the key. A number that it has lowered is put back.
    pub fn note_written(&mut self, name: &Name, driver: &mut dyn Driver) {
        if let Some((index, key)) = self.core.take_string(name, driver)
            && self.core.generator(index).floor().is_some()
        {
            self.core.raise_string(index, key, driver);
        }
    }

    /// The same where the key must not be written: only a higher number counts.
    pub fn note_raised(&mut self, name: &Name, driver: &mut dyn Driver) {
        self.core.take_string(name, driver);
    }
}
