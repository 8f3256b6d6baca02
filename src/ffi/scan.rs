//! Walking over the keys of a database.

use std::ffi::c_void;

use redis_module::raw;

use super::locked::guarded;
use super::{Arg, Ctx};

/// A position in a walk over the keys, like the cursor of SCAN.
pub struct KeyCursor(*mut raw::RedisModuleScanCursor);

// SAFETY: the cursor is plain memory of ours, and the server keeps no pointer to it.
unsafe impl Send for KeyCursor {}

impl KeyCursor {
    pub fn at_start() -> Self {
        // SAFETY: the function takes no pointer.
        Self(unsafe { api!(RedisModule_ScanCursorCreate)() })
    }

    /// Calls `each` with the next few keys of the selected database, and returns true if more follow. `each` must not
    /// change the keyspace. So it must not open a key either, because that can expire the key.
    pub fn next_keys(&mut self, ctx: Ctx, mut each: impl FnMut(&[u8], MayBeOurs)) -> bool {
        let mut each: Each = &mut each;
        // SAFETY: the context and the cursor are valid, and `each` outlives the call.
        unsafe { api!(RedisModule_Scan)(ctx.0, self.0, Some(on_key), (&raw mut each).cast()) != 0 }
    }
}

/// False if the key is known to have one of the server's built-in types.
type MayBeOurs = bool;
type Each<'a> = &'a mut dyn FnMut(&[u8], MayBeOurs);

unsafe extern "C" fn on_key(
    _: *mut raw::RedisModuleCtx,
    name: *mut raw::RedisModuleString,
    key: *mut raw::RedisModuleKey,
    each: *mut c_void,
) {
    // SAFETY: the name is valid for this call, and so is the key unless it is null. `each` is from `next_keys`.
    guarded(|| unsafe {
        let may_be_ours = key.is_null() || !api!(RedisModule_ModuleTypeGetType)(key).is_null();
        (*each.cast::<Each>())(Arg::new(name).bytes(), may_be_ours);
    });
}

impl Drop for KeyCursor {
    fn drop(&mut self) {
        // SAFETY: the cursor is ours to free.
        unsafe { api!(RedisModule_ScanCursorDestroy)(self.0) };
    }
}
