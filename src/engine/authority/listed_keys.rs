//! The patterns of listed keys, which are saved and announced with the rest of the state.

use super::Authority;
use crate::stored::persistent_state::ListedKeys;

impl Authority {
    /// The listed keys that the file remembers, and that a primary announces.
    pub fn listed(&self) -> &ListedKeys {
        &self.state.persistent.listed
    }

    /// The patterns among [`Self::listed`] whose existing keys have not all been remembered yet.
    pub fn newly_listed(&self) -> &ListedKeys {
        &self.state.persistent.newly_listed
    }

    /// Stores the current patterns. `added` is the part of them that is new.
    pub fn keep_listed(&mut self, listed: ListedKeys, added: &ListedKeys) {
        let new = self.state.persistent.newly_listed.with(added);
        let removed = new.without(&listed);
        self.state.persistent.newly_listed = new.without(&removed);
        self.state.persistent.listed = listed;
    }

    pub fn note_keys_remembered(&mut self, listed: &ListedKeys) {
        self.state.persistent.newly_listed = self.state.persistent.newly_listed.without(listed);
    }
}
