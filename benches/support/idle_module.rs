//! The least that a module can do, as an upper limit for idgen's speed.
//!
//! `IDLE.NEXT key` only replies with text as long as an ID. `IDLE.COUNT key` finds the key's counter in a
//! hash table, and adds 1. With any argument, the module also has a filter that does nothing.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::c_int;

use foldhash::HashMap;
use redis_module::raw::{self, RedisModuleCommandFilterCtx, RedisModuleCtx, RedisModuleString};
use smallvec::SmallVec;

type Arguments = *mut *mut RedisModuleString;

const FIRST_ID: u64 = 675_261_630_224_793_601;

thread_local! {
    /// A key and its counter take 64 bytes, with no pointer to follow.
    static COUNTERS: RefCell<HashMap<SmallVec<[u8; 48]>, u64>> = RefCell::default();
}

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
    let id = COUNTERS.with_borrow_mut(|counters| {
        let counter = match counters.get_mut(key) {
            Some(counter) => counter,
            None => counters.entry(key.into()).or_insert(FIRST_ID),
        };
        *counter += 1;
        *counter
    });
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
        let status = create(ctx, c"idle.next".as_ptr(), Some(next), flags, 1, 1, 1)
            | create(ctx, c"idle.count".as_ptr(), Some(count), flags, 1, 1, 1);
        // So that the tests have a string command that idgen does not know. Redis 7.0 cannot do this.
        if let Some(set_categories) = raw::RedisModule_SetCommandACLCategories {
            let command = { raw::RedisModule_GetCommand }.unwrap()(ctx, c"idle.count".as_ptr());
            set_categories(command, c"write string".as_ptr());
        }
        status
    }
}
