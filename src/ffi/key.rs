//! Reading and writing one key.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw;

use super::datatype::{OnClose, boxed, cloned, free, set_options};
use super::{Arg, Ctx, DataType, OK, with_arg};

/// Keys are always opened for writing, even only to read them. As with INCR, the lookup then counts as neither a hit
/// nor a miss, and sends no `keymiss` event. If the key stays unchanged, [`OpenKey`] closes it without signalling a
/// change.
const MODE: c_int = (raw::REDISMODULE_READ | raw::REDISMODULE_WRITE) as c_int;
/// The longest value that INCR leaves: a sign and 19 digits.
const MAX_INTEGER_BYTES: usize = 20;

/// What becomes of a key's expiry when its value is replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ttl {
    Keep,
    Remove,
}

pub enum Value<T> {
    Missing,
    /// A clone of the value.
    Ours(T),
    /// A string, with its value if that is an integer.
    String(Option<i64>),
    Other,
}

/// Only one key may be open at a time, and no command may run meanwhile. The server's handle points to the key's value,
/// and reads that value when it is closed. So if a second handle replaced the value, closing the first could crash the
/// server. Mind that a temporary, as in `(ctx.open(key).exists(), write(key))`, stays open to the end of its statement.
pub struct OpenKey<'call> {
    key: *mut raw::RedisModuleKey,
    ctx: Ctx<'call>,
    is_changed: Cell<bool>,
}

/// Lets a debug build, and so the tests, check the rule of [`OpenKey`].
static OPEN_KEYS: AtomicUsize = AtomicUsize::new(0);

impl<'call> Ctx<'call> {
    #[inline]
    pub fn open(self, name: Arg) -> OpenKey<'call> {
        self.open_as(name, MODE)
    }

    /// Leaves the key's idle time alone, so that looking at a key does not save it from eviction.
    pub fn open_untouched(self, name: Arg) -> OpenKey<'call> {
        self.open_as(name, MODE | raw::REDISMODULE_OPEN_KEY_NOTOUCH as c_int)
    }

    #[inline]
    fn open_as(self, name: Arg, mode: c_int) -> OpenKey<'call> {
        debug_assert_eq!(OPEN_KEYS.load(Relaxed), 0, "another key is still open");
        // SAFETY: the context and the name are valid. In a mode for writing the result is never null.
        let key = unsafe { api!(RedisModule_OpenKey)(self.0, name.0, mode) };
        if cfg!(debug_assertions) {
            OPEN_KEYS.fetch_add(1, Relaxed);
        }
        OpenKey {
            key,
            ctx: self,
            is_changed: Cell::new(false),
        }
    }
}

impl Drop for OpenKey<'_> {
    #[inline]
    fn drop(&mut self) {
        if cfg!(debug_assertions) {
            OPEN_KEYS.fetch_sub(1, Relaxed);
        }
        // Closing a key tells WATCH and client-side caches of a change, so that is switched off for an unchanged key.
        // To leave it off and call SignalModifiedKey after each change would cost a second lookup of the key.
        let is_changed = self.is_changed.get();
        if !is_changed {
            set_options(self.ctx, OnClose::StaySilent);
        }
        // SAFETY: the key is open, and is closed once.
        unsafe { api!(RedisModule_CloseKey)(self.key) };
        if !is_changed {
            set_options(self.ctx, OnClose::SignalChange);
        }
    }
}

impl OpenKey<'_> {
    #[inline]
    pub fn value<D: DataType>(&self) -> Value<D::Value> {
        match self.value_of::<D>() {
            // SAFETY: the open key holds a live value of that type.
            Some(value) => Value::Ours(unsafe { cloned::<D>(value) }),
            None if self.is_string() => Value::String(self.integer()),
            None if self.exists() => Value::Other,
            None => Value::Missing,
        }
    }

    pub fn holds<D: DataType>(&self) -> bool {
        self.value_of::<D>().is_some()
    }

    /// The key's value, if that is of the type `D`.
    #[inline]
    fn value_of<D: DataType>(&self) -> Option<*mut c_void> {
        // SAFETY: the key is open.
        unsafe {
            let found = api!(RedisModule_ModuleTypeGetType)(self.key);
            (!found.is_null() && found == D::handle().0.load(Relaxed))
                .then(|| api!(RedisModule_ModuleTypeGetValue)(self.key))
        }
    }

    #[inline]
    fn is_string(&self) -> bool {
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_KeyType)(self.key) as isize == raw::REDISMODULE_KEYTYPE_STRING }
    }

    /// This does not use KeyType, which reports a key as empty if the module API does not know its type, as with an
    /// array on Redis 8.8.
    pub fn exists(&self) -> bool {
        // SAFETY: the key is open. The call fails only if it has no value.
        unsafe { api!(RedisModule_GetLFU)(self.key, &mut 0) == OK }
    }

    /// The value of a string that INCR would accept.
    #[inline]
    pub fn integer(&self) -> Option<i64> {
        let mut length = 0;
        // SAFETY: the key is open and a string, and its bytes are read before anything can change them.
        unsafe {
            if !self.is_string() || api!(RedisModule_ValueLength)(self.key) > MAX_INTEGER_BYTES {
                return None;
            }
            let start =
                api!(RedisModule_StringDMA)(self.key, &mut length, raw::REDISMODULE_READ as c_int);
            parse_integer(
                (!start.is_null()).then(|| std::slice::from_raw_parts(start.cast(), length))?,
            )
        }
    }

    /// Changes a string or a missing key in place, which keeps its TTL; `false` if the server refused.
    #[inline]
    #[must_use]
    pub fn write_string(&self, bytes: &[u8]) -> bool {
        let mut length = 0;
        // SAFETY: the key is open for writing, and the bytes go into a buffer of their own length.
        unsafe {
            let mut start = api!(RedisModule_StringDMA)(self.key, &mut length, MODE);
            if length != bytes.len()
                && api!(RedisModule_StringTruncate)(self.key, bytes.len()) == OK
            {
                start = api!(RedisModule_StringDMA)(self.key, &mut length, MODE);
            }
            if start.is_null() || length != bytes.len() {
                return false;
            }
            start.copy_from_nonoverlapping(bytes.as_ptr().cast(), length);
        }
        self.note_change();
        true
    }

    /// Replaces whatever the key holds, and keeps its TTL; `false` if the server refused.
    #[must_use]
    pub fn set_string(&self, bytes: &[u8]) -> bool {
        let expiry = self.expiry();
        // SAFETY: the key is open for writing, and takes a reference of its own to the string.
        let is_set = with_arg(bytes, |it| unsafe {
            api!(RedisModule_StringSet)(self.key, it.0) == OK
        });
        if !is_set {
            return false;
        }
        self.note_change();
        self.expire_at(expiry)
    }

    /// Replaces a value of the type `D` in place, without telling WATCH or client-side caches. False if the key holds
    /// no such value.
    #[must_use]
    pub fn replace_value<D: DataType>(&self, value: &D::Value) -> bool {
        // SAFETY: the value is our allocation, and no reference to it exists.
        (self.value_of::<D>())
            .map(|present| unsafe { *present.cast() = value.clone() })
            .is_some()
    }

    /// When the key expires, in Unix milliseconds.
    pub fn expiry(&self) -> Option<i64> {
        // SAFETY: the key is open, and exists. Redis 8.8 crashes if this is called on a missing key.
        let at_ms = self
            .exists()
            .then(|| unsafe { api!(RedisModule_GetAbsExpire)(self.key) });
        at_ms.filter(|&at_ms| at_ms >= 0)
    }

    fn expire_at(&self, expiry: Option<i64>) -> bool {
        // SAFETY: the key is open for writing.
        expiry.is_none_or(|at_ms| unsafe { api!(RedisModule_SetAbsExpire)(self.key, at_ms) == OK })
    }

    /// Replaces whatever the key holds; `false` if the server refused.
    #[must_use]
    pub fn set_value<D: DataType>(&self, value: D::Value, ttl: Ttl) -> bool {
        let expiry = self.expiry().filter(|_| ttl == Ttl::Keep);
        let value = boxed(Some(value));
        // SAFETY: the key is open for writing. It owns the value if the call succeeds.
        unsafe {
            if api!(RedisModule_ModuleTypeSetValue)(self.key, D::handle().0.load(Relaxed), value)
                != OK
            {
                free::<D>(value);
                return false;
            }
        }
        self.note_change();
        self.expire_at(expiry)
    }

    /// `false` if the server refused.
    #[must_use]
    pub fn delete(&self) -> bool {
        self.note_change();
        // SAFETY: the key is open for writing.
        unsafe { api!(RedisModule_DeleteKey)(self.key) == OK }
    }

    #[inline]
    fn note_change(&self) {
        self.is_changed.set(true);
    }
}

/// An open key whose string is an integer that is about to change.
pub struct OpenInteger<'call> {
    key: OpenKey<'call>,
    digits: NonNull<[u8]>,
    pub value: i64,
}

impl<'call> Ctx<'call> {
    #[inline(always)]
    pub fn open_integer(self, name: Arg) -> Option<OpenInteger<'call>> {
        let key = self.open(name);
        let mut length = 0;
        // SAFETY: the key is open for writing. A missing one gives no bytes, and one of another type null.
        let (digits, value) = unsafe {
            let start = NonNull::new(api!(RedisModule_StringDMA)(key.key, &mut length, MODE))?;
            let digits = NonNull::slice_from_raw_parts(start.cast(), length);
            (digits, parse_integer(digits.as_ref())?)
        };
        Some(OpenInteger { key, digits, value })
    }
}

impl OpenInteger<'_> {
    /// Writes `number` and closes the key; `false` if the server refused.
    #[inline(always)]
    #[must_use]
    pub fn set(mut self, number: i64) -> bool {
        let is_next = self.value >= 0 && number.checked_sub(self.value) == Some(1);
        // SAFETY: the key has been open since it lent these bytes, and nothing else can reach it.
        match unsafe { self.digits.as_mut() } {
            // Nine times in ten, INCR changes only the last digit.
            [.., last @ b'0'..=b'8'] if is_next => {
                *last += 1;
                self.key.note_change();
                true
            }
            _ => self
                .key
                .write_string(itoa::Buffer::new().format(number).as_bytes()),
        }
    }
}

/// Parses an integer as the server does: a plus sign, a leading zero or a space makes it invalid.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (sign, digits) = match text {
        b"0" => return Some(0),
        [b'1'..=b'9', ..] => (1, text),
        [b'-', b'1'..=b'9', ..] => (-1, &text[1..]),
        _ => return None,
    };
    if digits.len() >= MAX_INTEGER_BYTES {
        return None;
    }
    // A number of at most 19 digits fits into a `u64`, so nothing wraps.
    let size = digits.iter().try_fold(0_u64, |size, &digit| {
        digit
            .is_ascii_digit()
            .then(|| size.wrapping_mul(10).wrapping_add((digit & 15).into()))
    })?;
    i64::try_from(sign * i128::from(size)).ok()
}

#[cfg(test)]
mod tests {
    use super::parse_integer;

    #[test]
    fn an_integer_has_one_spelling_and_fits_64_bits() {
        for number in [0, 7, -7, 1_234_567_890, i64::MAX, i64::MIN] {
            assert_eq!(parse_integer(number.to_string().as_bytes()), Some(number));
        }
        for text in [
            "",
            "-",
            "-0",
            "+5",
            "007",
            "1 ",
            "1:",
            "9223372036854775808",
            "-9223372036854775809",
            "18446744073709551617",
        ] {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text}");
        }
    }
}
