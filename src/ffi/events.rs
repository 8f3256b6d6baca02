//! The ways in which the server calls the module besides commands: server events, keyspace events, INFO and wake-ups.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use redis_module::raw;

use super::locked::guarded;
use super::{Arg, Ctx, InfoSection, Lock, OK, Setup, info, is_valkey, stalled_pipeline};

pub enum ServerHook<'call> {
    /// The server has run a batch of commands, and has not yet sent their replies.
    BeforeSleep,
    AfterSleep,
    RoleChanged {
        is_replica: bool,
    },
    ReplicaOnline,
    LoadFromDiskBegan,
    LoadFromPrimaryBegan,
    LoadEnded,
    LoadFailed,
    /// CONFIG SET has changed some setting, of the server or of a module.
    ConfigChanged,
    /// FLUSHALL or FLUSHDB.
    KeysFlushed,
    DatabasesSwapped,
    /// RESTORE, RENAME, MOVE or COPY has put a value into this key. This comes only if [`ServerHook::reports_keys`].
    KeyArrived(Arg<'call>),
    Shutdown,
}

impl ServerHook<'_> {
    /// False on Valkey. There a subscription to keyspace events makes every MOVE and COPY, of any key, leave its client
    /// in the target database.
    pub fn reports_keys() -> bool {
        !is_valkey()
    }
}

pub trait Events {
    fn on_event(ctx: Ctx, event: ServerHook);
    fn report(section: InfoSection);
}

impl Setup<'_> {
    /// Call this last in the load, because Redis 7.0 keeps the subscriptions of a module that fails to load.
    pub fn subscribe<E: Events>(&self) {
        let ctx = self.ctx().0;
        let events = [
            raw::REDISMODULE_EVENT_EVENTLOOP,
            raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
            raw::REDISMODULE_EVENT_REPLICA_CHANGE,
            raw::REDISMODULE_EVENT_LOADING,
            raw::REDISMODULE_EVENT_FLUSHDB,
            raw::REDISMODULE_EVENT_SWAPDB,
            raw::REDISMODULE_EVENT_CONFIG,
            raw::REDISMODULE_EVENT_SHUTDOWN,
        ];
        // SAFETY: the module is loading.
        unsafe {
            for id in events {
                let event = raw::RedisModuleEvent { id, dataver: 1 };
                api!(RedisModule_SubscribeToServerEvent)(ctx, event, Some(on_server_event::<E>));
            }
            if ServerHook::reports_keys() {
                let class = raw::REDISMODULE_NOTIFY_GENERIC;
                api!(RedisModule_SubscribeToKeyspaceEvents)(ctx, class, Some(on_key_event::<E>));
            }
            api!(RedisModule_RegisterInfoFunc)(ctx, Some(info::report::<E>));
        }
    }
}

unsafe extern "C" fn on_server_event<E: Events>(
    ctx: *mut raw::RedisModuleCtx,
    event: raw::RedisModuleEvent,
    subevent: u64,
    _data: *mut c_void,
) {
    let event = match (event.id, subevent) {
        (raw::REDISMODULE_EVENT_EVENTLOOP, raw::REDISMODULE_SUBEVENT_EVENTLOOP_BEFORE_SLEEP) => {
            // SAFETY: the server has its lock.
            guarded(|| stalled_pipeline::resume_unblocked(unsafe { Lock::new() }));
            ServerHook::BeforeSleep
        }
        (raw::REDISMODULE_EVENT_EVENTLOOP, _) => ServerHook::AfterSleep,
        (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, role) => ServerHook::RoleChanged {
            is_replica: role == raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_REPLICA,
        },
        (
            raw::REDISMODULE_EVENT_REPLICA_CHANGE,
            raw::REDISMODULE_SUBEVENT_REPLICA_CHANGE_ONLINE,
        ) => ServerHook::ReplicaOnline,
        (raw::REDISMODULE_EVENT_LOADING, raw::REDISMODULE_SUBEVENT_LOADING_REPL_START) => {
            ServerHook::LoadFromPrimaryBegan
        }
        (raw::REDISMODULE_EVENT_LOADING, ..raw::REDISMODULE_SUBEVENT_LOADING_ENDED) => {
            ServerHook::LoadFromDiskBegan
        }
        (raw::REDISMODULE_EVENT_LOADING, raw::REDISMODULE_SUBEVENT_LOADING_FAILED) => {
            ServerHook::LoadFailed
        }
        (raw::REDISMODULE_EVENT_LOADING, raw::REDISMODULE_SUBEVENT_LOADING_ENDED) => {
            ServerHook::LoadEnded
        }
        (raw::REDISMODULE_EVENT_CONFIG, _) => ServerHook::ConfigChanged,
        (raw::REDISMODULE_EVENT_FLUSHDB, _) => ServerHook::KeysFlushed,
        (raw::REDISMODULE_EVENT_SWAPDB, _) => ServerHook::DatabasesSwapped,
        (raw::REDISMODULE_EVENT_SHUTDOWN, _) => ServerHook::Shutdown,
        _ => return,
    };
    // SAFETY: the context is valid for this call.
    guarded(|| E::on_event(unsafe { Ctx::new(ctx) }, event));
}

unsafe extern "C" fn on_key_event<E: Events>(
    ctx: *mut raw::RedisModuleCtx,
    _class: c_int,
    event: *const c_char,
    key: *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: the context, the event's name and the key are valid for this call.
    let (ctx, event, key) = unsafe { (Ctx::new(ctx), CStr::from_ptr(event), Arg::new(key)) };
    if let b"restore" | b"rename_to" | b"move_to" | b"copy_to" = event.to_bytes() {
        guarded(|| E::on_event(ctx, ServerHook::KeyArrived(key)));
    }
    OK
}

/// Wakes the server's event loop, so that a [`ServerHook::BeforeSleep`] follows. Any thread may call this.
pub fn wake() {
    static IS_WAKING: AtomicBool = AtomicBool::new(false);
    unsafe extern "C" fn on_wake(_: *mut c_void) {
        IS_WAKING.store(false, SeqCst);
    }
    if !IS_WAKING.swap(true, SeqCst) {
        // SAFETY: this function of the API is thread-safe, and the callback takes no data.
        unsafe { api!(RedisModule_EventLoopAddOneShot)(Some(on_wake), ptr::null_mut()) };
    }
}
