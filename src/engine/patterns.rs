//! The keys that `incr-prefixes` and `incr-keys` name.

use super::glob;
use super::key::MAX_KEY_BYTES;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServedKeys {
    pub prefixes: Vec<Vec<u8>>,
    pub patterns: Vec<Vec<u8>>,
}

impl ServedKeys {
    pub fn is_empty(&self) -> bool {
        self.prefixes.is_empty() && self.patterns.is_empty()
    }

    #[inline]
    pub fn contains(&self, key: &[u8]) -> bool {
        let begins = |prefix: &Vec<u8>| key.first() == prefix.first() && key.starts_with(prefix);
        // A longer key can have no generator, and matching it could stall the server.
        let matches = |pattern: &Vec<u8>| key.len() <= MAX_KEY_BYTES && glob::matches(pattern, key);
        self.prefixes.iter().any(begins) || self.patterns.iter().any(matches)
    }
}
