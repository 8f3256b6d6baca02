//! Sees the `PSYNC id offset FAILOVER` by which a FAILOVER promotes this replica. The role event comes inside that
//! command, and does not say what has caused it.

use crate::engine::FailoverRequest;
use crate::ffi::{Ctx, Filter, Filtered, Lock, Locked, NewName, Registration};
use crate::host::state::log_unavailable;

/// Set only while the present command is such a request.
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

/// Every command of the server pays for the watching.
pub fn watch(ctx: Ctx, is_on: bool) {
    ctx.set_filter::<Watcher>(is_on);
    take_request(ctx.lock());
}

pub fn take_request(lock: Lock) -> Option<FailoverRequest> {
    replace(lock, None)
}
