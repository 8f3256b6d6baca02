//! idgen: a Redis module that hands out unique IDs in one round trip and never repeats one.
//!
//! Imports run one way: this file, `commands`, `server` and `ledger`, `core`.

mod commands;
mod core;
mod ledger;
mod server;

use std::ffi::c_int;

use redis_module::raw::{RedisModuleCtx, RedisModuleString};

use server::ffi::{self, Arg, Setup};
use server::{Module, settings};

/// Makes the module's memory count in `used_memory`. It aborts outside a server.
#[cfg(not(test))]
#[global_allocator]
static ALLOCATOR: redis_module::alloc::RedisAlloc = redis_module::alloc::RedisAlloc;

fn start(setup: &Setup, args: &[Arg]) -> Result<Module, String> {
    let ledger_file = settings::load(setup, args)?;
    commands::register(setup)?;
    setup.add_data_type()?;
    Module::open(setup.ctx(), &ledger_file)
}

/// # Safety
/// Only the server may call this, as it loads the library.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RedisModule_OnLoad(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: these are the server's arguments.
    unsafe { ffi::load(ctx, argv, argc, start) }
}

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "C" fn RedisModule_OnUnload(_ctx: *mut RedisModuleCtx) -> c_int {
    ffi::unload()
}
