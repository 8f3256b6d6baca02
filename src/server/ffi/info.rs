//! The module's section of INFO.

use std::ffi::c_int;
use std::fmt::Display;
use std::ptr;

use redis_module::raw;

use super::global::with_module;
use super::{OK, one_line};

pub struct InfoSection(*mut raw::RedisModuleInfoCtx);

impl InfoSection {
    /// The server puts `idgen_` before the name.
    pub fn field(&self, name: &str, value: impl Display) {
        let (name, value) = (one_line(name), one_line(&value.to_string()));
        // SAFETY: a section only exists during `report`, and both are C strings.
        unsafe { api!(RedisModule_InfoAddFieldCString)(self.0, name.as_ptr(), value.as_ptr()) };
    }
}

pub unsafe extern "C" fn report(ctx: *mut raw::RedisModuleInfoCtx, for_crash_report: c_int) {
    // A crash report may run on any thread, and in the middle of a call.
    // SAFETY: the context is valid for this call; a null name is the module's own.
    if for_crash_report == 0 && unsafe { api!(RedisModule_InfoAddSection)(ctx, ptr::null()) } == OK
    {
        with_module(|module| module.report(&InfoSection(ctx)));
    }
}
