//! The ways into the module besides commands: server events, keyspace events, wake-ups and timers.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use redis_module::raw;

use super::global::{Locked, guarded, replace_module, with_module};
use super::{Arg, Ctx, OK, Setup, info};
use crate::core::record::Origin;
use crate::server::Module;

/// A context that lives as long as the module, for creating timers outside a callback that has one.
static DETACHED: Locked<Cell<*mut raw::RedisModuleCtx>> = Locked::null();
static IS_WAKING: AtomicBool = AtomicBool::new(false);

impl Setup<'_> {
    pub(super) fn subscribe(&self) {
        let ctx = self.ctx().0;
        let events = [
            raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
            raw::REDISMODULE_EVENT_REPLICA_CHANGE,
            raw::REDISMODULE_EVENT_LOADING,
            raw::REDISMODULE_EVENT_FLUSHDB,
            raw::REDISMODULE_EVENT_SWAPDB,
            raw::REDISMODULE_EVENT_SHUTDOWN,
        ];
        // SAFETY: the module is loading, and can no longer fail to.
        unsafe {
            DETACHED
                .0
                .set(api!(RedisModule_GetDetachedThreadSafeContext)(ctx));
            for id in events {
                let event = raw::RedisModuleEvent { id, dataver: 1 };
                api!(RedisModule_SubscribeToServerEvent)(ctx, event, Some(on_server_event));
            }
            if has_key_events() {
                let class = raw::REDISMODULE_NOTIFY_GENERIC;
                api!(RedisModule_SubscribeToKeyspaceEvents)(ctx, class, Some(on_key_event));
            }
            api!(RedisModule_RegisterInfoFunc)(ctx, Some(info::report));
        }
    }
}

unsafe extern "C" fn on_server_event(
    ctx: *mut raw::RedisModuleCtx,
    event: raw::RedisModuleEvent,
    subevent: u64,
    _data: *mut c_void,
) {
    if event.id == raw::REDISMODULE_EVENT_SHUTDOWN {
        guarded(|| replace_module(None).map(Module::shut_down));
        return;
    }
    // SAFETY: the context is valid for this call.
    let ctx = unsafe { Ctx::new(ctx) };
    with_module(|module| match (event.id, subevent) {
        (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, role) => {
            module.change_role(role == raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_REPLICA);
        }
        (raw::REDISMODULE_EVENT_REPLICA_CHANGE, change) => {
            if change == raw::REDISMODULE_SUBEVENT_REPLICA_CHANGE_ONLINE {
                module.warn_if_uncovered();
            }
        }
        (raw::REDISMODULE_EVENT_FLUSHDB | raw::REDISMODULE_EVENT_SWAPDB, _) => {
            module.sightings.void()
        }
        (
            _,
            raw::REDISMODULE_SUBEVENT_LOADING_RDB_START
            | raw::REDISMODULE_SUBEVENT_LOADING_AOF_START,
        ) => {
            module.begin_loading(Origin::Disk);
        }
        (_, raw::REDISMODULE_SUBEVENT_LOADING_REPL_START) => module.begin_loading(Origin::Primary),
        _ => module.end_loading(ctx),
    });
}

/// `false` on Valkey, where a subscription to keyspace events makes every MOVE and COPY, of any key,
/// leave its client in the other database.
pub fn has_key_events() -> bool {
    let mut function = ptr::null_mut::<c_void>();
    // SAFETY: the name is a C string, and the server writes at most one pointer.
    unsafe {
        api!(RedisModule_GetApi)(c"ValkeyModule_Alloc".as_ptr(), (&raw mut function).cast()) != OK
    }
}

unsafe extern "C" fn on_key_event(
    ctx: *mut raw::RedisModuleCtx,
    _class: c_int,
    event: *const c_char,
    key: *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: the context, the event's name and the key are valid for this call.
    let (ctx, event, key) = unsafe { (Ctx::new(ctx), CStr::from_ptr(event), Arg::new(key)) };
    if let b"restore" | b"rename_to" | b"move_to" | b"copy_to" = event.to_bytes() {
        with_module(|module| module.find(ctx, key).is_ok());
    }
    OK
}

/// Runs [`Module::pump`] on the server's thread. Any thread may call this.
pub fn wake() {
    unsafe extern "C" fn on_wake(_: *mut c_void) {
        IS_WAKING.store(false, SeqCst);
        with_module(Module::pump);
    }
    if !IS_WAKING.swap(true, SeqCst) {
        // SAFETY: this function of the API is thread-safe, and the callback takes no data.
        unsafe { api!(RedisModule_EventLoopAddOneShot)(Some(on_wake), ptr::null_mut()) };
    }
}

/// Runs [`Module::step_barrier`] once the present command has replicated. Taking the module shows
/// that the caller has the server's lock.
pub fn soon(_: &mut Module) {
    unsafe extern "C" fn on_timer(ctx: *mut raw::RedisModuleCtx, _: *mut c_void) {
        // SAFETY: the context is valid for this call.
        with_module(|module| module.step_barrier(unsafe { Ctx::new(ctx) }));
    }
    // SAFETY: the detached context was set before the module existed, and is never freed.
    unsafe { api!(RedisModule_CreateTimer)(DETACHED.0.get(), 0, Some(on_timer), ptr::null_mut()) };
}
