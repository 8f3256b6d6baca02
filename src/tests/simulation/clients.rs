//! The generators of a run, and the random commands that applications and operators send to them.

use super::checker::DROPPED_DB;
use super::keyspace::{Dump, SimKeyCommand};
use super::node::Caller;
use super::world::{Flaw, OUTSIDER, SERVERS, World};
use crate::engine::{AdvanceTo, CallId, Form, Operation, Request};
use crate::id::error::Result;
use crate::stored::name::Name;
use crate::tests::arbitrary::{alter, wanted};

pub struct SampleGenerator {
    pub key: &'static str,
    definition: &'static str,
    /// A valid ID from long ago, as the argument of REPAIR and ADVANCE.
    old_id: &'static str,
}

/// `listed` and `listed-blocks` match the setting `incr-keys`, and the counter `counter` does not. The two keys that
/// begin with `gaps` are the [`measured_names`].
pub const SAMPLES: [SampleGenerator; 12] = [
    SampleGenerator {
        key: "noded",
        definition: "SEQUENCE FORMAT {node:2}-{seq}",
        old_id: "00-5",
    },
    SampleGenerator {
        key: "listed",
        definition: "SEQUENCE",
        old_id: "5",
    },
    SampleGenerator {
        key: "listed-blocks",
        definition: "SEQUENCE",
        old_id: "5",
    },
    SampleGenerator {
        key: "gaps-auto",
        definition: "SEQUENCE",
        old_id: "1",
    },
    SampleGenerator {
        key: "gaps-10",
        definition: "SEQUENCE RESERVE 10",
        old_id: "1",
    },
    SampleGenerator {
        key: "counter",
        definition: "SEQUENCE",
        old_id: "5",
    },
    SampleGenerator {
        key: "busy",
        definition: "SEQUENCE RESERVE 900",
        old_id: "5",
    },
    SampleGenerator {
        key: "plain",
        definition: "SEQUENCE RESERVE 10",
        old_id: "5",
    },
    SampleGenerator {
        key: "daily",
        definition: "SEQUENCE FORMAT D{yyyy}{MM}{dd}-{seq} RESET DAILY",
        old_id: "D19700101-5",
    },
    SampleGenerator {
        key: "yearly",
        definition: "SEQUENCE FORMAT {yyyy}-{seq} RESET YEARLY RESERVE 0",
        old_id: "1970-5",
    },
    SampleGenerator {
        key: "stamp",
        definition: "TIMESTAMP RESERVE 200",
        old_id: "5",
    },
    SampleGenerator {
        key: "flake",
        definition: "SNOWFLAKE TICK 100 BITS 40 0 8",
        old_id: "5",
    },
];

/// Each sample's key, in the databases 0 and 1.
pub fn names() -> impl Iterator<Item = Name> {
    (SAMPLES.iter()).flat_map(|sample| [0, 1].map(|db| Name::new(db, sample.key.as_bytes())))
}

/// Chooses the keys that one run's clients use. With few keys, commands on the same key meet more often.
pub fn names_of_run(random: &mut fastrand::Rng) -> Vec<Name> {
    let amount = random.choice([2, 4, 2 * SAMPLES.len()]).unwrap();
    random.choose_multiple(names(), amount)
}

/// The generators whose gaps and counts are checked, each with its RESERVE. Clients only take IDs from them.
pub fn measured_names() -> impl Iterator<Item = (Name, Option<u64>)> {
    let keys = [(&b"gaps-auto"[..], None), (b"gaps-10", Some(10))];
    (keys.into_iter()).map(|(key, reserve)| (Name::new(1, key), reserve))
}

pub fn is_measured(name: &Name) -> bool {
    name.parts().1.starts_with(b"gaps")
}

pub fn is_counter(name: &Name) -> bool {
    name.parts().1 == b"counter" || name.parts().1.starts_with(b"listed")
}

fn sample_index(name: &Name) -> usize {
    SAMPLES
        .iter()
        .position(|sample| sample.key.as_bytes() == name.parts().1)
        .unwrap()
}

pub fn create(name: &Name) -> Operation {
    Operation::Create {
        wanted: wanted(SAMPLES[sample_index(name)].definition),
        adopts: false,
        then: None,
    }
}

pub fn repair(name: &Name) -> Operation {
    let sample = &SAMPLES[sample_index(name)];
    Operation::Repair {
        after: sample.old_id.into(),
        wanted: wanted(sample.definition),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Next,
    Segment,
}

/// IDGEN.NEXT or IDGEN.SEGMENT. A counter gets INCRBY in place of either.
pub fn issue(name: &Name, ids: u64, verb: Verb) -> Operation {
    Operation::Issue(Request {
        ids,
        is_segment: verb == Verb::Segment || is_counter(name),
        form: if is_counter(name) {
            Form::Counter
        } else {
            Form::Text
        },
        ..Request::ONE
    })
}

impl World {
    fn any_name(&mut self) -> Name {
        let name = self.random.choice(&self.names).unwrap().clone();
        if is_measured(&name) {
            Name::new(1, name.parts().1)
        } else {
            name
        }
    }

    /// One client sends a random command, or a few. It usually finds a primary, and sometimes calls a replica.
    pub fn run_client(&mut self) {
        let name = self.any_name();
        let index = self.random.usize(SERVERS);
        let index = match self.nodes[index].machine.config.primary {
            Some(primary) if self.random.u32(..8) > 0 => primary,
            _ => index,
        };
        if self.nodes[index].machine.is_paused {
            return;
        }
        match self.random.u32(..100) {
            0..3 if !is_measured(&name) => self.use_outsider(&name),
            15.. if name.parts().1 == b"listed-blocks" => self.use_library(index, &name),
            15..40 if name.parts().1 == b"listed" => self.use_library(index, &name),
            3..15 if !(self.nodes[index].is_replica() || is_measured(&name)) => {
                let command = self.key_command(index, name.clone());
                self.trace(format_args!("{index} {command:?}"));
                match command {
                    SimKeyCommand::SwapDb => self.allow_later_gap(),
                    _ => self.record_replies(),
                }
                self.nodes[index].run_noted_command(command);
            }
            roll => {
                let caller = if roll < 85 {
                    Caller::Client
                } else {
                    Caller::Script
                };
                for _ in 0..self.random.choice([1, 1, 2, 5]).unwrap() {
                    let (shown, operation) = self.operation(&name);
                    self.trace(format_args!("{index} {shown} {name:?} from a {caller:?}"));
                    if let Err(refusal) = self.call(index, &name, operation, caller) {
                        self.trace(format_args!("{index} refuses {name:?}: {refusal}"));
                    }
                }
            }
        }
    }

    /// Sends a command. Returns the call's ID if the client is blocked, and `None` if the command has already
    /// succeeded.
    pub fn call(
        &mut self,
        index: usize,
        name: &Name,
        operation: Operation,
        caller: Caller,
    ) -> Result<Option<CallId>> {
        let node = &mut self.nodes[index];
        if let (Some(gaps), Some(request)) = (self.gaps.get_mut(name), operation.request()) {
            if node.machine.config.url.is_some() && !node.is_replica() {
                gaps.note_issuer(index);
            }
            let waiting = node.waiting.values().filter(|call| call.0 == *name);
            gaps.note_asked(request.ids + waiting.map(|call| call.1).sum::<u64>());
        }
        let string = match node.machine.string(name) {
            // An ID must not lie below the number in the key's string. The database with DROP is exempt: this server
            // may adopt the string's number, and another primary may drop the generator before the ID is issued. So
            // is a rewound generator, because this server may learn of the REWIND only during this call.
            Some(number)
                if name.parts().0 != DROPPED_DB && !self.checker.has_been_rewound(name) =>
            {
                number as u64
            }
            _ => 0,
        };
        let (sent, blocked) = (node.sent.len(), node.call(name, operation, caller));
        if let Some(own) = node.sent.get(sent).filter(|sent| sent.name == *name) {
            assert!(
                own.issued.number(&own.definition, 0) >= string,
                "a counter went below its string"
            );
        }
        blocked
    }

    fn operation(&mut self, name: &Name) -> (&'static str, Operation) {
        let sample = &SAMPLES[sample_index(name)];
        match self.random.u32(..40) {
            0 if self.flaw == Some(Flaw::ReservesMore) => ("ALTER", alter("RESERVE 5000")),
            _ if is_measured(name) => {
                let ids = self.random.choice([1, 1, 1, 1, 1, 1, 3, 200]).unwrap();
                ("NEXT", issue(name, ids, Verb::Segment))
            }
            0..2 if name.parts().0 == DROPPED_DB => ("DROP", Operation::Drop),
            2..4 => ("CREATE", create(name)),
            30..35 if !is_counter(name) => {
                let (wanted, then) = (
                    wanted(sample.definition),
                    issue(name, 3, Verb::Next).request(),
                );
                (
                    "NEXT AS",
                    Operation::Create {
                        wanted,
                        adopts: false,
                        then,
                    },
                )
            }
            4..7 => ("REPAIR", repair(name)),
            7 => (
                "ADVANCE id",
                Operation::Advance(AdvanceTo::Id(sample.old_id.into())),
            ),
            8 => (
                "ADVANCE SEQ",
                Operation::Advance(AdvanceTo::Seq(self.random.u64(..3000))),
            ),
            35 => {
                let target = AdvanceTo::Seq(self.random.u64(..3000));
                (
                    "ADVANCE AS",
                    Operation::CreateAndAdvance(wanted(sample.definition), target),
                )
            }
            9 => (
                "ADVANCE BY",
                Operation::Advance(AdvanceTo::By(self.random.u64(1..100))),
            ),
            10..13 if sample.key == "daily" => {
                let width = self.random.u32(8..11);
                (
                    "ALTER",
                    alter(&format!("FORMAT D{{yyyy}}{{MM}}{{dd}}-{{seq:{width}}}")),
                )
            }
            _ => {
                let ids = self.random.choice([1, 1, 1, 1, 3, 20, 100]).unwrap();
                let verb = if self.random.bool() {
                    Verb::Segment
                } else {
                    Verb::Next
                };
                ("NEXT", issue(name, ids, verb))
            }
        }
    }

    fn key_command(&mut self, index: usize, name: Name) -> SimKeyCommand {
        let other = self.any_name();
        let can_move = other != name && !is_counter(&other);
        let mut dumps = self.dumps.iter().filter(|dump| dump.0 == name);
        match (self.random.u32(..12), dumps.next_back()) {
            (0, _) => SimKeyCommand::SwapDb,
            (1, _) => SimKeyCommand::FlushAll,
            (2..7, _) if is_counter(&name) => SimKeyCommand::Set(name, self.random.i64(0..3000)),
            (2, _) if can_move => SimKeyCommand::Rename(other, name),
            (3, _) if can_move => SimKeyCommand::Copy(other, name),
            (4..9, Some(dump)) => SimKeyCommand::Restore(name, dump.1.clone()),
            _ => {
                (self.dumps).extend(
                    self.nodes[index]
                        .dump(&name)
                        .map(|dump| (name.clone(), dump)),
                );
                SimKeyCommand::Delete(name)
            }
        }
    }

    /// The unrelated server restores a dump of this generator, drops the generator, creates it again and dumps it. A
    /// client may later RESTORE that dump here. Its tombstone must not remove the generator that is in use here.
    fn use_outsider(&mut self, name: &Name) {
        let dump = self.nodes[self.random.usize(SERVERS)].dump(name);
        let outsider = &mut self.nodes[OUTSIDER];
        if let Some(dump @ Dump::Generator(..)) = dump {
            outsider.run_key_command(SimKeyCommand::Restore(name.clone(), dump));
        }
        for operation in [
            Operation::Drop,
            create(name),
            issue(name, self.random.u64(1..200), Verb::Next),
        ] {
            outsider.call(name, operation, Caller::Script).unwrap();
        }
        (self.dumps).extend(outsider.dump(name).map(|dump| (name.clone(), dump)));
    }

    /// Sends a command, and waits for its reply.
    pub fn complete(&mut self, index: usize, name: &Name, operation: Operation) -> Result<()> {
        let Some(id) = self.call(index, name, operation, Caller::Client)? else {
            return Ok(());
        };
        self.wait_for_reply(index, id)
    }

    pub fn wait_for_reply(&mut self, index: usize, id: CallId) -> Result<()> {
        // A call may need several ledger writes, or wait while another server has priority on the row. These rounds
        // take 1.2 seconds, and a call times out after one second.
        for _ in 0..30 {
            self.settle();
            if !self.nodes[index].waiting.contains_key(&id) {
                break;
            }
        }
        (self.nodes[index].replies.remove(&id)).expect("a call has had no reply")
    }

    pub fn create(&mut self, index: usize, name: &Name) {
        self.complete(index, name, create(name)).unwrap();
    }
}
