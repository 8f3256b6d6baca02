//! The rule for a served key: a write may put a higher number into the string only if this server has won that
//! number. A number that it has not won is another server's, so a write that depends on the old value fails.

use super::strings::Strings;
use crate::engine::context::Context;
use crate::engine::generator::Request;
use crate::engine::key::KeyState;
use crate::engine::operation::Operation;
use crate::engine::records::Records;
use crate::id::error::{Cause, Error, Result};
use crate::stored::name::Name;

/// What a key holds for its clients. A counter holds its floor, if its string has less or is missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holding {
    Nothing,
    Number(i64),
    Text,
    OtherType,
}

impl Holding {
    /// As INCR reads it.
    pub fn number(self) -> Option<i64> {
        match self {
            Self::Nothing => Some(0),
            Self::Number(number) => Some(number),
            Self::Text | Self::OtherType => None,
        }
    }
}

/// What the server's own command is about to do to the key.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub number: i64,
    /// An increment makes a generator, and its numbers are IDs.
    pub is_increment: bool,
    /// Whether its client may have chosen the number from a reading that the server does not check.
    pub is_dependent: bool,
}

pub struct Counters<'a> {
    pub(in crate::engine) records: &'a mut Records,
    pub(in crate::engine) strings: &'a mut Strings,
    pub(in crate::engine) cx: Context<'a>,
}

impl Counters<'_> {
    /// Also says whether the key itself holds that. It asks no ledger.
    pub fn read(&mut self, name: &Name) -> Result<(Holding, bool)> {
        let (records, cx) = (&mut *self.records, &mut self.cx);
        let key = match records.key_state(name, cx) {
            Ok(KeyState::Foreign) => return Err(moved()),
            Ok(key) => key,
            Err(_) => return Ok((Holding::OtherType, true)),
        };
        let own = match key {
            KeyState::Served(Some(held)) | KeyState::String(Some(held)) => Holding::Number(held),
            KeyState::String(None) => return Ok((Holding::Text, true)),
            _ => Holding::Nothing,
        };
        let is_served = matches!(key, KeyState::Served(_));
        // A replica's generator stands at the top of the reserve, and its string is exact.
        let Some(generator) = (records.find(name, cx))
            .filter(|it| it.record().is_live() && !(is_served && cx.right.is_replica()))
        else {
            return Ok((own, true));
        };
        generator.record().sole()?.definition.check_is_counter()?;
        let floor = if is_served {
            generator.floor()
        } else {
            generator.last_number()
        };
        self.strings.notice_lowering(name, key, records, cx);
        Ok(match (floor, own) {
            (Some(floor), Holding::Number(held)) if floor <= held => (own, true),
            (Some(floor), _) => (Holding::Number(floor), false),
            (None, _) => (own, true),
        })
    }

    /// For GET. What it tells a script or MULTI, which `is_atomic`, is noted for the writes that follow.
    pub fn get(&mut self, name: &Name, is_atomic: bool) -> Result<(Holding, bool)> {
        let (holding, is_in_key) = self.read(name)?;
        if let Some(number) = holding.number()
            && self.cx.is_served(name)
        {
            self.check_is_sure(name)?;
            if is_atomic {
                self.strings.told.insert(name.clone(), number);
                self.cx.driver.ask_for_turn();
            }
        }
        Ok((holding, is_in_key))
    }

    /// Gives the call that `write` needs first, or `None` if it may run. `is_atomic` is as for [`Self::get`].
    pub fn decide(
        &mut self,
        name: &Name,
        write: Write,
        is_atomic: bool,
        has_called: bool,
    ) -> Result<Option<Operation>> {
        let held = self.held(name);
        let told = self.strings.told.get(name).copied().filter(|_| is_atomic);
        let is_dependent = write.is_dependent || told.is_some();
        // django-redis answers any refusal of INCR with GET and SET, which is not atomic.
        if !write.is_increment && self.strings.was_just_refused(name, &self.cx) {
            return Err(refusal(
                "INCR or GET of this counter has just been refused, and a SET in its place could repeat a number; \
                 retry the INCR",
            ));
        }
        let may_ask = !has_called && self.cx.right.uses_table();
        let generator = self.records.find(name, &self.cx);
        let counter = generator.and_then(|it| Some((it.last_number()?, it)));
        let Some((last, generator)) = counter else {
            if write.is_increment {
                let ids = write.number.saturating_sub(held.max(0)).max(1);
                let makes_generator =
                    write.number > held.max(0) || write.number == held && held < i64::MAX;
                return Ok(makes_generator.then_some(Operation::Reserve(ids as u64)));
            }
            if is_dependent {
                self.check_is_sure(name)?;
            }
            // Another primary may have made a generator. A cached number does not wait for a failing ledger.
            let must_ask =
                may_ask && write.number > 0 && (is_dependent || self.cx.is_store_usable());
            return Ok(must_ask.then_some(Operation::Reach(write.number)));
        };
        // Redisson takes the start of its block from GET, and its end from the INCRBY after it. Lettuce sends
        // a MULTI again on a new connection, without the WATCH before it.
        let has_jumped = |told: i64| last > told.max(held).max(0) || last.max(held) < told;
        if told.is_some_and(has_jumped)
            || write.is_dependent && generator.is_inherited(write.number)
        {
            self.strings.told.remove(name);
            self.strings.raise(name, self.records, &mut self.cx);
            return Err(refusal(
                "this counter has moved since it was read, because a restart or another server has those \
                 numbers; GET the counter again",
            ));
        }
        // MSET or its like may have raised the string, and that number must not be lost.
        let highest = write.number.max(held);
        if generator.plan_up_to(highest, self.cx.clock()).is_ok() {
            return Ok(None);
        }
        Ok(Some(if write.is_increment && write.number > held {
            Operation::Reserve(write.number.abs_diff(last.max(held)))
        } else {
            Operation::Reach(highest)
        }))
    }

    /// Comes just before the server's own command. It makes the string current and takes the write's numbers,
    /// since that command may also delete the key.
    pub fn begin_write(&mut self, name: &Name, write: Option<Write>) {
        self.strings.raise(name, self.records, &mut self.cx);
        self.take_up_to(name, None, false);
        if let Some(write) = write {
            self.take_up_to(name, Some(write.number), write.is_increment);
        }
    }

    /// Comes after that command, and puts back a number that it has lowered. `before` is what the key held.
    pub(in crate::engine) fn end_write(&mut self, name: &Name, before: Holding) -> Result<()> {
        let (records, cx) = (&mut *self.records, &mut self.cx);
        let Ok(KeyState::Served(Some(held))) = records.key_state(name, cx) else {
            return Ok(());
        };
        self.strings.raise(name, records, cx);
        // An option that idgen does not know has raised the string further than was foreseen.
        if before != Holding::Number(held) && !self.take_up_to(name, None, false) {
            return Err(refusal("the ledger does not cover this number yet; retry"));
        }
        Ok(())
    }

    /// For a refusal of any command but SET.
    pub fn note_refused(&mut self, name: &Name) {
        self.strings.note_refused(name, &self.cx);
    }

    /// Moves a counter up to `number`, or to its string's; `false` if that has not been won.
    fn take_up_to(&mut self, name: &Name, number: Option<i64>, is_issued: bool) -> bool {
        let number = number.unwrap_or_else(|| self.held(name));
        let Some(index) = self.records.names().find(name.parts()) else {
            return true;
        };
        let generator = self.records.generator(index, &self.cx);
        let grant = generator.plan_up_to(number, self.cx.clock());
        if let Ok(Some(grant)) = grant {
            let issued = generator.take(grant);
            generator.note_string(number);
            if is_issued {
                generator.count(&issued);
                self.records.names_mut().note_issued(issued.ids);
            }
            self.records.names_mut().note_use(index);
        }
        grant.is_ok()
    }

    /// The number in the string itself, or 0.
    fn held(&mut self, name: &Name) -> i64 {
        match self.records.key_state(name, &mut self.cx) {
            Ok(KeyState::Served(Some(held))) => held,
            _ => 0,
        }
    }

    /// A server in doubt does not know where a counter stands, unless it has won numbers of it.
    fn check_is_sure(&mut self, name: &Name) -> Result<()> {
        let has_range = (self.records.find(name, &self.cx)).is_some_and(|it| it.has_range());
        match self.cx.right.doubt() {
            Some(doubt) if !has_range => Err(doubt.error()),
            _ => Ok(()),
        }
    }
}

impl Write {
    /// The IDs that it takes of a counter that holds `before`, if it is an INCR that the engine can answer itself.
    pub fn as_request(self, before: Holding) -> Option<Request> {
        let before = before
            .number()
            .filter(|&it| (0..self.number).contains(&it))?;
        Some(Request::counter(self.number.abs_diff(before)))
    }
}

fn refusal(why: &str) -> Error {
    Cause::Ledger.error(format!("not confirmed: {why}"))
}

pub fn moved() -> Error {
    refusal("this key's slot has moved to another server; retry")
}
