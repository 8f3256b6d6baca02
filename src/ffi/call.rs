//! Runs the server's own commands from inside the module.

use std::ffi::CStr;

use redis_module::raw;

use super::{Arg, Ctx, OK, with_args};

/// The reply to a command that the module has run; null if the server would not run it.
pub struct CallReply(*mut raw::RedisModuleCallReply);

impl Drop for CallReply {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the reply is ours to free.
            unsafe { api!(RedisModule_FreeCallReply)(self.0) };
        }
    }
}

/// # Safety
/// `reply` must be valid or null.
unsafe fn collect_strings(reply: *mut raw::RedisModuleCallReply, strings: &mut Vec<Vec<u8>>) {
    let mut length = 0;
    // SAFETY: a reply's bytes and elements live as long as it does.
    unsafe {
        match api!(RedisModule_CallReplyType)(reply) as isize {
            raw::REDISMODULE_REPLY_STRING => {
                let start = api!(RedisModule_CallReplyStringPtr)(reply, &mut length);
                strings.push(std::slice::from_raw_parts(start.cast(), length).into());
            }
            raw::REDISMODULE_REPLY_ARRAY => {
                for index in 0..api!(RedisModule_CallReplyLength)(reply) {
                    collect_strings(
                        api!(RedisModule_CallReplyArrayElement)(reply, index),
                        strings,
                    );
                }
            }
            _ => {}
        }
    }
}

impl Ctx<'_> {
    pub(super) fn call(self, format: &CStr, command: &CStr, args: &[Arg]) -> CallReply {
        let name = command.as_ptr();
        let format = format.as_ptr();
        // SAFETY: every format in this layer takes a list of strings and its length.
        CallReply(unsafe {
            api!(RedisModule_Call)(self.0, name, format, args.as_ptr(), args.len())
        })
    }

    /// Runs a read-only command, and returns every string in its reply. The list is empty if the command fails.
    pub fn ask<const N: usize>(self, command: &CStr, words: [&[u8]; N]) -> Vec<Vec<u8>> {
        let reply = with_args(words, |args| self.call(c"v", command, args));
        let mut strings = Vec::new();
        // SAFETY: the reply is valid or null.
        unsafe { collect_strings(reply.0, &mut strings) };
        strings
    }

    /// Runs a command as if the client had sent it. Its ACL rules are not checked.
    pub fn forward(self, command: &CStr, args: &[Arg]) -> CallReply {
        // Replicate it, reply in the client's protocol, and turn a refusal into an error reply.
        self.call(c"!0Ev", command, args)
    }

    pub fn pass_on(self, reply: CallReply) {
        // SAFETY: the context and the reply are valid.
        let send = || unsafe { api!(RedisModule_ReplyWithCallReply)(self.0, reply.0) };
        if reply.0.is_null() || send() != OK {
            self.reply_error(
                "ERR idgen passed this command on to the server, and the server did not run it",
            );
        }
    }

    /// False if the server lacks the command, for example because of `rename-command`. The command must take a key
    /// first. `arity` counts the command's name, and is 2 or 3.
    pub fn has_command(self, name: &[u8], arity: usize) -> bool {
        let mut count = 0;
        // SAFETY: the list has at least `arity` strings, and the result is ours to free.
        with_args([name, b"key", b"1"], |words| unsafe {
            let argv = words[..arity].as_ptr().cast_mut().cast();
            let keys = api!(RedisModule_GetCommandKeys)(self.0, argv, arity as i32, &mut count);
            api!(RedisModule_Free)(keys.cast());
            !keys.is_null()
        })
    }

    /// Whether a client's command on this key would run here, and not be redirected.
    pub fn owns_slot_of(self, key: Arg) -> bool {
        !self.is_cluster() || !self.call(c"v", c"EXISTS", &[key]).0.is_null()
    }

    /// True if this server is still importing the key's slot, so that the client has reached the key only through
    /// ASKING.
    pub fn imports(self, key: Arg) -> bool {
        // SAFETY: the new context has no ASKING. It is used under the server's lock, and freed once.
        self.is_cluster()
            && unsafe {
                let other = api!(RedisModule_GetDetachedThreadSafeContext)(self.0);
                let owns_slot = Self::new(other).owns_slot_of(key);
                api!(RedisModule_FreeThreadSafeContext)(other);
                !owns_slot
            }
    }

    /// Sends FAILOVER ABORT. That does nothing if no FAILOVER is under way.
    pub fn abort_failover(self) {
        with_args([b"ABORT"], |args| drop(self.call(c"v", c"FAILOVER", args)));
    }
}
