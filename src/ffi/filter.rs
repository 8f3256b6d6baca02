//! Command filters, which see each command before it runs, and may rename it. While a filter is registered, it slows
//! down every command of the server.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use super::locked::guarded;
use super::{Arg, Ctx, Lock, new_string};

pub trait Filter {
    fn registration() -> &'static Registration;
    /// The name to run the command under, or `None` to leave the command alone. Only the name can be replaced, because
    /// inserting an argument crashes Valkey 9.1 under Lua.
    ///
    /// This runs before the server has checked anything, even that the client has logged in.
    fn new_name(command: Filtered) -> Option<&'static NewName>;
}

/// A command that the server is about to run, as a filter sees it.
#[derive(Clone, Copy)]
pub struct Filtered<'call>(
    *mut raw::RedisModuleCommandFilterCtx,
    PhantomData<&'call ()>,
);

impl<'call> Filtered<'call> {
    #[inline]
    pub fn lock(self) -> Lock<'call> {
        // SAFETY: a `Filtered` exists only while the server is calling the module.
        unsafe { Lock::new() }
    }

    /// The command's name has index 0.
    #[inline]
    pub fn word(self, index: c_int) -> Option<&'call [u8]> {
        // SAFETY: the command is valid, and the server gives null for an index past its end.
        unsafe {
            let word = api!(RedisModule_CommandFilterArgGet)(self.0, index);
            (!word.is_null()).then(|| Arg::new(word).bytes())
        }
    }

    /// The number of words, including the command's name.
    #[inline]
    pub fn arity(self) -> c_int {
        // SAFETY: the command is valid.
        unsafe { api!(RedisModule_CommandFilterArgsCount)(self.0) }
    }
}

/// A command name that a filter can put in, or that a command can be replicated under.
pub struct NewName {
    pub text: &'static CStr,
    /// `text` as a server string, which is made on first use. It is never freed, because queued commands share it.
    string: AtomicPtr<raw::RedisModuleString>,
}

impl NewName {
    pub const fn of(text: &'static CStr) -> Self {
        Self {
            text,
            string: AtomicPtr::new(ptr::null_mut()),
        }
    }

    #[inline]
    pub(super) fn string(&self) -> *mut raw::RedisModuleString {
        if self.string.load(Relaxed).is_null() {
            self.string.store(new_string(self.text.to_bytes()), Relaxed);
        }
        self.string.load(Relaxed)
    }

    #[inline]
    pub fn as_arg(&'static self) -> Arg<'static> {
        // SAFETY: the string is never freed.
        unsafe { Arg::new(self.string()) }
    }

    /// Compares without regard to letter case.
    #[inline(always)]
    pub fn is(&self, name: &[u8]) -> bool {
        name.eq_ignore_ascii_case(self.text.to_bytes())
    }

    /// True if the filter has put in this `name`. False if the client has typed the same name itself, because this
    /// compares the pointers.
    #[inline]
    pub fn was_given(&self, name: Arg) -> bool {
        self.string.load(Relaxed) == name.0
    }
}

/// The server's handle for a filter, which is null while the filter is off.
pub struct Registration(AtomicPtr<raw::RedisModuleCommandFilter>);

impl Registration {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}

impl Ctx<'_> {
    /// Does nothing if the filter is registered already.
    pub fn add_filter<F: Filter>(self) {
        if F::registration().0.load(Relaxed).is_null() {
            let flags = raw::REDISMODULE_CMDFILTER_NOSELF as c_int;
            // SAFETY: the context is valid.
            let filter =
                unsafe { api!(RedisModule_RegisterCommandFilter)(self.0, Some(run::<F>), flags) };
            F::registration().0.store(filter, Relaxed);
        }
    }

    /// Does nothing if the filter is not registered.
    pub fn remove_filter<F: Filter>(self) {
        let registered = F::registration().0.swap(ptr::null_mut(), Relaxed);
        if !registered.is_null() {
            // SAFETY: the filter is registered, and is not running.
            unsafe { api!(RedisModule_UnregisterCommandFilter)(self.0, registered) };
        }
    }
}

unsafe extern "C" fn run<F: Filter>(command: *mut raw::RedisModuleCommandFilterCtx) {
    guarded(|| {
        let Some(name) = F::new_name(Filtered(command, PhantomData)) else {
            return;
        };
        // SAFETY: the command is valid for this call, and gets a reference of its own to the new name.
        unsafe {
            let name = api!(RedisModule_HoldString)(ptr::null_mut(), name.string());
            api!(RedisModule_CommandFilterArgReplace)(command, 0, name);
        }
    });
}
