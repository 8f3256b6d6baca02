//! Registers settings with CONFIG. The value that a setting has then is its default.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_longlong, c_void};
use std::ops::RangeInclusive;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleString};

use super::global::{Locked, with_module};
use super::{Arg, OK, Setup};

pub struct Number {
    pub name: &'static CStr,
    pub range: RangeInclusive<u64>,
    pub default: u64,
    pub value: AtomicU64,
}

pub struct Flag {
    pub name: &'static CStr,
    pub value: AtomicBool,
}

impl Number {
    pub const fn new(name: &'static CStr, range: RangeInclusive<u64>, default: u64) -> Self {
        Self {
            name,
            range,
            default,
            value: AtomicU64::new(default),
        }
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }
}

impl Flag {
    pub fn get(&self) -> bool {
        self.value.load(Relaxed)
    }
}

/// The one setting that is text. CONFIG GET borrows it, so it is kept for the life of the process.
static TEXT: Locked<Cell<*mut RedisModuleString>> = Locked::null();

impl Setup<'_> {
    pub fn add_number(&self, setting: &'static Number) {
        let (min, max) = (*setting.range.start() as i64, *setting.range.end() as i64);
        // SAFETY: the module is loading, and the callbacks take the data for a static `Number`.
        unsafe {
            api!(RedisModule_RegisterNumericConfig)(
                self.ctx().0,
                setting.name.as_ptr(),
                setting.get() as i64,
                raw::REDISMODULE_CONFIG_DEFAULT,
                min,
                max,
                Some(get_number),
                Some(set_number),
                Some(apply),
                ptr::from_ref(setting).cast_mut().cast(),
            )
        };
    }

    pub fn add_flag(&self, setting: &'static Flag) {
        // SAFETY: the module is loading, and the callbacks take the data for a static `Flag`.
        unsafe {
            api!(RedisModule_RegisterBoolConfig)(
                self.ctx().0,
                setting.name.as_ptr(),
                setting.get().into(),
                raw::REDISMODULE_CONFIG_DEFAULT,
                Some(get_flag),
                Some(set_flag),
                None,
                ptr::from_ref(setting).cast_mut().cast(),
            )
        };
    }

    /// Adds the text setting, which is fixed at load. Then applies redis.conf to every setting, and
    /// gives the text's value; `None` if the server has refused a value.
    pub fn add_text_and_load(&self, name: &CStr, default: &CStr) -> Option<Vec<u8>> {
        // SAFETY: the module is loading. LoadConfigs calls `set_text` before it succeeds.
        unsafe {
            api!(RedisModule_RegisterStringConfig)(
                self.ctx().0,
                name.as_ptr(),
                default.as_ptr(),
                raw::REDISMODULE_CONFIG_IMMUTABLE,
                Some(get_text),
                Some(set_text),
                None,
                ptr::null_mut(),
            );
            let is_loaded = api!(RedisModule_LoadConfigs)(self.ctx().0) == OK;
            (is_loaded && !TEXT.0.get().is_null()).then(|| Arg::new(TEXT.0.get()).bytes().to_vec())
        }
    }
}

type ErrorOut = *mut *mut RedisModuleString;

unsafe extern "C" fn get_number(_: *const c_char, data: *mut c_void) -> c_longlong {
    // SAFETY: the data is the setting that was registered.
    unsafe { &*data.cast::<Number>() }.get() as i64
}

unsafe extern "C" fn set_number(
    _: *const c_char,
    value: c_longlong,
    data: *mut c_void,
    _: ErrorOut,
) -> c_int {
    // SAFETY: the data is the setting that was registered.
    unsafe { &*data.cast::<Number>() }
        .value
        .store(value as u64, Relaxed);
    OK
}

unsafe extern "C" fn get_flag(_: *const c_char, data: *mut c_void) -> c_int {
    // SAFETY: the data is the setting that was registered.
    unsafe { &*data.cast::<Flag>() }.get().into()
}

unsafe extern "C" fn set_flag(
    _: *const c_char,
    value: c_int,
    data: *mut c_void,
    _: ErrorOut,
) -> c_int {
    // SAFETY: the data is the setting that was registered.
    unsafe { &*data.cast::<Flag>() }
        .value
        .store(value != 0, Relaxed);
    OK
}

unsafe extern "C" fn get_text(_: *const c_char, _: *mut c_void) -> *mut RedisModuleString {
    TEXT.0.get()
}

unsafe extern "C" fn set_text(
    _: *const c_char,
    value: *mut RedisModuleString,
    _: *mut c_void,
    _: ErrorOut,
) -> c_int {
    // SAFETY: the value is valid for this call, and the copy is ours.
    TEXT.0
        .set(unsafe { api!(RedisModule_CreateStringFromString)(ptr::null_mut(), value) });
    OK
}

unsafe extern "C" fn apply(_: *mut raw::RedisModuleCtx, _: *mut c_void, _: ErrorOut) -> c_int {
    with_module(|module| module.apply_settings());
    OK
}
