//! The patterns of served keys, which are saved and announced with the rest of the state.

use super::Right;
use crate::stored::standing::ServedKeys;

impl Right {
    /// The served keys that the file remembers, and that a primary announces.
    pub fn served(&self) -> &ServedKeys {
        &self.state.standing.served
    }

    /// The part of those whose existing keys have not all been remembered yet.
    pub fn newly_served(&self) -> &ServedKeys {
        &self.state.standing.newly_served
    }

    pub fn keep_served(&mut self, served: ServedKeys, added: &ServedKeys) {
        let new = self.state.standing.newly_served.with(added);
        let removed = new.without(&served);
        self.state.standing.newly_served = new.without(&removed);
        self.state.standing.served = served;
    }

    pub fn note_keys_remembered(&mut self, listed: &ServedKeys) {
        self.state.standing.newly_served = self.state.standing.newly_served.without(listed);
    }
}
