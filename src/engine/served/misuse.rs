//! Signs that a pattern serves keys that are no ID counters, such as a rate limiter's.

use std::collections::BTreeMap;

use crate::engine::context::Context;
use crate::engine::names::{Names, Walk};
use crate::stored::standing::ServedKeys;

const STEP: usize = 500;
const MANY_GONE: u64 = 2000;
const MANY_LOWERED: u64 = 100;

type ByPattern = BTreeMap<Vec<u8>, u64>;

#[derive(Default)]
pub struct Misuse {
    lowered: ByPattern,
    /// The counters that this process has written and whose keys are gone, by the last walk and by the present one.
    gone: ByPattern,
    gone_so_far: ByPattern,
    walk: Walk,
}

/// A pattern, and what has happened to its keys.
pub struct Suspect {
    pub pattern: Vec<u8>,
    pub gone: u64,
    pub lowered: u64,
}

fn add(counts: &mut ByPattern, key: &[u8], served: &ServedKeys) {
    if let Some(pattern) = served.first_match(key) {
        *counts.entry(pattern.clone()).or_default() += 1;
    }
}

impl Misuse {
    pub fn times_lowered(&self) -> u64 {
        self.lowered.values().sum()
    }

    pub(super) fn note_lowered(&mut self, key: &[u8], served: &ServedKeys) {
        add(&mut self.lowered, key, served);
    }

    /// By the last walk. It starts the next, if there are enough `names` to find anything.
    pub fn suspects(&mut self, names: &Names, served: &ServedKeys) -> Vec<Suspect> {
        if !self.walk.is_running() && !served.is_empty() && names.len() as u64 >= MANY_GONE {
            self.walk.start();
        }
        let suspect = |pattern: &Vec<u8>| Suspect {
            pattern: pattern.clone(),
            gone: self.gone.get(pattern).copied().unwrap_or(0),
            lowered: self.lowered.get(pattern).copied().unwrap_or(0),
        };
        let all = served.prefixes.iter().chain(&served.patterns).map(suspect);
        all.filter(|it| it.gone >= MANY_GONE || it.lowered >= MANY_LOWERED)
            .collect()
    }

    pub fn is_looking(&self) -> bool {
        self.walk.is_running()
    }

    pub fn step(&mut self, names: &Names, cx: &mut Context) {
        if !self.is_looking() {
            return;
        }
        for index in self.walk.step(names.len(), STEP) {
            let entry = names.entry(index);
            if entry.generator.has_had_string() && cx.driver.is_key_gone(&entry.name) {
                add(
                    &mut self.gone_so_far,
                    entry.name.parts().1,
                    &cx.settings.served,
                );
            }
        }
        if !self.is_looking() {
            self.gone = std::mem::take(&mut self.gone_so_far);
        }
    }
}
