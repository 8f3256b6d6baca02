//! Reading and changing the Redis key that carries a copy of a generator's record.

use super::Records;
use crate::engine::context::Context;
use crate::engine::model::key::{KeyChange, KeyState, KeyValue, wrong_type};
use crate::engine::ports::driver::Driver;
use crate::id::error::Result;
use crate::stored::message::KeyEffect;
use crate::stored::name::Name;
use crate::stored::record::Record;

/// How many of `Records::unpublished_copies` one turn publishes.
const COPIES_IN_STEP: usize = 250;

impl Records {
    /// What the key holds. If RENAME or the like has brought another key's generator there, that generator is merged
    /// first.
    pub fn key_state(&mut self, name: &Name, cx: &mut Context) -> Result<KeyState> {
        self.names.check_name(name.parts())?;
        self.apply_hashed_tombstone(name, cx);
        match cx.driver.key(name) {
            KeyValue::Generator(value) => {
                if value.name() != name.parts() {
                    self.receive_key(name, &value, cx);
                }
                Ok(KeyState::Generator)
            }
            KeyValue::Missing if cx.is_listed(name) => Ok(KeyState::Listed(None)),
            KeyValue::String(value @ Some(_)) if cx.is_listed(name) => Ok(KeyState::Listed(value)),
            KeyValue::Missing => Ok(KeyState::Missing),
            KeyValue::String(value) => Ok(KeyState::String(value)),
            KeyValue::Elsewhere => Ok(KeyState::Foreign),
            KeyValue::OtherType => Err(wrong_type()),
        }
    }

    pub fn change_key(
        &mut self,
        name: &Name,
        effect: KeyEffect,
        record: &Record,
        driver: &mut dyn Driver,
    ) {
        let change = match effect {
            KeyEffect::Leave => return,
            KeyEffect::Delete => KeyChange::Delete,
            KeyEffect::Set { keeps_ttl } => {
                let value = self.names.pack_for_key(name, record);
                match driver.key(name) {
                    KeyValue::Generator(_) => {
                        return driver.change_key(name, KeyChange::Refresh(value));
                    }
                    _ => KeyChange::Set { value, keeps_ttl },
                }
            }
        };
        self.names.forget_key(name.parts());
        driver.change_key(name, change);
    }

    pub fn has_unpublished_copies(&self) -> bool {
        !self.unpublished_copies.is_empty()
    }

    /// Sends the replicas the records of some of the `unpublished_copies`. Says whether there are more.
    pub fn publish_copies(&mut self, cx: &mut Context) -> bool {
        for _ in 0..COPIES_IN_STEP {
            let Some(index) = self.unpublished_copies.pop_first() else {
                return false;
            };
            if cx.authority.may_replicate() {
                let effect = if has_own_key(&self.names.name(index).into(), cx.driver) {
                    effect_on_own_key(&self.names.record(index))
                } else {
                    KeyEffect::Leave
                };
                self.publish(index, &Record::default(), effect, cx);
            }
        }
        true
    }
}

/// Whether the key holds its own generator, as opposed to a generator that RENAME or the like has brought.
pub(super) fn has_own_key(name: &Name, driver: &mut dyn Driver) -> bool {
    matches!(driver.key(name), KeyValue::Generator(value) if value.name() == name.parts())
}

/// For a key that holds its own generator: the key gets the new `record`, or is deleted if the generator has been
/// dropped.
pub fn effect_on_own_key(record: &Record) -> KeyEffect {
    if record.is_live() {
        KeyEffect::Set { keeps_ttl: false }
    } else {
        KeyEffect::Delete
    }
}
