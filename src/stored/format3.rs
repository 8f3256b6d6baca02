//! Stored format 3. Frozen: the order of these variants is the format.
//!
//! It is format 2 with an alphabet that can be a generator's own CHARACTERS.

use serde::{Deserialize, Serialize};

use super::format1;
use super::format2::{Layout, StoredAlphabet};
use crate::id::alphabet as id;

pub type Record = format1::Record<Vec<Layout<Alphabet>>>;

#[derive(Serialize, Deserialize)]
pub enum Alphabet {
    Named(u8),
    Characters(Vec<u8>),
}

impl StoredAlphabet for Alphabet {
    fn freeze(alphabet: id::Alphabet) -> Option<Self> {
        let own = || Self::Characters(alphabet.characters().into());
        Some(u8::freeze(alphabet).map_or_else(own, Self::Named))
    }

    fn thaw(self) -> Option<id::Alphabet> {
        match self {
            Self::Named(index) => index.thaw(),
            Self::Characters(characters) => id::Alphabet::of(&characters).ok(),
        }
    }
}
