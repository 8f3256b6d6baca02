//! Served keys inside a server: which commands reach idgen, and how a string is raised.

mod filter;
mod refusals;

pub use filter::{GET, INCR, INCRBY, SET, apply, note_refused, note_role, was_just_refused};

use super::Host;
use super::replies::{self, Style};
use crate::engine::Request;
use crate::ffi::{self, Arg, Ctx, NewName};

pub static OWN_INCR: NewName = NewName::of(c"INCR");
pub static OWN_INCRBY: NewName = NewName::of(c"INCRBY");

/// The fast path, for a string that stands where its generator does. `is_verbatim` if the command itself
/// will be replicated.
#[inline(always)]
pub fn count_at_once(
    host: &mut Host,
    ctx: Ctx,
    key: Arg,
    request: &Request,
    style: Style,
    is_verbatim: bool,
) -> bool {
    let Some(open) = ctx.open_integer(key) else {
        return false;
    };
    let held = open.value;
    let (name, now_ms) = ((ctx.db(), key.bytes()), host.command_clock.now_ms());
    host.engine.fast_path().count(
        name,
        held,
        request,
        now_ms,
        #[inline(always)]
        |definition, issued| {
            let last = held + request.ids as i64;
            let is_written = open.set(last);
            ctx.notify_increase(key);
            let is_raised =
                is_written && (is_verbatim || replicate_number(ctx, key, Some(held), last));
            assert!(is_raised, "an open string takes a number");
            replies::send_ids(ctx, definition, issued, style, &mut host.scratch);
        },
    )
}

/// See [`crate::engine::driver::Driver::raise_string`].
pub fn raise_string(ctx: Ctx, key: Arg, from: Option<i64>, to: i64) -> bool {
    let is_written = match from {
        Some(_) => {
            let is_written = ctx.open(key).write_string(to.to_string().as_bytes());
            ctx.notify_increase(key);
            is_written
        }
        None => ctx.open(key).set_string(to.to_string().as_bytes()),
    };
    is_written && replicate_number(ctx, key, from, to)
}

/// As INCRBY, so that a replica sends the same event as it would without idgen. As SET where the key held no
/// number, or `rename-command` has taken INCRBY away.
fn replicate_number(ctx: Ctx, key: Arg, from: Option<i64>, to: i64) -> bool {
    let increase = |by: i64| {
        ffi::with_arg(by.to_string().as_bytes(), |by| {
            ctx.replicate(c"INCRBY", &[key, by])
        })
    };
    let set = |&[value, ttl]: &[Arg; 2]| ctx.replicate(c"SET", &[key, value, ttl]);
    from.and_then(|from| to.checked_sub(from))
        .is_some_and(increase)
        || ffi::with_args([to.to_string().as_bytes(), b"KEEPTTL"], set)
}
