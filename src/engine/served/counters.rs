//! The inputs for served INCR, GET and SET, besides the call that they may have to make.

use super::strings::Strings;
use crate::engine::context::Context;
use crate::engine::generator::Request;
use crate::engine::key::KeyState;
use crate::engine::names::NameIndex;
use crate::engine::records::Records;
use crate::engine::right::Access;
use crate::id::error::{Cause, Result};
use crate::stored::name::Name;

/// What a name's key and its generator say.
#[derive(Clone, Copy, Default)]
pub struct Counter {
    /// The key's own number, which is 0 if it is missing. `None` for any other text.
    pub held: Option<i64>,
    /// The number that its generator continues after. `None` if it has none, or if the key is exact.
    pub protected: Option<i64>,
    /// Whether the generator has begun to count.
    pub has_floor: bool,
}

impl Counter {
    pub fn number(self) -> Option<i64> {
        self.protected.or(self.held)
    }
}

pub struct Counters<'a> {
    pub(in crate::engine) records: &'a mut Records,
    pub(in crate::engine) strings: &'a mut Strings,
    pub(in crate::engine) cx: Context<'a>,
}

impl Counters<'_> {
    /// Whether GET can answer at once. Otherwise it first makes a call that reads the ledger.
    pub fn is_sure_of(&mut self, name: &Name) -> bool {
        let cx = &mut self.cx;
        let knows_position = cx.right.access() == Access::File
            || self.records.find(name, cx).is_some_and(|it| it.has_range());
        cx.right.is_replica()
            || knows_position
            || !matches!(
                self.records.key_state(name, cx),
                Ok(KeyState::Served(_) | KeyState::Generator)
            )
    }

    /// The number that a counter continues after. It is noted for a GET that `is_atomic` with what follows.
    pub fn read(&mut self, name: &Name, is_atomic: bool) -> Result<Counter> {
        let (records, cx) = (&mut *self.records, &mut self.cx);
        if records.names().check_name(name.parts()).is_err() {
            return Ok(Counter::default());
        }
        let key = records.key_state(name, cx)?;
        let mut counter = Counter {
            held: match key {
                KeyState::String(held) => held,
                KeyState::Served(held) => held.or(Some(0)),
                _ => Some(0),
            },
            ..Counter::default()
        };
        // A replica's generator stands at the top of the reserve, and its string is exact.
        if let Some(index) = records.names().find(name.parts())
            && let Some(held) = counter.held
            && records.names().record(index).is_live()
            && !(cx.right.is_replica() && matches!(key, KeyState::Served(_)))
        {
            let generator = records.generator(index, cx);
            generator.record().sole()?.definition.check_is_counter()?;
            counter.has_floor = generator.floor().is_some();
            counter.protected = match key {
                KeyState::Served(None) => generator.floor(),
                KeyState::Served(_) => generator.floor().max(Some(held)),
                KeyState::String(_) => generator.last_number().max(Some(held)),
                _ => generator.last_number(),
            };
            self.strings.notice_lowering(index, key, records, cx);
        }
        if is_atomic && records.is_served(name, cx) {
            self.strings.note_told(name, counter.number().unwrap_or(0));
            cx.driver.ask_for_turn();
        }
        Ok(counter)
    }

    /// For a SET in MULTI. Lettuce sends that again on a new connection, without the WATCH before it, and
    /// Spring then takes its number for a new one.
    pub fn check_is_not_replayed(&mut self, name: &Name, number: i64) -> Result<()> {
        if (self.records.find(name, &self.cx)).is_some_and(|it| it.is_inherited(number)) {
            return Err(Cause::Ledger.error(
                "not confirmed: this number is from before a restart or a failover, which a WATCH does not survive; \
                 GET the counter again",
            ));
        }
        Ok(())
    }

    /// The server's own SET or INCRBY has run on the key. A number that it has lowered is put back.
    pub fn note_written(&mut self, name: &Name) {
        if let Some((index, key)) = self.note_raised(name)
            && self.records.generator(index, &self.cx).floor().is_some()
        {
            self.strings.raise(index, key, self.records, &mut self.cx);
        }
    }

    /// Moves a counter up to its key's number, if that has been won. `None` unless the key is served here.
    fn note_raised(&mut self, name: &Name) -> Option<(NameIndex, KeyState)> {
        let (records, cx) = (&mut *self.records, &mut self.cx);
        let index = records
            .names()
            .find(name.parts())
            .filter(|_| !cx.right.is_replica())?;
        let Ok(key @ KeyState::Served(held)) = records.key_state(name, cx) else {
            return None;
        };
        let generator = records.generator(index, cx);
        if let (Some(held), Some(last)) = (held, generator.last_number())
            && held > last
            && let Ok(grant) = generator.plan(&Request::counter(held.abs_diff(last)), cx.clock())
            && generator.has_won(grant.end)
        {
            generator.take(grant);
            generator.note_string(held);
        }
        Some((index, key))
    }
}
