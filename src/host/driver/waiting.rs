//! How a command waits for the ledger, and how its client gets the answer afterwards.

use crate::engine::{Answer, WaitMode};
use crate::ffi::{Arg, BlockedReply, Ctx};
use crate::host::style::Style;
use crate::id::error::Result;

#[derive(Clone, Copy)]
pub enum Wait {
    /// Only this client is blocked, and the server goes on with its other clients.
    Blocked(Delivery),
    /// The whole server waits. A command in a script or a MULTI cannot be blocked, so it waits in this way.
    Inline,
}

impl Wait {
    /// Blocks the client if the server allows that.
    pub fn for_client(ctx: Ctx, delivery: Delivery) -> Self {
        if ctx.can_block() {
            Self::Blocked(delivery)
        } else {
            Self::Inline
        }
    }

    pub fn mode(self) -> WaitMode {
        match self {
            Self::Blocked(_) => WaitMode::BlockClient,
            Self::Inline => WaitMode::Inline,
        }
    }
}

/// Asks for the client to be blocked if the server allows that.
pub fn wait_mode(ctx: Ctx) -> WaitMode {
    if ctx.can_block() {
        WaitMode::BlockClient
    } else {
        WaitMode::Inline
    }
}

/// The function that gets the answer when a client is unblocked.
#[derive(Clone, Copy)]
pub enum Delivery {
    /// The answer is the command's result, and the function only sends it in this style.
    Reply(fn(Ctx, Result<Answer>, Style), Style),
    /// The function runs the rest of the command. It gets the command's name and arguments again.
    Continue(fn(Ctx, &[Arg], Result<Answer>)),
}

pub struct BlockedAnswer {
    pub answer: Result<Answer>,
    pub delivery: Delivery,
}

impl BlockedReply for BlockedAnswer {
    fn send(&self, ctx: Ctx, words: &[Arg]) {
        let answer = self.answer.clone();
        match self.delivery {
            Delivery::Reply(send, style) => send(ctx, answer, style),
            Delivery::Continue(finish) => finish(ctx, words, answer),
        }
    }
}
