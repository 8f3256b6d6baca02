//! Loading and unloading.

use std::ffi::c_int;

use redis_module::raw;

use super::global::{guarded, replace_module};
use super::{Arg, Ctx, ERR, OK, warn};
use crate::server::Module;

const OLDEST_SERVER: c_int = 0x07_00_00;

/// The context of the load, the only time that anything can be registered.
pub struct Setup<'call>(Ctx<'call>);

impl<'call> Setup<'call> {
    pub fn ctx(&self) -> Ctx<'call> {
        self.0
    }
}

/// # Safety
/// The first three arguments must be those that the server passed to `RedisModule_OnLoad`.
pub unsafe fn load(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
    start: fn(&Setup, &[Arg]) -> Result<Module, String>,
) -> c_int {
    // Nothing may allocate before Init, which finds the server's allocator.
    // SAFETY: the arguments are valid for this call.
    let (setup, args, server_version) = unsafe {
        let api_version = raw::REDISMODULE_APIVER_1 as c_int;
        if raw::Export_RedisModule_Init(ctx, c"idgen".as_ptr(), version(), api_version) != OK {
            return ERR;
        }
        let server_version = { raw::RedisModule_GetServerVersion }.map_or(0, |get| get());
        (Setup(Ctx::new(ctx)), Arg::list(argv, argc), server_version)
    };
    if server_version < OLDEST_SERVER {
        warn("this server is too old: idgen needs Redis 7.0 or later, or Valkey");
        return ERR;
    }
    std::panic::set_hook(Box::new(|panic| {
        warn(&format!("internal error, please report it: {panic}"))
    }));
    match guarded(|| start(&setup, args)) {
        Some(Ok(module)) => {
            // Last, because Redis 7.0 keeps the subscriptions of a module that fails to load.
            setup.subscribe();
            replace_module(Some(module));
            OK
        }
        Some(Err(message)) => {
            warn(&message);
            ERR
        }
        None => ERR,
    }
}

/// The server refuses MODULE UNLOAD, but may itself undo a load. No thread may outlive the code.
pub fn unload() -> c_int {
    guarded(|| replace_module(None).map(Module::shut_down));
    OK
}

/// Cargo's 1.2.3 as 10203.
fn version() -> c_int {
    [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ]
    .iter()
    .fold(0, |version, part| version * 100 + part.parse().unwrap_or(0))
}
