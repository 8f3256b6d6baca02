//! The rule for a served key: a write may put a higher number into the string only if this server has won that
//! number. A number that it has not won is another server's, so a write that depends on the old value fails.

use super::strings::Strings;
use crate::engine::context::Context;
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
    /// What the key holds for its clients. This asks no ledger.
    pub fn read(&mut self, name: &Name) -> Result<Holding> {
        let key = self.records.key_state(name, &mut self.cx);
        self.holding(name, key.ok())
    }

    /// Gives the number that GET says, or `None` if the key itself has the right reply. What a script or MULTI is
    /// told, which `is_atomic`, is noted for the writes that follow.
    pub fn get(&mut self, name: &Name, is_atomic: bool) -> Result<Option<i64>> {
        let key = self.records.key_state(name, &mut self.cx).ok();
        let holding = self.holding(name, key)?;
        if let Some(number) = holding.number()
            && self.cx.is_served(name)
        {
            self.check_is_sure(name)?;
            if is_atomic {
                self.strings.told.insert(name.clone(), number);
                self.cx.driver.ask_for_turn();
            }
        }
        Ok(match holding {
            Holding::Number(number) if key.and_then(KeyState::number) != Some(number) => {
                Some(number)
            }
            _ => None,
        })
    }

    /// Gives the call that a command needs before it may run, if it needs one. `write` is `None` if it is foreseen to
    /// write no number. It `is_atomic` in a script or MULTI, and `has_called` if it has had such a call already.
    pub fn decide(
        &mut self,
        name: &Name,
        write: Option<Write>,
        is_atomic: bool,
        has_called: bool,
    ) -> Result<Option<Operation>> {
        let held = self.held(name).unwrap_or(0);
        let Some(write) = write else {
            // The string may hold a number that is not covered yet, as after a write that was not foreseen.
            return Ok(self.reach(name, held));
        };
        // django-redis answers any refusal of INCR with GET and SET, which is not atomic.
        if !write.is_increment && self.strings.was_just_refused(name, &self.cx) {
            return Err(refusal(
                "INCR or GET of this counter has just been refused, and a SET in its place could repeat a number; \
                 retry the INCR",
            ));
        }
        let told = self.strings.told.get(name).copied().filter(|_| is_atomic);
        let generator = self.records.find(name, &self.cx);
        let Some((last, generator)) = generator.and_then(|it| Some((it.last_number()?, it))) else {
            if write.is_increment {
                return Ok(first_increment(held, write.number));
            }
            let is_dependent = write.is_dependent || told.is_some();
            if is_dependent {
                self.check_is_sure(name)?;
            }
            // Another primary may have made a generator. A cached number does not wait for a failing ledger.
            let may_ask = !has_called && self.cx.right.uses_table() && write.number > 0;
            let must_ask = may_ask && (is_dependent || self.cx.is_store_usable());
            return Ok(must_ask.then_some(Operation::Reach(write.number)));
        };
        // The write may rest on a number from before a jump that the string does not show yet. WATCH cannot see such a
        // jump, and Redisson takes the start of its block from GET and its end from the INCRBY after it.
        let is_jump_unseen = last > held.max(generator.highest_string());
        let has_jumped = is_jump_unseen && (write.is_dependent || told.is_some_and(|it| it < last));
        // Another server's DROP or hand-back has put the counter below what the script's GET has said.
        let has_fallen = told.is_some_and(|it| it > last.max(held));
        // Lettuce sends a MULTI again on a new connection, without the WATCH before it.
        let is_resent = write.is_dependent && generator.is_inherited(write.number);
        if has_jumped || has_fallen || is_resent {
            self.strings.told.remove(name);
            self.strings.raise(name, self.records, &mut self.cx);
            return Err(refusal(
                "this counter has moved since it was read, because a restart or another server has those \
                 numbers; GET the counter again",
            ));
        }
        // MSET or its like may have raised the string, and that number must not be lost.
        let reach = self.reach(name, write.number.max(held));
        if reach.is_some() && write.is_increment && write.number > held {
            let ids = write.number.abs_diff(last.max(held));
            return Ok(Some(Operation::Reserve(ids)));
        }
        Ok(reach)
    }

    /// Comes just before the server's own command. It makes the string current and takes the write's numbers,
    /// since that command may also delete the key.
    pub fn begin_write(&mut self, name: &Name, write: Option<Write>) {
        self.strings.raise(name, self.records, &mut self.cx);
        let held = self.held(name).unwrap_or(0);
        self.take_up_to(name, held, false);
        if let Some(write) = write {
            self.take_up_to(name, write.number, write.is_increment);
        }
    }

    /// Comes after that command, and puts back a number that it has lowered.
    pub(in crate::engine) fn end_write(&mut self, name: &Name) -> Result<()> {
        let Some(held) = self.held(name) else {
            return Ok(());
        };
        self.strings.raise(name, self.records, &mut self.cx);
        // An option that idgen does not know has raised the string further than was foreseen.
        if !self.take_up_to(name, held, false) {
            return Err(refusal("the ledger does not cover this number yet; retry"));
        }
        Ok(())
    }

    /// For a refusal of any command but SET.
    pub fn note_refused(&mut self, name: &Name) {
        self.strings.note_refused(name, &self.cx);
    }

    /// `key` is `None` if it has another type.
    fn holding(&mut self, name: &Name, key: Option<KeyState>) -> Result<Holding> {
        let highest = match key {
            None => return Ok(Holding::OtherType),
            Some(KeyState::Foreign) => return Err(moved()),
            Some(KeyState::String(None)) => return Ok(Holding::Text),
            Some(key) => key.number().max(self.floor(name, key)?),
        };
        Ok(highest.map_or(Holding::Nothing, Holding::Number))
    }

    /// The least that the name's counter goes on from, if it has one.
    fn floor(&mut self, name: &Name, key: KeyState) -> Result<Option<i64>> {
        let is_served = matches!(key, KeyState::Served(_));
        // A replica's generator stands at the top of the reserve, and its string is exact.
        if is_served && self.cx.right.is_replica() {
            return Ok(None);
        }
        let Some(generator) = self.records.find_live(name, &self.cx) else {
            return Ok(None);
        };
        generator.record().sole()?.definition.check_is_counter()?;
        let floor = if is_served {
            generator.floor()
        } else {
            generator.last_number()
        };
        self.strings
            .notice_lowering(name, key, self.records, &mut self.cx);
        Ok(floor)
    }

    /// The call that wins the numbers up to this one, unless they have been won, or the name has no counter.
    fn reach(&mut self, name: &Name, number: i64) -> Option<Operation> {
        let generator = self.records.find(name, &self.cx)?;
        let is_won = generator.plan_up_to(number, self.cx.clock()).is_ok();
        (!is_won).then_some(Operation::Reach(number))
    }

    /// Moves a counter up to `number`; `false` if that has not been won.
    fn take_up_to(&mut self, name: &Name, number: i64, is_issued: bool) -> bool {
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

    /// The number in the string itself.
    fn held(&mut self, name: &Name) -> Option<i64> {
        self.records.key_state(name, &mut self.cx).ok()?.number()
    }

    /// A server in doubt does not know where a counter stands, unless it has won numbers of it.
    fn check_is_sure(&mut self, name: &Name) -> Result<()> {
        let generator = self.records.find(name, &self.cx);
        let has_range = generator.is_some_and(|it| it.has_range());
        match self.cx.right.doubt() {
            Some(doubt) if !has_range => Err(doubt.error()),
            _ => Ok(()),
        }
    }
}

/// An increment makes a generator, unless it goes down, stays below 1, or has no number left to reserve.
fn first_increment(held: i64, number: i64) -> Option<Operation> {
    let makes_generator = number > held.max(0) || number == held && held < i64::MAX;
    let ids = number.saturating_sub(held.max(0)).max(1);
    makes_generator.then_some(Operation::Reserve(ids as u64))
}

fn refusal(why: &str) -> Error {
    Cause::Ledger.error(format!("not confirmed: {why}"))
}

pub fn moved() -> Error {
    refusal("this key's slot has moved to another server; retry")
}
