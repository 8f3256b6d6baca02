//! Which keys are listed.
//!
//! Patterns stay with the data: the ledger file remembers them, and a replica takes its primary's. So a server whose
//! redis.conf lacks a pattern does not leave those counters unprotected.

use super::glob;
use crate::engine::authority::Authority;
use crate::engine::model::key::MAX_KEY_BYTES;
use crate::engine::model::settings::Settings;
use crate::engine::ports::driver::Driver;
use crate::id::error::quoted;
use crate::stored::persistent_state::ListedKeys;

impl ListedKeys {
    pub fn is_empty(&self) -> bool {
        self.prefixes.is_empty() && self.patterns.is_empty()
    }

    #[inline]
    pub fn contains(&self, key: &[u8]) -> bool {
        let begins = |prefix: &Vec<u8>| key.first() == prefix.first() && key.starts_with(prefix);
        // A longer key cannot have a generator, and matching it could stall the server.
        let matches = |pattern: &Vec<u8>| key.len() <= MAX_KEY_BYTES && glob::matches(pattern, key);
        self.prefixes.iter().any(begins) || self.patterns.iter().any(matches)
    }

    /// The first prefix or pattern that lists the key.
    pub fn first_match(&self, key: &[u8]) -> Option<&Vec<u8>> {
        let prefix = self.prefixes.iter().find(|it| key.starts_with(it));
        prefix.or_else(|| self.patterns.iter().find(|it| glob::matches(it, key)))
    }

    pub fn without(&self, other: &Self) -> Self {
        let rest = |own: &[Vec<u8>], other: &[Vec<u8>]| {
            let rest = own.iter().filter(|it| !other.contains(it));
            rest.cloned().collect()
        };
        Self {
            prefixes: rest(&self.prefixes, &other.prefixes),
            patterns: rest(&self.patterns, &other.patterns),
        }
    }

    pub fn with(&self, other: &Self) -> Self {
        let new = other.without(self);
        Self {
            prefixes: [self.prefixes.clone(), new.prefixes].concat(),
            patterns: [self.patterns.clone(), new.patterns].concat(),
        }
    }

    pub fn shown(&self) -> String {
        let all = self.prefixes.iter().chain(&self.patterns);
        all.map(quoted).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Default)]
pub struct Patterns {
    /// What the settings say.
    set: ListedKeys,
    /// The patterns that the data had when they were last checked. On a primary, those that `set` lacks are being taken
    /// away.
    kept: ListedKeys,
    /// The patterns that the data has added to the settings since the settings were last changed.
    added: ListedKeys,
}

/// What a primary does with the patterns that CONFIG SET has taken out of `incr-prefixes` or `incr-keys`.
#[derive(Clone, Copy, PartialEq)]
pub enum RemovedPatterns {
    /// Their keys stay listed for now, because a string may still be lower than a number that has been issued.
    Keep,
    /// Their strings have been raised and no call waits for one of them, so the server's own INCR can take over.
    Forget,
}

impl Patterns {
    pub fn start(set: &ListedKeys, kept: &ListedKeys, driver: &mut dyn Driver) -> Self {
        let mut patterns = Self::default();
        patterns.change(set);
        patterns.follow(kept, driver);
        patterns
    }

    pub fn set(&self) -> &ListedKeys {
        &self.set
    }

    pub fn added(&self) -> &ListedKeys {
        &self.added
    }

    /// For CONFIG SET.
    pub fn change(&mut self, set: &ListedKeys) {
        if *set != self.set {
            self.set = set.clone();
            self.added = ListedKeys::default();
        }
    }

    /// Brings the data's patterns and the `settings` in step, and says whether the data's patterns have changed.
    ///
    /// A primary's data gains a new pattern at once. It loses a pattern that the settings no longer have only when the
    /// strings of that pattern's counters have been raised, which the caller says with `removed`.
    pub fn reconcile(
        &mut self,
        removed: RemovedPatterns,
        settings: &mut Settings,
        authority: &mut Authority,
        driver: &mut dyn Driver,
    ) -> bool {
        let before = authority.listed().clone();
        if authority.is_replica() {
            self.follow(&before, driver);
        } else if removed == RemovedPatterns::Forget {
            self.kept = self.set.clone();
        } else {
            self.kept = before.with(&self.set);
        }
        // The existing keys of a new pattern have to be searched for and remembered. A replica learns from its primary
        // which patterns are new.
        let added = if authority.is_replica() {
            ListedKeys::default()
        } else {
            self.kept.without(&before.respelled())
        };
        authority.keep_listed(self.kept.clone(), &added);
        settings.listed = self.set.with(&self.kept);
        settings.leaving = self.kept.without(&self.set);
        self.kept != before
    }

    /// For a start-up and for a replica: the settings gain the patterns that the data has, and lose those that the data
    /// has lost.
    fn follow(&mut self, kept: &ListedKeys, driver: &mut dyn Driver) {
        let kept = &kept.respelled();
        let lacking = kept.without(&self.set);
        if !lacking.is_empty() {
            driver.warn(&format!(
                "idgen also lists the keys of {}. This server's incr-prefixes and incr-keys lack those patterns, but \
                 its ledger file or its primary has them. Add them to redis.conf. To stop protecting those keys, take \
                 the patterns away with CONFIG SET on the primary. See docs/listed-keys.md",
                lacking.shown()
            ));
        }
        let lost = self.kept.without(kept);
        self.set = self.set.without(&lost).with(kept);
        self.added = self.added.without(&lost).with(&lacking);
        self.kept = kept.clone();
    }
}
