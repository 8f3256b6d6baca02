//! The server's own commands on keys, and its snapshots, with the callbacks that they make.

use std::rc::Rc;

use super::node::Node;
use super::replication::Command;
use crate::engine::{KeyValue, ServerEvent, Source};
use crate::stored::name::Name;
use crate::stored::record::Record;

#[derive(Clone)]
pub enum Value {
    Generator(KeyValue),
    String(i64),
}

#[derive(Clone, Debug)]
pub enum Dump {
    /// The name that it was saved under, and its record.
    Generator(Name, Vec<u8>),
    String(i64),
}

#[derive(Clone, Debug)]
pub enum KeyCommand {
    Set(Name, i64),
    Delete(Name),
    Rename(Name, Name),
    Copy(Name, Name),
    Restore(Name, Dump),
    SwapDb,
    FlushAll,
}

#[derive(Clone)]
pub struct Snapshot {
    keys: Vec<(Name, Dump)>,
    keyless: Vec<(Name, Vec<u8>)>,
    stream: Vec<Rc<Command>>,
}

impl Node {
    fn detach(&mut self, name: &Name) -> Option<Value> {
        let mut own = match self.machine.keys.get(name)?.clone() {
            Value::Generator(value) => value,
            string => return Some(string),
        };
        let detached = (self.engine).detach_value(name.parts(), &mut own, &mut self.machine);
        self.machine
            .keys
            .insert(name.clone(), Value::Generator(own));
        Some(Value::Generator(detached))
    }

    fn unlink(&mut self, name: &Name) -> Option<Value> {
        (self.detach(name)).inspect(|_| _ = self.machine.keys.remove(name))
    }

    fn put(&mut self, name: &Name, value: Option<Value>) {
        let Some(value) = value else { return };
        self.unlink(name);
        let is_reported = self.machine.config.reports_keys && matches!(value, Value::Generator(_));
        self.machine.keys.insert(name.clone(), value);
        if is_reported {
            self.handle(ServerEvent::KeyArrived(name.clone()));
        }
    }

    fn load_value(&mut self, name: &Name, dump: &Dump) -> Value {
        let saved = match dump {
            Dump::Generator(home, record) => (home.clone(), Record::decode(record).unwrap()),
            Dump::String(number) => return Value::String(*number),
        };
        let is_reported = self.machine.config.reports_keys;
        let value =
            (self.engine).load_value(Some(name.parts()), saved, is_reported, &mut self.machine);
        Value::Generator(value.unwrap())
    }

    pub fn change_keys(&mut self, command: &KeyCommand) {
        match command {
            KeyCommand::Set(name, number) => self.put(name, Some(Value::String(*number))),
            KeyCommand::Delete(name) => _ = self.unlink(name),
            KeyCommand::Rename(from, to) => {
                let value = self.unlink(from);
                self.put(to, value);
            }
            KeyCommand::Copy(from, to) => {
                let value = self.detach(from);
                self.put(to, value);
            }
            KeyCommand::Restore(name, dump) => {
                let value = self.load_value(name, dump);
                self.put(name, Some(value));
                if let Dump::String(_) = dump {
                    self.handle(ServerEvent::StringArrived(name.clone()));
                }
            }
            KeyCommand::SwapDb => {
                let swap = |(name, value): (Name, _)| {
                    (Name::new(1 - name.parts().0, name.parts().1), value)
                };
                let keys = std::mem::take(&mut self.machine.keys);
                self.machine.keys = keys.into_iter().map(swap).collect();
                self.handle(ServerEvent::Swapped([0, 1]));
            }
            KeyCommand::FlushAll => {
                self.machine.keys.clear();
                self.handle(ServerEvent::Flushed);
            }
        }
    }

    pub fn run_key_command(&mut self, command: KeyCommand) {
        self.change_keys(&command);
        self.machine.append(Command::Keys(command));
    }

    pub fn dump(&mut self, name: &Name) -> Option<Dump> {
        Some(match self.machine.keys.get(name)? {
            Value::String(number) => Dump::String(*number),
            Value::Generator(value) => {
                let (home, record) = self.engine.save_value(Some(name.parts()), value);
                Dump::Generator(home, record)
            }
        })
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.engine.begin_snapshot();
        let names: Vec<_> = self.machine.keys.keys().cloned().collect();
        let dumps =
            (names.into_iter()).filter_map(|name| self.dump(&name).map(|dump| (name, dump)));
        let (keys, mut keyless) = (dumps.collect(), Vec::new());
        (self.engine).end_snapshot(|name, record| keyless.push((name.clone(), record.into())));
        let stream = self.machine.stream.clone();
        Snapshot {
            keys,
            keyless,
            stream,
        }
    }

    pub fn load(&mut self, snapshot: &Snapshot, source: Source) {
        self.change_keys(&KeyCommand::FlushAll);
        (self.machine.stream, self.machine.has_backlog) = (snapshot.stream.clone(), true);
        self.handle(ServerEvent::LoadBegan(source));
        for (name, dump) in &snapshot.keys {
            let value = self.load_value(name, dump);
            self.machine.keys.insert(name.clone(), value);
        }
        for (name, record) in &snapshot.keyless {
            (self.engine).load_keyless(name, Record::decode(record).unwrap(), &mut self.machine);
        }
        self.handle(ServerEvent::LoadEnded { is_complete: true });
    }
}
