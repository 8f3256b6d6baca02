//! Served keys inside a server: which commands reach idgen, and how a string is raised.

mod filter;
mod refusals;
mod set_access;

pub use filter::{
    GET, INCR, INCRBY, SET, apply, end_turn, note_refused, note_role, was_just_refused,
};

use super::Host;
use super::replies::{self, Style};
use crate::engine::{Call, Operation, Request};
use crate::ffi::{self, Arg, Ctx, OpenKey};

/// The fast path, for a string that stands where its generator does.
#[inline(always)]
pub fn count_at_once(host: &mut Host, ctx: Ctx, key: Arg, request: &Request, style: Style) -> bool {
    let open = ctx.open(key);
    let Some(held) = open.integer() else {
        return false;
    };
    let (name, now_ms) = ((ctx.db(), key.bytes()), host.command_clock.now_ms());
    host.engine.count_at_once(
        name,
        held,
        request,
        now_ms,
        #[inline(always)]
        |definition, issued| {
            let is_raised = raise_string(ctx, key, open, Some(held), held + request.ids as i64);
            assert!(is_raised, "an open string takes a number");
            replies::send_ids(ctx, definition, issued, style, &mut host.scratch);
        },
    )
}

/// See [`crate::engine::driver::Driver::raise_string`].
#[inline(always)]
pub fn raise_string(ctx: Ctx, key: Arg, open: OpenKey, from: Option<i64>, to: i64) -> bool {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(to).as_bytes();
    let is_written = match from {
        Some(_) => open.write_string(digits),
        None => open.set_string(digits),
    };
    drop(open);
    if is_written && from.is_some() {
        ctx.notify_increase(key);
    }
    // A replica then sends the same event as it would without idgen.
    let replicate_increase = |increase| match increase {
        1 => ctx.replicate(c"INCR", &[key]),
        _ => ffi::with_arg(itoa::Buffer::new().format(increase).as_bytes(), |it| {
            ctx.replicate(c"INCRBY", &[key, it])
        }),
    };
    // Also where `rename-command` has taken INCR away.
    let replicate_value = || {
        ffi::with_args([digits, b"KEEPTTL"], |&[value, ttl]| {
            ctx.replicate(c"SET", &[key, value, ttl])
        })
    };
    is_written
        && ((from.and_then(|from| to.checked_sub(from))).is_some_and(replicate_increase)
            || replicate_value())
}

/// A SET has run that the filter had to leave alone, so the server itself waits before the reply leaves.
pub(super) fn cover_after_set(host: &mut Host, ctx: Ctx, key: Arg) {
    if host.engine.is_replica() || ctx.is_loading() || !host.engine.is_served(key.bytes()) {
        return;
    }
    let Some(number) = ctx.open(key).integer() else {
        return;
    };
    let (engine, mut driver, name) = host.at_key(ctx, key);
    let call = Call {
        name: name.clone(),
        operation: Operation::Cover(number),
        can_hold: false,
    };
    // SET cannot be refused any more. The next INCR covers the number, or is refused.
    if let Some(Ok(_)) = engine.call(call, &mut driver) {
        engine.note_raised(&name, &mut driver);
    }
}
