//! A command filter that renames some commands. Every command of the server pays for it while it is on.

use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use super::locked::guarded;
use super::{Arg, Ctx, Lock, new_string};

pub trait Filter: 'static {
    /// Each command that may be renamed, in small letters, with its exact arity and its new name.
    /// Only the name is replaced, because inserting an argument crashes Valkey 9.1 under Lua.
    const RENAMES: [(&str, c_int, &CStr); 3];

    fn applies_to(lock: Lock, key: &[u8]) -> bool;
    fn switch() -> &'static FilterSwitch;
}

pub struct FilterSwitch {
    registered: AtomicPtr<raw::RedisModuleCommandFilter>,
    /// The new names. They are never freed, because queued commands share them.
    names: [AtomicPtr<raw::RedisModuleString>; 3],
}

impl FilterSwitch {
    pub const fn off() -> Self {
        Self {
            registered: AtomicPtr::new(ptr::null_mut()),
            names: [const { AtomicPtr::new(ptr::null_mut()) }; 3],
        }
    }
}

impl Ctx<'_> {
    pub fn set_filter<F: Filter>(self, is_on: bool) {
        let switch = F::switch();
        let registered = switch.registered.load(Relaxed);
        if is_on && registered.is_null() {
            for (name, rename) in switch.names.iter().zip(F::RENAMES) {
                if name.load(Relaxed).is_null() {
                    name.store(new_string(rename.2.to_bytes()), Relaxed);
                }
            }
            let flags = raw::REDISMODULE_CMDFILTER_NOSELF as c_int;
            // SAFETY: the context is valid.
            let filter =
                unsafe { api!(RedisModule_RegisterCommandFilter)(self.0, Some(run::<F>), flags) };
            switch.registered.store(filter, Relaxed);
        } else if !is_on && !registered.is_null() {
            switch.registered.store(ptr::null_mut(), Relaxed);
            // SAFETY: the filter is registered, and is not running.
            unsafe { api!(RedisModule_UnregisterCommandFilter)(self.0, registered) };
        }
    }
}

unsafe extern "C" fn run<F: Filter>(command: *mut raw::RedisModuleCommandFilterCtx) {
    // SAFETY: the command is valid for this call, which has the server's lock. Its arguments are read
    // only within its arity, and it gets a reference of its own to the new name.
    guarded(|| unsafe {
        let arity = api!(RedisModule_CommandFilterArgsCount)(command);
        let argument =
            |index| Arg::new(api!(RedisModule_CommandFilterArgGet)(command, index)).bytes();
        // The key first, because most commands end there.
        let has_arity = arity > 1 && F::RENAMES.iter().any(|rename| rename.1 == arity);
        if !has_arity || !F::applies_to(Lock::new(), argument(1)) {
            return;
        }
        let name = argument(0);
        let is_it = |rename: &(&str, c_int, &CStr)| {
            rename.1 == arity && name.eq_ignore_ascii_case(rename.0.as_bytes())
        };
        if let Some(index) = F::RENAMES.iter().position(is_it) {
            let name = F::switch().names[index].load(Relaxed);
            let name = api!(RedisModule_HoldString)(ptr::null_mut(), name);
            api!(RedisModule_CommandFilterArgReplace)(command, 0, name);
        }
    });
}
