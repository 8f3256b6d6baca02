//! Keeps protected counters' strings in step with their generators.

use std::collections::{BTreeMap, VecDeque};
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::fast::FixedState;

use super::misuse::{Lowerings, add_to_pattern};
use crate::engine::catalog::names::{NameIndex, Walk};
use crate::engine::catalog::records::Records;
use crate::engine::context::Context;
use crate::engine::log_limit::LogLimit;
use crate::engine::model::key::KeyState;
use crate::id::error::quoted;
use crate::stored::name::Name;
use crate::stored::persistent_state::ListedKeys;

/// The names that one step of the walk looks at.
const WALK_STEP: usize = 500;
/// During an outage any number of keys may be refused. They share this many hash buckets, which bounds the memory.
const REFUSAL_BUCKETS: u64 = 1 << 16;

#[derive(Default)]
pub struct Strings {
    /// The number that GET has replied for each key, in the script or MULTI that is running.
    pub(super) atomic_reads: BTreeMap<Name, i64>,
    /// For each bucket of keys, the time until which a SET is refused because an INCR or GET was refused.
    refused: BTreeMap<u64, Duration>,
    /// Raises the strings that are behind their generators.
    walk: Walk,
    /// The counters that have moved, and whose strings are raised at the end of the turn.
    moved: VecDeque<NameIndex>,
    log_limit: LogLimit,
    pub lowerings: Lowerings,
}

fn bucket_of(name: &Name) -> u64 {
    FixedState::default().hash_one(name.as_bytes()) % REFUSAL_BUCKETS
}

impl Strings {
    pub fn forget_atomic_reads(&mut self) {
        self.atomic_reads.clear();
    }

    pub(super) fn note_refused(&mut self, name: &Name, cx: &Context) {
        self.refused
            .insert(bucket_of(name), cx.now.steady + cx.settings.timeout);
    }

    pub(super) fn was_just_refused(&self, name: &Name, cx: &Context) -> bool {
        let until = self.refused.get(&bucket_of(name));
        until.is_some_and(|&until| cx.now.steady < until)
    }

    /// Makes a listed key hold its counter's last number, unless the key holds a higher number.
    pub fn raise(&mut self, name: &Name, records: &mut Records, cx: &mut Context) {
        let Ok(key) = records.key_state(name, cx) else {
            return;
        };
        self.notice_lowering(name, key, records, cx);
        let is_listed = cx.is_listed(name);
        let Some(generator) = records.find(name, cx) else {
            return;
        };
        let number = match key {
            KeyState::Listed(current) => generator.floor().filter(|&floor| current < Some(floor)),
            KeyState::Generator if is_listed => generator.last_number(),
            _ => None,
        };
        if let Some(number) = number {
            generator.note_string(number);
            records.names_mut().forget_key(name.parts());
            cx.driver.raise_string(name, number);
        }
    }

    /// A row of the SQL ledger or another client has moved the counter. The string is raised only at the end of the
    /// turn. A script or transaction may be running, and WATCH cannot see a change that happens inside its own
    /// transaction.
    pub fn note_moved(&mut self, index: NameIndex) {
        self.moved.push_back(index);
    }

    /// Counts and logs a string that has fallen below a number that it held on this server, once for each fall. A
    /// string that is behind only because its counter has jumped does not count.
    pub(super) fn notice_lowering(
        &mut self,
        name: &Name,
        key: KeyState,
        records: &mut Records,
        cx: &mut Context,
    ) {
        if let KeyState::Listed(current) = key
            && let Some(generator) = records.find(name, cx)
            && generator.note_lowered(current.unwrap_or(0))
        {
            let counts = match current {
                Some(_) => &mut self.lowerings.to_lower_number,
                None => &mut self.lowerings.to_nothing,
            };
            add_to_pattern(counts, name.parts().1, &cx.settings.listed);
            if self.log_limit.allows_line(cx.now.steady) {
                cx.driver.warn(&format!(
                    "the protected counter {} was lowered, removed or evicted. It goes on from its highest number, so \
                     nothing needs to be done if it issues IDs. If it has to count from zero again, as a rate limiter \
                     does, send IDGEN.DROP for it and take it out of incr-prefixes and incr-keys. Its numbers can \
                     then repeat. See docs/listed-keys.md",
                    quoted(name.parts().1)
                ));
            }
        }
    }

    /// After a load, a promotion or a scan of the SQL ledger, a string may be behind its generator. And a key that has
    /// just been listed may still have the module's type. The walk fixes both.
    pub fn start_walk(&mut self) {
        self.walk.start();
    }

    /// Raises the strings of some of the counters that have moved. Says whether there is more to do.
    pub fn raise_moved(&mut self, records: &mut Records, cx: &mut Context) -> bool {
        if cx.authority.is_replica() {
            self.moved.clear();
        }
        for _ in 0..WALK_STEP {
            let Some(index) = self.moved.pop_front() else {
                return false;
            };
            self.raise_if_key_exists(&records.names().name(index).into(), records, cx);
        }
        true
    }

    /// One step of the walk. `wanted` is what the settings list. A counter that they no longer list is raised above
    /// every primary's range, because plain INCR will go on from its string. Says whether there is more to do.
    pub fn step(&mut self, wanted: &ListedKeys, records: &mut Records, cx: &mut Context) -> bool {
        if cx.authority.is_replica() || cx.settings.listed.is_empty() {
            self.walk.stop();
        }
        for index in self.walk.step(records.names().len(), WALK_STEP) {
            if !records.names().is_live(index) {
                continue;
            }
            let name = Name::from(records.names().name(index));
            if wanted.contains(name.parts().1) {
                self.raise_if_key_exists(&name, records, cx);
            } else if cx.is_listed(&name) {
                records.generator(index, cx).pass_other_ranges();
                self.raise(&name, records, cx);
            }
        }
        self.walk.is_running()
    }

    /// For a raise that no client has asked for, which must not bring back a key that has expired.
    fn raise_if_key_exists(&mut self, name: &Name, records: &mut Records, cx: &mut Context) {
        if cx.is_listed(name) && records.key_state(name, cx) != Ok(KeyState::Listed(None)) {
            self.raise(name, records, cx);
        }
    }
}
