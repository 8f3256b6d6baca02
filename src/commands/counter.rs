//! IDGEN.INCR, IDGEN.INCRBY, IDGEN.GET and IDGEN.SET, which the filter puts in place of the server's own.
//!
//! Each has two halves. The first may have to wait for the ledger. The second may run the server's own
//! command, and does so while the host is free, since that causes callbacks.

use crate::engine::{Answer, Operation, Request, not_an_integer};
use crate::ffi::{Arg, Argument, Command, Ctx, KeyUse, NewName, Spec, parse_integer};
use crate::host::replies::{self, Delivery, Shape, Style};
use crate::host::served::{self, GET, INCR, INCRBY, OWN_INCR, OWN_INCRBY, SET};
use crate::host::{Host, calls, run_command, with_host};
use crate::id::error::{Cause, Error, Result, invalid, require};

const NUMBER: Style = Style {
    shape: Shape::Last,
    is_integer: true,
};

/// What the first half of a command has found.
enum Next {
    Replied,
    /// It has replied, and is to be replicated under this name.
    Verbatim(&'static NewName),
    Call(Operation),
    SecondHalf,
}

pub struct Incr;

impl Command for Incr {
    const SPEC: Spec = Spec {
        name: c"idgen.incr",
        summary: c"Returns the next number of a plain sequence, as INCR does. Adopts a string that holds an integer.",
        since: c"1.1.0",
        complexity: c"O(1)",
        arity: 2,
        flags: c"write deny-oom fast",
        acl_categories: c"write string fast",
        key: KeyUse::Write,
        arguments: &[Argument::KEY],
    };

    #[inline]
    fn run(ctx: Ctx, words: &[Arg]) -> Option<&'static NewName> {
        run_halves(
            ctx,
            words,
            |host| begin_increase(host, ctx, words, 1),
            finish_increase,
        )
    }
}

pub struct IncrBy;

impl Command for IncrBy {
    const SPEC: Spec = Spec {
        name: c"idgen.incrby",
        summary:
            c"Returns the last of some consecutive numbers of a plain sequence, as INCRBY does.",
        arity: 3,
        arguments: &[Argument::KEY, Argument::integer(c"increment")],
        ..Incr::SPEC
    };

    fn run(ctx: Ctx, words: &[Arg]) -> Option<&'static NewName> {
        let begin = |host: &mut Host| {
            let increase = parse_integer(words[2].bytes()).or_else(|| parse_leniently(words));
            begin_increase(host, ctx, words, increase.ok_or_else(not_an_integer)?)
        };
        run_halves(ctx, words, begin, finish_increase)
    }
}

/// The module's own command has always taken `+5` and `007`.
fn parse_leniently(words: &[Arg]) -> Option<i64> {
    let text = str::from_utf8(words[2].bytes()).ok();
    text.filter(|_| !is_renamed(words))?.parse().ok()
}

#[inline(always)]
fn begin_increase(host: &mut Host, ctx: Ctx, words: &[Arg], increase: i64) -> Result<Next> {
    let (key, request) = (words[1], Request::counter(increase.unsigned_abs()));
    if is_history(host, ctx) {
        return Ok(Next::SecondHalf);
    }
    let is_verbatim = is_renamed(words) && host.has_incr;
    if increase > 0
        && (is_verbatim || host.is_served(key.bytes()))
        && served::count_at_once(host, ctx, key, &request, NUMBER, is_verbatim)
    {
        let own_name = if words.len() == 2 {
            &OWN_INCR
        } else {
            &OWN_INCRBY
        };
        return Ok(if is_verbatim {
            Next::Verbatim(own_name)
        } else {
            Next::Replied
        });
    }
    let is_served = host.is_served(key.bytes());
    require!(
        increase >= 0 || is_renamed(words),
        "idgen serves this key, so it never goes down: the increment must not be negative"
    );
    if !(is_served || is_renamed(words)) && increase > 0 {
        return calls::issue(host, ctx, key, &request, NUMBER).map(|()| Next::Replied);
    }
    begin_slowly(host, ctx, words, increase, is_served)
}

#[cold]
fn begin_slowly(
    host: &mut Host,
    ctx: Ctx,
    words: &[Arg],
    increase: i64,
    is_served: bool,
) -> Result<Next> {
    // The setting may have changed since the command was queued in MULTI.
    if !is_served && is_renamed(words) {
        return Ok(Next::SecondHalf);
    }
    let (engine, mut driver, name) = host.at_key(ctx, words[1]);
    let counter = engine.counters(&mut driver).read(&name, false)?;
    let number = counter.number();
    if !is_served {
        ctx.reply_integer(number.ok_or_else(not_an_integer)?);
        return Ok(Next::Replied);
    }
    engine.check_is_primary()?;
    Ok(
        match (number.map(|it| it.checked_add(increase)), increase) {
            (Some(None), _) if is_renamed(words) => {
                return Err(invalid!("increment or decrement would overflow"));
            }
            (Some(Some(sum)), 0) if sum < i64::MAX => Next::Call(Operation::Adopt),
            // No ID comes of these.
            (_, ..=0) => Next::SecondHalf,
            (Some(Some(..=0)), _) if !counter.has_floor => Next::SecondHalf,
            _ => Next::Call(Operation::Issue(Request::counter(increase.unsigned_abs()))),
        },
    )
}

fn finish_increase(ctx: Ctx, words: &[Arg], answer: Result<Answer>) {
    let prepare = |host: &mut Host| {
        if let ids @ Answer::Ids(_) = answer? {
            replies::send(host, ctx, &ids, NUMBER);
            return Ok(None);
        }
        let is_history = is_history(host, ctx);
        if !is_history {
            check_may_write(ctx)?;
            note_written(host, ctx, words[1]);
        }
        Ok(Some(is_history))
    };
    if let Some(Some(is_history)) = with_refusal(ctx, words, prepare) {
        ctx.forward(
            if words.len() == 2 { c"INCR" } else { c"INCRBY" },
            &words[1..],
        );
        if !is_history {
            with_host(ctx.lock(), |host| note_written(host, ctx, words[1]));
        }
    }
}

pub struct Get;

impl Command for Get {
    const SPEC: Spec = Spec {
        name: c"idgen.get",
        summary: c"Returns the number that a plain sequence continues after. For any other key it is GET.",
        flags: c"readonly fast",
        acl_categories: c"read string fast",
        key: KeyUse::Read,
        ..Incr::SPEC
    };

    fn run(ctx: Ctx, words: &[Arg]) -> Option<&'static NewName> {
        let begin = |host: &mut Host| {
            let is_served = host.is_served(words[1].bytes());
            let (engine, mut driver, name) = host.at_key(ctx, words[1]);
            if is_served && !engine.counters(&mut driver).is_sure_of(&name) {
                return Ok(Next::Call(Operation::Read));
            }
            Ok(Next::SecondHalf)
        };
        run_halves(ctx, words, begin, finish_get)
    }
}

fn finish_get(ctx: Ctx, words: &[Arg], answer: Result<Answer>) {
    let read = |host: &mut Host| {
        let (engine, mut driver, name) = host.at_key(ctx, words[1]);
        answer.and_then(|_| {
            engine
                .counters(&mut driver)
                .read(&name, ctx.is_multi() || ctx.is_script())
        })
    };
    match with_refusal(ctx, words, read).map(|counter| counter.protected) {
        Some(Some(number)) => ctx.reply_bulk(itoa::Buffer::new().format(number).as_bytes()),
        Some(None) => ctx.forward(c"GET", &words[1..]),
        None => {}
    }
}

pub struct Set;

impl Command for Set {
    const SPEC: Spec = Spec {
        name: c"idgen.set",
        summary: c"Runs SET, once the ledger covers the number if that raises a served counter.",
        since: c"1.2.0",
        arity: -3,
        flags: c"write deny-oom",
        acl_categories: c"write string slow",
        key: KeyUse::Overwrite,
        arguments: &[
            Argument::KEY,
            Argument::string(c"value"),
            Argument::string(c"options").optional(),
        ],
        ..Incr::SPEC
    };

    fn run(ctx: Ctx, words: &[Arg]) -> Option<&'static NewName> {
        run_halves(ctx, words, |host| begin_set(host, ctx, words), finish_set)
    }
}

fn begin_set(host: &mut Host, ctx: Ctx, words: &[Arg]) -> Result<Next> {
    let key = words[1];
    if is_history(host, ctx) || host.engine.is_replica() || !host.is_served(key.bytes()) {
        return Ok(Next::SecondHalf);
    }
    if served::was_just_refused(ctx.lock(), key.bytes()) {
        return Err(Cause::Ledger.error(
            "not confirmed: INCR or GET of this counter has just been refused, and a SET in its place could repeat a \
             number; retry the INCR",
        ));
    }
    Ok(match parse_integer(words[2].bytes()) {
        Some(number @ 1..) if !(is_only_if_missing(words) && ctx.open(key).exists()) => {
            Next::Call(Operation::Cover(number))
        }
        _ => Next::SecondHalf,
    })
}

fn is_only_if_missing(words: &[Arg]) -> bool {
    (words[3..].iter()).any(|option| option.bytes().eq_ignore_ascii_case(b"NX"))
}

fn finish_set(ctx: Ctx, words: &[Arg], answer: Result<Answer>) {
    let prepare = |host: &mut Host| {
        if is_history(host, ctx) {
            return Ok(true);
        }
        answer?;
        if let Some(number) = parse_integer(words[2].bytes())
            && ctx.is_multi()
            && host.is_served(words[1].bytes())
            && !is_only_if_missing(words)
        {
            let (engine, mut driver, name) = host.at_key(ctx, words[1]);
            engine
                .counters(&mut driver)
                .check_is_not_replayed(&name, number)?;
        }
        check_may_write(ctx).map(|()| false)
    };
    let Some(is_history) = with_refusal(ctx, words, prepare) else {
        return;
    };
    if is_history {
        return ctx.forward(c"SET", &words[1..]);
    }
    ctx.forward_if_allowed(c"SET", &words[1..]);
    with_host(ctx.lock(), |host| note_written(host, ctx, words[1]));
}

#[inline(always)]
fn run_halves(
    ctx: Ctx,
    words: &[Arg],
    begin: impl FnOnce(&mut Host) -> Result<Next>,
    finish: fn(Ctx, &[Arg], Result<Answer>),
) -> Option<&'static NewName> {
    let (mut verbatim, mut answer) = (None, None);
    run_command(ctx, |host| {
        match begin(host) {
            Ok(Next::Replied) => {}
            Ok(Next::Verbatim(name)) => verbatim = Some(name),
            Ok(Next::Call(operation)) => {
                answer = calls::call(host, ctx, words[1], operation, Delivery::By(finish))
            }
            Ok(Next::SecondHalf) => answer = Some(Ok(Answer::Ok)),
            Err(error) => answer = Some(Err(error)),
        }
        Ok(())
    });
    if let Some(answer) = answer {
        finish(ctx, words, answer);
    }
    verbatim
}

/// `None` if `work` has failed, and the client has been told.
fn with_refusal<R>(
    ctx: Ctx,
    words: &[Arg],
    work: impl FnOnce(&mut Host) -> Result<R>,
) -> Option<R> {
    let attempt = |host: &mut Host| {
        Ok(work(host)
            .map_err(|error| refuse(host, ctx, words, &error))
            .ok())
    };
    run_command(ctx, attempt).flatten()
}

/// Clients repeat a whole script or pipeline on TRYAGAIN, and do not on MISCONF.
fn refuse(host: &mut Host, ctx: Ctx, words: &[Arg], error: &Error) {
    let mut code = error.cause.code();
    if code == "TRYAGAIN" && is_renamed(words) {
        code = "MISCONF";
        if !SET.was_given(words[0]) {
            served::note_refused(ctx.lock(), words[1].bytes(), host.engine.settings().timeout);
        }
    }
    replies::refuse(host, ctx, code, error);
}

fn is_renamed(words: &[Arg]) -> bool {
    [&INCR, &INCRBY, &GET, &SET]
        .iter()
        .any(|name| name.was_given(words[0]))
}

/// A primary's stream passes through the filter too, on a writable replica and while slots are imported.
#[inline]
fn is_history(host: &Host, ctx: Ctx) -> bool {
    host.may_get_history() && ctx.is_from_primary()
}

/// A failover may have paused writes while the client was held.
fn check_may_write(ctx: Ctx) -> Result<()> {
    if ctx.is_paused() {
        Err(Cause::Replicas.error("not confirmed: writes have been paused meanwhile; retry"))
    } else {
        Ok(())
    }
}

fn note_written(host: &mut Host, ctx: Ctx, key: Arg) {
    let (engine, mut driver, name) = host.at_key(ctx, key);
    engine.counters(&mut driver).note_written(&name);
}
