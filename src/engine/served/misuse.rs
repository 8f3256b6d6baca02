//! Signs that a pattern serves keys that are no ID counters, such as a rate limiter's.

use std::collections::BTreeMap;

use crate::stored::standing::ServedKeys;

const MANY_GONE: u64 = 2000;
const MANY_LOWERED: u64 = 100;

/// A number of keys for each prefix or pattern.
pub type ByPattern = BTreeMap<Vec<u8>, u64>;

/// A pattern, and what has happened to its keys.
pub struct Suspect {
    pub pattern: Vec<u8>,
    pub gone: u64,
    pub lowered: u64,
}

pub fn add_to_pattern(counts: &mut ByPattern, key: &[u8], served: &ServedKeys) {
    if let Some(pattern) = served.first_match(key) {
        *counts.entry(pattern.clone()).or_default() += 1;
    }
}

pub fn suspects(served: &ServedKeys, gone: &ByPattern, lowered: &ByPattern) -> Vec<Suspect> {
    let suspect = |pattern: &Vec<u8>| Suspect {
        pattern: pattern.clone(),
        gone: gone.get(pattern).copied().unwrap_or(0),
        lowered: lowered.get(pattern).copied().unwrap_or(0),
    };
    let all = served.prefixes.iter().chain(&served.patterns).map(suspect);
    all.filter(|it| it.gone >= MANY_GONE || it.lowered >= MANY_LOWERED)
        .collect()
}
