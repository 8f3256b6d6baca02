//! What the server knows about the client whose command is running.

use std::{io, mem, ptr};

use redis_module::raw;
use rustix::io::Errno;

use super::{Arg, Ctx, OK};

/// What follows if an ACL check ends in a denial.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AclCheck {
    /// The caller only wants to know, so the denial is not logged.
    Probe,
    /// The caller refuses the command, so the denial goes to ACL LOG.
    Final,
}

impl Ctx<'_> {
    #[inline]
    pub fn client_id(self) -> u64 {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetClientId)(self.0) }
    }

    /// True if a client has sent the command directly, and not through MULTI, a script or another module.
    pub(super) fn is_direct(self) -> bool {
        !self.has_any_flag(
            raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
                | raw::REDISMODULE_CTX_FLAGS_LUA
                | raw::REDISMODULE_CTX_FLAGS_MULTI,
        )
    }

    fn has_client_flag(self, flag: u32) -> bool {
        // Valkey 9.1 crashes when it is asked about a script's client.
        if !self.is_direct() {
            return false;
        }
        // SAFETY: the struct is plain C data, and the server fills in the version that it names.
        unsafe {
            let mut info = raw::RedisModuleClientInfo {
                version: 1,
                ..mem::zeroed()
            };
            api!(RedisModule_GetClientInfoById)((&raw mut info).cast(), self.client_id()) == OK
                && info.flags & u64::from(flag) != 0
        }
    }

    pub(super) fn has_subscribed(self) -> bool {
        self.has_client_flag(raw::REDISMODULE_CLIENTINFO_FLAG_PUBSUB)
    }

    /// True if the client has CLIENT TRACKING on.
    pub fn is_tracking(self) -> bool {
        self.has_client_flag(raw::REDISMODULE_CLIENTINFO_FLAG_TRACKING)
    }

    /// True if the client's tracking is in BCAST mode. This runs CLIENT LIST, so check [`Ctx::is_tracking`] first.
    pub fn is_broadcast_tracking(self) -> bool {
        let id = self.client_id().to_string();
        let line = self
            .ask(c"CLIENT", [b"LIST", b"ID", id.as_bytes()])
            .concat();
        let mut fields = line.split(|&byte| byte == b' ');
        let flags = fields.find_map(|field| field.strip_prefix(b"flags="));
        flags.is_some_and(|flags| flags.contains(&b'B'))
    }

    /// Tells WATCH and client caches that this client has changed the key.
    pub fn signal_change(self, key: Arg) {
        // SAFETY: the context and the key are valid.
        unsafe { api!(RedisModule_SignalModifiedKey)(self.0, key.0) };
    }

    /// True if the ACL rules of the client's user deny the command in `words`.
    pub fn is_denied(self, words: &[Arg], check: AclCheck) -> bool {
        let user = self.user();
        // SAFETY: the user is ours to free, and the server only reads the words.
        !user.is_null()
            && unsafe {
                let argv = words.as_ptr().cast_mut().cast();
                let argc = words.len() as i32;
                let is_denied = api!(RedisModule_ACLCheckCommandPermissions)(user, argv, argc)
                    != OK
                    && last_error() == Some(Errno::ACCESS);
                if is_denied && check == AclCheck::Final {
                    let reason = raw::RedisModuleACLLogEntryReason_REDISMODULE_ACL_LOG_CMD;
                    api!(RedisModule_ACLAddLogEntry)(self.0, user, words[0].0, reason);
                }
                api!(RedisModule_FreeModuleUser)(user);
                is_denied
            }
    }

    /// The client's ACL user, which the caller has to free. Null for a primary's stream and for another module, which
    /// may run anything.
    fn user(self) -> *mut raw::RedisModuleUser {
        // SAFETY: the context is valid, and the name is ours to free. GetCurrentUserName needs a user.
        unsafe {
            let mut name = api!(RedisModule_GetClientUserNameById)(self.0, self.client_id());
            if name.is_null() && self.is_script() && self.has_user() {
                name = api!(RedisModule_GetCurrentUserName)(self.0);
            }
            if name.is_null() {
                return ptr::null_mut();
            }
            let user = api!(RedisModule_GetModuleUserFromUserName)(name);
            api!(RedisModule_FreeString)(self.0, name);
            user
        }
    }

    /// True if the context has an ACL user. The API cannot be asked that directly, so this tries to run an empty
    /// command as the user. Without a user, the server fails with ENOTSUP before it looks the command up.
    fn has_user(self) -> bool {
        let _reply = self.call(c"Cv", c"", &[]);
        last_error() != Some(Errno::NOTSUP)
    }
}

fn last_error() -> Option<Errno> {
    Errno::from_io_error(&io::Error::last_os_error())
}
