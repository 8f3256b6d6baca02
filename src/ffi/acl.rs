//! What the server's users may run.

use std::slice;

use redis_module::raw::{self, RedisModuleCallReply};

use super::{Ctx, with_args};

impl Ctx<'_> {
    /// `None` if the server does not say.
    pub fn user_names(self) -> Option<Vec<Vec<u8>>> {
        let reply = with_args([b"USERS"], |args| self.call(c"v", c"ACL", args));
        // SAFETY: the reply is valid or null, and so are its elements while it lives.
        unsafe {
            let is_list =
                api!(RedisModule_CallReplyType)(reply.0) as isize == raw::REDISMODULE_REPLY_ARRAY;
            let name = |index| text(api!(RedisModule_CallReplyArrayElement)(reply.0, index));
            is_list.then(|| {
                (0..api!(RedisModule_CallReplyLength)(reply.0))
                    .map(name)
                    .collect()
            })?
        }
    }

    /// Whether the user may run a command of a key and a value, on some key. `None` if the server does not say.
    pub fn may_run(self, user: &[u8], command: &[u8]) -> Option<bool> {
        let words = [b"DRYRUN", user, command, b"key", b"1"];
        let reply = with_args(words, |args| self.call(c"v", c"ACL", args));
        // SAFETY: the reply is valid or null.
        let verdict = unsafe { text(reply.0) }?;
        // The server checks the command first, and refuses a key in other words.
        Some(!String::from_utf8_lossy(&verdict).contains("permissions to run the"))
    }
}

/// # Safety
/// `reply` must be valid or null.
unsafe fn text(reply: *mut RedisModuleCallReply) -> Option<Vec<u8>> {
    let mut length = 0;
    // SAFETY: the caller's promise, and a string's bytes live as long as its reply.
    unsafe {
        (api!(RedisModule_CallReplyType)(reply) as isize == raw::REDISMODULE_REPLY_STRING).then(
            || {
                let start = api!(RedisModule_CallReplyStringPtr)(reply, &mut length);
                slice::from_raw_parts(start.cast(), length).to_vec()
            },
        )
    }
}
