//! Reads a command's arguments. Options can come in any order and letter case, and each at most once.

use std::ops::RangeInclusive;

use crate::ffi::Arg;
use crate::id::alphabet::parse_number;
use crate::id::error::{Result, invalid, quoted, require};

/// No template gives an ID that is nearly this long.
const MAX_ID_BYTES: usize = 1024;

/// An argument. The parsers are generic over this, so that they can be tested without a server.
pub trait Word {
    fn word(&self) -> &[u8];
}

impl Word for Arg<'_> {
    #[inline]
    fn word(&self) -> &[u8] {
        self.bytes()
    }
}

pub struct OptionParser<'a, W> {
    rest: &'a [W],
    names: &'static [&'static str],
    /// One bit for each of `names`, which is set once that option has been read.
    seen: u32,
    current: &'static str,
}

impl<'a, W: Word> OptionParser<'a, W> {
    #[inline]
    pub fn new(args: &'a [W], names: &'static [&'static str]) -> Self {
        Self {
            rest: args,
            names,
            seen: 0,
            current: "",
        }
    }

    /// The next option's name, spelled as in `names`.
    #[inline]
    pub fn next_name(&mut self) -> Result<Option<&'static str>> {
        let Some(word) = self.rest.split_off_first() else {
            return Ok(None);
        };
        let index = keyword("option", word.word(), self.names)?;
        self.current = self.names[index];
        require!(
            self.seen & 1 << index == 0,
            "{} is given twice",
            self.current
        );
        self.seen |= 1 << index;
        Ok(Some(self.current))
    }

    /// The next value of the present option.
    pub fn value(&mut self) -> Result<&'a [u8]> {
        let value = self.rest.split_off_first().map(W::word);
        value.ok_or_else(|| invalid!("{} needs a value", self.current))
    }

    /// The arguments that have not been read.
    pub fn rest(&self) -> &'a [W] {
        self.rest
    }

    pub fn number(&mut self, range: RangeInclusive<u64>) -> Result<u64> {
        number(self.current, self.value()?, range)
    }
}

/// The index of `word` in `choices`. The error calls the word a `what`, such as "option".
pub fn keyword(what: &str, word: &[u8], choices: &[&str]) -> Result<usize> {
    choices
        .iter()
        .position(|choice| choice.as_bytes().eq_ignore_ascii_case(word))
        .ok_or_else(|| {
            invalid!(
                "unknown {what} {}: use {}",
                quoted(word),
                choices.join(", ")
            )
        })
}

#[inline]
pub fn number(what: &str, digits: &[u8], range: RangeInclusive<u64>) -> Result<u64> {
    (parse_number(digits).filter(|number| range.contains(number))).ok_or_else(|| {
        invalid!(
            "{what} must be a whole number from {} to {}, not {}",
            range.start(),
            range.end(),
            quoted(digits)
        )
    })
}

pub fn id_text(id: &[u8]) -> Result<Vec<u8>> {
    require!(
        id.len() <= MAX_ID_BYTES,
        "{} is not an ID: it is too long",
        quoted(id)
    );
    Ok(id.to_vec())
}
