//! Running the server's own commands.

use std::ffi::CStr;

use redis_module::raw;

use super::{Arg, Ctx, OK, with_args};

/// The reply to a command that the module has run; null if the server would not run it.
pub(super) struct CallReply(pub(super) *mut raw::RedisModuleCallReply);

impl CallReply {
    fn is_error_with(&self, words: &str) -> bool {
        let mut length = 0;
        // SAFETY: the reply is valid or null, and an error's bytes live as long as it does.
        unsafe {
            api!(RedisModule_CallReplyType)(self.0) as isize == raw::REDISMODULE_REPLY_ERROR && {
                let start = api!(RedisModule_CallReplyStringPtr)(self.0, &mut length);
                String::from_utf8_lossy(std::slice::from_raw_parts(start.cast(), length))
                    .contains(words)
            }
        }
    }
}

impl Drop for CallReply {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the reply is ours to free.
            unsafe { api!(RedisModule_FreeCallReply)(self.0) };
        }
    }
}

impl Ctx<'_> {
    pub(super) fn call(self, format: &CStr, command: &CStr, args: &[Arg]) -> CallReply {
        let (name, format) = (command.as_ptr(), format.as_ptr());
        // SAFETY: every format in this layer takes a list of strings and its length.
        CallReply(unsafe {
            api!(RedisModule_Call)(self.0, name, format, args.as_ptr(), args.len())
        })
    }

    /// Runs a command as if the client had sent it, and passes on its reply.
    pub fn forward(self, command: &CStr, args: &[Arg]) {
        // Replicate it, reply in the client's protocol, and turn a refusal into an error reply.
        self.pass_on(self.call(c"!0Ev", command, args));
    }

    /// The same, if the client's own ACL rules allow it.
    pub fn forward_if_allowed(self, command: &CStr, args: &[Arg]) {
        let reply = self.call(c"!0ECv", command, args);
        // Another module's call has no user, and may run anything.
        if reply.is_error_with("cannot run as user") {
            self.forward(command, args)
        } else {
            self.pass_on(reply)
        }
    }

    fn pass_on(self, reply: CallReply) {
        // SAFETY: the context and the reply are valid.
        let send = || unsafe { api!(RedisModule_ReplyWithCallReply)(self.0, reply.0) };
        if reply.0.is_null() || send() != OK {
            self.reply_error("ERR the server did not run the command");
        }
    }

    /// `false` if `rename-command` has taken away this command of a key and `arity - 2` more arguments.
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
    pub fn serves(self, key: Arg) -> bool {
        !self.is_cluster() || !self.call(c"v", c"EXISTS", &[key]).0.is_null()
    }

    /// Does nothing if no FAILOVER is under way.
    pub fn abort_failover(self) {
        with_args([b"ABORT"], |args| drop(self.call(c"v", c"FAILOVER", args)));
    }
}
