//! Records every ID that a test receives, and finds the repeated ones.

use std::collections::{BTreeMap, HashSet};

use super::Client;

/// The key of a protected counter, for the tests that list it in `incr-prefixes`.
pub const LISTED_KEY: &str = "listed";

/// A generator of every kind. The fault tests run on all of them.
pub const KINDS: [(&str, &str); 7] = [
    ("stamp", "TIMESTAMP"),
    ("stamp-node", "TIMESTAMP NODEBITS 4"),
    ("plain", "SEQUENCE"),
    ("prefixed", "SEQUENCE FORMAT {node:2}{seq:16}"),
    (
        "daily",
        "SEQUENCE FORMAT ORD{yyyy}{MM}{dd}-{seq:12} RESET DAILY",
    ),
    ("flake", "SNOWFLAKE"),
    ("flake-js", "SNOWFLAKE TICK 1000 BITS 32 5 16"),
];

/// The key of a plain, unprotected INCR counter. A burst increments it too, to show that a fault makes INCR repeat.
const INCR_KEY: &str = "incr";

pub fn create_every_kind(client: &mut Client) {
    for (name, definition) in KINDS {
        assert_eq!(
            client.retry(&format!("IDGEN.CREATE {name} {definition}")),
            "OK"
        );
    }
}

#[derive(Default)]
pub struct Issued {
    seen: BTreeMap<String, HashSet<u128>>,
    repeats: BTreeMap<String, usize>,
    /// For each generator, the [`position`] and the text of its highest ID, as an operator would find it in the
    /// application's tables.
    highest: BTreeMap<String, (u128, String)>,
    last_in_burst: BTreeMap<String, u128>,
}

impl Issued {
    /// Records the reply to NEXT, SEGMENT, INCR or INCRBY, and returns the positions of its first and last ID.
    pub fn record(&mut self, command: &str, reply: &str) -> (u128, u128) {
        let name = command.split(' ').nth(1).unwrap();
        let mut ids: Vec<_> = reply.split(' ').map(|id| position(name, id)).collect();
        if let ["INCRBY", _, step] = command.split(' ').collect::<Vec<_>>()[..] {
            ids = (ids[0] + 1 - step.parse::<u128>().unwrap()..=ids[0]).collect();
        }
        let range = (ids[0], ids[ids.len() - 1]);
        if command.starts_with("IDGEN.SEGMENT") {
            ids = (range.0..=range.1).collect();
            assert_eq!(
                command.split(' ').nth(2),
                Some(ids.len().to_string().as_str())
            );
        }
        let highest = self.highest.entry(name.to_owned()).or_default();
        if range.1 > highest.0 {
            *highest = (range.1, reply.rsplit(' ').next().unwrap().to_owned());
        }
        let seen = self.seen.entry(name.to_owned()).or_default();
        for id in ids {
            if !seen.insert(id) {
                *self.repeats.entry(name.to_owned()).or_default() += 1;
            }
        }
        range
    }

    /// Takes single IDs, batches and segments from a generator of every kind, and asserts that they rise. Also takes
    /// some numbers from the plain INCR counter.
    #[track_caller]
    pub fn burst(&mut self, client: &mut Client) {
        for (name, _) in KINDS {
            let commands = [
                format!("IDGEN.NEXT {name}"),
                format!("IDGEN.SEGMENT {name} 20"),
                format!("IDGEN.NEXT {name} COUNT 3"),
            ];
            for command in commands.iter().cycle().take(12) {
                let (first, last) = self.record(command, &client.retry(command));
                let before = self.last_in_burst.insert(name.to_owned(), last);
                assert!(
                    before < Some(first),
                    "{command} went back from {before:?} to {first}"
                );
            }
        }
        let incr = format!("INCR {INCR_KEY}");
        for _ in 0..10 {
            self.record(&incr, &client.run(&incr));
        }
    }

    pub fn highest(&self) -> Vec<(String, String)> {
        (self
            .highest
            .iter()
            .map(|(name, (_, id))| (name.clone(), id.clone())))
        .collect()
    }

    pub fn ids(&self) -> usize {
        self.seen.values().map(HashSet::len).sum()
    }

    pub fn idgen_repeats(&self) -> usize {
        let repeats = self.repeats.iter().filter(|(name, _)| *name != INCR_KEY);
        repeats.map(|(_, count)| count).sum()
    }

    #[track_caller]
    pub fn assert_unique(&self) {
        assert!(!self.seen.is_empty());
        assert_eq!(self.idgen_repeats(), 0, "{:?}", self.repeats);
    }

    /// For a fault that is known to make plain INCR repeat. The repeats of INCR prove that the fault has happened, and
    /// that this checker can find a repeat.
    #[track_caller]
    pub fn assert_only_incr_repeats(&self) {
        self.assert_unique();
        assert!(self.repeats.contains_key(INCR_KEY), "INCR repeated nothing");
    }
}

/// The number by which IDs are compared: the digits of the ID. A timestamp ID is reduced to its day and count.
/// Otherwise a count that repeats one second later would look like a new ID.
fn position(name: &str, id: &str) -> u128 {
    let digits: String = id.chars().filter(char::is_ascii_digit).collect();
    let number: u128 = digits.parse().unwrap();
    if name.starts_with("stamp") {
        return ((number >> 32) / 86_400) << 32 | number & 0xffff_ffff;
    }
    number
}
