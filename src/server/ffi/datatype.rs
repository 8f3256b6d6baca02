//! The data type's callbacks: RDB, AOF rewrite, DUMP and RESTORE, COPY, memory usage and digest.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem;

use redis_module::raw::{self, RedisModuleIO};

use super::global::{Locked, with_module};
use super::{Arg, ERR, OK, Setup, warn};
use crate::core::name::Name;
use crate::core::record::Record;
use crate::server::{Carrier, MERGE_COMMAND};

pub static DATA_TYPE: Locked<Cell<*mut raw::RedisModuleType>> = Locked::null();

/// Versions the framing here: a name and a record, and in the aux data a list of those.
const FRAMING: c_int = 1;
const BEFORE_KEYS: c_int = raw::REDISMODULE_AUX_BEFORE_RDB as c_int;
const AFTER_KEYS: c_int = raw::REDISMODULE_AUX_AFTER_RDB as c_int;
/// Valkey's HANDLE_ATOMIC_SLOT_MIGRATION, which Redis ignores.
const ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;

impl Setup<'_> {
    pub fn add_data_type(&self) -> Result<(), String> {
        let mut methods = raw::RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            rdb_load: Some(load_value),
            rdb_save: Some(save_value),
            aof_rewrite: Some(rewrite_value),
            mem_usage: Some(memory_usage),
            digest: Some(digest),
            free: Some(free),
            copy2: Some(copy),
            unlink2: Some(unlink),
            aux_load: Some(load_keyless),
            // Redis 7.0 knows only the first, and so marks every RDB as needing the module.
            aux_save: Some(save_keyless::<true>),
            aux_save2: Some(save_keyless::<false>),
            aux_save_triggers: BEFORE_KEYS | AFTER_KEYS,
            // SAFETY: the struct is plain C data, and a zeroed callback is an absent one.
            ..unsafe { mem::zeroed() }
        };
        let options = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
            | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
            | ATOMIC_SLOT_MIGRATION;
        // SAFETY: the module is loading, and the server copies the methods.
        let data_type = unsafe {
            api!(RedisModule_SetModuleOptions)(self.ctx().0, options as c_int);
            let name = c"idgen-gen".as_ptr();
            api!(RedisModule_CreateDataType)(self.ctx().0, name, FRAMING, &mut methods)
        };
        DATA_TYPE.0.set(data_type);
        (!data_type.is_null())
            .then_some(())
            .ok_or_else(|| "cannot register the data type".into())
    }
}

/// The stream of one callback.
#[derive(Clone, Copy)]
struct Io(*mut RedisModuleIO);

impl Io {
    /// The key being saved, if the server says.
    fn name(self) -> Option<Name> {
        // SAFETY: the stream is valid during its callback, and so is its key.
        unsafe {
            let key = api!(RedisModule_GetKeyNameFromIO)(self.0);
            let db = u32::try_from(api!(RedisModule_GetDbIdFromIO)(self.0)).ok()?;
            (!key.is_null()).then(|| Name::new(db, Arg::new(key).bytes()))
        }
    }

    fn save(self, bytes: &[u8]) {
        // SAFETY: the stream is valid during its callback.
        unsafe { api!(RedisModule_SaveStringBuffer)(self.0, bytes.as_ptr().cast(), bytes.len()) }
    }

    fn save_named(self, name: &Name, record: &Record) {
        self.save(name.as_bytes());
        self.save(&record.encode());
    }

    fn load<R>(self, parse: impl FnOnce(&[u8]) -> R) -> Option<R> {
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

    fn load_record(self) -> Option<Record> {
        (self.load(Record::decode)?)
            .map_err(|error| warn(&error.message))
            .ok()
    }
}

fn is_known_framing(version: c_int) -> bool {
    if version != FRAMING {
        warn(&format!(
            "the data has format {version}, and this version of idgen reads format {FRAMING}"
        ));
    }
    version == FRAMING
}

/// # Safety
/// `value` must be a value of the data type, valid for the lifetime chosen.
unsafe fn carrier<'call>(value: *const c_void) -> &'call Carrier {
    // SAFETY: every value is a boxed `Carrier`.
    unsafe { &*value.cast() }
}

fn into_value(carrier: Option<Carrier>) -> *mut c_void {
    carrier.map_or(std::ptr::null_mut(), |carrier| {
        Box::into_raw(Box::new(carrier)).cast()
    })
}

unsafe extern "C" fn load_value(io: *mut RedisModuleIO, version: c_int) -> *mut c_void {
    let io = Io(io);
    let loaded = with_module(|module| {
        is_known_framing(version).then_some(())?;
        let (home, record) = (io.load(Name::from_bytes)??, io.load_record()?);
        Some(module.load_value(io.name(), home, record))
    });
    into_value(loaded.flatten())
}

unsafe extern "C" fn save_value(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: the server passes a live value.
    let (io, carrier) = (Io(io), unsafe { carrier(value) });
    with_module(|module| {
        module.save_value(io.name(), carrier, |name, record| {
            io.save_named(name, record)
        });
    });
}

unsafe extern "C" fn rewrite_value(
    io: *mut RedisModuleIO,
    key: *mut raw::RedisModuleString,
    value: *mut c_void,
) {
    let emit = |_: &Name, record: &Record| {
        let (command, bytes) = (MERGE_COMMAND.as_ptr(), record.encode());
        // SAFETY: the format takes a string, then a buffer and its length.
        unsafe {
            api!(RedisModule_EmitAOF)(
                io,
                command,
                c"sb".as_ptr(),
                key,
                bytes.as_ptr(),
                bytes.len(),
            )
        }
    };
    // SAFETY: the server passes a live value.
    let carrier = unsafe { carrier(value) };
    with_module(|module| module.save_value(Io(io).name(), carrier, emit));
}

/// Writes the names that had no key, and then an empty name. `ALWAYS` writes an empty list too.
unsafe extern "C" fn save_keyless<const ALWAYS: bool>(io: *mut RedisModuleIO, when: c_int) {
    let io = Io(io);
    with_module(|module| {
        if when == BEFORE_KEYS {
            return module.begin_snapshot();
        }
        let mut needs_end = ALWAYS;
        module.end_snapshot(|name, record| {
            io.save_named(name, record);
            needs_end = true;
        });
        if needs_end {
            io.save(&[]);
        }
    });
}

unsafe extern "C" fn load_keyless(io: *mut RedisModuleIO, version: c_int, when: c_int) -> c_int {
    let io = Io(io);
    let loaded = with_module(|module| {
        is_known_framing(version).then_some(())?;
        while when == AFTER_KEYS
            && let Some(name) = io.load(Name::from_bytes)?
        {
            module.load_keyless(name, io.load_record()?);
        }
        Some(())
    });
    loaded.flatten().map_or(ERR, |()| OK)
}

unsafe extern "C" fn memory_usage(value: *const c_void) -> usize {
    // SAFETY: the server passes a live value.
    let carrier = unsafe { carrier(value) };
    with_module(|module| module.memory_usage(carrier)).unwrap_or(0)
}

unsafe extern "C" fn digest(digest: *mut raw::RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the server passes a live value and digest, and the bytes are only read.
    unsafe {
        let bytes = with_module(|module| module.digest(carrier(value))).unwrap_or_default();
        api!(RedisModule_DigestAddStringBuffer)(digest, bytes.as_ptr().cast(), bytes.len());
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

/// # Safety
/// `key` must be what the server passed to the present callback.
unsafe fn name_of(key: *mut raw::RedisModuleKeyOptCtx) -> Name {
    // SAFETY: the context and its key are valid during the callback.
    unsafe {
        let db = api!(RedisModule_GetDbIdFromOptCtx)(key) as u32;
        Name::new(
            db,
            Arg::new(api!(RedisModule_GetKeyNameFromOptCtx)(key)).bytes(),
        )
    }
}

unsafe extern "C" fn copy(
    key: *mut raw::RedisModuleKeyOptCtx,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the server passes a live value. It is our allocation, and while we hold the module
    // nothing else of ours refers to it.
    into_value(with_module(|module| unsafe {
        module.detach(name_of(key), &mut *value.cast_mut().cast())
    }))
}

/// The value leaves its key: to be freed, or for another key if this is RENAME or MOVE.
unsafe extern "C" fn unlink(key: *mut raw::RedisModuleKeyOptCtx, value: *const c_void) {
    // SAFETY: as for `copy`.
    with_module(|module| unsafe {
        let carrier = &mut *value.cast_mut().cast::<Carrier>();
        *carrier = module.detach(name_of(key), carrier);
    });
}

/// May run on a background thread, so it must not touch the module.
unsafe extern "C" fn free(value: *mut c_void) {
    // SAFETY: the value is a boxed `Carrier`, and the server frees it once.
    drop(unsafe { Box::from_raw(value.cast::<Carrier>()) });
}
