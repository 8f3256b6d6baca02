//! Turns the engine's answers and errors into replies.

use crate::engine::{Answer, Issued};
use crate::ffi::Ctx;
use crate::host::state::{HOST, Host, with_host};
use crate::host::style::{ReplyShape, Style};
use crate::id::definition::Definition;
use crate::id::error::{Cause, Error, Result};

/// Lends the host to `command`, which has to reply, block its client, or return an error. An error or a panic becomes
/// an error reply here, and then the result is `None`.
#[inline(always)]
pub fn run_command<R>(ctx: Ctx, command: impl FnOnce(&mut Host) -> Result<R>) -> Option<R> {
    let ran = with_host(ctx.lock(), |host| {
        command(host)
            .map_err(|error| refuse(host, ctx, error.cause.code(), &error))
            .ok()
    });
    if ran.is_none() {
        let error = Cause::Internal
            .error("idgen failed with an internal error, or was called from within itself. See the server's log");
        let code = error.cause.code();
        let refuse = |host: &mut Host| refuse(host, ctx, code, &error);
        if HOST.with(ctx.lock(), refuse).is_err() {
            send_error(ctx, code, &error);
        }
    }
    ran.flatten()
}

/// Replies to a client that was blocked.
pub fn send_after_wait(ctx: Ctx, answer: Result<Answer>, style: Style) {
    run_command(ctx, |host| answer.map(|it| send(host, ctx, &it, style)));
}

pub fn send(host: &mut Host, ctx: Ctx, answer: &Answer, style: Style) {
    match answer {
        Answer::Ok => ctx.reply_ok(),
        Answer::Integer(value) => ctx.reply_integer(*value),
        Answer::Ids(ids) => {
            host.engine.note_sent(ids);
            send_ids(ctx, &ids.definition, &ids.issued, style, &mut host.scratch);
        }
    }
}

#[inline(always)]
pub fn send_ids(
    ctx: Ctx,
    definition: &Definition,
    issued: &Issued,
    style: Style,
    scratch: &mut Vec<u8>,
) {
    let (first, length, stride) = match style.shape {
        ReplyShape::Last => (issued.ids - 1, 1, 0),
        ReplyShape::Each => (0, issued.ids, 1),
        ReplyShape::FirstAndLast => (0, 2, issued.ids - 1),
    };
    if style.shape != ReplyShape::Last {
        ctx.reply_array(length as usize);
    } else if style.is_integer {
        return ctx.reply_integer(issued.number(definition, first) as i64);
    }
    let indexes = (0..length).map(|item| first + item * stride);
    if style.is_integer {
        indexes.for_each(|index| ctx.reply_integer(issued.number(definition, index) as i64))
    } else {
        issued.render(definition, indexes, scratch, |id| ctx.reply_bulk(id))
    }
}

/// Replies with an error whose first word is `code`, and counts the refusal for INFO.
#[cold]
pub fn refuse(host: &mut Host, ctx: Ctx, code: &str, error: &Error) {
    host.refusals[error.cause as usize] += 1;
    send_error(ctx, code, error);
}

fn send_error(ctx: Ctx, code: &str, error: &Error) {
    ctx.reply_error(&format!("{code} {error}"));
}
