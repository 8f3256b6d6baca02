//! Tells a promotion by FAILOVER from any other promotion.
//!
//! The server's role event does not say what has caused it. But FAILOVER promotes its target with the command `PSYNC id
//! offset FAILOVER`, and the role event comes from inside that command. So a command filter notes that PSYNC, and the
//! handler of the event takes the note.

use crate::engine::{Engine, FailoverRequest};
use crate::ffi::{Ctx, Filter, Filtered, Lock, Locked, NewName, Registration};
use crate::host::state::log_unavailable;

/// Set only while the present command is such a PSYNC. Any other command clears it.
static REQUEST: Locked<FailoverRequest> = Locked::closed();

struct Watcher;

impl Filter for Watcher {
    fn registration() -> &'static Registration {
        static REGISTRATION: Registration = Registration::none();
        &REGISTRATION
    }

    fn new_name(command: Filtered) -> Option<&'static NewName> {
        replace(command.lock(), request_in(command));
        None
    }
}

fn request_in(command: Filtered) -> Option<FailoverRequest> {
    let text = |index| str::from_utf8(command.word(index)?).ok();
    if !(text(0)?.eq_ignore_ascii_case("psync") && text(3)?.eq_ignore_ascii_case("failover")) {
        return None;
    }
    Some(FailoverRequest {
        replication_id: text(1)?.into(),
        offset: text(2)?.parse().ok()?,
    })
}

fn replace(lock: Lock, request: Option<FailoverRequest>) -> Option<FailoverRequest> {
    REQUEST
        .replace(lock, request)
        .map_err(log_unavailable)
        .ok()?
}

/// Turns the filter on or off. A filter slows down every command of the server, so this one is on only while a
/// hand-over is possible.
pub fn update_filter(ctx: Ctx, engine: &Engine) {
    if engine.authority().awaits_hand_over() {
        ctx.add_filter::<Watcher>();
    } else {
        ctx.remove_filter::<Watcher>();
    }
    take_request(ctx.lock());
}

pub fn take_request(lock: Lock) -> Option<FailoverRequest> {
    replace(lock, None)
}
