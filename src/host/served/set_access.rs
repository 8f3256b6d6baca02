//! ACLs check a command under its new name. So SET becomes IDGEN.SET only while that shuts nobody out.
//! Otherwise idgen learns of a SET from its keyspace event.

use super::SET;
use crate::ffi::{self, Ctx};
use crate::host::events::Handler;
use crate::id::error::quoted;

/// Above this, asking about each user would stall the server.
const MAX_USERS: usize = 500;

#[derive(Default)]
pub struct SetAccess {
    /// Whether the users may have changed since they were checked.
    pub needs_check: bool,
    pub is_limited: bool,
    is_subscribed: bool,
}

impl SetAccess {
    pub fn check(&mut self, ctx: Ctx) {
        let obstacle = obstacle(ctx);
        if let Some(obstacle) = obstacle.as_ref().filter(|_| !self.is_limited) {
            ffi::warn(&format!(
                "{obstacle}, so a SET that raises a served counter makes the server wait for the ledger, and is not \
                 refused if that fails: give +idgen.set to every user who has SET"
            ));
        }
        (self.needs_check, self.is_limited) = (false, obstacle.is_some());
        if self.is_limited && !std::mem::replace(&mut self.is_subscribed, true) {
            ctx.subscribe_to_set::<Handler>();
        }
    }
}

fn obstacle(ctx: Ctx) -> Option<String> {
    let Some(users) = ctx.user_names().filter(|users| users.len() <= MAX_USERS) else {
        return Some(format!("ACL USERS fails, or lists over {MAX_USERS} users"));
    };
    let is_shut_out = |user: &&Vec<u8>| {
        ctx.may_run(user, SET.text.to_bytes()) != Some(true)
            && ctx.may_run(user, b"SET") != Some(false)
    };
    let user = users.iter().find(is_shut_out)?;
    Some(format!(
        "the user {} may run SET but not IDGEN.SET",
        quoted(user)
    ))
}
