//! The rule for a listed key: a write may put a higher number into the string only if this server has won that
//! number. A number that it has not won is another server's, so a write that depends on the old value fails.

use super::seen_numbers::SeenNumbers;
use super::strings::Strings;
use super::write::{KeyContent, Write, WriteKind};
use crate::engine::catalog::records::Records;
use crate::engine::context::Context;
use crate::engine::model::generator::RaisePlan;
use crate::engine::model::key::{KeyState, KeySummary};
use crate::engine::model::operation::Operation;
use crate::id::error::{Cause, Error, Result};
use crate::stored::name::Name;

pub struct Counters<'a> {
    pub(in crate::engine) records: &'a mut Records,
    pub(in crate::engine) strings: &'a mut Strings,
    pub(in crate::engine) seen_numbers: &'a mut SeenNumbers,
    pub(in crate::engine) cx: Context<'a>,
}

/// Whether the numbers that a counter moves over count as issued, for IDGEN.COUNT and INFO.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passing {
    /// An increment gives them to its client.
    Issued,
    /// A SET or another command jumps over them.
    Skipped,
}

impl Counters<'_> {
    /// What the key holds for its clients. This asks no ledger.
    pub fn read(&mut self, name: &Name) -> Result<KeyContent> {
        let key = self.records.key_state(name, &mut self.cx);
        self.content(name, key.ok())
    }

    /// Gives the number that GET says, or `None` if the key itself has the right reply. What a script or MULTI is
    /// told, which `is_atomic`, is noted for the writes that follow.
    pub fn get(&mut self, name: &Name, is_atomic: bool) -> Result<Option<i64>> {
        let key = self.records.key_state(name, &mut self.cx).ok();
        let content = self.content(name, key)?;
        if let Some(number) = content.number()
            && self.cx.is_listed(name)
        {
            self.check_position_is_known(name)?;
            if is_atomic {
                self.strings.atomic_reads.insert(name.clone(), number);
                self.cx.driver.ask_for_turn();
            }
        }
        Ok(match content {
            KeyContent::Number(number) if key.and_then(KeyState::number) != Some(number) => {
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
        let string = self.current(name);
        let current = string.unwrap_or(0);
        let Some(write) = write else {
            // The string may hold a number that is not covered yet, as after a write that was not foreseen.
            return Ok(self.reservation_up_to(name, current));
        };
        // django-redis answers any refusal of INCR with GET and SET, which is not atomic.
        if !write.is_increment() && self.strings.was_just_refused(name, &self.cx) {
            return Err(counter_moved(
                "INCR or GET of this counter has just been refused, and a SET in its place could repeat a number; \
                 retry the INCR",
            ));
        }
        let atomic_read = self
            .strings
            .atomic_reads
            .get(name)
            .copied()
            .filter(|_| is_atomic);
        let generator = self.records.find(name, &self.cx);
        let Some(last) = generator.and_then(|it| it.last_number()) else {
            return self.decide_without_counter(name, write, current, atomic_read, has_called);
        };
        if let Some(reason) = self.why_it_could_repeat(name, write, string, atomic_read) {
            // The client's next attempt has to see the true number, also by EXISTS or MGET.
            self.strings.atomic_reads.remove(name);
            self.strings.raise(name, self.records, &mut self.cx);
            return Err(counter_moved(reason));
        }
        // MSET or its like may have raised the string, and that number must not be lost.
        let reservation = self.reservation_up_to(name, write.number.max(current));
        if reservation.is_some() && write.is_increment() && write.number > current {
            let ids = write.number.abs_diff(last.max(current));
            return Ok(Some(Operation::Reserve(ids)));
        }
        Ok(reservation)
    }

    /// For a key that has not been incremented, as far as this server knows. `told` is what GET has told the write's
    /// own script or transaction.
    fn decide_without_counter(
        &mut self,
        name: &Name,
        write: Write,
        current: i64,
        atomic_read: Option<i64>,
        has_called: bool,
    ) -> Result<Option<Operation>> {
        if write.is_increment() {
            return Ok(first_increment(current, write.number));
        }
        if self.is_increment_by_set(name, write, current, atomic_read) {
            let ids = write.number.saturating_sub(current.max(0)).max(1);
            return Ok(Some(Operation::Reserve(ids as u64)));
        }
        let may_be_an_id = match write.kind {
            WriteKind::Watched | WriteKind::Unchecked => true,
            WriteKind::Script { .. } => atomic_read.is_some() || !write.sets_expiry,
            _ => atomic_read.is_some(),
        };
        if may_be_an_id {
            self.check_position_is_known(name)?;
        }
        // Another primary may have made a generator. A cached number does not wait for a failing ledger.
        let may_read_row = !has_called && self.cx.authority.uses_table() && write.number > 0;
        let must_read_row = may_read_row && (may_be_an_id || self.cx.is_store_usable());
        Ok(must_read_row.then_some(Operation::Reach(write.number)))
    }

    /// Some libraries count by GET and SET. A key that is missing counts as 0, since a crash may have lost it. A number
    /// that expires is taken for a cached one.
    fn is_increment_by_set(
        &mut self,
        name: &Name,
        write: Write,
        current: i64,
        atomic_read: Option<i64>,
    ) -> bool {
        let raises =
            number_read(write, current, atomic_read).is_some_and(|read| write.number > read.max(0));
        if !raises || write.sets_expiry || self.records.names().summary_of(name).is_live() {
            return false;
        }
        match self.records.key_state(name, &mut self.cx) {
            Ok(KeyState::Listed(None)) => true,
            Ok(KeyState::Listed(Some(_))) => self.number_without_expiry(name).is_some(),
            _ => false,
        }
    }

    /// Why the client of a write to a counter could hand out a number that has been given before.
    fn why_it_could_repeat(
        &mut self,
        name: &Name,
        write: Write,
        string: Option<i64>,
        atomic_read: Option<i64>,
    ) -> Option<&'static str> {
        let seed = self.seen_numbers.remembered(name, self.records.names());
        let counter = self.records.find(name, &self.cx)?;
        let last = counter.last_number()?;
        let current = string.unwrap_or(0);
        let is_watched = write.kind == WriteKind::Watched;

        // The counter can jump before its string shows that. WATCH cannot see such a jump, and Redisson takes the
        // start of its block from GET and the end from the INCRBY after it.
        let is_jump_unseen = last > current.max(counter.highest_string());
        let has_jumped = is_jump_unseen && (is_watched || atomic_read.is_some_and(|it| it < last));
        // Another server's DROP or release has put the counter below what the script's GET has said.
        let has_fallen = atomic_read.is_some_and(|it| it > last.max(current));
        // Suppose a client reads 100, the server crashes, and the client sends MULTI and SET 101 again. A seed, which
        // an application sends at every start, differs from that only in that the key has been set to it before.
        let may_be_resent = (is_watched || write.kind == WriteKind::Unchecked)
            && counter.may_come_from_stale_read(write.number)
            && Some(write.number) > seed;
        if has_jumped || has_fallen || may_be_resent {
            return Some(
                "this counter has moved since it was read, because a restart or another server has those numbers; \
                 GET the counter again",
            );
        }
        let may_hand_out = is_watched || matches!(write.kind, WriteKind::Script { .. });
        (may_hand_out && counter.has_passed(write.number, string)).then_some(
            "this counter has passed that number and never goes back, so the number may have been issued already; \
             GET the counter again. If this key should be able to start over, take it out of incr-prefixes and \
             incr-keys",
        )
    }

    /// Comes just before the server's own command. It makes the string current and takes the write's numbers,
    /// since that command may also delete the key.
    pub fn begin_write(&mut self, name: &Name, write: Option<Write>, is_atomic: bool) {
        if !self.records.names().summary_of(name).is_live() {
            if let Some(write) = write.filter(|it| !it.sets_expiry) {
                self.seen_numbers
                    .note(name, write.number, self.records, &mut self.cx);
            }
            return;
        }
        self.strings.raise(name, self.records, &mut self.cx);
        let current = self.current(name).unwrap_or(0);
        self.take_up_to(name, current, Passing::Skipped);
        let Some(write) = write else {
            return;
        };
        let atomic_read = self
            .strings
            .atomic_reads
            .get(name)
            .copied()
            .filter(|_| is_atomic);
        // A SET of the very next number may be an increment whose reading was not seen.
        let is_seed = !write.is_increment()
            && number_read(write, current, atomic_read).is_none()
            && write.number > current.saturating_add(1);
        if is_seed {
            self.seen_numbers
                .note(name, write.number, self.records, &mut self.cx);
        }
        let passing = if write.is_increment() {
            Passing::Issued
        } else {
            Passing::Skipped
        };
        self.take_up_to(name, write.number, passing);
    }

    /// Comes after that command, and puts back a number that it has lowered.
    pub(in crate::engine) fn end_write(&mut self, name: &Name, write: Option<Write>) -> Result<()> {
        if !self.records.names().summary_of(name).is_live() {
            if write.is_none()
                && let Some(number) = self.number_without_expiry(name)
            {
                self.seen_numbers
                    .note(name, number, self.records, &mut self.cx);
            }
            return Ok(());
        }
        let Some(current) = self.current(name) else {
            return Ok(());
        };
        self.strings.raise(name, self.records, &mut self.cx);
        // An option that idgen does not know has raised the string further than was foreseen.
        if !self.take_up_to(name, current, Passing::Skipped) {
            return Err(counter_moved(
                "the ledger does not cover this number yet; retry",
            ));
        }
        Ok(())
    }

    /// Another script or transaction has begun, and it does not know what the earlier ones have read.
    pub fn forget_reads(&mut self) {
        self.strings.forget_told();
    }

    /// For a refusal of any command but SET.
    pub fn note_refused(&mut self, name: &Name) {
        self.strings.note_refused(name, &self.cx);
    }

    /// `key` is `None` if it has another type.
    fn content(&mut self, name: &Name, key: Option<KeyState>) -> Result<KeyContent> {
        let highest = match key {
            None => return Ok(KeyContent::OtherType),
            Some(KeyState::Foreign) => return Err(moved()),
            Some(KeyState::String(None)) => return Ok(KeyContent::Text),
            Some(key) => key.number().max(self.floor(name, key)?),
        };
        Ok(highest.map_or(KeyContent::Nothing, KeyContent::Number))
    }

    /// The least that the name's counter goes on from, if it has one.
    fn floor(&mut self, name: &Name, key: KeyState) -> Result<Option<i64>> {
        let is_listed = matches!(key, KeyState::Listed(_));
        // A replica's generator stands at the top of the reserve, and its string is exact.
        if is_listed && self.cx.authority.is_replica() {
            return Ok(None);
        }
        let Some(generator) = self.records.find_live(name, &self.cx) else {
            return Ok(None);
        };
        generator.record().sole()?.definition.check_is_counter()?;
        let floor = if is_listed {
            generator.floor()
        } else {
            generator.last_number()
        };
        self.strings
            .notice_lowering(name, key, self.records, &mut self.cx);
        Ok(floor)
    }

    /// The call that wins the numbers up to this one, unless they have been won, or the name has no counter.
    fn reservation_up_to(&mut self, name: &Name, number: i64) -> Option<Operation> {
        let generator = self.records.find(name, &self.cx)?;
        let plan = generator.plan_up_to(number, self.cx.clock());
        matches!(plan, RaisePlan::NotReserved).then_some(Operation::Reach(number))
    }

    /// Moves a counter up to `number`; `false` if that has not been won.
    fn take_up_to(&mut self, name: &Name, number: i64, passing: Passing) -> bool {
        let Some(index) = self.records.names().find(name.parts()) else {
            return true;
        };
        let generator = self.records.generator(index, &self.cx);
        let plan = generator.plan_up_to(number, self.cx.clock());
        if let RaisePlan::Take(grant) = plan {
            let issued = generator.take(grant);
            generator.note_string(number);
            if passing == Passing::Issued {
                generator.count(&issued);
                self.records.names_mut().note_issued(issued.ids);
            }
            self.records.names_mut().note_use(index);
        }
        !matches!(plan, RaisePlan::NotReserved)
    }

    /// The number in the string itself.
    fn current(&mut self, name: &Name) -> Option<i64> {
        self.records.key_state(name, &mut self.cx).ok()?.number()
    }

    /// The number in the string, unless the key has an expiry.
    fn number_without_expiry(&mut self, name: &Name) -> Option<i64> {
        match self.cx.driver.key_summary(name) {
            KeySummary::Number {
                number,
                expires: false,
            } => Some(number),
            _ => None,
        }
    }

    /// A server in doubt does not know where a counter stands, unless it has won numbers of it.
    fn check_position_is_known(&mut self, name: &Name) -> Result<()> {
        let generator = self.records.find(name, &self.cx);
        let has_range = generator.is_some_and(|it| it.has_range());
        match self.cx.authority.doubt() {
            Some(doubt) if !has_range => Err(doubt.error()),
            _ => Ok(()),
        }
    }
}

/// What the client of a SET is known to have read of the key, which holds `current`.
fn number_read(write: Write, current: i64, atomic_read: Option<i64>) -> Option<i64> {
    let is_checked = matches!(
        write.kind,
        WriteKind::Compared | WriteKind::Watched | WriteKind::Script { is_compared: true }
    );
    atomic_read.or(is_checked.then_some(current))
}

/// An increment makes a generator, unless it goes down, stays below 1, or has no number left to reserve.
fn first_increment(current: i64, number: i64) -> Option<Operation> {
    let makes_generator = number > current.max(0) || number == current && current < i64::MAX;
    let ids = number.saturating_sub(current.max(0)).max(1);
    makes_generator.then_some(Operation::Reserve(ids as u64))
}

fn counter_moved(why: &str) -> Error {
    Cause::CounterMoved.error(format!("not confirmed: {why}"))
}

pub fn moved() -> Error {
    Cause::SlotMoved.error("not confirmed: this key's slot has moved to another server; retry")
}
