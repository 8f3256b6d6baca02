//! Runs a command on a listed key. Every stand-in takes this one path:
//!
//! ```text
//!     check the ACL -> foresee the write -> the engine decides -> run the server's own command
//!                             ^                     | the number is not reserved yet
//!                             '------ a call <------'
//! ```
//!
//! The engine answers a plain INCR itself, so that it works even if `rename-command` has taken the server's INCR away.

use std::sync::atomic::Ordering::Relaxed;

use super::filter::{self, ALLOWED};
use super::foresee;
use super::verbs::{VERBS, Verb, VerbKind};
use crate::engine::{
    Answer, CommandScope, Counters, DecisionRound, Interest, KeyContent, Operation, Request, Write,
    WriteKind, not_an_integer,
};
use crate::ffi::{self, AclCheck, Arg, Ctx, NewName, parse_integer};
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
/// A command needs another call only if the counter has moved during the last one.
const MAX_CALLS: usize = 3;

#[derive(Clone, Copy)]
struct KeyCommand<'a> {
    ctx: Ctx<'a>,
    words: &'a [Arg<'a>],
    key: Arg<'a>,
    verb: &'static Verb,
    /// True if the filter has renamed the command. False if the client has called the stand-in itself.
    is_renamed: bool,
    /// True if the client was blocked, and this is the rest of its command. The key's slot may have moved meanwhile.
    was_blocked: bool,
}

/// What is left to do after the host has been given back. The server's own commands must not run while the host is lent
/// out, because they can call back into the module.
enum NextStep {
    Nothing,
    /// Run the server's own command, and pass its reply on.
    Forward,
    /// The same for a write to a listed key, with a check of the number that it leaves. `None` if no write is foreseen.
    Write(Option<Write>),
}

/// `verb` applies if the client has called the stand-in itself. If this returns a name, the caller replicates the
/// command's arguments under that name.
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

/// Runs the rest of a command whose client was blocked.
fn resume(ctx: Ctx, words: &[Arg], answer: Result<Answer>) {
    let is_it = |verb: &&Verb| verb.stand_in.is(words[0].bytes());
    let verb = VERBS.iter().find(is_it);
    let mut command = KeyCommand::of(ctx, words, verb.expect("only a stand-in is blocked here"));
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

    /// The fast path for INCR and INCRBY. Returns `None` if it has not replied.
    #[inline(always)]
    fn count_at_once(self, host: &mut Host) -> Option<ReplicateAs> {
        let Self { ctx, key, .. } = self;
        let ids = self.increment().filter(|&it| it > 0)?;
        if self.is_from_primary(host) || !(self.is_renamed || host.is_listed(key.bytes())) {
            return None;
        }
        let allowed = &ALLOWED[usize::from(self.verb.kind == VerbKind::IncrBy)];
        if !self.is_renamed || allowed.load(Relaxed) != ctx.client_id() {
            // The cache holds for all keys, so it needs a user who may use every key. Only the rule `~*` matches the
            // empty key.
            if !ffi::with_arg(b"", |any_key| self.is_denied(any_key, AclCheck::Probe)) {
                // Do not cache the answer in a MULTI or a script. The commands of a MULTI have passed the filter
                // already, so an ACL change among them would not clear the cache. And the scripts of all users share
                // one client ID.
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

    /// Runs `first` with the host, and then does the [`NextStep`] without the host.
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
        // Suppose a counter's key has expired, and a client sends `SET key 0 EX 86400 NX`. idgen has just created the
        // key again with the counter's number, so that SET writes nothing. The client then believes that the key has
        // its expiry already. So give the key that expiry here. The same goes for a SET that is refused.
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
                "the increment must not be negative, because idgen's counters never go down"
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
        // GET ignores the look-up's result, and answers from memory if the look-up has failed.
        if self.must_look_up(host) {
            // Do not block a client that has CLIENT TRACKING on. It would get the key's invalidation before the reply,
            // and would then keep a stale value in its cache.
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

    /// Calls the engine until the number that the command will write is reserved. If the client was blocked,
    /// `first_answer` is the answer to the call that it has waited for.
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
            // A failover may have paused writes while the client was blocked.
            if self.was_blocked && ctx.is_paused() {
                break;
            }
            // The key may have stopped being listed since the command was queued in a MULTI.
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
            let round = if calls_made == 0 {
                DecisionRound::First
            } else {
                DecisionRound::AfterCall
            };
            let needed =
                self.with_counters(host, |it| it.decide(&name, write, self.scope(), round));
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
                self.with_counters(host, |it| it.begin_write(&name, write, self.scope()));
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
                // This is the first signal that `signal_if_tracking` describes. A client in BCAST mode does not need
                // it, and would get a second invalidation from it.
                if write.is_some() && ctx.is_tracking() && !ctx.is_broadcast_tracking() {
                    ctx.signal_change(self.key);
                }
                return Ok(NextStep::Nothing);
            }
        }
        Err(if ctx.is_paused() {
            Cause::Replicas
                .error("writes were paused while this command waited for the ledger, as happens during a failover. \
                     Please retry")
        } else {
            Cause::CounterMoved
                .error("the counter moved while this command waited for the ledger. Read the counter again, and retry")
        })
    }

    /// A SET under WATCH breaks every other WATCH of its key, even if idgen refuses the SET. So a later MULTI counts as
    /// watched only if the filter has seen a new WATCH.
    fn end_watches(self) {
        self.ctx.signal_change(self.key);
        filter::with_notes(self.ctx.lock(), |notes| {
            notes.watched.remove(self.key.bytes())
        });
    }

    /// In a transaction, the whole server waits for each ledger write. So this starts the reservations for the
    /// transaction's later increments too, and they all share one write.
    fn reserve_for_queued_increments(self, host: &mut Host) {
        let mut queued = filter::with_notes(self.ctx.lock(), |notes| notes.take_increments());
        queued.remove(self.key.bytes());
        let with_name = |(key, ids): (Vec<u8>, u64)| (Name::new(self.ctx.db(), &key), ids);
        let increments: Vec<_> = queued.into_iter().map(with_name).collect();
        let (engine, mut driver, _) = host.at_key(self.ctx, self.key);
        engine.reserve_in_advance(&increments, &mut driver);
    }

    /// The request for an INCR or INCRBY that the engine answers itself, without the server's own command. `before` is
    /// what the key holds, and `needed` is the call that the engine has asked for.
    fn request_for_engine(
        self,
        before: KeyContent,
        write: Option<Write>,
        needed: Option<&Operation>,
    ) -> Option<Request> {
        let ids = self.increment().filter(|&it| it > 0)?;
        let before = before.number()?;
        let is_for_engine = if write.is_some() {
            // Some clients first only reserve their numbers, and then come here again. In a script or a MULTI, that
            // lets the engine refuse the increment if the counter has jumped since a GET. With CLIENT TRACKING, NOLOOP
            // works only if the write happens in the client's own command.
            let wins_first = needed.is_some() && (self.ctx.is_atomic() || self.ctx.is_tracking());
            before >= 0 && !wins_first
        } else {
            // The increment overflows. For IDGEN.INCRBY, the engine's error says how many IDs are left.
            self.verb.kind == VerbKind::IncrBy && !self.is_renamed
        };
        is_for_engine.then(|| Request::counter(ids as u64))
    }

    /// GET asks the SQL ledger only while this primary is still reading the table, as after a start or a promotion.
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
        let number = self.with_counters(host, |it| it.get(&self.name(), self.scope()))?;
        let Some(number) = number else {
            return Ok(NextStep::Forward);
        };
        self.ctx.reply_bulk(number.to_string().as_bytes());
        Ok(NextStep::Nothing)
    }

    /// On a key that is not listed, IDGEN.INCR and IDGEN.INCRBY take IDs from a plain sequence. An increment of 0 only
    /// reads the last number.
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

    /// Returns `None` if `work` has failed. The client has then been sent the error.
    fn run_or_refuse<R>(self, work: impl FnOnce(&mut Host) -> Result<R>) -> Option<R> {
        let attempt = |host: &mut Host| match work(host) {
            // Redis says TRYAGAIN only before it has run anything. So on TRYAGAIN, libraries such as go-redis send a
            // whole script or pipeline again, and its other writes would run twice. They do not do that on MISCONF.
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

    /// Makes `CLIENT TRACKING on NOLOOP` work. The server leaves out the invalidation only for the client that it takes
    /// for the writer, and a blocked or forwarded write has no such client. So idgen signals the change in this
    /// client's name. A signal before a blocked write ends the client's tracking of the key. This signal, after a
    /// forwarded write, marks the client as the writer for BCAST mode.
    fn signal_if_tracking(self) {
        if self.ctx.is_tracking() {
            self.ctx.signal_change(self.key);
        }
    }

    fn scope(self) -> CommandScope {
        if self.ctx.is_atomic() {
            CommandScope::ScriptOrMulti
        } else {
            CommandScope::Alone
        }
    }

    /// Whether the user's ACL rules deny the server's own command on `key`. The server has checked only the stand-in.
    fn is_denied(self, key: Arg, check: AclCheck) -> bool {
        let own = [&[self.verb.own_name.as_arg(), key], &self.words[2..]].concat();
        self.ctx.is_denied(&own, check)
    }

    /// What INCR or INCRBY adds. `None` for any other command, and for an amount that is not an integer.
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

    /// A primary's commands are renamed too, on a writable replica and while slots are imported. They have happened
    /// already, so they run as they are.
    #[inline(always)]
    fn is_from_primary(self, host: &Host) -> bool {
        host.may_get_primary_stream() && self.ctx.is_from_primary()
    }
}
