//! A model of Redis's own commands on keys, and of saving and loading an RDB. Each calls the engine as a real server
//! would.

use std::rc::Rc;

use super::node::SimNode;
use super::replication::StreamCommand;
use crate::engine::ports::driver::Audience;
use crate::engine::{LoadSource, RestoreReport, ServerEvent};
use crate::stored::message::Announcement;
use crate::stored::name::Name;
use crate::stored::packed::Packed;

#[derive(Clone)]
pub enum SimValue {
    Generator(Packed),
    String(i64),
}

#[derive(Clone, Debug)]
pub enum Dump {
    /// The name that the generator was dumped under, and its record.
    Generator(Name, Vec<u8>),
    String(i64),
}

#[derive(Clone, Debug)]
pub enum SimKeyCommand {
    Set(Name, i64),
    Delete(Name),
    Rename(Name, Name),
    Copy(Name, Name),
    Restore(Name, Dump),
    SwapDb,
    FlushAll,
}

/// An RDB.
#[derive(Clone)]
pub struct SimSnapshot {
    pub header: Option<Announcement>,
    keys: Vec<(Name, Dump)>,
    /// The records that no generator's key holds, such as those of deleted keys and of protected counters.
    keyless: Vec<(Name, Vec<u8>)>,
    /// The replication stream up to the moment of the save. It stands for the replication ID and offset of a real RDB.
    stream: Vec<Rc<StreamCommand>>,
}

impl SimNode {
    fn remove(&mut self, name: &Name) -> Option<SimValue> {
        let value = self.machine.keys.remove(name);
        if let Some(SimValue::Generator(_)) = value {
            // Redis calls the module type's `unlink` callback when a value leaves its key.
            self.engine.fast_path().forget_key(name.parts());
        }
        value
    }

    fn put(&mut self, name: &Name, value: Option<SimValue>) {
        let Some(value) = value else { return };
        self.remove(name);
        self.machine.keys.insert(name.clone(), value);
        if self.machine.config.reports_keys {
            self.engine
                .with_arrivals(&mut self.machine, |it| it.key(name));
        }
    }

    fn load_value(&mut self, name: &Name, dump: &Dump) -> SimValue {
        let (home, record) = match dump {
            Dump::Generator(home, record) => (home, record),
            Dump::String(number) => return SimValue::String(*number),
        };
        let restore = if self.machine.config.reports_keys {
            RestoreReport::Follows
        } else {
            RestoreReport::Missing
        };
        let value = (self.engine).with_arrivals(&mut self.machine, |it| {
            it.value(Some(name.parts()), home, record, restore)
        });
        SimValue::Generator(value.unwrap())
    }

    pub fn change_keys(&mut self, command: &SimKeyCommand) {
        match command {
            SimKeyCommand::Set(name, number) => self.put(name, Some(SimValue::String(*number))),
            SimKeyCommand::Delete(name) => _ = self.remove(name),
            SimKeyCommand::Rename(from, to) => {
                let value = self.remove(from);
                self.put(to, value);
            }
            SimKeyCommand::Copy(from, to) => {
                let value = self.machine.keys.get(from).cloned();
                self.put(to, value);
            }
            SimKeyCommand::Restore(name, dump) => {
                let value = self.load_value(name, dump);
                self.put(name, Some(value));
            }
            SimKeyCommand::SwapDb => {
                // Swaps the databases 0 and 1.
                let swap = |(name, value): (Name, _)| {
                    (
                        Name::new(
                            name.parts().0 ^ u32::from(name.parts().0 < 2),
                            name.parts().1,
                        ),
                        value,
                    )
                };
                let keys = std::mem::take(&mut self.machine.keys);
                self.machine.keys = keys.into_iter().map(swap).collect();
                self.handle(ServerEvent::KeysMoved);
            }
            SimKeyCommand::FlushAll => {
                self.machine.keys.clear();
                self.handle(ServerEvent::KeysFlushed);
            }
        }
    }

    pub fn run_key_command(&mut self, command: SimKeyCommand) {
        self.change_keys(&command);
        self.machine
            .append(StreamCommand::Keys(command), Audience::ReplicasAndAof);
    }

    /// Runs a command that idgen does not replace by its own, such as MSET. The command filter only notes which key is
    /// written, and the engine looks at that key afterwards.
    pub fn run_noted_command(&mut self, command: SimKeyCommand) {
        let written = match &command {
            SimKeyCommand::Set(name, _)
            | SimKeyCommand::Restore(name, _)
            | SimKeyCommand::Rename(_, name)
            | SimKeyCommand::Copy(_, name) => Some(name.clone()),
            _ => None,
        };
        self.run_key_command(command);
        self.engine
            .look_at_keys(written.into_iter(), &mut self.machine);
    }

    pub fn dump(&mut self, name: &Name) -> Option<Dump> {
        Some(match self.machine.keys.get(name)? {
            SimValue::String(number) => Dump::String(*number),
            SimValue::Generator(value) => {
                let (snapshot, names) = self.engine.snapshot();
                let packed = snapshot.value(names, Some(name.parts()), value);
                Dump::Generator(packed.name().into(), packed.record_bytes().into())
            }
        })
    }

    pub fn snapshot(&mut self) -> SimSnapshot {
        let (snapshot, names) = self.engine.snapshot();
        snapshot.begin(names);
        let names: Vec<_> = self.machine.keys.keys().cloned().collect();
        let dumps =
            (names.into_iter()).filter_map(|name| self.dump(&name).map(|dump| (name, dump)));
        let (keys, mut keyless) = (dumps.collect(), Vec::new());
        let (snapshot, names) = self.engine.snapshot();
        snapshot.end(names, |packed| {
            keyless.push((packed.name().into(), packed.record_bytes().into()))
        });
        let stream = self.machine.stream.clone();
        SimSnapshot {
            header: self.engine.snapshot_header(),
            keys,
            keyless,
            stream,
        }
    }

    pub fn save(&mut self) {
        self.machine.rdb = Some(self.snapshot());
        self.machine.aof.clear();
    }

    pub fn load(&mut self, snapshot: &SimSnapshot, aof: &[Rc<StreamCommand>], source: LoadSource) {
        self.change_keys(&SimKeyCommand::FlushAll);
        // A server that has replayed an AOF can take no partial resync.
        if aof.is_empty() {
            self.machine.stream = snapshot.stream.clone();
        }
        self.machine.is_loading = true;
        self.handle(ServerEvent::LoadBegan(source));
        if let Some(header) = &snapshot.header {
            self.engine
                .with_arrivals(&mut self.machine, |it| it.header(header));
        }
        for (name, dump) in &snapshot.keys {
            let value = self.load_value(name, dump);
            self.machine.keys.insert(name.clone(), value);
        }
        for (name, record) in &snapshot.keyless {
            (self.engine).with_arrivals(&mut self.machine, |it| it.keyless(name, record).unwrap());
        }
        aof.iter()
            .for_each(|command| self.apply(command, LoadSource::Disk));
        self.handle(ServerEvent::LoadEnded);
        self.machine.is_loading = false;
    }
}
