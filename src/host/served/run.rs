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

use super::count_at_once;
use super::filter::ALLOWED;
use super::verbs::{Kind, VERBS, Verb};
use crate::engine::{Answer, Counters, Holding, Interest, Operation, Request, not_an_integer};
use crate::ffi::{self, Arg, Ctx, NewName, parse_integer};
use crate::host::replies::{self, Delivery, Shape, Style};
use crate::host::{Host, calls, run_command, with_host};
use crate::id::error::{Cause, Result, require};
use crate::stored::name::Name;

const NUMBER: Style = Style {
    shape: Shape::Last,
    is_integer: true,
};
/// A second call is needed only if the counter has moved during the first.
const MAX_CALLS: usize = 3;

#[derive(Clone, Copy)]
struct Command<'a> {
    ctx: Ctx<'a>,
    words: &'a [Arg<'a>],
    verb: &'static Verb,
    /// Whether the filter has named the stand-in, and not the client.
    is_renamed: bool,
    /// Whether its client was held, and this is the rest of it. The key's slot may have moved meanwhile.
    was_held: bool,
}

/// What is left to do once the host is free, since the server's own commands cause callbacks.
enum Rest {
    Nothing,
    Forward,
    /// Forward a write to a served key that holds `before`.
    Write {
        before: Holding,
        is_change: bool,
    },
}

/// What comes after a decision.
enum Next {
    Call(Operation),
    Rest(Rest),
}

/// `verb` is the one that the stand-in has when a client calls it. Gives the name to replicate the words under.
#[inline(always)]
pub fn run(ctx: Ctx, words: &[Arg], verb: &'static Verb) -> Option<&'static NewName> {
    let command = Command::of(ctx, words, verb);
    if matches!(verb.kind, Kind::Incr | Kind::IncrBy)
        && let Some(is_verbatim) = run_command(ctx, |host| Ok(command.count_at_once(host)))?
    {
        return is_verbatim.then_some(&command.verb.own_name);
    }
    command.go_on(None);
    None
}

/// For a client that was held.
fn resume(ctx: Ctx, words: &[Arg], answer: Result<Answer>) {
    let is_it =
        |verb: &&Verb| (verb.stand_in.text.to_bytes()).eq_ignore_ascii_case(words[0].bytes());
    let verb = VERBS
        .iter()
        .find(is_it)
        .expect("only a stand-in comes here");
    let mut command = Command::of(ctx, words, verb);
    command.was_held = true;
    command.go_on(Some(answer));
    with_host(ctx.lock(), |host| {
        let (engine, mut driver) = host.in_context(ctx);
        engine.end_held_write(&Name::new(ctx.db(), words[1].bytes()), &mut driver);
    });
}

impl<'a> Command<'a> {
    #[inline(always)]
    fn of(ctx: Ctx<'a>, words: &'a [Arg<'a>], verb: &'static Verb) -> Self {
        let given = VERBS.iter().find(|it| it.stand_in.was_given(words[0]));
        Self {
            ctx,
            words,
            verb: given.unwrap_or(verb),
            is_renamed: given.is_some(),
            was_held: false,
        }
    }

    /// The fast path. If that has replied, says whether the command itself has to be replicated.
    #[inline(always)]
    fn count_at_once(self, host: &mut Host) -> Option<bool> {
        let (ctx, key) = (self.ctx, self.words[1]);
        let (ids, allowed) = match self.verb.kind {
            Kind::Incr => (1, &ALLOWED[0]),
            Kind::IncrBy => (
                parse_integer(self.words[2].bytes()).filter(|&it| it > 0)?,
                &ALLOWED[1],
            ),
            _ => return None,
        };
        if self.is_history(host) || !(self.is_renamed || host.is_served(key.bytes())) {
            return None;
        }
        if !self.is_renamed || allowed.load(Relaxed) != ctx.client_id() {
            // Only a rule for every key lets the empty one pass.
            if !ffi::with_arg(b"", |any_key| self.is_denied(any_key, false)) {
                // In MULTI the filter does not see what runs next, and the scripts of all users share one client.
                allowed.store(if self.is_atomic() { 0 } else { ctx.client_id() }, Relaxed);
            } else if self.is_denied(key, false) {
                return None;
            }
        }
        let (request, is_verbatim) = (
            Request::counter(ids as u64),
            self.is_renamed && host.has_incr,
        );
        count_at_once(host, ctx, key, &request, NUMBER, is_verbatim).then_some(is_verbatim)
    }

    /// `answer` is that of the call for which the client was held.
    #[inline(never)]
    fn go_on(self, answer: Option<Result<Answer>>) {
        let (ctx, key) = (self.ctx, self.words[1]);
        let Some(rest) = self.refusing(|host| self.prepare(host, answer)) else {
            return;
        };
        let forward = || ctx.forward(self.verb.own_name.text, &self.words[1..]);
        match rest {
            Rest::Nothing => {}
            Rest::Forward => ctx.pass_on(forward()),
            Rest::Write { before, is_change } => {
                let reply = forward();
                let end = |host: &mut Host| {
                    let (engine, mut driver, name) = host.at_key(ctx, key);
                    engine.end_write(&name, before, &mut driver)
                };
                if self.refusing(end).is_some() {
                    ctx.pass_on(reply);
                }
                if is_change {
                    self.signal_if_tracking();
                }
            }
        }
    }

    /// NOLOOP spares only the client that the server takes for the writer, and a write that is held or forwarded
    /// has none. A signal before it ends this client's tracking of the key, and one after it marks the broadcast.
    fn signal_if_tracking(self) {
        if self.ctx.is_tracking() {
            self.ctx.signal_change(self.words[1]);
        }
    }

    fn prepare(self, host: &mut Host, mut answer: Option<Result<Answer>>) -> Result<Rest> {
        let (ctx, key) = (self.ctx, self.words[1]);
        let is_served = host.is_served(key.bytes());
        let is_incr = matches!(self.verb.kind, Kind::Incr | Kind::IncrBy);
        if self.is_history(host) {
            return Ok(Rest::Forward);
        }
        if is_incr && !self.is_renamed && !self.was_held {
            let ids = self
                .words
                .get(2)
                .map_or(Some(1), |it| parse_integer(it.bytes()));
            let ids = ids.ok_or_else(not_an_integer)?;
            require!(
                ids >= 0,
                "idgen serves this key, so it never goes down: the increment must not be negative"
            );
            if !is_served {
                return self
                    .count_other_key(host, ids as u64)
                    .map(|()| Rest::Nothing);
            }
        }
        if !self.was_held && self.is_denied(key, true) {
            let name = self.verb.own_name.text.to_string_lossy().to_lowercase();
            ctx.reply_error(&format!(
                "NOPERM this user has no permissions to run the '{name}' command on this key"
            ));
            return Ok(Rest::Nothing);
        }
        if self.verb.kind == Kind::Get {
            return self.get(host, is_served);
        }
        for calls_made in usize::from(self.was_held)..=MAX_CALLS {
            if let Some(ids @ Answer::Ids(_)) = answer.take().transpose()? {
                replies::send(host, ctx, &ids, NUMBER);
                return Ok(Rest::Nothing);
            }
            // A failover may have paused writes while the client was held.
            if self.was_held && ctx.is_paused() {
                break;
            }
            // The setting may have changed since the command was queued in MULTI.
            if !is_served || host.engine.right().is_replica() && self.is_set() {
                return Ok(Rest::Forward);
            }
            let operation = match self.decide(host, calls_made > 0)? {
                Next::Rest(rest) => return Ok(rest),
                Next::Call(operation) => operation,
            };
            // The server would not let a held command into a slot that it imports.
            let can_hold = calls_made == 0 && ctx.can_block() && !ctx.imports(key);
            answer = calls::call(
                host,
                ctx,
                key,
                operation,
                can_hold.then_some(Delivery::By(resume)),
            );
            if answer.is_none() {
                self.signal_if_tracking();
                return Ok(Rest::Nothing);
            }
        }
        Err(Cause::Replicas.error(
            "not confirmed: writes have been paused, or the counter has moved meanwhile; retry",
        ))
    }

    fn decide(self, host: &mut Host, has_called: bool) -> Result<Next> {
        let (ctx, kind) = (self.ctx, self.verb.kind);
        let name = Name::new(ctx.db(), self.words[1].bytes());
        host.engine.right().check_is_primary()?;
        let read = self.with_counters(host, |it| it.read(&name));
        let before = match read {
            // SET replaces a generator of any kind.
            Err(error) if self.is_set() && error.cause != Cause::Ledger => Holding::OtherType,
            read => read?.0,
        };
        let write = host.dialect.foresee(ctx, kind, self.words, before);
        let mut operation = None;
        if let Some(write) = write {
            let is_atomic = self.is_atomic();
            operation =
                self.with_counters(host, |it| it.decide(&name, write, is_atomic, has_called))?;
            // Some win their numbers first: so the decision sees a jump after a GET, and NOLOOP sees the writer.
            if let (Kind::Incr | Kind::IncrBy, Some(request)) = (kind, write.as_request(before))
                && !(operation.is_some() && (is_atomic || ctx.is_tracking()))
            {
                operation = Some(Operation::Issue(request));
            }
        } else if kind == Kind::IncrBy && !self.is_renamed && before.number().is_some() {
            // It overflows, and IDGEN.INCRBY then says how many IDs are left.
            operation = parse_integer(self.words[2].bytes())
                .map(|it| Operation::Issue(Request::counter(it as u64)));
        }
        if let Some(operation) = operation {
            return Ok(Next::Call(operation));
        }
        self.with_counters(host, |it| it.begin_write(&name, write));
        let is_change = write.is_some();
        Ok(Next::Rest(Rest::Write { before, is_change }))
    }

    /// A read asks the ledger only while this primary has yet to read it, and answers even if that fails.
    fn get(self, host: &mut Host, is_served: bool) -> Result<Rest> {
        let (ctx, key) = (self.ctx, self.words[1]);
        let (engine, mut driver, name) = host.at_key(ctx, key);
        let is_early =
            is_served && !self.was_held && engine.is_reading_table(&mut driver) && !ctx.is_paused();
        if is_early
            && engine
                .views(&mut driver)
                .must_look_up(&name, Interest::Position)
        {
            // The server would tell a client's cache of a change before the held reply, and never after it.
            let can_hold = ctx.can_block() && !ctx.is_tracking() && !ctx.imports(key);
            if calls::call(
                host,
                ctx,
                key,
                Operation::Read,
                can_hold.then_some(Delivery::By(resume)),
            )
            .is_none()
            {
                return Ok(Rest::Nothing);
            }
        }
        match self.with_counters(host, |it| it.get(&name, self.is_atomic()))? {
            (Holding::Number(number), false) => ctx.reply_bulk(number.to_string().as_bytes()),
            _ => return Ok(Rest::Forward),
        }
        Ok(Rest::Nothing)
    }

    /// IDGEN.INCR and IDGEN.INCRBY on a key that is not served are NEXT and SEGMENT of a plain sequence.
    fn count_other_key(self, host: &mut Host, ids: u64) -> Result<()> {
        let (ctx, key) = (self.ctx, self.words[1]);
        if ids > 0 {
            return calls::issue(host, ctx, key, &Request::counter(ids), NUMBER);
        }
        let (engine, mut driver, name) = host.at_key(ctx, key);
        let (holding, _) = engine.counters(&mut driver).read(&name)?;
        ctx.reply_integer(holding.number().ok_or_else(not_an_integer)?);
        Ok(())
    }

    fn with_counters<R>(self, host: &mut Host, work: impl FnOnce(&mut Counters) -> R) -> R {
        let (engine, mut driver) = host.in_context(self.ctx);
        driver.key = (!self.was_held).then_some(self.words[1]);
        work(&mut engine.counters(&mut driver))
    }

    /// `None` if `work` has failed, and the client has been told.
    fn refusing<R>(self, work: impl FnOnce(&mut Host) -> Result<R>) -> Option<R> {
        let attempt = |host: &mut Host| match work(host) {
            // Clients repeat a whole script or pipeline on TRYAGAIN, and do not on MISCONF.
            Err(error) if self.is_renamed && error.cause.code() == "TRYAGAIN" => {
                let name = Name::new(self.ctx.db(), self.words[1].bytes());
                if !self.is_set() {
                    self.with_counters(host, |it| it.note_refused(&name));
                }
                replies::refuse(host, self.ctx, "MISCONF", &error);
                Ok(None)
            }
            result => result.map(Some),
        };
        run_command(self.ctx, attempt).flatten()
    }

    /// Whether the user's rules deny the server's own command on `key`.
    fn is_denied(self, key: Arg, is_final: bool) -> bool {
        let own = [&[self.verb.own_name.as_arg(), key], &self.words[2..]].concat();
        self.ctx.is_denied(&own, is_final)
    }

    fn is_set(self) -> bool {
        matches!(
            self.verb.kind,
            Kind::Set | Kind::SetNx | Kind::SetEx(_) | Kind::GetSet
        )
    }

    fn is_atomic(self) -> bool {
        self.ctx.is_multi() || self.ctx.is_script()
    }

    /// A primary's stream passes through the filter too, on a writable replica and while slots are imported.
    #[inline(always)]
    fn is_history(self, host: &Host) -> bool {
        host.may_get_history() && self.ctx.is_from_primary()
    }
}
