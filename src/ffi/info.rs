//! Writes the module's section of INFO, and reads the server's own sections.

use std::ffi::{CStr, CString, c_int};
use std::fmt::Display;
use std::ptr;

use redis_module::raw;

use super::locked::guarded;
use super::{Events, Lock, OK, one_line};

#[derive(Clone, Copy)]
pub struct InfoSection<'call>(*mut raw::RedisModuleInfoCtx, pub Lock<'call>);

impl InfoSection<'_> {
    /// The server puts the module's name before `name`.
    pub fn field(self, name: &str, value: impl Display) {
        let name = one_line(name);
        let value = one_line(&value.to_string());
        // SAFETY: a section only exists during `report`, and both are C strings.
        unsafe { api!(RedisModule_InfoAddFieldCString)(self.0, name.as_ptr(), value.as_ptr()) };
    }
}

pub unsafe extern "C" fn report<E: Events>(
    ctx: *mut raw::RedisModuleInfoCtx,
    for_crash_report: c_int,
) {
    // A crash report may run on any thread, and in the middle of a call.
    // SAFETY: otherwise the call has the lock, and its context is valid. A null name is the module's own.
    unsafe {
        if for_crash_report == 0 && api!(RedisModule_InfoAddSection)(ctx, ptr::null()) == OK {
            guarded(|| E::report(InfoSection(ctx, Lock::new())));
        }
    }
}

/// One section of the server's INFO.
pub struct ServerInfo(*mut raw::RedisModuleServerInfoData);

impl ServerInfo {
    pub fn read(_: Lock, section: &CStr) -> Self {
        // SAFETY: no context is needed.
        Self(unsafe { api!(RedisModule_GetServerInfo)(ptr::null_mut(), section.as_ptr()) })
    }

    /// 0 if there is no such number.
    pub fn number(&self, name: &str) -> u64 {
        self.field(name).and_then(|it| it.parse().ok()).unwrap_or(0)
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        let name = CString::new(name).ok()?;
        // SAFETY: the result is null, or a C string that lives as long as `self`.
        unsafe {
            let text = api!(RedisModule_ServerInfoGetFieldC)(self.0, name.as_ptr());
            (!text.is_null()).then(|| CStr::from_ptr(text).to_str().ok())?
        }
    }
}

impl Drop for ServerInfo {
    fn drop(&mut self) {
        // SAFETY: the data is ours, and nothing borrows from it any more.
        unsafe { api!(RedisModule_FreeServerInfo)(ptr::null_mut(), self.0) };
    }
}
