//! The server's own commands on keys, and its snapshots, with the callbacks that they make.

use std::rc::Rc;
use std::sync::Arc;

use super::node::Node;
use super::replication::Command;
use crate::engine::arrivals::Source;
use crate::engine::effect::KeyState;
use crate::engine::key_value::KeyValue;
use crate::stored::name::Name;
use crate::stored::record::Record;

/// The name that a value was saved under, and its record.
pub type Dump = (Name, Vec<u8>);

#[derive(Clone, Debug)]
pub enum KeyCommand {
    Delete(Name),
    Rename(Name, Name),
    Copy(Name, Name),
    Restore(Name, Dump),
    SwapDb,
    FlushAll,
}

#[derive(Clone)]
pub struct Snapshot {
    keys: Vec<Dump>,
    keyless: Vec<Dump>,
    stream: Vec<Rc<Command>>,
}

impl Node {
    pub fn key_state(&mut self, name: &Name) -> KeyState {
        if self.engine.core.is_replica() {
            return KeyState::Foreign;
        }
        match self.bind(name) {
            true => KeyState::Generator,
            false => KeyState::Missing,
        }
    }

    fn bind(&mut self, name: &Name) -> bool {
        let (Some(value), engine) = (self.keys.get_mut(name), &mut self.engine) else {
            return false;
        };
        if value.slot_of(&engine.core.table, name.parts()).is_none() {
            engine
                .arrivals
                .bind(&mut engine.core, name.clone(), value)
                .unwrap();
        }
        true
    }

    pub fn bind_swapped(&mut self, name: &Name) {
        let (own, key) = name.parts();
        for db in self.engine.arrivals.swapped_with(own) {
            self.bind(&Name::new(db, key));
        }
    }

    fn detach(&mut self, name: &Name) -> Option<KeyValue> {
        let (value, engine) = (self.keys.get_mut(name)?, &mut self.engine);
        Some(
            engine
                .arrivals
                .detach(&mut engine.core, name.clone(), value),
        )
    }

    fn unlink(&mut self, name: &Name) -> Option<KeyValue> {
        self.detach(name).inspect(|_| _ = self.keys.remove(name))
    }

    fn put(&mut self, name: &Name, value: Option<KeyValue>) {
        let Some(value) = value else { return };
        self.unlink(name);
        self.keys.insert(name.clone(), value);
        if self.config.reports_keys {
            self.bind(name);
        }
    }

    pub fn change_keys(&mut self, command: &KeyCommand) {
        self.engine.core.table.begin_round();
        match command {
            KeyCommand::Delete(name) => _ = self.unlink(name),
            KeyCommand::Rename(from, to) => {
                let value = self.unlink(from);
                self.put(to, value);
            }
            KeyCommand::Copy(from, to) => {
                let value = self.detach(from);
                self.put(to, value);
            }
            KeyCommand::Restore(name, (home, record)) => {
                let (home, record, engine) = (
                    home.clone(),
                    Record::decode(record).unwrap(),
                    &mut self.engine,
                );
                let value = match self.config.reports_keys {
                    true => KeyValue::Restored(Arc::new((home, record))),
                    false => {
                        engine
                            .arrivals
                            .receive_value(&mut engine.core, name.clone(), home, record)
                    }
                };
                self.put(name, Some(value));
            }
            KeyCommand::SwapDb => {
                let swap = |(name, value): (Name, _)| {
                    (Name::new(1 - name.parts().0, name.parts().1), value)
                };
                self.keys = std::mem::take(&mut self.keys)
                    .into_iter()
                    .map(swap)
                    .collect();
                self.engine.arrivals.note_swapped([0, 1]);
            }
            KeyCommand::FlushAll => self.keys.clear(),
        }
        self.carry_out();
    }

    pub fn dump(&self, name: &Name) -> Option<Dump> {
        let (home, record) = self
            .keys
            .get(name)?
            .to_save(&self.engine.core.table, name.parts());
        Some((home, record.encode()))
    }

    pub fn snapshot(&self) -> Snapshot {
        let table = &self.engine.core.table;
        let entries = table.slots(0, usize::MAX).map(|slot| table.entry(slot));
        let keyless = entries.filter(|entry| !self.keys.contains_key(&entry.name.into()));
        Snapshot {
            keys: self
                .keys
                .keys()
                .filter_map(|name| self.dump(name))
                .collect(),
            keyless: keyless
                .map(|entry| (entry.name.into(), entry.generator.record().encode()))
                .collect(),
            stream: self.stream.clone(),
        }
    }

    pub fn load(&mut self, snapshot: &Snapshot, source: Source) {
        let (arrivals, core) = (&mut self.engine.arrivals, &mut self.engine.core);
        core.table.begin_round();
        self.keys.clear();
        self.stream = snapshot.stream.clone();
        arrivals.begin_load(source);
        for (name, record) in &snapshot.keys {
            let value = arrivals.receive_value(
                core,
                name.clone(),
                name.clone(),
                Record::decode(record).unwrap(),
            );
            self.keys.insert(name.clone(), value);
        }
        for (name, record) in &snapshot.keyless {
            arrivals.receive_keyless(core, name.clone(), Record::decode(record).unwrap());
        }
        for dropped in arrivals.end_load(core, true) {
            self.keys.remove(&dropped);
        }
        self.sync_to_acknowledge();
    }
}
