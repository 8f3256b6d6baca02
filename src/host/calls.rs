//! A command's way into the engine, and its reply.

use super::persistence::Generators;
use super::replies::{self, Delivery, Style};
use super::{Host, ServerDriver, counters};
use crate::engine::{Answer, Call, Engine, Operation, Request};
use crate::ffi::{Arg, Ctx, Value};
use crate::id::error::Result;
use crate::stored::name::Name;

#[inline(always)]
pub fn issue(host: &mut Host, ctx: Ctx, key: Arg, request: &Request, style: Style) -> Result<()> {
    if issue_at_once(host, ctx, key, request, 0, style) {
        return Ok(());
    }
    issue_otherwise(host, ctx, key, Operation::Issue(*request), style)
}

/// The fast path has no write, replication, system call or lock. `words` is the hash of those after AS, or 0.
#[inline(always)]
pub fn issue_at_once(
    host: &mut Host,
    ctx: Ctx,
    key: Arg,
    request: &Request,
    words: u64,
    style: Style,
) -> bool {
    let now_ms = host.command_clock.now_ms();
    let scratch = &mut host.scratch;
    host.engine.fast_path().issue(
        (ctx.db(), key.bytes()),
        request,
        now_ms,
        words,
        || match ctx.open(key).value::<Generators>() {
            Value::Ours(value) => Some(value),
            _ => None,
        },
        #[inline(always)]
        |definition, issued| replies::send_ids(ctx, definition, issued, style, scratch),
    )
}

#[cold]
#[inline(never)]
pub fn issue_otherwise(
    host: &mut Host,
    ctx: Ctx,
    key: Arg,
    operation: Operation,
    style: Style,
) -> Result<()> {
    if let Operation::Issue(request) = &operation
        && host.is_listed(key.bytes())
        && counters::count_at_once(host, ctx, key, request, style, false)
    {
        return Ok(());
    }
    reply_to(host, ctx, key, operation, style)
}

/// Any other writing command. It replies once it is confirmed.
pub fn manage(host: &mut Host, ctx: Ctx, key: Arg, operation: Operation) -> Result<()> {
    reply_to(host, ctx, key, operation, Style::default())
}

fn reply_to(host: &mut Host, ctx: Ctx, key: Arg, operation: Operation, style: Style) -> Result<()> {
    // The server would not let a held command write a string into a slot that it imports.
    let can_block = ctx.can_block() && !(host.is_listed(key.bytes()) && ctx.imports(key));
    let delivery = can_block.then_some(Delivery::Plain(style));
    if let Some(answer) = call(host, ctx, key, operation, delivery) {
        replies::send(host, ctx, &answer?, style);
    }
    Ok(())
}

/// `None` if the client is held, and gets its answer by `delivery`. Without one, the server itself waits.
pub fn call(
    host: &mut Host,
    ctx: Ctx,
    key: Arg,
    operation: Operation,
    delivery: Option<Delivery>,
) -> Option<Result<Answer>> {
    let (engine, mut driver, name) = host.at_key(ctx, key);
    driver.delivery = delivery.unwrap_or(driver.delivery);
    let can_block = delivery.is_some();
    engine.call(
        Call {
            name,
            operation,
            can_block,
        },
        &mut driver,
    )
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
