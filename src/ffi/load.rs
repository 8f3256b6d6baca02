//! The entry points by which the server loads and unloads the module.

use std::ffi::{CStr, c_int};

use redis_module::raw;

use super::locked::guarded;
use super::{Arg, Ctx, ERR, Lock, OK, warn};

const OLDEST_SERVER: c_int = 0x07_00_00;

pub trait Module {
    const NAME: &CStr;

    /// The error goes to the log, and fails the load.
    fn start(setup: &Setup, args: &[Arg]) -> Result<(), String>;

    /// Must end all threads, because their code is about to be unmapped. The server refuses MODULE UNLOAD for a module
    /// with a data type, but may itself undo a load.
    fn stop(lock: Lock);
}

/// Exports the two functions by which the server loads and unloads a [`Module`].
macro_rules! export {
    ($module:ty) => {
        /// # Safety
        /// Only the server may call this, as it loads the library.
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn RedisModule_OnLoad(
            ctx: *mut redis_module::raw::RedisModuleCtx,
            argv: *mut *mut redis_module::raw::RedisModuleString,
            argc: std::ffi::c_int,
        ) -> std::ffi::c_int {
            // SAFETY: these are the server's arguments.
            unsafe { $crate::ffi::load::<$module>(ctx, argv, argc) }
        }

        /// # Safety
        /// Only the server may call this, as it unloads the library.
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn RedisModule_OnUnload(
            _: *mut redis_module::raw::RedisModuleCtx,
        ) -> std::ffi::c_int {
            // SAFETY: the server has its lock.
            unsafe { $crate::ffi::unload::<$module>() }
        }
    };
}

pub(crate) use export;

/// The context of the load, the only time that anything can be registered.
pub struct Setup<'call>(Ctx<'call>);

impl<'call> Setup<'call> {
    pub fn ctx(&self) -> Ctx<'call> {
        self.0
    }
}

/// # Safety
/// The arguments must be those that the server passed to `RedisModule_OnLoad`.
pub unsafe fn load<M: Module>(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // Nothing may allocate before Init, which finds the server's allocator.
    // SAFETY: the arguments are valid for this call.
    let (setup, args, server_version) = unsafe {
        let api_version = raw::REDISMODULE_APIVER_1 as c_int;
        if raw::Export_RedisModule_Init(ctx, M::NAME.as_ptr(), version(), api_version) != OK {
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
    match guarded(|| M::start(&setup, args)) {
        Some(Ok(())) => OK,
        Some(Err(message)) => {
            warn(&message);
            ERR
        }
        None => ERR,
    }
}

/// # Safety
/// The caller must have the server's lock.
pub unsafe fn unload<M: Module>() -> c_int {
    // SAFETY: the caller's promise.
    guarded(|| M::stop(unsafe { Lock::new() }));
    OK
}

/// The crate's version as one number: 1.2.3 becomes 10203.
fn version() -> c_int {
    [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ]
    .iter()
    .fold(0, |version, part| version * 100 + part.parse().unwrap_or(0))
}
