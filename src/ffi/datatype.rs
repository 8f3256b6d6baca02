//! A data type's callbacks: RDB, AOF rewrite, DUMP and RESTORE, COPY, memory usage and digest.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, ptr};

use redis_module::raw::{self, RedisModuleIO};

use super::locked::guarded;
use super::{Arg, Ctx, ERR, Lock, OK, Setup, warn};

const BEFORE_KEYS: c_int = raw::REDISMODULE_AUX_BEFORE_RDB as c_int;
const AFTER_KEYS: c_int = raw::REDISMODULE_AUX_AFTER_RDB as c_int;
/// Valkey's HANDLE_ATOMIC_SLOT_MIGRATION, which Redis ignores.
const ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;

/// A database number and a key.
type Place<'a> = (u32, &'a [u8]);

/// What to do if there is nothing to save before or after the keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfEmpty {
    /// Write something all the same, because the server calls the `load` function in any case.
    Write,
    /// Write nothing. An RDB with no data of the module can be loaded by a server without the module.
    Skip,
}

/// A module data type. Each key of this type holds a boxed `Value`. The server may free a value during any API call, so
/// no reference to it is ever handed out. Callers get a clone, and replace the whole value.
pub trait DataType: Sized + 'static {
    /// The server may free a value on a background thread.
    type Value: Clone + Send;
    const NAME: &CStr;
    const VERSION: c_int;

    fn handle() -> &'static TypeHandle<Self>;
    /// In all three `load` functions, `version` is from 1 to [`Self::VERSION`].
    fn load(io: Io, version: c_int) -> Option<Self::Value>;
    fn load_before_keys(io: Io, version: c_int) -> Option<()>;
    fn load_after_keys(io: Io, version: c_int) -> Option<()>;
    /// In `rewrite` and all three `save` functions, `None` or a panic fails the whole save.
    fn save(io: Io, value: Self::Value) -> Option<()>;
    fn rewrite(io: Io, value: Self::Value) -> Option<()>;
    fn save_before_keys(io: Io, if_empty: IfEmpty) -> Option<()>;
    fn save_after_keys(io: Io, if_empty: IfEmpty) -> Option<()>;
    fn memory_usage(lock: Lock, value: Self::Value) -> usize;
    fn digest(value: Self::Value) -> Vec<u8>;
    /// The key loses its value, or is about to. FLUSHALL and SWAPDB do not call this.
    fn unlink(lock: Lock, place: Place);
}

/// The server's handle for the data type `D`.
pub struct TypeHandle<D>(
    pub(super) AtomicPtr<raw::RedisModuleType>,
    PhantomData<fn() -> D>,
);

impl<D> TypeHandle<D> {
    pub const fn unregistered() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }
}

impl Setup<'_> {
    pub fn add_data_type<D: DataType>(&self) -> Result<(), String> {
        let mut methods = raw::RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            rdb_load: Some(load::<D>),
            rdb_save: Some(save::<D>),
            aof_rewrite: Some(rewrite::<D>),
            mem_usage: Some(memory_usage::<D>),
            digest: Some(digest::<D>),
            free: Some(free::<D>),
            copy2: Some(copy::<D>),
            unlink2: Some(unlink::<D>),
            aux_load: Some(load_aux::<D>),
            // Redis 7.0 knows only `aux_save`, which marks every RDB as needing the module. Later servers use
            // `aux_save2`.
            aux_save: Some(save_aux::<D>),
            aux_save2: Some(save_aux2::<D>),
            aux_save_triggers: BEFORE_KEYS | AFTER_KEYS,
            // SAFETY: the struct is plain C data, and a zeroed callback is an absent one.
            ..unsafe { mem::zeroed() }
        };
        set_options(self.ctx(), OnClose::SignalChange);
        // SAFETY: the module is loading, and the server copies the methods.
        let data_type = unsafe {
            api!(RedisModule_CreateDataType)(
                self.ctx().0,
                D::NAME.as_ptr(),
                D::VERSION,
                &mut methods,
            )
        };
        D::handle().0.store(data_type, Relaxed);
        (!data_type.is_null())
            .then_some(())
            .ok_or_else(|| {
                "the server has refused to register idgen's data type. Check that no other loaded module has a \
                 type of the same name"
                    .into()
            })
    }
}

/// What the server does when the module closes a key that was open for writing.
#[derive(Clone, Copy)]
pub(super) enum OnClose {
    /// Tells WATCH and client-side caches that the key has changed.
    SignalChange,
    StaySilent,
}

/// The API sets all of a module's options at once, so this repeats the options that never change.
#[inline]
pub(super) fn set_options(ctx: Ctx, on_close: OnClose) {
    let options = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
        | ATOMIC_SLOT_MIGRATION
        | match on_close {
            OnClose::SignalChange => 0,
            OnClose::StaySilent => raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED,
        };
    // SAFETY: the context is valid, and the server only stores the number.
    unsafe { api!(RedisModule_SetModuleOptions)(ctx.0, options as c_int) };
}

/// The RDB, AOF or DUMP payload that one callback reads or writes.
#[derive(Clone, Copy)]
pub struct Io<'call>(*mut RedisModuleIO, PhantomData<&'call ()>);

impl<'call> Io<'call> {
    pub fn lock(self) -> Lock<'call> {
        // SAFETY: a stream exists only while the server is calling the module.
        unsafe { Lock::new() }
    }

    /// The key being saved or loaded, if the server says.
    pub fn place(self) -> Option<Place<'call>> {
        // SAFETY: the stream is valid during its callback, and so is its key.
        unsafe {
            let key = api!(RedisModule_GetKeyNameFromIO)(self.0);
            let db = u32::try_from(api!(RedisModule_GetDbIdFromIO)(self.0)).ok()?;
            (!key.is_null()).then(|| (db, Arg::new(key).bytes()))
        }
    }

    /// Writes one string. If that fails, the server notes it in the stream and fails the save.
    pub fn save(self, bytes: &[u8]) {
        // SAFETY: the stream is valid during its callback.
        unsafe { api!(RedisModule_SaveStringBuffer)(self.0, bytes.as_ptr().cast(), bytes.len()) }
    }

    /// Writes a command of two arguments to an AOF that is being rewritten.
    pub fn emit(self, command: &CStr, [a, b]: [&[u8]; 2]) {
        let command = command.as_ptr();
        let format = c"bb".as_ptr();
        // SAFETY: the format takes two buffers, each with its length.
        unsafe {
            api!(RedisModule_EmitAOF)(
                self.0,
                command,
                format,
                a.as_ptr(),
                a.len(),
                b.as_ptr(),
                b.len(),
            )
        }
    }

    /// Runs `work`, and fails the save if `work` fails or panics. Otherwise a file that lacks a generator would replace
    /// a good file. The API has no call to fail a save, but emitting an unknown command marks any stream as failed.
    fn write(self, work: impl FnOnce(Self) -> Option<()>) {
        if guarded(|| work(self)).flatten().is_none() {
            self.emit(c"(idgen could not save its data)", [&[], &[]]);
        }
    }

    /// Reads one string. While it loads, the server may run CONFIG, INFO and read commands from inside this call, so
    /// the module can be entered again.
    pub fn load<R>(self, parse: impl FnOnce(&[u8]) -> R) -> Option<R> {
        let mut length = 0;
        // SAFETY: the stream is valid during its callback. The buffer is ours, or null on an error.
        unsafe {
            let start = api!(RedisModule_LoadStringBuffer)(self.0, &mut length);
            (!start.is_null()).then(|| {
                let parsed = parse(std::slice::from_raw_parts(start.cast(), length));
                api!(RedisModule_Free)(start.cast());
                parsed
            })
        }
    }
}

fn is_known<D: DataType>(version: c_int) -> bool {
    let is_known = (1..=D::VERSION).contains(&version);
    if !is_known {
        let latest = D::VERSION;
        warn(&format!(
            "the RDB or the RESTORE payload has format {version} of idgen's data type, and this version of idgen reads \
             only formats up to {latest}. If a newer version has written the data, upgrade idgen on this server"
        ));
    }
    is_known
}

/// # Safety
/// `value` must be a live value of `D`.
pub(super) unsafe fn cloned<D: DataType>(value: *const c_void) -> D::Value {
    // SAFETY: every value is a boxed `D::Value`.
    unsafe { &*value.cast::<D::Value>() }.clone()
}

pub(super) fn boxed<T>(value: Option<T>) -> *mut c_void {
    value.map_or(ptr::null_mut(), |value| {
        Box::into_raw(Box::new(value)).cast()
    })
}

unsafe extern "C" fn load<D: DataType>(io: *mut RedisModuleIO, version: c_int) -> *mut c_void {
    let load = || is_known::<D>(version).then(|| D::load(Io(io, PhantomData), version))?;
    boxed(guarded(load).flatten())
}

unsafe extern "C" fn save<D: DataType>(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: the server passes a live value.
    Io(io, PhantomData).write(|io| D::save(io, unsafe { cloned::<D>(value) }));
}

unsafe extern "C" fn rewrite<D: DataType>(
    io: *mut RedisModuleIO,
    _key: *mut raw::RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the server passes a live value.
    Io(io, PhantomData).write(|io| D::rewrite(io, unsafe { cloned::<D>(value) }));
}

unsafe extern "C" fn save_aux<D: DataType>(io: *mut RedisModuleIO, when: c_int) {
    save_beside_keys::<D>(Io(io, PhantomData), when, IfEmpty::Write);
}

unsafe extern "C" fn save_aux2<D: DataType>(io: *mut RedisModuleIO, when: c_int) {
    save_beside_keys::<D>(Io(io, PhantomData), when, IfEmpty::Skip);
}

fn save_beside_keys<D: DataType>(io: Io, when: c_int, if_empty: IfEmpty) {
    io.write(|io| match when {
        BEFORE_KEYS => D::save_before_keys(io, if_empty),
        _ => D::save_after_keys(io, if_empty),
    });
}

unsafe extern "C" fn load_aux<D: DataType>(
    io: *mut RedisModuleIO,
    version: c_int,
    when: c_int,
) -> c_int {
    let load = || match when {
        _ if !is_known::<D>(version) => None,
        BEFORE_KEYS => D::load_before_keys(Io(io, PhantomData), version),
        _ => D::load_after_keys(Io(io, PhantomData), version),
    };
    if guarded(load).flatten().is_some() {
        OK
    } else {
        ERR
    }
}

unsafe extern "C" fn memory_usage<D: DataType>(value: *const c_void) -> usize {
    // SAFETY: the server passes a live value, under its lock.
    guarded(|| unsafe { D::memory_usage(Lock::new(), cloned::<D>(value)) }).unwrap_or(0)
}

unsafe extern "C" fn digest<D: DataType>(digest: *mut raw::RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the server passes a live value and digest, and only reads the bytes.
    unsafe {
        let bytes = guarded(|| D::digest(cloned::<D>(value))).unwrap_or_default();
        api!(RedisModule_DigestAddStringBuffer)(digest, bytes.as_ptr().cast(), bytes.len());
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn copy<D: DataType>(
    _key: *mut raw::RedisModuleKeyOptCtx,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the server passes a live value.
    boxed(Some(unsafe { cloned::<D>(value) }))
}

unsafe extern "C" fn unlink<D: DataType>(
    key: *mut raw::RedisModuleKeyOptCtx,
    _value: *const c_void,
) {
    // SAFETY: the server has its lock, and the key is valid during the callback.
    guarded(|| unsafe {
        let db = api!(RedisModule_GetDbIdFromOptCtx)(key) as u32;
        let name = Arg::new(api!(RedisModule_GetKeyNameFromOptCtx)(key)).bytes();
        D::unlink(Lock::new(), (db, name));
    });
}

pub(super) unsafe extern "C" fn free<D: DataType>(value: *mut c_void) {
    // SAFETY: the value is a boxed `D::Value`, and the server frees it once.
    drop(unsafe { Box::from_raw(value.cast::<D::Value>()) });
}
