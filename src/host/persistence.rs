//! The data type: what the server saves and loads of a generator.
//!
//! Saving may run in a forked child, so it must not touch the ledger or a lock. While the server
//! reads a stream it runs other commands, so the host is not held then.

use std::ffi::{CStr, c_int};

use super::{HOST, Host, MERGE_COMMAND, log_unavailable, with_host};
use crate::engine::KeyValue;
use crate::ffi::{self, DataType, Event, Io, Lock, TypeHandle, Unavailable};
use crate::id::error::Error;
use crate::stored::name::{Name, NameRef};
use crate::stored::record::Record;

pub struct Generators;

impl DataType for Generators {
    type Value = KeyValue;
    const NAME: &CStr = c"idgen-gen";
    /// Of the framing here: a name and a record, and after the keys a list of those.
    const VERSION: c_int = 1;

    fn handle() -> &'static TypeHandle<Self> {
        static HANDLE: TypeHandle<Generators> = TypeHandle::unregistered();
        &HANDLE
    }

    fn load(io: Io) -> Option<KeyValue> {
        let saved = (io.load(Name::from_bytes)??, load_record(io)?);
        let loaded = with_host(io.lock(), |host| {
            let (engine, mut driver) = host.in_callback(io.lock());
            engine.load_value(io.place(), saved, Event::reports_keys(), &mut driver)
        });
        loaded?.map_err(|error| ffi::warn(&error.message)).ok()
    }

    fn save(io: Io, value: KeyValue) -> Option<()> {
        let (name, record) =
            with_host(io.lock(), |host| host.engine.save_value(io.place(), &value))?;
        save_named(io, &name, &record);
        Some(())
    }

    fn rewrite(io: Io, value: KeyValue) -> Option<()> {
        let (name, record) =
            with_host(io.lock(), |host| host.engine.save_value(io.place(), &value))?;
        io.emit(
            MERGE_COMMAND,
            [io.place().unwrap_or(name.parts()).1, &record],
        );
        Some(())
    }

    fn begin_snapshot(lock: Lock) -> Option<()> {
        with_host(lock, |host| host.engine.begin_snapshot())
    }

    /// The names that no key has carried, and then an empty name.
    fn end_snapshot(io: Io, must_write: bool) -> Option<()> {
        with_host(io.lock(), |host| {
            let mut needs_end = must_write;
            host.engine.end_snapshot(|name, record| {
                save_named(io, name, record);
                needs_end = true;
            });
            if needs_end {
                io.save(&[]);
            }
        })
    }

    fn load_after_keys(io: Io) -> Option<()> {
        while let Some(name) = io.load(Name::from_bytes)? {
            let record = load_record(io)?;
            with_host(io.lock(), |host| {
                let (engine, mut driver) = host.in_callback(io.lock());
                engine.load_keyless(&name, record, &mut driver);
            })?;
        }
        Some(())
    }

    fn memory_usage(lock: Lock, value: KeyValue) -> usize {
        let usage = |host: &mut Host| size_of::<KeyValue>() + host.engine.value_contents(&value).1;
        with_host(lock, usage).unwrap_or(0)
    }

    /// Leaves out what a primary knows before its replicas do: the counts and the time floor.
    fn digest(lock: Lock, value: KeyValue) -> Vec<u8> {
        let digest = |host: &mut Host| {
            let states = host.engine.value_contents(&value).0.states.iter();
            let mut lines: Vec<_> = states
                .map(|it| {
                    format!(
                        "{} {} {}",
                        it.definition, it.ceiling.period, it.ceiling.count
                    )
                })
                .collect();
            lines.sort();
            lines.join("\n").into_bytes()
        };
        with_host(lock, digest).unwrap_or_default()
    }

    fn copy(lock: Lock, from: NameRef, value: &mut KeyValue) -> Option<KeyValue> {
        with_host(lock, |host| detach(host, lock, from, value))
    }

    fn unlink(lock: Lock, from: NameRef, value: &mut KeyValue) {
        match HOST.with(lock, |host| *value = detach(host, lock, from, value)) {
            // The module itself removes a key, or finds it expired.
            Ok(()) | Err(Unavailable::Reentered) => {}
            Err(why) => log_unavailable(why),
        }
    }
}

fn detach(host: &mut Host, lock: Lock, from: NameRef, value: &mut KeyValue) -> KeyValue {
    let (engine, mut driver) = host.in_callback(lock);
    engine.detach_value(from, value, &mut driver)
}

fn save_named(io: Io, name: &Name, record: &[u8]) {
    io.save(name.as_bytes());
    io.save(record);
}

fn load_record(io: Io) -> Option<Record> {
    let refuse = |error: Error| {
        ffi::warn(&error.message);
        with_host(io.lock(), |host| {
            let (engine, mut driver) = host.in_callback(io.lock());
            engine.note_unreadable(&error, &mut driver);
        });
    };
    io.load(Record::decode)?.map_err(refuse).ok()
}
