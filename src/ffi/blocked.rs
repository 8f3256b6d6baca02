//! Blocks a client until its reply is ready.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;

use redis_module::raw;

use super::locked::{PANIC_REPLY, guarded};
use super::{Arg, Ctx, OK, is_valkey, stalled_pipeline};

pub trait BlockedReply: Send + 'static {
    /// Sends the reply. `words` are the client's command. This is not called if the client has disconnected.
    fn send(&self, ctx: Ctx, words: &[Arg]);
}

/// A blocked client. It must be unblocked even if it has disconnected, or its handle leaks.
#[must_use]
pub struct Blocked<T>(*mut raw::RedisModuleBlockedClient, PhantomData<T>);

// SAFETY: the handle's one use, UnblockClient, is thread-safe.
unsafe impl<T: Send> Send for Blocked<T> {}

impl Ctx<'_> {
    pub fn can_block(self) -> bool {
        // Valkey 9 cannot block a RESP3 client that has subscribed.
        self.is_direct()
            && !(is_valkey() && self.has_subscribed())
            && stalled_pipeline::may_block(self.lock())
    }

    /// `None` if the server will not block this client. The caller has to time the wait itself. The server's timeout
    /// follows the wall clock, so it would stall when that clock steps back.
    pub fn block<T: BlockedReply>(self) -> Option<Blocked<T>> {
        // SAFETY: the context is valid, and the callbacks agree with `unblock` on the data's type.
        let handle = self.can_block().then(|| unsafe {
            api!(RedisModule_BlockClient)(self.0, Some(reply::<T>), None, Some(free::<T>), 0)
        })?;
        (!handle.is_null()).then_some(Blocked(handle, PhantomData))
    }
}

impl<T> Blocked<T> {
    pub fn unblock(self, reply: T) {
        let data = Box::into_raw(Box::new(reply));
        // SAFETY: the handle is valid until this call, which consumes it.
        unsafe { api!(RedisModule_UnblockClient)(self.0, data.cast()) };
    }
}

unsafe extern "C" fn reply<T: BlockedReply>(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the context and the arguments are valid for this call, and its data is what `unblock` passed.
    let (ctx, words, reply) = unsafe {
        let data = api!(RedisModule_GetBlockedClientPrivateData)(ctx);
        (
            Ctx::new(ctx),
            Arg::list(argv, argc),
            data.cast::<T>().as_ref(),
        )
    };
    guarded(|| stalled_pipeline::note_unblocked(ctx));
    if reply
        .and_then(|reply| guarded(|| reply.send(ctx, words)))
        .is_none()
    {
        ctx.reply_error(PANIC_REPLY);
    }
    OK
}

unsafe extern "C" fn free<T>(_ctx: *mut raw::RedisModuleCtx, data: *mut c_void) {
    // SAFETY: the data is what `unblock` passed, and the server frees it once.
    drop(unsafe { Box::from_raw(data.cast::<T>()) });
}
