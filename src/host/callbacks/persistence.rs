//! The data type's callbacks: what the server saves and loads of a generator.
//!
//! Saving may run in a forked child, which does not have the module's other threads. So it must not use the ledger or a
//! mutex.
//!
//! While the server loads, it runs commands such as INFO from inside a read of the stream. So the host is never
//! borrowed during such a read.

use std::ffi::{CStr, c_int};

use crate::engine::{Arrivals, RestoreReport};
use crate::ffi::{self, DataType, IfEmpty, Io, Lock, ServerHook, TypeHandle};
use crate::host::driver::{Generators, SYNC_COMMAND};
use crate::host::state::{HOST, with_host};
use crate::id::error::Result;
use crate::stored::Stored;
use crate::stored::message::{Announcement, KeyEffect, Message};
use crate::stored::name::{Name, NameRef};
use crate::stored::packed::Packed;

/// The encoding version of idgen before 2.0, whose RDB had no header.
const LEGACY_VERSION: c_int = 1;

impl DataType for Generators {
    type Value = Packed;
    const NAME: &CStr = c"idgen-gen";
    /// The version of the layout in this file. A record has a format version of its own.
    ///
    /// A key's value is a name and a record. An RDB also has a header before its keys, and a list of names and records
    /// after them.
    const VERSION: c_int = 2;

    fn handle() -> &'static TypeHandle<Self> {
        static HANDLE: TypeHandle<Generators> = TypeHandle::unregistered();
        &HANDLE
    }

    fn load(io: Io, version: c_int) -> Option<Packed> {
        let home = io.load(Name::from_bytes)??;
        let restore = if ServerHook::reports_keys() {
            RestoreReport::Follows
        } else {
            RestoreReport::Missing
        };
        load_record(io, version, |arrivals, record| {
            arrivals.value(io.place(), &home, record, restore)
        })
    }

    fn save(io: Io, value: Packed) -> Option<()> {
        save_packed(io, &to_save(io, &value)?);
        Some(())
    }

    fn rewrite(io: Io, value: Packed) -> Option<()> {
        let packed = to_save(io, &value)?;
        let message = Message::Record {
            record: packed.record_bytes().into(),
            key: KeyEffect::Set { keeps_ttl: false },
            ledger_versions: with_host(io.lock(), |host| {
                host.engine.authority().ledger_versions()
            })?,
        };
        io.emit(
            SYNC_COMMAND,
            [io.place().unwrap_or(packed.name()).1, &message.encode()],
        );
        Some(())
    }

    fn save_before_keys(io: Io, if_empty: IfEmpty) -> Option<()> {
        let header = with_host(io.lock(), |host| {
            let (snapshot, names) = host.engine.snapshot();
            snapshot.begin(names);
            host.engine.snapshot_header()
        })?;
        if header.is_some() || if_empty == IfEmpty::Write {
            io.save(&header.map(|it| it.encode()).unwrap_or_default());
        }
        Some(())
    }

    /// Saves the records that were not saved with a key, such as those of protected counters and of generators whose
    /// key was deleted. An empty name ends the list.
    fn save_after_keys(io: Io, if_empty: IfEmpty) -> Option<()> {
        with_host(io.lock(), |host| {
            let mut needs_end = if_empty == IfEmpty::Write;
            let (snapshot, names) = host.engine.snapshot();
            snapshot.end(names, |packed| {
                save_packed(io, packed);
                needs_end = true;
            });
            if needs_end {
                io.save(&[]);
            }
        })
    }

    fn load_before_keys(io: Io, version: c_int) -> Option<()> {
        if version == LEGACY_VERSION {
            return Some(());
        }
        let header = io.load(<[u8]>::to_vec)?;
        if header.is_empty() {
            return Some(());
        }
        let header = Announcement::decode(&header)?;
        pass_to_engine(io, |arrivals| arrivals.header(&header))
    }

    fn load_after_keys(io: Io, version: c_int) -> Option<()> {
        while let Some(name) = io.load(Name::from_bytes)? {
            load_record(io, version, |arrivals, record| {
                arrivals.keyless(&name, record)
            })?;
        }
        Some(())
    }

    fn memory_usage(lock: Lock, value: Packed) -> usize {
        let in_engine = with_host(lock, |host| host.engine.snapshot().1.bytes_of(value.name()));
        size_of::<Packed>() + value.bytes() + in_engine.unwrap_or(0)
    }

    /// For DEBUG DIGEST, which should be equal on a primary and its replicas. So this leaves out the counts and the
    /// time floor, which a primary knows before its replicas do.
    fn digest(value: Packed) -> Vec<u8> {
        let states = value.record().states.into_iter();
        let mut lines: Vec<_> = states
            .map(|it| format!("{} {:?}", it.definition, it.high_water))
            .collect();
        lines.sort();
        lines.join("\n").into_bytes()
    }

    fn unlink(lock: Lock, place: NameRef) {
        // The host is lent out if the module itself deletes the key, or opens it and finds it expired. That is normal,
        // so it is not logged.
        let (Ok(()) | Err(_)) = HOST.with(lock, |host| host.engine.fast_path().forget_key(place));
    }
}

fn pass_to_engine<R>(io: Io, input: impl FnOnce(&mut Arrivals) -> R) -> Option<R> {
    with_host(io.lock(), |host| {
        let (engine, mut driver) = host.in_callback(io.lock());
        engine.with_arrivals(&mut driver, input)
    })
}

fn to_save(io: Io, value: &Packed) -> Option<Packed> {
    with_host(io.lock(), |host| {
        let (snapshot, names) = host.engine.snapshot();
        snapshot.value(names, io.place(), value)
    })
}

fn save_packed(io: Io, packed: &Packed) {
    io.save(packed.name_bytes());
    io.save(packed.record_bytes());
}

fn load_record<R>(
    io: Io,
    version: c_int,
    take: impl FnOnce(&mut Arrivals, &[u8]) -> Result<R>,
) -> Option<R> {
    let taken = io.load(|record| {
        pass_to_engine(io, |arrivals| {
            if version == LEGACY_VERSION {
                arrivals.note_legacy_snapshot(record);
            }
            take(arrivals, record)
        })
    });
    taken??.map_err(|error| ffi::warn(&error.message)).ok()
}
