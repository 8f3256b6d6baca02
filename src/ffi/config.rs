//! Registers the module's settings with CONFIG. The value that a setting has at its registration becomes its default.

use std::ffi::{CStr, CString, c_char, c_int, c_longlong, c_void};
use std::ops::RangeInclusive;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleString};

use super::locked::guarded;
use super::{Arg, Ctx, ERR, Lock, OK, Setup, new_string, one_line};

/// The struct that the settings' values are read into.
pub trait Configuration: Default + 'static {
    /// Called after a CONFIG SET. If this returns an error, the server undoes the CONFIG SET.
    fn apply(ctx: Ctx) -> Result<(), String>;
}

/// How a value is checked, and where it goes.
pub enum ValueKind<C> {
    Number(RangeInclusive<u64>, fn(&mut C, u64)),
    Flag(fn(&mut C, bool)),
    Text(ReadText<C>),
}

type ReadText<C> = fn(&mut C, &[u8]) -> Result<(), String>;

pub struct Setting<C> {
    pub name: &'static CStr,
    pub default: &'static str,
    pub kind: ValueKind<C>,
    flags: u32,
    /// The value as a server string, which CONFIG GET borrows. Null until the value is first set.
    value: AtomicPtr<RedisModuleString>,
}

impl<C: Configuration> Setting<C> {
    const fn new(name: &'static CStr, default: &'static str, kind: ValueKind<C>) -> Self {
        Self {
            name,
            default,
            kind,
            flags: raw::REDISMODULE_CONFIG_DEFAULT,
            value: AtomicPtr::new(ptr::null_mut()),
        }
    }

    pub const fn number(
        name: &'static CStr,
        default: &'static str,
        range: RangeInclusive<u64>,
        store: fn(&mut C, u64),
    ) -> Self {
        Self::new(name, default, ValueKind::Number(range, store))
    }

    pub const fn flag(name: &'static CStr, default: &'static str, store: fn(&mut C, bool)) -> Self {
        Self::new(name, default, ValueKind::Flag(store))
    }

    pub const fn text(name: &'static CStr, default: &'static str, read: ReadText<C>) -> Self {
        Self::new(name, default, ValueKind::Text(read))
    }

    pub const fn fixed_at_load(mut self) -> Self {
        self.flags |= raw::REDISMODULE_CONFIG_IMMUTABLE;
        self
    }

    /// Hides the setting from `CONFIG GET *`, and flags it as sensitive. The flag alone does not keep the value out of
    /// SLOWLOG.
    pub const fn sensitive(mut self) -> Self {
        self.flags |= raw::REDISMODULE_CONFIG_SENSITIVE | raw::REDISMODULE_CONFIG_HIDDEN;
        self
    }

    pub fn get(&self, _: Lock) -> Vec<u8> {
        let string = self.value.load(Relaxed);
        if string.is_null() {
            return Vec::new();
        }
        // SAFETY: the string is ours, and only `set` frees it, which needs the lock too.
        unsafe { Arg::new(string) }.bytes().to_vec()
    }

    /// Checks the value, and keeps it.
    pub fn set(&self, _: Lock, value: &[u8]) -> Result<(), String> {
        self.read(&mut C::default(), value)?;
        let old = self.value.swap(new_string(value), Relaxed);
        if !old.is_null() {
            // SAFETY: the string is ours, and whoever borrowed it has copied it under the lock.
            unsafe { api!(RedisModule_FreeString)(ptr::null_mut(), old) };
        }
        Ok(())
    }

    pub fn read_into(&self, config: &mut C, lock: Lock) -> Result<(), String> {
        self.read(config, &self.get(lock))
    }

    fn read(&self, config: &mut C, value: &[u8]) -> Result<(), String> {
        let refusal = || {
            format!(
                "{:?} cannot have this value. See docs/settings.md",
                self.name
            )
        };
        match &self.kind {
            _ if value.contains(&0) => {
                return Err(format!("{:?} must not contain a NUL byte", self.name));
            }
            ValueKind::Number(range, store) => {
                let number = as_number(value).filter(|number| range.contains(number));
                store(config, number.ok_or_else(refusal)?)
            }
            ValueKind::Flag(store) => store(config, as_flag(value).ok_or_else(refusal)?),
            ValueKind::Text(read) => read(config, value)?,
        }
        Ok(())
    }
}

fn as_number(value: &[u8]) -> Option<u64> {
    str::from_utf8(value).ok()?.parse().ok()
}

fn as_flag(value: &[u8]) -> Option<bool> {
    let is = |word: &[u8]| value.eq_ignore_ascii_case(word);
    (is(b"yes") || is(b"no")).then(|| is(b"yes"))
}

impl Setup<'_> {
    /// Registers the settings. Then every setting registered so far gets its value from redis.conf, or else its
    /// default. The server applies each line of redis.conf only once.
    pub fn add_settings<C: Configuration>(
        &self,
        settings: &'static [Setting<C>],
    ) -> Result<(), String> {
        settings
            .iter()
            .for_each(|setting| self.add_setting(setting));
        // SAFETY: the module is loading.
        (unsafe { api!(RedisModule_LoadConfigs)(self.ctx().0) } == OK)
            .then_some(())
            .ok_or_else(|| {
                "an idgen setting in the server's configuration is invalid. Correct the setting that the log line \
                 above names. See docs/settings.md"
                    .into()
            })
    }

    fn add_setting<C: Configuration>(&self, setting: &'static Setting<C>) {
        let ctx = self.ctx().0;
        let name = setting.name.as_ptr();
        let flags = setting.flags;
        let data: *mut c_void = ptr::from_ref(setting).cast_mut().cast();
        let text = CString::new(setting.get(self.ctx().lock())).unwrap_or_default();
        // SAFETY: the module is loading, the server copies the default, and the callbacks take the data
        // for a static `Setting<C>`.
        unsafe {
            match &setting.kind {
                ValueKind::Number(range, _) => api!(RedisModule_RegisterNumericConfig)(
                    ctx,
                    name,
                    get_number::<C>(name, data),
                    flags,
                    *range.start() as i64,
                    *range.end() as i64,
                    Some(get_number::<C>),
                    Some(set_number::<C>),
                    Some(apply::<C>),
                    data,
                ),
                ValueKind::Flag(_) => api!(RedisModule_RegisterBoolConfig)(
                    ctx,
                    name,
                    get_flag::<C>(name, data),
                    flags,
                    Some(get_flag::<C>),
                    Some(set_flag::<C>),
                    Some(apply::<C>),
                    data,
                ),
                ValueKind::Text(_) => api!(RedisModule_RegisterStringConfig)(
                    ctx,
                    name,
                    text.as_ptr(),
                    flags,
                    Some(get_text::<C>),
                    Some(set_text::<C>),
                    Some(apply::<C>),
                    data,
                ),
            }
        };
    }
}

const PANIC_REFUSAL: &str =
    "idgen failed because of a fault in its code. Please report the error in the server's log";

type ErrorOut = *mut *mut RedisModuleString;

/// # Safety
/// `out` must be what the server passed to the present callback.
unsafe fn status(out: ErrorOut, work: impl FnOnce() -> Result<(), String>) -> c_int {
    let Err(message) = guarded(work).unwrap_or(Err(PANIC_REFUSAL.into())) else {
        return OK;
    };
    // SAFETY: the server takes the string from there, and frees it.
    unsafe { *out = new_string(one_line(&message).as_bytes()) };
    ERR
}

/// # Safety
/// The caller must have the server's lock, and `data` must be a registered setting.
unsafe fn get<C: Configuration>(data: *mut c_void) -> Vec<u8> {
    // SAFETY: the caller's promise.
    unsafe { (*data.cast::<Setting<C>>()).get(Lock::new()) }
}

/// # Safety
/// `data` and `error` must be what the server passed to the present callback.
unsafe fn set<C: Configuration>(data: *mut c_void, value: &[u8], error: ErrorOut) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        status(error, || {
            (*data.cast::<Setting<C>>()).set(Lock::new(), value)
        })
    }
}

unsafe extern "C" fn get_number<C: Configuration>(
    _: *const c_char,
    data: *mut c_void,
) -> c_longlong {
    // SAFETY: the data is the setting that was registered.
    as_number(&unsafe { get::<C>(data) }).unwrap_or(0) as i64
}

unsafe extern "C" fn get_flag<C: Configuration>(_: *const c_char, data: *mut c_void) -> c_int {
    // SAFETY: the data is the setting that was registered.
    (as_flag(&unsafe { get::<C>(data) }) == Some(true)).into()
}

unsafe extern "C" fn get_text<C>(_: *const c_char, data: *mut c_void) -> *mut RedisModuleString {
    // SAFETY: the data is the setting that was registered.
    unsafe { &*data.cast::<Setting<C>>() }.value.load(Relaxed)
}

unsafe extern "C" fn set_number<C: Configuration>(
    _: *const c_char,
    value: c_longlong,
    data: *mut c_void,
    error: ErrorOut,
) -> c_int {
    // SAFETY: these are the callback's arguments.
    unsafe { set::<C>(data, value.to_string().as_bytes(), error) }
}

unsafe extern "C" fn set_flag<C: Configuration>(
    _: *const c_char,
    value: c_int,
    data: *mut c_void,
    error: ErrorOut,
) -> c_int {
    // SAFETY: these are the callback's arguments.
    unsafe { set::<C>(data, if value == 0 { b"no" } else { b"yes" }, error) }
}

unsafe extern "C" fn set_text<C: Configuration>(
    _: *const c_char,
    value: *mut RedisModuleString,
    data: *mut c_void,
    error: ErrorOut,
) -> c_int {
    // SAFETY: these are the callback's arguments.
    unsafe { set::<C>(data, Arg::new(value).bytes(), error) }
}

unsafe extern "C" fn apply<C: Configuration>(
    ctx: *mut raw::RedisModuleCtx,
    _: *mut c_void,
    error: ErrorOut,
) -> c_int {
    // SAFETY: these are the callback's arguments.
    unsafe { status(error, || C::apply(Ctx::new(ctx))) }
}
