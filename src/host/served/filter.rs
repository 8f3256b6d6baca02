//! The command filter, which turns INCR, INCRBY, GET and SET on served keys into idgen's commands.

use std::time::{Duration, Instant};

use super::refusals::Refusals;
use crate::engine::{LogLimit, ServedKeys};
use crate::ffi::{self, Ctx, Filter, Filtered, Lock, Locked, NewName, Registration};
use crate::host::log_unavailable;
use crate::id::error::quoted;

pub static INCR: NewName = NewName::of(c"idgen.incr");
pub static INCRBY: NewName = NewName::of(c"idgen.incrby");
pub static GET: NewName = NewName::of(c"idgen.get");
pub static SET: NewName = NewName::of(c"idgen.set");

/// Apart from the host, because another module may run a command from within one of our calls.
static STATE: Locked<State> = Locked::closed();

struct State {
    keys: ServedKeys,
    is_replica: bool,
    refusals: Refusals,
    log_limit: LogLimit,
    started: Instant,
}

#[derive(Clone, Copy)]
enum Verb {
    Get,
    Set,
    Incr,
    IncrBy,
    NotServed(&'static str),
}

impl Verb {
    #[inline(always)]
    fn of(name: &[u8]) -> Option<Self> {
        let is = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        Some(match name.len() {
            3 if is("get") => Self::Get,
            3 if is("set") => Self::Set,
            4 if is("incr") => Self::Incr,
            6 if is("incrby") => Self::IncrBy,
            7 if is("hincrby") => Self::NotServed("HINCRBY"),
            11 if is("incrbyfloat") => Self::NotServed("INCRBYFLOAT"),
            _ => return None,
        })
    }
}

impl Filter for State {
    fn registration() -> &'static Registration {
        static REGISTRATION: Registration = Registration::none();
        &REGISTRATION
    }

    #[inline(always)]
    fn new_name(command: Filtered) -> Option<&'static NewName> {
        let (verb, key) = (Verb::of(command.word(0)?)?, command.word(1)?);
        let look = |state: &mut State| {
            if !state.keys.contains(key) {
                return None;
            }
            state.on_served_key(verb, key, command)
        };
        STATE.with(command.lock(), look).ok()?
    }
}

impl State {
    fn on_served_key(
        &mut self,
        verb: Verb,
        key: &[u8],
        command: Filtered,
    ) -> Option<&'static NewName> {
        match (verb, command.arity()) {
            (Verb::Get, 2) => return Some(&GET),
            // What comes then is the primary's stream, which must be applied as fast as it is made.
            _ if self.is_replica && ffi::is_read_only_replica(command.lock()) => {}
            (Verb::Incr, 2) => return Some(&INCR),
            (Verb::IncrBy, 3) => return Some(&INCRBY),
            (Verb::Set, _) => {
                return ffi::parse_integer(command.word(2)?).map(|_| &SET);
            }
            (Verb::NotServed(name), _) if self.log_limit.allows_line(self.started.elapsed()) => {
                ffi::warn(&format!(
                    "{name} is not served, so the numbers that it gives for {} can repeat: use INCR or INCRBY on a string",
                    quoted(key)
                ))
            }
            _ => {}
        }
        None
    }
}

fn with_state<R: Default>(lock: Lock, work: impl FnOnce(&mut State) -> R) -> R {
    (STATE.with(lock, work).map_err(log_unavailable)).unwrap_or_default()
}

/// At the start, and after each change of the settings.
pub fn apply(ctx: Ctx, keys: &ServedKeys) {
    ctx.set_filter::<State>(!keys.is_empty());
    let old = STATE.replace(ctx.lock(), None).map_err(log_unavailable);
    let mut state = old.ok().flatten().unwrap_or_else(|| State {
        keys: ServedKeys::default(),
        is_replica: ctx.is_replica(),
        refusals: Refusals::default(),
        log_limit: LogLimit::default(),
        started: Instant::now(),
    });
    let is_new = |prefix: &&Vec<u8>| !state.keys.prefixes.contains(prefix);
    for prefix in (keys.prefixes.iter().filter(is_new)).filter(|it| it.contains(&b'*')) {
        ffi::warn(&format!(
            "the * in the prefix {} of incr-prefixes stands for itself: for a pattern, use incr-keys",
            quoted(prefix)
        ));
    }
    state.keys = keys.clone();
    if let Err(why) = STATE.replace(ctx.lock(), Some(state)) {
        log_unavailable(why);
    }
}

pub fn note_role(lock: Lock, is_replica: bool) {
    with_state(lock, |state| state.is_replica = is_replica);
}

pub fn note_refused(lock: Lock, key: &[u8], timeout: Duration) {
    with_state(lock, |state| {
        state.refusals.add(key, Instant::now() + timeout)
    });
}

pub fn was_just_refused(lock: Lock, key: &[u8]) -> bool {
    with_state(lock, |state| state.refusals.contains(key))
}
