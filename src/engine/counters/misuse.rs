//! Signs that a pattern lists keys that are not ID counters, such as a rate limiter's keys.

use std::collections::BTreeMap;

use crate::engine::context::Context;
use crate::stored::persistent_state::ListedKeys;

const MANY_GONE: u64 = 2000;
const MANY_LOWERED: u64 = 100;

/// A count for each prefix or pattern.
pub type ByPattern = BTreeMap<Vec<u8>, u64>;

/// How often a counter's key has been found to hold less than before.
#[derive(Default)]
pub struct Lowerings {
    pub to_lower_number: ByPattern,
    pub to_nothing: ByPattern,
}

impl Lowerings {
    pub fn total(&self) -> u64 {
        self.to_lower_number
            .values()
            .chain(self.to_nothing.values())
            .sum()
    }
}

/// A prefix or pattern whose counters are often deleted or lowered.
pub struct Suspect {
    pub pattern: Vec<u8>,
    pub gone: u64,
    pub lowered: u64,
}

pub fn add_to_pattern(counts: &mut ByPattern, key: &[u8], listed: &ListedKeys) {
    if let Some(pattern) = listed.first_match(key) {
        *counts.entry(pattern.clone()).or_default() += 1;
    }
}

/// `gone` counts the protected counters whose keys are missing.
pub fn suspects(gone: &ByPattern, lowerings: &Lowerings, cx: &Context) -> Vec<Suspect> {
    // A missing key says nothing about its application if the server may have evicted it.
    let has_missing = !(gone.is_empty() && lowerings.to_nothing.is_empty());
    let counts_missing = u64::from(has_missing && !cx.driver.evicts_keys());
    let suspect = |pattern: &Vec<u8>| {
        let count = |counts: &ByPattern| counts.get(pattern).copied().unwrap_or(0);
        Suspect {
            pattern: pattern.clone(),
            gone: counts_missing * count(gone),
            lowered: count(&lowerings.to_lower_number)
                + counts_missing * count(&lowerings.to_nothing),
        }
    };
    let listed = &cx.settings.listed;
    let all = listed.prefixes.iter().chain(&listed.patterns).map(suspect);
    all.filter(|it| it.gone >= MANY_GONE || it.lowered >= MANY_LOWERED)
        .collect()
}
