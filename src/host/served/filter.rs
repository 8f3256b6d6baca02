//! The command filter, which turns the server's commands on served keys into their stand-ins.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::known::UNPROTECTED;
use super::verbs::{Kind, VERBS, Verb};
use crate::engine::LogLimit;
use crate::ffi::{self, Ctx, Filter, Filtered, Locked, NewName, Registration};
use crate::host::log_unavailable;
use crate::id::error::quoted;
use crate::stored::standing::ServedKeys;

/// Apart from the host, because another module may run a command from within one of our calls.
static STATE: Locked<State> = Locked::closed();

/// The client that may run the server's INCR, and the one that may run INCRBY, on every key; or 0. To ask costs
/// more than the command, and only another command can change the answer.
pub static ALLOWED: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

#[inline(always)]
pub fn forget_allowed() {
    ALLOWED.iter().for_each(|client| client.store(0, Relaxed));
}

struct State {
    keys: ServedKeys,
    /// Whether the server would at once refuse a client's write, unless it is a writable replica.
    refuses_writes: bool,
    has_increx: bool,
    log_limit: LogLimit,
    started: Instant,
}

impl Filter for State {
    fn registration() -> &'static Registration {
        static REGISTRATION: Registration = Registration::none();
        &REGISTRATION
    }

    #[inline(always)]
    fn new_name(command: Filtered) -> Option<&'static NewName> {
        let look = |state: &mut State| state.verb_of(command);
        let verb = STATE.with(command.lock(), look).ok().flatten();
        if verb.is_none() {
            forget_allowed();
        }
        verb.map(|verb| &verb.stand_in)
    }
}

impl State {
    #[inline(always)]
    fn verb_of(&mut self, command: Filtered) -> Option<&'static Verb> {
        if !self.keys.contains(command.word(1)?) {
            return None;
        }
        let name = command.word(0)?;
        let Some(verb) = VERBS.iter().find(|it| it.own_name.is(name)) else {
            self.warn_if_unprotected(name, command);
            return None;
        };
        if command.arity() != verb.arity && !(1..=command.arity()).contains(&-verb.arity) {
            return None;
        }
        let integer = |index| ffi::parse_integer(command.word(index)?);
        let concerns_counter = match verb.kind {
            Kind::Get => true,
            // Only the primary's stream writes to a read-only replica, and to rename its commands would slow it down.
            _ if self.refuses_writes && ffi::is_read_only_replica(command.lock()) => false,
            Kind::Incr | Kind::IncrBy => true,
            Kind::IncrEx => self.has_increx,
            Kind::DecrBy => integer(2).is_some_and(i64::is_negative),
            Kind::SetEx(_) => integer(3).is_some(),
            Kind::Set | Kind::SetWith(_) => integer(2).is_some(),
        };
        concerns_counter.then_some(verb)
    }

    #[cold]
    fn warn_if_unprotected(&mut self, name: &[u8], command: Filtered) {
        let is_it = |known: &&str| name.eq_ignore_ascii_case(known.as_bytes());
        if UNPROTECTED.iter().any(is_it) && self.log_limit.allows_line(self.started.elapsed()) {
            ffi::warn(&format!(
                "{} is not served, so the numbers that it gives for {} can repeat: use INCR or INCRBY on a string",
                name.to_ascii_uppercase().escape_ascii(),
                quoted(command.word(1).unwrap_or_default())
            ));
        }
    }
}

/// Has the filter serve these keys from now on.
pub fn apply(ctx: Ctx, keys: &ServedKeys, refuses_writes: bool) {
    let is_same = |state: &mut State| (&state.keys, state.refuses_writes) == (keys, refuses_writes);
    if STATE.with(ctx.lock(), is_same) == Ok(true) {
        return;
    }
    let state = State {
        keys: keys.clone(),
        refuses_writes,
        has_increx: ctx.has_command(b"INCREX", 2),
        log_limit: LogLimit::default(),
        started: Instant::now(),
    };
    forget_allowed();
    ctx.set_filter::<State>(!keys.is_empty());
    if let Err(why) = STATE.replace(ctx.lock(), Some(state)) {
        log_unavailable(why);
    }
}
