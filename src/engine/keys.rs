//! From a key to its generator: a value that has come from another name first seeds this one.

use std::sync::Arc;

use super::call::Call;
use super::core::Core;
use super::driver::{Driver, Key, KeyChange};
use super::generator::Operation;
use super::table::KeyValue;
use crate::id::error::{Cause, Error, Result};
use crate::stored::name::Name;

/// What a name's key holds, once it is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyState {
    Generator,
    Missing,
    /// With its value, if that is an integer.
    String(Option<i64>),
    /// The key is served, and is missing or holds this integer.
    Served(Option<i64>),
    /// Not to be touched: it has another type, or its slot is another server's.
    Foreign,
}

pub fn wrong_type() -> Error {
    Cause::WrongType.error("Operation against a key holding the wrong kind of value")
}

impl Core {
    pub fn key_state(&mut self, name: &Name, driver: &mut dyn Driver) -> Result<KeyState> {
        self.table.check_name(name.parts())?;
        match driver.key(name) {
            Key::Generator(value) if value.is_bound_to(&self.table, name.parts()) => {
                Ok(KeyState::Generator)
            }
            Key::Generator(value) => {
                let value = self.bind(name, value, driver)?;
                let is_rebound = driver.change_key(name, KeyChange::Rebind(value));
                assert!(is_rebound, "a key that holds a generator takes another");
                Ok(KeyState::Generator)
            }
            Key::Missing if self.is_served(name) => Ok(KeyState::Served(None)),
            Key::String(value @ Some(_)) if self.is_served(name) => Ok(KeyState::Served(value)),
            Key::Missing => Ok(KeyState::Missing),
            Key::String(value) => Ok(KeyState::String(value)),
            Key::Elsewhere => Ok(KeyState::Foreign),
            Key::OtherType => Err(wrong_type()),
        }
    }

    /// SET replaces whatever the key holds, so that is no obstacle to covering its number.
    pub fn key_for(&mut self, call: &Call, driver: &mut dyn Driver) -> Result<KeyState> {
        match (&call.operation, self.key_state(&call.name, driver)) {
            (Operation::Cover(_), Ok(KeyState::String(_) | KeyState::Served(_)) | Err(_)) => {
                Ok(KeyState::Served(None))
            }
            (_, key) => key,
        }
    }

    /// Comes before whatever may drop the name. SWAPDB may have taken its value to another database,
    /// where that would lose its ceiling.
    pub fn bind_swapped(&mut self, name: &Name, driver: &mut dyn Driver) {
        let (own, key) = name.parts();
        for db in self.arrivals.swapped_with(own) {
            // A key of another type has nothing to bind.
            let (Ok(_) | Err(_)) = self.key_state(&Name::new(db, key), driver);
        }
    }

    /// What the value under `name` takes along, so that a later DROP of `name` does not reach it.
    pub fn detach(
        &mut self,
        name: &Name,
        value: &mut KeyValue,
        driver: &mut dyn Driver,
    ) -> KeyValue {
        self.table.forget_key(name.parts());
        if value.contents(&self.table).0 != name {
            match self.bind(name, value.clone(), driver) {
                Ok(bound) => *value = bound,
                Err(_) => return value.clone(),
            }
        }
        let (name, record) = value.contents(&self.table);
        KeyValue::Detached(Arc::new((name.clone(), record.clone())))
    }

    /// Seeds `name` with what `value` carries, and gives the value that stands for it.
    fn bind(
        &mut self,
        name: &Name,
        mut value: KeyValue,
        driver: &mut dyn Driver,
    ) -> Result<KeyValue> {
        self.table.check_name(name.parts())?;
        if let KeyValue::Restored(restored) = value {
            let (home, record) = Arc::unwrap_or_clone(restored);
            value = self.receive_value(name, home, record, driver);
        }
        // In an AOF's replay the source has its latest state, and the ledger has the seed of the time.
        let is_seeded =
            self.arrivals.is_loading_own_disk() && self.table.find(name.parts()).is_some();
        let seed = value.seed(&self.table, name.parts()).filter(|_| !is_seeded);
        Ok(KeyValue::Bound(match seed {
            Some(seed) => self.receive_seed(name, seed, driver),
            None => self.table.find_or_add(name.parts()),
        }))
    }
}
