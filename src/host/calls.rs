//! A command's way into the engine, and its reply.

use super::persistence::Generators;
use super::replies::{self, Style};
use super::{Host, ServerDriver};
use crate::engine::{Call, Engine, Operation, Request};
use crate::ffi::{Arg, Ctx, Value};
use crate::id::error::Result;
use crate::stored::name::Name;

/// The fast path has no write, replication, system call, lock or allocation.
#[inline(always)]
pub fn issue(host: &mut Host, ctx: Ctx, key: Arg, request: &Request, style: Style) -> Result<()> {
    let (now_ms, scratch) = (host.command_clock.now_ms(), &mut host.scratch);
    let is_sent = host.engine.issue_at_once(
        (ctx.db(), key.bytes()),
        request,
        now_ms,
        || match ctx.value::<Generators>(key) {
            Value::Ours(value) => Some(value),
            _ => None,
        },
        #[inline(always)]
        |definition, issued| replies::send_ids(ctx, definition, issued, style, scratch),
    );
    match is_sent {
        true => Ok(()),
        false => call(host, ctx, key, Operation::Issue(*request), style),
    }
}

/// Any other writing command. It replies once it is confirmed.
pub fn manage(host: &mut Host, ctx: Ctx, key: Arg, operation: Operation) -> Result<()> {
    call(host, ctx, key, operation, Style::default())
}

#[cold]
#[inline(never)]
fn call(host: &mut Host, ctx: Ctx, key: Arg, operation: Operation, style: Style) -> Result<()> {
    let (engine, mut driver, name) = host.at_key(ctx, key);
    driver.style = style;
    let call = Call {
        name,
        operation,
        can_hold: ctx.can_block(),
    };
    if let Some(answer) = engine.call(call, &mut driver) {
        replies::send(host, ctx, &answer?, style);
    }
    Ok(())
}

impl Host {
    /// For an input about the present command's key.
    pub fn at_key<'host, 'call>(
        &'host mut self,
        ctx: Ctx<'call>,
        key: Arg<'call>,
    ) -> (&'host mut Engine, ServerDriver<'host, 'call>, Name) {
        let (engine, mut driver) = self.in_context(ctx);
        driver.key = Some(key);
        (engine, driver, Name::new(ctx.db(), key.bytes()))
    }
}
