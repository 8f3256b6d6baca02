//! The least that a module can do, as an upper limit for idgen's speed.
//!
//! `IDLE.NEXT key` only replies with text as long as an ID. `IDLE.COUNT key` adds 1 to a counter at the
//! key's hash, and compares no name. With any argument, the module also has a filter that does nothing.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::fast::FixedState;
use redis_module::raw::{self, RedisModuleCommandFilterCtx, RedisModuleCtx, RedisModuleString};

type Arguments = *mut *mut RedisModuleString;

const FIRST_ID: u64 = 675_261_630_224_793_601;

/// As large as a counter with a short name beside it.
#[repr(align(32))]
struct Counter(AtomicU64);

static COUNTERS: [Counter; 1 << 14] = [const { Counter(AtomicU64::new(FIRST_ID)) }; _];

fn reply(ctx: *mut RedisModuleCtx, text: &str) -> c_int {
    raw::reply_with_string_buffer(ctx, text.as_ptr().cast(), text.len()) as c_int
}

extern "C" fn next(ctx: *mut RedisModuleCtx, _: Arguments, _: c_int) -> c_int {
    reply(ctx, "675261630224793601")
}

unsafe extern "C" fn count(ctx: *mut RedisModuleCtx, argv: Arguments, argc: c_int) -> c_int {
    let mut length = 0;
    // SAFETY: the server passes `argc` strings, which are valid during the call.
    let key = unsafe {
        let start = raw::string_ptr_len(*argv.add(argc as usize - 1), &mut length);
        std::slice::from_raw_parts(start.cast::<u8>(), length)
    };
    let counter = &COUNTERS[FixedState::default().hash_one(key) as usize % COUNTERS.len()].0;
    let id = counter.load(Relaxed) + 1;
    counter.store(id, Relaxed);
    reply(ctx, itoa::Buffer::new().format(id))
}

extern "C" fn filter(_: *mut RedisModuleCommandFilterCtx) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn RedisModule_OnLoad(
    ctx: *mut RedisModuleCtx,
    _: Arguments,
    argc: c_int,
) -> c_int {
    let flags = c"write deny-oom fast".as_ptr();
    // SAFETY: the context is valid during the load, and Init fills in the API's functions.
    unsafe {
        raw::Export_RedisModule_Init(ctx, c"idle".as_ptr(), 1, raw::REDISMODULE_APIVER_1 as c_int);
        if argc > 0 {
            ({ raw::RedisModule_RegisterCommandFilter }).unwrap()(ctx, Some(filter), 0);
        }
        let create = { raw::RedisModule_CreateCommand }.unwrap();
        create(ctx, c"idle.next".as_ptr(), Some(next), flags, 1, 1, 1)
            | create(ctx, c"idle.count".as_ptr(), Some(count), flags, 1, 1, 1)
    }
}
