//! The rule for a listed key: a write may put a higher number into the string only if this server has reserved that
//! number.
//!
//! Redis runs the client's command itself. The host first calls [`Counters::decide`], and makes the call to the ledger
//! that it asks for. Then come [`Counters::begin_write`], Redis's command, and `end_write`.
//!
//! A counter jumps over the numbers that another server or an earlier process has reserved. A write is refused if its
//! client may have computed its number from a value before such a jump.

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

/// Whether other clients' commands can run between this command and its client's earlier ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommandScope {
    /// They can, because the client has sent the command by itself.
    Alone,
    /// They cannot, so idgen knows which number a GET in the same script or MULTI has replied.
    ScriptOrMulti,
}

/// Whether [`Counters::decide`] has been asked about the same command before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DecisionRound {
    First,
    /// The operation that an earlier round asked for has been run.
    AfterCall,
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

    /// Gives the number that GET replies, or `None` if Redis's own GET has the right reply. If the GET is part of a
    /// script or MULTI, its number is noted for judging the writes that follow.
    pub fn get(&mut self, name: &Name, scope: CommandScope) -> Result<Option<i64>> {
        let key = self.records.key_state(name, &mut self.cx).ok();
        let content = self.content(name, key)?;
        if let Some(number) = content.number()
            && self.cx.is_listed(name)
        {
            self.check_position_is_known(name)?;
            if scope == CommandScope::ScriptOrMulti {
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

    /// Gives the operation that has to succeed before the command may run, or `None` if the command may run at once.
    ///
    /// `write` is `None` if the command is not expected to write a number.
    pub fn decide(
        &mut self,
        name: &Name,
        write: Option<Write>,
        scope: CommandScope,
        round: DecisionRound,
    ) -> Result<Option<Operation>> {
        let string = self.current(name);
        let current = string.unwrap_or(0);
        let Some(write) = write else {
            // The string may hold a number that is not reserved yet, as after an MSET.
            return Ok(self.reservation_up_to(name, current));
        };
        // django-redis answers any refusal of INCR with GET and SET, which is not atomic.
        if !write.is_increment() && self.strings.was_just_refused(name, &self.cx) {
            return Err(counter_moved(
                "an INCR or GET of this counter has just been refused, so a SET in its place could repeat a number. \
                 Wait a moment, and retry the INCR",
            ));
        }
        let atomic_read = self.atomic_read(name, scope);
        let generator = self.records.find(name, &self.cx);
        let Some(last) = generator.and_then(|it| it.last_number()) else {
            return self.decide_without_counter(name, write, current, atomic_read, round);
        };
        if let Some(reason) = self.why_it_could_repeat(name, write, string, atomic_read) {
            // The client's next attempt has to see the true number, even if it reads the key with EXISTS or MGET.
            self.strings.atomic_reads.remove(name);
            self.strings.raise(name, self.records, &mut self.cx);
            return Err(counter_moved(reason));
        }
        // MSET or the like may have raised the string above this write's number, and the counter has to pass that
        // number too.
        let reservation = self.reservation_up_to(name, write.number.max(current));
        if reservation.is_some() && write.is_increment() && write.number > current {
            let ids = write.number.abs_diff(last.max(current));
            return Ok(Some(Operation::Reserve(ids)));
        }
        Ok(reservation)
    }

    /// [`Self::decide`] for a key that is not a protected counter, as far as this server knows. `atomic_read` is the
    /// number that GET has replied earlier in the write's own script or MULTI.
    fn decide_without_counter(
        &mut self,
        name: &Name,
        write: Write,
        current: i64,
        atomic_read: Option<i64>,
        round: DecisionRound,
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
        // Another primary may have made the key a protected counter, which only its row in the SQL ledger shows. But a
        // SET that looks like a cached number goes ahead without that row while the database is failing.
        let may_read_row =
            round == DecisionRound::First && self.cx.authority.uses_table() && write.number > 0;
        let must_read_row = may_read_row && (may_be_an_id || self.cx.is_store_usable());
        Ok(must_read_row.then_some(Operation::Reach(write.number)))
    }

    /// Whether a SET raises a number that its client has just read, which is how some libraries count. A missing key
    /// counts as 0, since a crash may have lost it. A number with an expiry is taken for a cached number.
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

    /// The reason to refuse a write to a protected counter, if its client could then hand out a number that has been
    /// issued before. `string` is the number in the key.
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

        // The counter can jump before its string shows the jump. WATCH does not notice that, so a transaction would go
        // on from the old number. And Redisson's script takes the start of its block of IDs from GET, and the end from
        // the INCRBY after it. A jump between the two would put other servers' numbers into that block.
        let is_jump_unseen = last > current.max(counter.highest_string());
        let has_jumped = is_jump_unseen && (is_watched || atomic_read.is_some_and(|it| it < last));
        // Another server's DROP or release has put the counter below the number that the script's GET has replied.
        let has_fallen = atomic_read.is_some_and(|it| it > last.max(current));
        // Suppose that a client reads 100 and the server crashes. After its reconnect, the client sends MULTI and SET
        // 101 again, although another client may have got 101. Applications also send such a SET at every start, to
        // seed a counter. The only difference is that the key has been set to the seed before, so the seed is
        // remembered.
        let may_be_resent = (is_watched || write.kind == WriteKind::Unchecked)
            && counter.may_come_from_stale_read(write.number)
            && Some(write.number) > seed;
        if has_jumped || has_fallen || may_be_resent {
            return Some(
                "this counter has moved since the client read it. The server has restarted or failed over, or another \
                 primary has reserved those numbers. GET the counter again, and start over",
            );
        }
        let may_hand_out = is_watched || matches!(write.kind, WriteKind::Script { .. });
        (may_hand_out && counter.has_passed(write.number, string)).then_some(
            "this counter has passed that number and never goes back, so the number may have been issued already. GET \
             the counter again. If this key has to be able to go down, take it out of incr-prefixes and incr-keys. \
             See docs/listed-keys.md",
        )
    }

    /// Runs just before Redis's own command. It raises the string to the counter's number, and moves the counter over
    /// the write's numbers. That cannot wait until afterwards, because the command may also delete the key.
    pub fn begin_write(&mut self, name: &Name, write: Option<Write>, scope: CommandScope) {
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
        let atomic_read = self.atomic_read(name, scope);
        // A SET that raises the counter with no read before it is a seed, which is remembered so that the client may
        // send it again. A SET of the very next number is left out: it may be an increment whose read idgen did not
        // see.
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

    /// Runs after Redis's own command, and raises the string again if the command has lowered it. An error replaces the
    /// command's reply.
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
        // This fails if an option that idgen does not know has raised the string further than was expected.
        if !self.take_up_to(name, current, Passing::Skipped) {
            return Err(counter_moved(
                "the command has raised this counter further than idgen expected, and the ledger does not cover the \
                 new number yet. Do not use that number as an ID, and retry the command",
            ));
        }
        Ok(())
    }

    /// Another script or transaction has begun. It does not know the numbers that earlier ones have read.
    pub fn forget_reads(&mut self) {
        self.strings.forget_atomic_reads();
    }

    /// A command other than SET has been refused. A SET of the same key is then refused for `timeout-ms`.
    pub fn note_refused(&mut self, name: &Name) {
        self.strings.note_refused(name, &self.cx);
    }

    /// `key` is `None` if the key has another type.
    fn content(&mut self, name: &Name, key: Option<KeyState>) -> Result<KeyContent> {
        let highest = match key {
            None => return Ok(KeyContent::OtherType),
            Some(KeyState::Foreign) => return Err(slot_moved()),
            Some(KeyState::String(None)) => return Ok(KeyContent::Text),
            Some(key) => key.number().max(self.floor(name, key)?),
        };
        Ok(highest.map_or(KeyContent::Nothing, KeyContent::Number))
    }

    /// The number that the key's counter goes on from, if the key has a counter.
    fn floor(&mut self, name: &Name, key: KeyState) -> Result<Option<i64>> {
        let is_listed = matches!(key, KeyState::Listed(_));
        // On a replica the generator stands at the end of the primary's reserve, while the replicated string has the
        // exact number.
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

    /// The operation that reserves the numbers up to `number`. `None` if they are reserved already, or the key has no
    /// counter.
    fn reservation_up_to(&mut self, name: &Name, number: i64) -> Option<Operation> {
        let generator = self.records.find(name, &self.cx)?;
        let plan = generator.plan_up_to(number, self.cx.clock());
        matches!(plan, RaisePlan::NotReserved).then_some(Operation::Reach(number))
    }

    /// Moves a counter up to `number`. `false` if this process has not reserved that far.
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
                generator.add_to_daily_counts(&issued);
                self.records.names_mut().note_issued(issued.ids);
            }
            self.records.names_mut().note_use(index);
        }
        !matches!(plan, RaisePlan::NotReserved)
    }

    /// The number that GET has replied for the key earlier in the command's own script or MULTI.
    fn atomic_read(&self, name: &Name, scope: CommandScope) -> Option<i64> {
        match scope {
            CommandScope::Alone => None,
            CommandScope::ScriptOrMulti => self.strings.atomic_reads.get(name).copied(),
        }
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

    /// A server in doubt does not know where a counter stands, unless it still holds a range of that counter.
    fn check_position_is_known(&mut self, name: &Name) -> Result<()> {
        let generator = self.records.find(name, &self.cx);
        let has_range = generator.is_some_and(|it| it.has_range());
        match self.cx.authority.doubt() {
            Some(doubt) if !has_range => Err(doubt.error()),
            _ => Ok(()),
        }
    }
}

/// The number that the client of a SET is known to have read. A SET with IFEQ or under WATCH succeeds only if its
/// client has read `current`.
fn number_read(write: Write, current: i64, atomic_read: Option<i64>) -> Option<i64> {
    let is_checked = matches!(
        write.kind,
        WriteKind::Compared | WriteKind::Watched | WriteKind::Script { is_compared: true }
    );
    atomic_read.or(is_checked.then_some(current))
}

/// The operation for the first increment of a listed key, from `current` to `number`. It makes the key a protected
/// counter, unless the increment goes down, stays below 1, or leaves no number to reserve.
fn first_increment(current: i64, number: i64) -> Option<Operation> {
    let makes_generator = number > current.max(0) || number == current && current < i64::MAX;
    let ids = number.saturating_sub(current.max(0)).max(1);
    makes_generator.then_some(Operation::Reserve(ids as u64))
}

fn counter_moved(why: &str) -> Error {
    Cause::CounterMoved.error(why)
}

pub fn slot_moved() -> Error {
    Cause::SlotMoved.error("this key's slot has moved to another server while the command waited, so retry the command")
}
