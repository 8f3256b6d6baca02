//! The one path of a served command:
//!
//! ```text
//!     the user's right -> what it would write -> the engine decides -> the server's own command
//!                                ^                       | not won yet
//!                                '------- a call <-------'
//! ```
//!
//! The engine answers a plain INCR itself, so that it works where `rename-command` has taken the server's away.

use std::sync::atomic::Ordering::Relaxed;

use super::filter::{self, ALLOWED};
use super::foresee;
use super::verbs::{VERBS, Verb, VerbKind};
use crate::engine::{
    Answer, Counters, Interest, KeyContent, Operation, Request, Write, WriteKind, not_an_integer,
};
use crate::ffi::{self, Arg, Ctx, NewName, parse_integer};
use crate::host::calls::{self, ReplicateAs, replies, run_command};
use crate::host::driver::waiting::{Delivery, Wait};
use crate::host::server::permissions::Effect;
use crate::host::state::{Host, with_host};
use crate::host::style::{ReplyShape, Style};
use crate::id::error::{Cause, Result, require};
use crate::stored::name::Name;

const NUMBER: Style = Style {
    shape: ReplyShape::Last,
    is_integer: true,
};
/// A second call is needed only if the counter has moved during the first.
const MAX_CALLS: usize = 3;

#[derive(Clone, Copy)]
struct KeyCommand<'a> {
    ctx: Ctx<'a>,
    words: &'a [Arg<'a>],
    key: Arg<'a>,
    verb: &'static Verb,
    /// Whether the filter has named the stand-in, and not the client.
    is_renamed: bool,
    /// Whether its client was held, and this is the rest of it. The key's slot may have moved meanwhile.
    was_blocked: bool,
}

/// What is left to do once the host is free, since the server's own commands cause callbacks.
enum NextStep {
    Nothing,
    Forward,
    /// Forward a write to a listed key, and check the number that it leaves. `None` if it is foreseen to write none.
    Write(Option<Write>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum AclCheck {
    /// A denial only sends the command down the slow path, which checks again.
    Probe,
    /// A denial refuses the command, and goes to ACL LOG.
    Final,
}

/// `verb` is the one that the stand-in has when a client calls it. Gives the name to replicate the words under.
#[inline(always)]
pub fn run(ctx: Ctx, words: &[Arg], verb: &'static Verb) -> Option<&'static NewName> {
    let command = KeyCommand::of(ctx, words, verb);
    if matches!(verb.kind, VerbKind::Incr | VerbKind::IncrBy)
        && let Some(replicate_as) = run_command(ctx, |host| Ok(command.count_at_once(host)))?
    {
        return (replicate_as == ReplicateAs::ClientCommand).then_some(&command.verb.own_name);
    }
    command.finish(|host| command.begin(host));
    None
}

/// For a client that was held.
fn resume(ctx: Ctx, words: &[Arg], answer: Result<Answer>) {
    let is_it = |verb: &&Verb| verb.stand_in.is(words[0].bytes());
    let verb = VERBS.iter().find(is_it);
    let mut command = KeyCommand::of(ctx, words, verb.expect("only a stand-in is held here"));
    command.was_blocked = true;
    command.finish(|host| match command.verb.kind {
        VerbKind::Get => command.get(host),
        _ => command.reserve_for_write(host, Some(answer)),
    });
    with_host(ctx.lock(), |host| {
        let (engine, mut driver) = host.in_context(ctx);
        engine.end_blocked_write(&command.name(), &mut driver);
    });
}

impl<'a> KeyCommand<'a> {
    #[inline(always)]
    fn of(ctx: Ctx<'a>, words: &'a [Arg<'a>], verb: &'static Verb) -> Self {
        let given = VERBS.iter().find(|it| it.stand_in.was_given(words[0]));
        Self {
            ctx,
            words,
            key: words[1],
            verb: given.unwrap_or(verb),
            is_renamed: given.is_some(),
            was_blocked: false,
        }
    }

    /// The fast path. If that has replied, says whether the command itself has to be replicated.
    #[inline(always)]
    fn count_at_once(self, host: &mut Host) -> Option<ReplicateAs> {
        let Self { ctx, key, .. } = self;
        let ids = self.increment().filter(|&it| it > 0)?;
        if self.is_from_primary(host) || !(self.is_renamed || host.is_listed(key.bytes())) {
            return None;
        }
        let allowed = &ALLOWED[usize::from(self.verb.kind == VerbKind::IncrBy)];
        if !self.is_renamed || allowed.load(Relaxed) != ctx.client_id() {
            // Only a rule for every key lets the empty one pass.
            if !ffi::with_arg(b"", |any_key| self.is_denied(any_key, AclCheck::Probe)) {
                // In MULTI the filter does not see what runs next, and the scripts of all users share one client.
                allowed.store(if ctx.is_atomic() { 0 } else { ctx.client_id() }, Relaxed);
            } else if self.is_denied(key, AclCheck::Probe) {
                return None;
            }
        }
        let request = Request::counter(ids as u64);
        let replicate_as = if self.is_renamed && host.dialect.has_incr {
            ReplicateAs::ClientCommand
        } else {
            ReplicateAs::NewCommand
        };
        calls::count_at_once(host, ctx, key, &request, NUMBER, replicate_as).then_some(replicate_as)
    }

    /// Does the part of the command that needs the host, and then the rest.
    #[inline(never)]
    fn finish(self, first: impl FnOnce(&mut Host) -> Result<NextStep>) {
        let ctx = self.ctx;
        let forward = || ctx.forward(self.verb.own_name.text, &self.words[1..]);
        let mut expiry = None;
        let first = |host: &mut Host| {
            host.state.has_remade_key = false;
            let next_step = first(host);
            if host.state.has_remade_key && self.verb.kind.is_set() {
                expiry = foresee::expiry(&host.dialect, self.verb.kind, self.words);
            }
            next_step
        };
        let next_step = self.run_or_refuse(first);
        // idgen has made a lost counter's key again, so this SET may write nothing: it has NX, or it is refused. The
        // client then takes the key for one that has its expiry already.
        if let Some((command, time)) = expiry
            && !matches!(next_step, Some(NextStep::Write(Some(_))))
        {
            ffi::with_arg(time, |time| drop(ctx.forward(command, &[self.key, time])));
        }
        match next_step {
            None | Some(NextStep::Nothing) => {}
            Some(NextStep::Forward) => ctx.pass_on(forward()),
            Some(NextStep::Write(write)) => {
                let reply = forward();
                let end = |host: &mut Host| {
                    let (engine, mut driver, name) = host.at_key(ctx, self.key);
                    engine.end_write(&name, write, &mut driver)
                };
                if self.run_or_refuse(end).is_some() {
                    ctx.pass_on(reply);
                }
                if write.is_some() {
                    self.signal_if_tracking();
                }
            }
        }
    }

    fn begin(self, host: &mut Host) -> Result<NextStep> {
        if self.is_from_primary(host) {
            return Ok(NextStep::Forward);
        }
        if !self.is_renamed && matches!(self.verb.kind, VerbKind::Incr | VerbKind::IncrBy) {
            let ids = self.increment().ok_or_else(not_an_integer)?;
            require!(
                ids >= 0,
                "idgen serves this key, so it never goes down: the increment must not be negative"
            );
            if !host.is_listed(self.key.bytes()) {
                if host.permissions.admit(self.ctx, Effect::Writes, self.words) {
                    self.count_other_key(host, ids as u64)?;
                }
                return Ok(NextStep::Nothing);
            }
        }
        if self.is_denied(self.key, AclCheck::Final) {
            let name = self.verb.own_name.text.to_string_lossy().to_lowercase();
            self.ctx.reply_error(&format!(
                "NOPERM this user has no permissions to run the '{name}' command on this key"
            ));
            return Ok(NextStep::Nothing);
        }
        if self.verb.kind != VerbKind::Get {
            return self.reserve_for_write(host, None);
        }
        // GET answers even if the look-up fails.
        if self.must_look_up(host) {
            // A client with CLIENT TRACKING would get its invalidation before a blocked call, and so cache a stale value.
            let wait = if self.ctx.is_tracking() {
                Wait::Inline
            } else {
                self.wait()
            };
            if calls::call(host, self.ctx, self.key, Operation::Read, wait).is_none() {
                return Ok(NextStep::Nothing);
            }
        }
        self.get(host)
    }

    /// Makes the calls that a write needs. `answer` is that of the one for which the client was held.
    fn reserve_for_write(
        self,
        host: &mut Host,
        first_answer: Option<Result<Answer>>,
    ) -> Result<NextStep> {
        let Self { ctx, verb, .. } = self;
        let name = self.name();
        let mut answer = first_answer;
        for calls_made in usize::from(self.was_blocked)..=MAX_CALLS {
            if let Some(ids @ Answer::Ids(_)) = answer.transpose()? {
                replies::send(host, ctx, &ids, NUMBER);
                return Ok(NextStep::Nothing);
            }
            // A failover may have paused writes while the client was held.
            if self.was_blocked && ctx.is_paused() {
                break;
            }
            // The setting may have changed since the command was queued in MULTI.
            let authority = host.engine.authority();
            let is_set_on_replica = authority.is_replica() && verb.kind.is_set();
            if !host.is_listed(self.key.bytes()) || is_set_on_replica {
                return Ok(NextStep::Forward);
            }
            authority.check_is_primary()?;
            let before = match self.with_counters(host, |it| it.read(&name)) {
                // SET replaces a generator of any kind.
                Err(error) if verb.kind.is_set() && error.cause != Cause::SlotMoved => {
                    KeyContent::OtherType
                }
                read => read?,
            };
            let write = foresee::foresee(&host.dialect, ctx, verb.kind, self.words, before);
            let needed = self.with_counters(host, |it| {
                it.decide(&name, write, ctx.is_atomic(), calls_made > 0)
            });
            let is_decided = !matches!(needed, Ok(Some(_)));
            if is_decided && write.is_some_and(|it| it.kind == WriteKind::Watched) {
                self.end_watches();
            }
            let needed = needed?;
            if needed.is_some() && ctx.is_multi() {
                self.reserve_for_queued_increments(host);
            }
            let own_request = self.request_for_engine(before, write, needed.as_ref());
            let Some(operation) = own_request.map(Operation::Issue).or(needed) else {
                self.with_counters(host, |it| it.begin_write(&name, write, ctx.is_atomic()));
                return Ok(NextStep::Write(write));
            };
            // The server cannot block a client again while it unblocks that client.
            let wait = if calls_made == 0 {
                self.wait()
            } else {
                Wait::Inline
            };
            answer = calls::call(host, ctx, self.key, operation, wait);
            if answer.is_none() {
                // In BCAST mode this signal would be an invalidation of its own.
                if write.is_some() && ctx.is_tracking() && !ctx.is_broadcast_tracking() {
                    ctx.signal_change(self.key);
                }
                return Ok(NextStep::Nothing);
            }
        }
        Err(if ctx.is_paused() {
            Cause::Replicas
                .error("not confirmed: writes were paused while this command waited; retry")
        } else {
            Cause::CounterMoved
                .error("not confirmed: the counter moved while this command waited; retry")
        })
    }

    /// A SET under WATCH breaks every other WATCH of its key, even if it is refused. So a later MULTI can rest on a
    /// WATCH only if the filter has seen a new one.
    fn end_watches(self) {
        self.ctx.signal_change(self.key);
        filter::with_notes(self.ctx.lock(), |notes| {
            notes.watched.remove(self.key.bytes())
        });
    }

    /// The whole server waits for each claim of a transaction, so the claims of its later commands go out now.
    fn reserve_for_queued_increments(self, host: &mut Host) {
        let mut queued = filter::with_notes(self.ctx.lock(), |notes| notes.take_increments());
        queued.remove(self.key.bytes());
        let with_name = |(key, ids): (Vec<u8>, u64)| (Name::new(self.ctx.db(), &key), ids);
        let increments: Vec<_> = queued.into_iter().map(with_name).collect();
        let (engine, mut driver, _) = host.at_key(self.ctx, self.key);
        engine.reserve_in_advance(&increments, &mut driver);
    }

    /// The IDs of an INCR or INCRBY that the engine answers itself, on a key that holds `before`.
    fn request_for_engine(
        self,
        before: KeyContent,
        write: Option<Write>,
        needed: Option<&Operation>,
    ) -> Option<Request> {
        let ids = self.increment().filter(|&it| it > 0)?;
        let before = before.number()?;
        let is_for_engine = if write.is_some() {
            // A script or MULTI first only wins its numbers, so that the next decision can refuse a jump after its GET.
            // So does a client with CLIENT TRACKING, because NOLOOP needs the write to be that client's own.
            let wins_first = needed.is_some() && (self.ctx.is_atomic() || self.ctx.is_tracking());
            before >= 0 && !wins_first
        } else {
            // It overflows, and IDGEN.INCRBY then says how many IDs are left.
            self.verb.kind == VerbKind::IncrBy && !self.is_renamed
        };
        is_for_engine.then(|| Request::counter(ids as u64))
    }

    /// A read asks the ledger only while this primary has yet to read it.
    fn must_look_up(self, host: &mut Host) -> bool {
        let is_listed = host.is_listed(self.key.bytes());
        let (engine, mut driver, name) = host.at_key(self.ctx, self.key);
        is_listed
            && engine.is_reading_table(&mut driver)
            && !self.ctx.is_paused()
            && engine
                .views(&mut driver)
                .must_look_up(&name, Interest::Position)
    }

    fn get(self, host: &mut Host) -> Result<NextStep> {
        let number = self.with_counters(host, |it| it.get(&self.name(), self.ctx.is_atomic()))?;
        let Some(number) = number else {
            return Ok(NextStep::Forward);
        };
        self.ctx.reply_bulk(number.to_string().as_bytes());
        Ok(NextStep::Nothing)
    }

    /// IDGEN.INCR and IDGEN.INCRBY on a key that is not served are NEXT and SEGMENT of a plain sequence.
    fn count_other_key(self, host: &mut Host, ids: u64) -> Result<()> {
        if ids > 0 {
            return calls::issue(host, self.ctx, self.key, &Request::counter(ids), NUMBER);
        }
        let content = self.with_counters(host, |it| it.read(&self.name()))?;
        self.ctx
            .reply_integer(content.number().ok_or_else(not_an_integer)?);
        Ok(())
    }

    /// The server would not let a blocked command write into a slot that is being imported.
    fn wait(self) -> Wait {
        match Wait::for_client(self.ctx, Delivery::Continue(resume)) {
            Wait::Blocked(_) if self.ctx.imports(self.key) => Wait::Inline,
            wait => wait,
        }
    }

    fn with_counters<R>(self, host: &mut Host, work: impl FnOnce(&mut Counters) -> R) -> R {
        let (engine, mut driver) = host.in_context(self.ctx);
        driver.key = (!self.was_blocked).then_some(self.key);
        let mut counters = engine.counters(&mut driver);
        if filter::with_notes(self.ctx.lock(), |notes| {
            std::mem::take(&mut notes.has_begun_atomic)
        }) {
            counters.forget_reads();
        }
        work(&mut counters)
    }

    /// `None` if `work` has failed, and the client has been told.
    fn run_or_refuse<R>(self, work: impl FnOnce(&mut Host) -> Result<R>) -> Option<R> {
        let attempt = |host: &mut Host| match work(host) {
            // Clients repeat a whole script or pipeline on TRYAGAIN, and do not on MISCONF.
            Err(error) if self.is_renamed && error.cause.code() == "TRYAGAIN" => {
                if !self.verb.kind.is_set() {
                    self.with_counters(host, |it| it.note_refused(&self.name()));
                }
                replies::refuse(host, self.ctx, "MISCONF", &error);
                Ok(None)
            }
            result => result.map(Some),
        };
        run_command(self.ctx, attempt).flatten()
    }

    /// NOLOOP spares only the client that the server takes for the writer, and a write that is held or forwarded
    /// has none. A signal before it ends this client's tracking of the key, and one after it marks the broadcast.
    fn signal_if_tracking(self) {
        if self.ctx.is_tracking() {
            self.ctx.signal_change(self.key);
        }
    }

    /// Whether the user's rules deny the server's own command on `key`.
    fn is_denied(self, key: Arg, check: AclCheck) -> bool {
        let own = [&[self.verb.own_name.as_arg(), key], &self.words[2..]].concat();
        self.ctx.is_denied(&own, check == AclCheck::Final)
    }

    /// What INCR or INCRBY adds; `None` for any other command, and for a word that is no integer.
    #[inline(always)]
    fn increment(self) -> Option<i64> {
        match self.verb.kind {
            VerbKind::Incr => Some(1),
            VerbKind::IncrBy => parse_integer(self.words[2].bytes()),
            _ => None,
        }
    }

    fn name(self) -> Name {
        Name::new(self.ctx.db(), self.key.bytes())
    }

    /// A primary's stream passes through the filter too, on a writable replica and while slots are imported.
    #[inline(always)]
    fn is_from_primary(self, host: &Host) -> bool {
        host.may_get_primary_stream() && self.ctx.is_from_primary()
    }
}
