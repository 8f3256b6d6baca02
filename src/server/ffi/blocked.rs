//! Blocking one client until its answer may leave.

use std::ffi::{c_int, c_void};

use redis_module::raw;

use super::global::with_module;
use super::{Ctx, OK};
use crate::core::error::{Cause, Result};
use crate::server::Answer;

/// A blocked client. It must be released even if it has disconnected, or its handle leaks.
#[must_use]
pub struct Blocked(*mut raw::RedisModuleBlockedClient);

impl Ctx<'_> {
    /// Only for a command whose context [can block](Self::can_block). The server's own timeout is not
    /// used, because it follows the wall clock.
    pub fn block(self) -> Blocked {
        // SAFETY: the context is valid, and the callbacks agree with `release` on the data's type.
        Blocked(unsafe { api!(RedisModule_BlockClient)(self.0, Some(reply), None, Some(free), 0) })
    }
}

impl Blocked {
    pub fn release(self, outcome: Result<Answer>) {
        let data = Box::into_raw(Box::new(outcome));
        // SAFETY: the handle is valid until this call, which consumes it.
        unsafe { api!(RedisModule_UnblockClient)(self.0, data.cast()) };
    }
}

unsafe extern "C" fn reply(
    ctx: *mut raw::RedisModuleCtx,
    _argv: *mut *mut raw::RedisModuleString,
    _argc: c_int,
) -> c_int {
    // SAFETY: the context is valid for this call, and its data is what `release` passed.
    let (ctx, outcome) = unsafe {
        let data = api!(RedisModule_GetBlockedClientPrivateData)(ctx);
        (Ctx::new(ctx), data.cast::<Result<Answer>>().as_ref())
    };
    let replied = outcome.and_then(|outcome| with_module(|module| module.reply_held(ctx, outcome)));
    if replied.is_none() {
        ctx.reply_error(&Cause::Internal.error("idgen could not send a held reply"));
    }
    OK
}

unsafe extern "C" fn free(_ctx: *mut raw::RedisModuleCtx, data: *mut c_void) {
    // SAFETY: the data is what `release` passed, and the server frees it once.
    drop(unsafe { Box::from_raw(data.cast::<Result<Answer>>()) });
}
