//! A module whose one command, `IDLE.NEXT key`, only replies with text as long as an ID.
#![allow(unsafe_code)]

use std::ffi::c_int;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

const REPLY: &[u8] = b"675261630224793601";

extern "C" fn next(ctx: *mut RedisModuleCtx, _: *mut *mut RedisModuleString, _: c_int) -> c_int {
    raw::reply_with_string_buffer(ctx, REPLY.as_ptr().cast(), REPLY.len()) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn RedisModule_OnLoad(
    ctx: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: c_int,
) -> c_int {
    let (name, flags) = (c"idle.next".as_ptr(), c"write deny-oom fast".as_ptr());
    // SAFETY: the context is valid during the load, and Init fills in the API's functions.
    unsafe {
        raw::Export_RedisModule_Init(ctx, c"idle".as_ptr(), 1, raw::REDISMODULE_APIVER_1 as c_int);
        { raw::RedisModule_CreateCommand }.unwrap()(ctx, name, Some(next), flags, 1, 1, 1)
    }
}
