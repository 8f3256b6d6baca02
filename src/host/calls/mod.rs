//! A command's way into the engine, and its reply.
//!
//! A command first tries the fast path, which takes IDs from the reserve. If that cannot answer, the command becomes a
//! [`Call`] of the engine, which may have to wait for the ledger.
//!
//! This folder may call `state`, `driver` and `style`.

pub mod replies;

pub use replies::run_command;

use super::driver::Generators;
use super::driver::strings::replicate_number;
use super::driver::waiting::{Delivery, Wait};
use super::state::Host;
use super::style::Style;
use crate::engine::ports::driver::Driver;
use crate::engine::{Answer, Call, DefinitionHash, Engine, Operation, Request};
use crate::ffi::{Arg, Ctx, Value};
use crate::id::error::Result;

/// In place of the hash of the words after AS, for a command that has no AS.
const NO_DEFINITION: Option<DefinitionHash> = None;

/// How the increment of a protected counter reaches the replicas and the AOF.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplicateAs {
    /// The caller replicates the client's own INCR or INCRBY, which is faster than to build a command.
    ClientCommand,
    /// [`count_at_once`] builds an INCRBY or a SET.
    NewCommand,
}

#[inline(always)]
pub fn issue(host: &mut Host, ctx: Ctx, key: Arg, request: &Request, style: Style) -> Result<()> {
    if issue_at_once(host, ctx, key, request, NO_DEFINITION, style) {
        return Ok(());
    }
    issue_by_slow_path(host, ctx, key, Operation::Issue(*request), style)
}

/// The fast path for a key that holds a generator. It does no ledger write, replication, system call or locking.
/// Returns whether it has replied. `definition_hash` is the hash of the words after AS.
#[inline(always)]
pub fn issue_at_once(
    host: &mut Host,
    ctx: Ctx,
    key: Arg,
    request: &Request,
    definition_hash: Option<DefinitionHash>,
    style: Style,
) -> bool {
    let now_ms = host.command_clock.now_ms();
    let scratch = &mut host.scratch;
    host.engine.fast_path().issue(
        (ctx.db(), key.bytes()),
        request,
        now_ms,
        definition_hash,
        || match ctx.open(key).value::<Generators>() {
            Value::Ours(value) => Some(value),
            _ => None,
        },
        #[inline(always)]
        |definition, issued| replies::send_ids(ctx, definition, issued, style, scratch),
    )
}

/// The fast path for a protected counter, whose key is a string. It works only if the string holds the generator's last
/// number. Returns whether it has replied.
#[inline(always)]
pub fn count_at_once(
    host: &mut Host,
    ctx: Ctx,
    key: Arg,
    request: &Request,
    style: Style,
    replicate_as: ReplicateAs,
) -> bool {
    let Some(open) = ctx.open_integer(key) else {
        return false;
    };
    let current = open.value;
    let name = (ctx.db(), key.bytes());
    let now_ms = host.command_clock.now_ms();
    host.engine.fast_path().issue_for_listed_key(
        name,
        current,
        request,
        now_ms,
        #[inline(always)]
        |definition, issued| {
            let last = current + request.ids as i64;
            let is_written = open.set(last);
            ctx.notify_increase(key);
            let is_raised = is_written
                && (replicate_as == ReplicateAs::ClientCommand
                    || replicate_number(ctx, key, Some(current), last));
            assert!(is_raised, "an open string takes a number");
            replies::send_ids(ctx, definition, issued, style, &mut host.scratch);
        },
    )
}

/// For a command that [`issue_at_once`] could not answer. IDGEN.NEXT on a protected counter always comes here, because
/// its key holds a string, and then tries the counters' fast path.
#[cold]
#[inline(never)]
pub fn issue_by_slow_path(
    host: &mut Host,
    ctx: Ctx,
    key: Arg,
    operation: Operation,
    style: Style,
) -> Result<()> {
    if let Operation::Issue(request) = &operation
        && host.is_listed(key.bytes())
        && count_at_once(host, ctx, key, request, style, ReplicateAs::NewCommand)
    {
        return Ok(());
    }
    reply_to(host, ctx, key, operation, style)
}

/// Runs a command that changes one generator, such as IDGEN.CREATE. The reply leaves once the ledger has the change.
pub fn manage(host: &mut Host, ctx: Ctx, key: Arg, operation: Operation) -> Result<()> {
    reply_to(host, ctx, key, operation, Style::default())
}

fn reply_to(host: &mut Host, ctx: Ctx, key: Arg, operation: Operation, style: Style) -> Result<()> {
    // The server would not let a blocked command write a string into a slot that is being imported.
    let wait = match Wait::for_client(ctx, Delivery::Reply(replies::send_after_wait, style)) {
        Wait::Blocked(_) if host.is_listed(key.bytes()) && ctx.imports(key) => Wait::Inline,
        wait => wait,
    };
    if let Some(answer) = call(host, ctx, key, operation, wait) {
        replies::send(host, ctx, &answer?, style);
    }
    Ok(())
}

/// Returns `None` if the client has been blocked. The answer then goes to the [`Delivery`] in `wait`.
pub fn call(
    host: &mut Host,
    ctx: Ctx,
    key: Arg,
    operation: Operation,
    wait: Wait,
) -> Option<Result<Answer>> {
    let (engine, mut driver, name) = host.at_key(ctx, key);
    driver.wait = wait;
    engine.call(
        Call {
            name,
            operation,
            wait_mode: wait.mode(),
        },
        &mut driver,
    )
}

/// Runs a command that changes the whole server, such as IDGEN.RESUME, and replies OK once the ledger has the change.
/// `input` returns `None` if it has blocked the client.
pub fn manage_server(
    host: &mut Host,
    ctx: Ctx,
    input: impl FnOnce(&mut Engine, &mut dyn Driver) -> Option<Result<Answer>>,
) -> Result<()> {
    let (engine, mut driver) = host.in_context(ctx);
    let delivery = Delivery::Reply(replies::send_after_wait, Style::default());
    driver.wait = Wait::for_client(ctx, delivery);
    if let Some(answer) = input(engine, &mut driver) {
        answer?;
        ctx.reply_ok();
    }
    Ok(())
}
