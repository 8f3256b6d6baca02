//! Reading and writing the one key of a command.

use std::ffi::c_int;

use redis_module::raw;

use super::datatype::DATA_TYPE;
use super::{Arg, Ctx, OK};
use crate::server::Carrier;

/// Like INCR, issuing leaves the server's hit rate alone. Redis 7.0 ignores that flag.
const READ: c_int = (raw::REDISMODULE_READ | raw::REDISMODULE_OPEN_KEY_NOSTATS) as c_int;
const WRITE: c_int = raw::REDISMODULE_WRITE as c_int;

pub enum Value<'key> {
    Missing,
    Generator(&'key mut Carrier),
    String,
    Other,
}

struct OpenKey(*mut raw::RedisModuleKey);

impl OpenKey {
    /// Null if the key is missing and is only to be read; the API takes that for an empty key.
    #[inline]
    fn new(ctx: Ctx, name: Arg, mode: c_int) -> Self {
        // SAFETY: the context and the name are valid.
        Self(unsafe { api!(RedisModule_OpenKey)(ctx.0, name.0, mode) })
    }

    #[inline]
    fn value(&mut self) -> Value<'_> {
        // SAFETY: the key is open. A value of our data type is a `Carrier`, which the key keeps alive
        // while it is borrowed, and which nothing else refers to under the server's lock.
        unsafe {
            if api!(RedisModule_ModuleTypeGetType)(self.0) == DATA_TYPE.0.get() {
                let carrier = api!(RedisModule_ModuleTypeGetValue)(self.0);
                return Value::Generator(&mut *carrier.cast());
            }
            match api!(RedisModule_KeyType)(self.0) as isize {
                raw::REDISMODULE_KEYTYPE_STRING => Value::String,
                // A type that the module API does not know is also reported as empty.
                raw::REDISMODULE_KEYTYPE_EMPTY if self.0.is_null() => Value::Missing,
                _ => Value::Other,
            }
        }
    }
}

impl Drop for OpenKey {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the key is open or null, and is closed once.
        unsafe { api!(RedisModule_CloseKey)(self.0) }
    }
}

impl Ctx<'_> {
    /// Looks at a key without disturbing WATCH or client tracking. `work` must not write the key.
    #[inline]
    pub fn with_value<R>(self, key: Arg, work: impl FnOnce(Value) -> R) -> R {
        work(OpenKey::new(self, key, READ).value())
    }

    /// The value of a string key, unless it is longer than `max_bytes`.
    pub fn read_string(self, key: Arg, max_bytes: usize) -> Option<Vec<u8>> {
        let key = OpenKey::new(self, key, READ);
        let mut length = 0;
        // SAFETY: the key is open, and the bytes are copied before it closes. For a key that is not a
        // string the pointer is null.
        unsafe {
            if key.0.is_null() || api!(RedisModule_ValueLength)(key.0) > max_bytes {
                return None;
            }
            let start = api!(RedisModule_StringDMA)(key.0, &mut length, READ);
            (!start.is_null()).then(|| std::slice::from_raw_parts(start.cast(), length).to_vec())
        }
    }

    /// Replaces whatever the key holds.
    pub fn set_carrier(self, key: Arg, carrier: Carrier) {
        let key = OpenKey::new(self, key, WRITE);
        let value = Box::into_raw(Box::new(carrier));
        // SAFETY: the key is open for writing. It owns the value if the call succeeds.
        unsafe {
            if api!(RedisModule_ModuleTypeSetValue)(key.0, DATA_TYPE.0.get(), value.cast()) != OK {
                drop(Box::from_raw(value));
            }
        }
    }

    pub fn delete(self, key: Arg) {
        let key = OpenKey::new(self, key, WRITE);
        // SAFETY: the key is open for writing.
        unsafe { api!(RedisModule_DeleteKey)(key.0) };
    }
}
