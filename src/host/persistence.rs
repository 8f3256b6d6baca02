//! The data type: what the server saves and loads of a generator.
//!
//! Saving may run in a forked child, so it must not touch the ledger or a lock. While the server
//! reads a stream it runs other commands, so the host is not held then.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use super::{HOST, Host, MERGE_COMMAND, effects, log_unavailable, with_host};
use crate::engine::key_value::KeyValue;
use crate::engine::table::Table;
use crate::ffi::{self, DataType, Event, Io, Lock, TypeHandle, Unavailable};
use crate::id::error::Error;
use crate::stored::name::Name;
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
        let (home, record) = (io.load(Name::from_bytes)??, load_record(io)?);
        with_host(io.lock(), |host| {
            let engine = &mut host.engine;
            let is_loading = engine.arrivals.loading_from().is_some();
            if let Some(place) = io.place().filter(|_| !is_loading) {
                let refusal = engine.core.table.check_name(place);
                refusal.map_err(|error| ffi::warn(&error.message)).ok()?;
            }
            // RESTORE can still fail, and should then have changed nothing.
            let Some((db, key)) = io.place().filter(|_| is_loading || !Event::reports_keys())
            else {
                return Some(KeyValue::Restored(Arc::new((home, record))));
            };
            let name = Name::new(db, key);
            let value = (engine.arrivals).receive_value(&mut engine.core, name, home, record);
            if !is_loading {
                effects::after_arrival(host, io.lock());
            }
            Some(value)
        })?
    }

    fn save(io: Io, value: KeyValue) {
        with_saved(io, &value, |name, record| save_named(io, name, record));
    }

    fn rewrite(io: Io, value: KeyValue) {
        with_saved(io, &value, |name, record| {
            let key = io.place().unwrap_or(name.parts()).1;
            io.emit(MERGE_COMMAND, [key, &record.encode()]);
        });
    }

    fn begin_snapshot(lock: Lock) {
        with_host(lock, |host| {
            host.snapshot = vec![false; host.engine.core.table.len()]
        });
    }

    /// The names that no key has carried, so that a full sync brings a replica everything, and then
    /// an empty name.
    fn end_snapshot(io: Io, must_write: bool) {
        with_host(io.lock(), |host| {
            let (saved, table) = (
                std::mem::take(&mut host.snapshot),
                &mut host.engine.core.table,
            );
            let mut needs_end = must_write;
            for slot in table.slots(0, usize::MAX) {
                if saved.get(slot.index()) != Some(&true) {
                    table.end_run(slot);
                    let entry = table.entry(slot);
                    save_named(io, &entry.name.into(), entry.generator.record());
                    needs_end = true;
                }
            }
            if needs_end {
                io.save(&[]);
            }
        });
    }

    fn load_after_keys(io: Io) -> Option<()> {
        while let Some(name) = io.load(Name::from_bytes)? {
            let record = load_record(io)?;
            with_host(io.lock(), |Host { engine, .. }| {
                (engine.arrivals).receive_keyless(&mut engine.core, name, record)
            })?;
        }
        Some(())
    }

    fn memory_usage(lock: Lock, value: KeyValue) -> usize {
        let usage = |host: &mut Host| {
            let (name, record) = value.contents(&host.engine.core.table);
            size_of::<KeyValue>() + Table::entry_bytes(name) + record.heap_bytes()
        };
        with_host(lock, usage).unwrap_or(0)
    }

    /// Leaves out what a primary knows before its replicas do: the counts and the time floor.
    fn digest(lock: Lock, value: KeyValue) -> Vec<u8> {
        let digest = |host: &mut Host| {
            let states = value.contents(&host.engine.core.table).1.states.iter();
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

    fn copy(lock: Lock, from: (u32, &[u8]), value: &mut KeyValue) -> Option<KeyValue> {
        with_host(lock, |host| detach(host, lock, from, value))
    }

    fn unlink(lock: Lock, from: (u32, &[u8]), value: &mut KeyValue) {
        match HOST.with(lock, |host| *value = detach(host, lock, from, value)) {
            // The module itself removes a key, or finds it expired.
            Ok(()) | Err(Unavailable::Reentered) => {}
            Err(why) => log_unavailable(why),
        }
    }
}

fn detach(host: &mut Host, lock: Lock, (db, key): (u32, &[u8]), value: &mut KeyValue) -> KeyValue {
    let engine = &mut host.engine;
    let was_bound = value.slot_of(&engine.core.table, (db, key)).is_some();
    let detached = (engine.arrivals).detach(&mut engine.core, Name::new(db, key), value);
    if let Some(slot) = engine.core.table.find((db, key)) {
        engine.core.table.note_key(slot, false);
    }
    if !was_bound {
        effects::after_arrival(host, lock);
    }
    detached
}

fn with_saved(io: Io, value: &KeyValue, save: impl FnOnce(&Name, &Record)) {
    with_host(io.lock(), |host| {
        value.end_run(&mut host.engine.core.table);
        let table = &host.engine.core.table;
        let place = io.place().unwrap_or(value.contents(table).0);
        if let Some(is_saved) = table
            .find(place)
            .and_then(|it| host.snapshot.get_mut(it.index()))
        {
            *is_saved = true;
        }
        let (name, record) = value.to_save(table, place);
        save(&name, &record);
    });
}

fn save_named(io: Io, name: &Name, record: &Record) {
    io.save(name.as_bytes());
    io.save(&record.encode());
}

fn load_record(io: Io) -> Option<Record> {
    let refuse = |error: Error| {
        ffi::warn(&error.message);
        with_host(io.lock(), |host| {
            host.engine
                .arrivals
                .note_refused(&mut host.engine.core, &error);
            host.ask_for_turn();
        });
    };
    io.load(Record::decode)?.map_err(refuse).ok()
}
