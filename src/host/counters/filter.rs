//! The command filter. It renames the server's commands on listed keys to their stand-ins, and takes notes of some
//! other commands. While it is on, it runs for every command of the server, so it has to be fast.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::known::{self, Notable, Targets, UNPROTECTED};
use super::notes::FilterNotes;
use super::verbs::{VERBS, Verb, VerbKind};
use crate::engine::LogLimit;
use crate::ffi::{self, Ctx, Filter, Filtered, Lock, Locked, NewName, Registration, ServerHook};
use crate::host::state::log_unavailable;
use crate::host::wake::wake;
use crate::id::error::quoted;
use crate::stored::persistent_state::ListedKeys;

/// This is not part of the host. Another module may run a command from within one of idgen's calls, and the filter then
/// runs while the host is lent out.
static STATE: Locked<FilterState> = Locked::closed();

/// A cache of the ACL check: the ID of a client that may run INCR on every key, and the same for INCRBY, or 0.
///
/// The check costs more than the command. Only another command, such as ACL SETUSER or AUTH, can change its answer. So
/// the filter clears this cache at every command that it does not rename.
pub static ALLOWED: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

#[inline(always)]
pub fn forget_allowed() {
    ALLOWED.iter().for_each(|client| client.store(0, Relaxed));
}

/// What the filter has to do.
#[derive(Clone, Copy, PartialEq)]
pub struct Task<'a> {
    pub keys: &'a ListedKeys,
    /// Whether this server is a replica whose writes are not paused. It then refuses a client's write at once, unless
    /// `replica-read-only` is off.
    pub refuses_writes: bool,
    pub has_generators: bool,
}

struct FilterState {
    keys: ListedKeys,
    refuses_writes: bool,
    /// Whether the filter notes the target of every RENAME, COPY and MOVE, which may have moved a generator. That is
    /// needed on Valkey, where idgen cannot subscribe to the keyspace events of those commands.
    follows_moves: bool,
    notes: FilterNotes,
    has_increx: bool,
    log_limit: LogLimit,
    started: Instant,
}

impl Filter for FilterState {
    fn registration() -> &'static Registration {
        static REGISTRATION: Registration = Registration::none();
        &REGISTRATION
    }

    #[inline(always)]
    fn new_name(command: Filtered) -> Option<&'static NewName> {
        let look = |state: &mut FilterState| state.verb_of(command);
        let verb = STATE.with(command.lock(), look).ok().flatten();
        if verb.is_none() {
            forget_allowed();
        }
        verb.map(|verb| &verb.stand_in)
    }
}

impl FilterState {
    /// The verb of a command that has to be renamed.
    #[inline(always)]
    fn verb_of(&mut self, command: Filtered) -> Option<&'static Verb> {
        let name = command.word(0)?;
        if let Some(notable) = known::notable(name) {
            self.take_note(notable, command);
        }
        let key = command.word(1).filter(|key| self.keys.contains(key))?;
        let Some(verb) = VERBS.iter().find(|it| it.own_name.is(name)) else {
            self.warn_if_unprotected(name, command);
            return None;
        };
        // The server refuses such a command, and its error should have the name that the client has sent.
        if !verb.accepts(command.arity()) {
            return None;
        }
        let integer = |index| ffi::parse_integer(command.word(index)?);
        let concerns_counter = match verb.kind {
            VerbKind::Get => true,
            // Only the primary's stream writes to a read-only replica. To rename those commands would only slow the
            // replica down.
            _ if self.refuses_writes && ffi::is_read_only_replica(command.lock()) => false,
            VerbKind::Incr | VerbKind::IncrBy => true,
            VerbKind::IncrEx => self.has_increx,
            VerbKind::DecrBy => integer(2).is_some_and(i64::is_negative),
            VerbKind::SetEx(_) => integer(3).is_some(),
            VerbKind::Set | VerbKind::SetWith(_) => integer(2).is_some(),
        };
        if concerns_counter && self.notes.has_open_transaction() {
            self.note_increment(verb.kind, key, command);
        }
        concerns_counter.then_some(verb)
    }

    #[inline(never)]
    fn note_increment(&mut self, kind: VerbKind, key: &[u8], command: Filtered) {
        let amount = match kind {
            VerbKind::Incr | VerbKind::IncrEx => Some(1),
            VerbKind::IncrBy => command.word(2).and_then(ffi::parse_integer),
            _ => None,
        };
        if let Some(amount) = amount.filter(|&it| it > 0) {
            self.notes.note_increment(key, amount as u64);
        }
    }

    #[inline(never)]
    fn take_note(&mut self, notable: Notable, command: Filtered) {
        let notes = &mut self.notes;
        notes.has_begun_atomic |= matches!(notable, Notable::Script | Notable::Exec);
        match notable {
            Notable::Script => {}
            Notable::Multi => notes.note_multi(),
            Notable::Exec | Notable::Discard => {
                if notes.note_end_of_transaction() {
                    wake();
                }
            }
            Notable::Watch => {
                let keys = (1..).map_while(|index| command.word(index));
                let listed = keys.filter(|key| self.keys.contains(key));
                listed.for_each(|key| notes.watched.add(key));
            }
            // A replica learns of its primary's keys from the records that the primary sends.
            Notable::Writes(_) if self.refuses_writes => {}
            Notable::Writes(Targets::Moved(index)) if self.follows_moves => {
                self.note_write(command.word(index))
            }
            Notable::Writes(Targets::Word(index) | Targets::Moved(index)) => {
                self.note_listed_write(command.word(index))
            }
            Notable::Writes(Targets::Pairs(first)) => {
                for index in (first..command.arity()).step_by(2) {
                    let number = command.word(index + 1).and_then(ffi::parse_integer);
                    if number.is_some_and(i64::is_positive) {
                        self.note_listed_write(command.word(index));
                    }
                }
            }
        }
    }

    fn note_listed_write(&mut self, key: Option<&[u8]>) {
        self.note_write(key.filter(|key| self.keys.contains(key)));
    }

    fn note_write(&mut self, key: Option<&[u8]>) {
        if let Some(key) = key
            && self.notes.note_write(key)
        {
            wake();
        }
    }

    #[cold]
    fn warn_if_unprotected(&mut self, name: &[u8], command: Filtered) {
        let is_it = |known: &&str| name.eq_ignore_ascii_case(known.as_bytes());
        if UNPROTECTED.iter().any(is_it) && self.log_limit.allows_line(self.started.elapsed()) {
            ffi::warn(&format!(
                "idgen does not protect {}, so the numbers that it gives for the listed key {} can repeat. Use INCR \
                 or INCRBY on a string",
                name.to_ascii_uppercase().escape_ascii(),
                quoted(command.word(1).unwrap_or_default())
            ));
        }
    }
}

/// Gives the filter its task, and turns it off if it has nothing to do.
pub fn apply(ctx: Ctx, task: Task) {
    let follows_moves = task.has_generators && !task.refuses_writes && !ServerHook::reports_keys();
    let is_same = |state: &mut FilterState| {
        (&state.keys, state.refuses_writes, state.follows_moves)
            == (task.keys, task.refuses_writes, follows_moves)
    };
    if STATE.with(ctx.lock(), is_same) == Ok(true) {
        return;
    }
    let state = FilterState {
        keys: task.keys.clone(),
        refuses_writes: task.refuses_writes,
        follows_moves,
        notes: with_notes(ctx.lock(), std::mem::take),
        has_increx: ctx.has_command(b"INCREX", 2),
        log_limit: LogLimit::default(),
        started: Instant::now(),
    };
    forget_allowed();
    if follows_moves || !task.keys.is_empty() {
        ctx.add_filter::<FilterState>();
    } else {
        ctx.remove_filter::<FilterState>();
    }
    if let Err(why) = STATE.replace(ctx.lock(), Some(state)) {
        log_unavailable(why);
    }
}

/// Returns the default of `R` if [`apply`] has not run yet.
pub fn with_notes<R: Default>(lock: Lock, work: impl FnOnce(&mut FilterNotes) -> R) -> R {
    STATE
        .with(lock, |state| work(&mut state.notes))
        .unwrap_or_default()
}
