//! The replies of the writing commands, which may have to wait before they are sent.

use super::{Host, run_command};
use crate::engine::{Answer, Issued};
use crate::ffi::{Arg, BlockedReply, Ctx};
use crate::id::definition::Definition;
use crate::id::error::{Error, Result};

/// Which of a call's IDs its reply shows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ReplyShape {
    #[default]
    Last,
    Each,
    FirstAndLast,
}

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub shape: ReplyShape,
    pub is_integer: bool,
}

/// How an answer that was held becomes a reply.
#[derive(Clone, Copy)]
pub enum Delivery {
    Plain(Style),
    /// The rest of the command runs then, with its words.
    By(fn(Ctx, &[Arg], Result<Answer>)),
}

pub struct BlockedAnswer {
    pub answer: Result<Answer>,
    pub delivery: Delivery,
}

impl BlockedReply for BlockedAnswer {
    fn send(&self, ctx: Ctx, words: &[Arg]) {
        let answer = self.answer.clone();
        match self.delivery {
            Delivery::Plain(style) => {
                _ = run_command(ctx, |host| answer.map(|it| send(host, ctx, &it, style)))
            }
            Delivery::By(finish) => finish(ctx, words, answer),
        }
    }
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

#[cold]
pub fn refuse(host: &mut Host, ctx: Ctx, code: &str, error: &Error) {
    host.refusals[error.cause as usize] += 1;
    send_error(ctx, code, error);
}

pub fn send_error(ctx: Ctx, code: &str, error: &Error) {
    ctx.reply_error(&format!("{code} {error}"));
}
