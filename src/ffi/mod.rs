//! Safe wrappers over the Redis module API. This folder owns all of the crate's `unsafe` code. It calls no other folder
//! of the crate, and has no logic about IDs.
//!
//! The `redis-module` crate supplies the bindings and the allocator. That crate's own wrappers are not used, because
//! they allocate on each call, and panic on unknown key types and on some bytes in errors and log lines.
//!
//! The safety arguments rest on two facts:
//!
//! - The server holds its global lock whenever it calls a module, so calls never overlap. [`Lock`] expresses that.
//! - A pointer that the server passes is valid until that call returns. The lifetimes of [`Ctx`] and [`Arg`] express
//!   that.
#![allow(unsafe_code)]

/// Looks up a function of the module API, and panics if the server lacks it. Use this only for functions that Redis 7.0
/// has.
macro_rules! api {
    ($function:ident) => {
        ({ redis_module::raw::$function }).expect(stringify!($function))
    };
}

mod allocator;
mod blocked;
mod call;
mod client;
mod command;
mod config;
mod datatype;
mod events;
mod filter;
mod info;
mod key;
mod load;
mod locked;
mod replication;
mod reply;
mod scan;
mod stalled_pipeline;

use std::ffi::{CStr, CString, c_int, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::LazyLock;
use std::time::Duration;

use redis_module::raw;

pub use blocked::{Blocked, BlockedReply};
pub use client::AclCheck;
pub use command::{Argument, Command, KeyUse, Spec, has_acl_categories};
pub use config::{Configuration, Setting, ValueKind};
pub use datatype::{DataType, IfEmpty, Io, TypeHandle};
pub use events::{Events, ServerHook, wake};
pub use filter::{Filter, Filtered, NewName, Registration};
pub use info::{InfoSection, ServerInfo};
pub use key::{Ttl, Value, parse_integer};
pub(crate) use load::export;
pub use load::{Module, Setup, load, unload};
pub use locked::{Lock, Locked, Unavailable};
pub use reply::Reply;
pub use scan::KeyCursor;

const OK: c_int = raw::REDISMODULE_OK as c_int;
const ERR: c_int = raw::REDISMODULE_ERR as c_int;

/// The context of the server's current call into the module.
#[derive(Clone, Copy)]
pub struct Ctx<'call>(*mut raw::RedisModuleCtx, PhantomData<&'call ()>);

impl<'call> Ctx<'call> {
    /// # Safety
    /// `ctx` must stay valid for the lifetime chosen.
    unsafe fn new(ctx: *mut raw::RedisModuleCtx) -> Self {
        Self(ctx, PhantomData)
    }

    #[inline]
    pub fn lock(self) -> Lock<'call> {
        // SAFETY: a context exists only while the server is calling the module.
        unsafe { Lock::new() }
    }

    fn has_any_flag(self, flags: u32) -> bool {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetContextFlags)(self.0) as u32 & flags != 0 }
    }

    pub fn is_replica(self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_SLAVE)
    }

    pub fn is_script(self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_LUA)
    }

    pub fn is_from_primary(self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_REPLICATED)
    }

    pub fn is_loading(self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_LOADING)
    }

    pub fn is_multi(self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_MULTI)
    }

    /// True inside a script or a MULTI, where no other client's command can run in between.
    pub fn is_atomic(self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_LUA | raw::REDISMODULE_CTX_FLAGS_MULTI)
    }

    pub fn is_cluster(self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER)
    }

    /// Hides an argument of the current command from MONITOR and SLOWLOG. The command's name has index 0.
    pub fn redact(self, index: usize) {
        // The client that replays an AOF keeps a stale copy of its arguments, and the server would index into that
        // copy.
        if !self.is_loading() {
            // SAFETY: the context is valid, and the server checks the index.
            unsafe { api!(RedisModule_RedactClientCommandArgument)(self.0, index as c_int) };
        }
    }

    #[inline]
    pub fn db(self) -> u32 {
        // SAFETY: the context is valid, and has a client.
        unsafe { api!(RedisModule_GetSelectedDb)(self.0) as u32 }
    }

    pub fn select(self, db: u32) -> bool {
        // SAFETY: the context is valid, and has a client.
        unsafe { api!(RedisModule_SelectDb)(self.0, db as c_int) == OK }
    }

    /// The numbers of the databases that have keys.
    pub fn databases_in_use(self) -> Vec<u32> {
        let own_db = self.db();
        // SAFETY: the context is valid, and has a client.
        let has_keys = |_: &u32| unsafe { api!(RedisModule_DbSize)(self.0) } > 0;
        let all = (0..).take_while(|&db| self.select(db));
        let in_use = all.filter(has_keys).collect();
        self.select(own_db);
        in_use
    }

    /// Sends a keyspace notification of the module class.
    pub fn notify(self, event: &CStr, key: Arg) {
        self.notify_as(raw::REDISMODULE_NOTIFY_MODULE, event, key);
    }

    /// Sends the keyspace notification of INCR and INCRBY.
    #[inline]
    pub fn notify_increase(self, key: Arg) {
        self.notify_as(raw::REDISMODULE_NOTIFY_STRING, c"incrby", key);
    }

    #[inline]
    fn notify_as(self, class: c_int, event: &CStr, key: Arg) {
        // SAFETY: the context, the event and the key are valid.
        unsafe { api!(RedisModule_NotifyKeyspaceEvent)(self.0, class, event.as_ptr(), key.0) };
    }
}

/// Reports a delay to the LATENCY monitor, which keeps it if it is over the server's threshold.
pub fn note_latency(_: Lock, event: &CStr, time: Duration) {
    // SAFETY: the event is a C string, which the server copies.
    unsafe { api!(RedisModule_LatencyAddSample)(event.as_ptr(), time.as_millis() as i64) };
}

/// The memory that counts towards `maxmemory`, as a share of that. It is 0 without a `maxmemory`.
pub fn used_memory_share(_: Lock) -> f32 {
    // SAFETY: the function takes no pointer.
    unsafe { api!(RedisModule_GetUsedMemoryRatio)() }
}

pub fn is_read_only_replica(_: Lock) -> bool {
    // SAFETY: without a context the server gives its own flags.
    unsafe {
        api!(RedisModule_GetContextFlags)(ptr::null_mut()) as u32
            & raw::REDISMODULE_CTX_FLAGS_READONLY
            != 0
    }
}

/// A string that the server owns.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Arg<'call>(*mut raw::RedisModuleString, PhantomData<&'call ()>);

impl<'call> Arg<'call> {
    /// # Safety
    /// `string` must stay valid for the lifetime chosen.
    unsafe fn new(string: *const raw::RedisModuleString) -> Self {
        Self(string.cast_mut(), PhantomData)
    }

    /// # Safety
    /// `argv` must hold `argc` strings that stay valid for the lifetime chosen.
    unsafe fn list(argv: *mut *mut raw::RedisModuleString, argc: c_int) -> &'call [Self] {
        if argc <= 0 {
            return &[];
        }
        // SAFETY: `Arg` has the layout of a string pointer.
        unsafe { std::slice::from_raw_parts(argv.cast(), argc as usize) }
    }

    #[inline]
    pub fn bytes(self) -> &'call [u8] {
        let mut length = 0;
        // SAFETY: the string is valid, and its bytes live as long as it does.
        unsafe {
            let start = api!(RedisModule_StringPtrLen)(self.0, &mut length);
            std::slice::from_raw_parts(start.cast(), length)
        }
    }
}

/// Creates a server string, which the caller has to free.
fn new_string(bytes: &[u8]) -> *mut raw::RedisModuleString {
    // SAFETY: the server copies the bytes, and needs no context.
    unsafe { api!(RedisModule_CreateString)(ptr::null_mut(), bytes.as_ptr().cast(), bytes.len()) }
}

/// Lends `bytes` to `work` as a server string.
pub fn with_arg<R>(bytes: &[u8], work: impl FnOnce(Arg) -> R) -> R {
    with_args([bytes], |&[arg]| work(arg))
}

pub fn with_args<const N: usize, R>(words: [&[u8]; N], work: impl FnOnce(&[Arg; N]) -> R) -> R {
    // SAFETY: the new strings are ours, and are freed only after `work` has returned.
    unsafe {
        let args = words.map(|word| Arg::new(new_string(word)));
        let result = work(&args);
        for arg in args {
            api!(RedisModule_FreeString)(ptr::null_mut(), arg.0);
        }
        result
    }
}

pub fn is_valkey() -> bool {
    static IS_VALKEY: LazyLock<bool> = LazyLock::new(|| {
        let name = c"ValkeyModule_Alloc";
        let mut function = ptr::null_mut::<c_void>();
        // SAFETY: the name is a C string, and the server writes at most one pointer.
        unsafe { api!(RedisModule_GetApi)(name.as_ptr(), (&raw mut function).cast()) == OK }
    });
    *IS_VALKEY
}

/// The server's wall clock in Unix milliseconds.
#[inline]
pub fn now_ms() -> i64 {
    // SAFETY: the function takes no pointer.
    unsafe { api!(RedisModule_Milliseconds)() }
}

/// The server's wall clock at the start of the current command, which is cheaper than [`now_ms`]. `None` on Redis 7.0,
/// which lacks the API.
#[inline]
pub fn command_time_ms() -> Option<i64> {
    // SAFETY: the function takes no pointer, and its address is only written during the load.
    unsafe { { raw::RedisModule_CachedMicroseconds }.map(|micros| micros() / 1000) }
}

/// Escapes `text` to one line of printable ASCII. A user's bytes could otherwise break the protocol with a CRLF, or cut
/// the line short with a NUL.
fn one_line(text: &str) -> CString {
    let mut line = Vec::with_capacity(text.len() + 1);
    for byte in text.bytes() {
        match byte {
            b' '..=b'~' => line.push(byte),
            _ => line.extend(byte.escape_ascii()),
        }
    }
    CString::new(line).unwrap_or_default()
}

pub fn notice(message: &str) {
    log(c"notice", message);
}

pub fn warn(message: &str) {
    log(c"warning", message);
}

fn log(level: &CStr, message: &str) {
    let format = c"idgen: %s";
    let line = one_line(message);
    // SAFETY: logging needs no context or lock, and the format takes one C string.
    unsafe {
        api!(RedisModule_Log)(
            ptr::null_mut(),
            level.as_ptr(),
            format.as_ptr(),
            line.as_ptr(),
        )
    }
}
