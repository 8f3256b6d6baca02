//! Records every ID that a server has sent to a client. No ID may come twice, and each server's IDs must rise.
//!
//! The header of this folder lists the exemptions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::node::Sent;
use crate::id::definition::Kind;
use crate::stored::incarnation::Incarnation;
use crate::stored::name::Name;

/// Clients send IDGEN.DROP only in this database, so only here may a key's IDs start again.
pub const DROPPED_DB: u32 = 0;

/// The time and the number that an ID shows.
type Order = (Option<i64>, u64);
type Id = (Order, Vec<u8>);

#[derive(Default)]
pub struct Checker {
    /// Every ID so far. Only an ID in [`DROPPED_DB`] or a mistaken ID is stored with its incarnation.
    seen: BTreeSet<(Name, Option<Incarnation>, Vec<u8>)>,
    ids_by_name: BTreeMap<Name, u64>,
    /// The highest ID of each generator, which an operator would find in the application's tables.
    highest: BTreeMap<Name, Id>,
    /// By node, the last number that a library has taken from a counter. The node's later IDs must be above that
    /// number.
    set: BTreeMap<(usize, Name), u64>,
    rewound: BTreeSet<Name>,
    /// The numbers that follow each mistaken ADVANCE. See [`Self::note_mistaken`].
    mistaken: Vec<(Name, Range<u64>)>,
    highest_rewound_to: u64,
    /// The last ID of each incarnation, by node. For a TIMESTAMP generator the tenure stands in place of the node.
    last: BTreeMap<(usize, Name, Option<Incarnation>), Id>,
}

impl Checker {
    /// A TIMESTAMP ID may step back with the clock. So it has to rise only within one `tenure`, which is a node's time
    /// between two restarts or changes of role.
    pub fn record(&mut self, node: usize, tenure: usize, sent: &Sent) {
        let Sent {
            name,
            definition,
            issued,
            ..
        } = sent;
        let may_come_again =
            name.parts().0 == DROPPED_DB || self.is_mistaken(name, issued.number(definition, 0));
        let incarnation = sent.incarnation.filter(|_| may_come_again);
        *self.ids_by_name.entry(name.clone()).or_default() += issued.ids;
        for index in 0..issued.ids {
            let id = issued.text(definition, index);
            let is_new = self.seen.insert((name.clone(), incarnation, id.clone()));
            assert!(is_new, "{} of {name:?} was issued twice", id.escape_ascii());
        }
        let [first, last] = [0, issued.ids - 1].map(|index| {
            let id = issued.text(definition, index);
            let parts = definition.decode(&id).unwrap();
            ((parts.time_ms, parts.seq), id)
        });
        let issuer = match definition.kind() {
            Kind::Timestamp(_) => tenure,
            _ => node,
        };
        let before = (self.last).insert((issuer, name.clone(), sent.incarnation), last.clone());
        assert!(
            before.is_none_or(|before| before.0 < first.0),
            "{} of {name:?} does not rise",
            first.1.escape_ascii()
        );
        let set = self.set.get(&(node, name.clone()));
        assert!(
            set.is_none_or(|&set| first.0.1 > set) || self.rewound.contains(name),
            "{name:?} went below a SET of {set:?}"
        );
        let highest = self.highest.entry(name.clone()).or_default();
        *highest = highest.clone().max(last);
    }

    /// Records a number that a library has taken from a protected counter, and hands out as an ID by itself.
    pub fn record_set(&mut self, node: usize, name: &Name, number: u64) {
        let is_new = (self.seen).insert((name.clone(), None, number.to_string().into()));
        assert!(
            is_new || self.is_mistaken(name, number),
            "{number} of {name:?} was issued twice"
        );
        self.set.insert((node, name.clone()), number);
        let highest = self.highest.entry(name.clone()).or_default();
        *highest = (highest.clone()).max(((None, number), number.to_string().into()));
    }

    /// Forgets the IDs of the `dropped` incarnations, which may therefore repeat.
    ///
    /// A generator that is created again after a DROP has a new incarnation, and needs no call of this function. But if
    /// the DROP is lost, old data can bring the dropped incarnation itself back, with an old high-water mark.
    pub fn note_dropped(&mut self, name: &Name, dropped: impl Fn(Incarnation) -> bool) {
        let is_dropped = |own: &Name, incarnation: Option<Incarnation>| {
            own == name && incarnation.is_some_and(&dropped)
        };
        self.seen.retain(|id| !is_dropped(&id.0, id.1));
        self.last.retain(|key, _| !is_dropped(&key.1, key.2));
    }

    /// After a REWIND the generator's IDs may lie below a number that a library has taken. They must still not repeat.
    pub fn note_rewound(&mut self, name: &Name, to: u64) {
        self.highest_rewound_to = self.highest_rewound_to.max(to);
        self.rewound.insert(name.clone());
    }

    /// These numbers follow a mistaken ADVANCE. An older string, or a copy that has had another name, can bring them
    /// back after the REWIND. So they have to be unique only within one incarnation.
    pub fn note_mistaken(&mut self, name: &Name, numbers: Range<u64>) {
        self.mistaken.push((name.clone(), numbers));
    }

    fn is_mistaken(&self, name: &Name, number: u64) -> bool {
        (self.mistaken.iter()).any(|(own, numbers)| own == name && numbers.contains(&number))
    }

    pub fn has_been_rewound(&self, name: &Name) -> bool {
        self.rewound.contains(name)
    }

    /// The highest number that any sequence has given, or has been rewound to.
    pub fn highest_ever(&self) -> u64 {
        let numbers = self.highest.values().map(|highest| highest.0.1);
        numbers.max().unwrap_or(0).max(self.highest_rewound_to)
    }

    pub fn highest(&self, name: &Name) -> Option<Vec<u8>> {
        self.highest.get(name).map(|highest| highest.1.clone())
    }

    /// The highest ID that consists only of digits. [`Self::highest`] can be an ID such as `D20260905-7` instead, if
    /// RENAME or COPY has once put a generator with a FORMAT into the key.
    pub fn highest_unformatted_id(&self, name: &Name) -> Option<u64> {
        let ids = self.seen.iter().filter(|id| id.0 == *name);
        ids.filter_map(|id| str::from_utf8(&id.2).ok()?.parse().ok())
            .max()
    }

    pub fn highest_number(&self, name: &Name) -> u64 {
        self.highest.get(name).map_or(0, |highest| highest.0.1)
    }

    /// The highest of the last IDs that `node` has issued in each incarnation. It does not work for a TIMESTAMP
    /// generator.
    pub fn last(&self, node: usize, name: &Name) -> Vec<u8> {
        let own = (self.last.iter()).filter(|(key, _)| (key.0, &key.1) == (node, name));
        own.map(|own| own.1).max().unwrap().1.clone()
    }

    pub fn ids_of(&self, name: &Name) -> u64 {
        self.ids_by_name.get(name).copied().unwrap_or(0)
    }

    pub fn ids(&self) -> u64 {
        self.seen.len() as u64
    }
}
