//! Stored format 3: format 2 with an alphabet that can also be a generator's own CHARACTERS.
//! Frozen: the order of these fields and variants is the stored format.

use serde::{Deserialize, Serialize};

use super::format1;
use super::format2::{ALPHABETS, Layout, StoredAlphabet};
use crate::id::alphabet as id;

pub type Record = format1::Record<Vec<Layout<Alphabet>>>;

#[derive(Serialize, Deserialize)]
pub enum Alphabet {
    Named(u8),
    Characters(Vec<u8>),
}

impl Alphabet {
    pub fn freeze(alphabet: id::Alphabet) -> Self {
        match ALPHABETS.iter().position(|&named| named == alphabet) {
            Some(index) => Self::Named(index as u8),
            None => Self::Characters(alphabet.characters().into()),
        }
    }
}

impl StoredAlphabet for Alphabet {
    fn thaw(self) -> Option<id::Alphabet> {
        match self {
            Self::Named(index) => index.thaw(),
            Self::Characters(characters) => id::Alphabet::of(&characters).ok(),
        }
    }
}
