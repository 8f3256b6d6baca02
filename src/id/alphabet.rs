//! Alphabets: the characters that `{seq}` and `{id}` are written in, and the conversion between a number and its text.

use super::error::{Result, quoted, require};

/// The largest number that a generator issues. Every numeric ID therefore fits a signed 64-bit column.
pub const MAX_ID: u64 = i64::MAX as u64;
/// The most characters that one field of a template can have.
pub const MAX_WIDTH: usize = 32;
const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const CROCKFORD: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const NOT_A_DIGIT: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Alphabet {
    #[default]
    Decimal,
    Hex,
    Base32,
    Base36,
    Base62,
    /// The characters that the CHARACTERS option lists, and how many there are.
    Own([u8; DIGITS.len()], u8),
}

/// One table for each alphabet of [`Alphabet::ALL`], from a typed byte to its value. The tables also accept small
/// letters where case does not matter, and in BASE32 they read O as 0, and I and L as 1.
static VALUES: [[u8; 256]; Alphabet::ALL.len()] = {
    let mut tables = [[NOT_A_DIGIT; 256]; Alphabet::ALL.len()];
    let mut index = 0;
    while index < tables.len() {
        let alphabet = Alphabet::ALL[index];
        let mut value = 0;
        while value < alphabet.characters().len() {
            let character = alphabet.characters()[value];
            tables[index][character as usize] = value as u8;
            if !matches!(alphabet, Alphabet::Decimal | Alphabet::Base62) {
                tables[index][character.to_ascii_lowercase() as usize] = value as u8;
            }
            value += 1;
        }
        index += 1;
    }
    let crockford = &mut tables[2];
    crockford[b'O' as usize] = 0;
    crockford[b'o' as usize] = 0;
    crockford[b'I' as usize] = 1;
    crockford[b'i' as usize] = 1;
    crockford[b'L' as usize] = 1;
    crockford[b'l' as usize] = 1;
    tables
};

impl Alphabet {
    pub const ALL: [Self; 5] = [
        Self::Decimal,
        Self::Hex,
        Self::Base32,
        Self::Base36,
        Self::Base62,
    ];

    pub fn of(characters: &[u8]) -> Result<Self> {
        let is_new = |(index, each): (usize, &u8)| !characters[..index].contains(each);
        let has_valid_count = (2..=DIGITS.len()).contains(&characters.len());
        let is_alphanumeric = characters.iter().all(u8::is_ascii_alphanumeric);
        require!(
            has_valid_count && is_alphanumeric && characters.iter().enumerate().all(is_new),
            "CHARACTERS must be 2 to 62 different ASCII letters and digits, not {}",
            quoted(characters)
        );
        let mut own = [0; DIGITS.len()];
        own[..characters.len()].copy_from_slice(characters);
        Ok(Self::Own(own, characters.len() as u8))
    }

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Decimal => "DECIMAL",
            Self::Hex => "HEX",
            Self::Base32 => "BASE32",
            Self::Base36 => "BASE36",
            Self::Base62 => "BASE62",
            Self::Own(..) => "these CHARACTERS",
        }
    }

    /// The characters in the order of their values. In a named alphabet that is also byte order, so padded numbers sort
    /// correctly as text.
    #[inline]
    pub const fn characters(&self) -> &[u8] {
        match self {
            Self::Decimal => DIGITS.split_at(10).0,
            Self::Hex => DIGITS.split_at(16).0,
            Self::Base32 => CROCKFORD,
            Self::Base36 => DIGITS.split_at(36).0,
            Self::Base62 => DIGITS,
            Self::Own(characters, count) => characters.split_at(*count as usize).0,
        }
    }

    /// Whether DECODE accepts an ID in either letter case.
    pub fn ignores_case(&self) -> bool {
        let has = |is_case: fn(&u8) -> bool| self.characters().iter().any(is_case);
        let has_both_cases = has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase);
        *self != Self::Decimal && !has_both_cases
    }

    #[inline]
    pub fn radix(&self) -> u32 {
        self.characters().len() as u32
    }

    /// The character with the value 0, which pads a number to its width.
    pub fn zero(&self) -> u8 {
        self.characters()[0]
    }

    pub fn highest(&self) -> u8 {
        self.characters()[self.characters().len() - 1]
    }

    #[inline]
    pub fn value(&self, character: u8) -> Option<u8> {
        let table = match self {
            Self::Decimal => &VALUES[0],
            Self::Hex => &VALUES[1],
            Self::Base32 => &VALUES[2],
            Self::Base36 => &VALUES[3],
            Self::Base62 => &VALUES[4],
            Self::Own(..) => return self.own_value(character),
        };
        Some(table[usize::from(character)]).filter(|&value| value != NOT_A_DIGIT)
    }

    /// The character that `typed` stands for, such as `0` for Crockford's `o`. Any other byte stays as it is.
    pub fn canonical(&self, typed: u8) -> u8 {
        (self.value(typed)).map_or(typed, |value| self.characters()[usize::from(value)])
    }

    fn own_value(&self, character: u8) -> Option<u8> {
        let place = |is_it: &dyn Fn(&u8) -> bool| self.characters().iter().position(is_it);
        let in_any_case =
            || place(&|it| it.eq_ignore_ascii_case(&character)).filter(|_| self.ignores_case());
        (place(&|it| *it == character).or_else(in_any_case)).map(|value| value as u8)
    }

    /// The value of a digit of the node or the date. Those fields are decimal, whatever the alphabet is.
    #[inline]
    pub fn digit_value(&self, character: u8) -> Option<u8> {
        match self {
            Self::Own(..) => Self::Decimal.value(character),
            // A person who types O for 0 in a BASE32 number does the same in its date.
            _ => self.value(character),
        }
    }

    /// The most characters that an unpadded number can have.
    pub fn widest(&self) -> usize {
        self.width_of(MAX_ID).min(MAX_WIDTH)
    }

    /// The largest number that `width` characters show.
    pub fn limit(self, width: usize) -> u64 {
        let values = u64::from(self.radix()).checked_pow(width as u32);
        values.map_or(MAX_ID, |values| (values - 1).min(MAX_ID))
    }

    pub fn width_of(self, number: u64) -> usize {
        number.checked_ilog(self.radix().into()).unwrap_or(0) as usize + 1
    }

    /// Appends `number`, padded to `width`.
    #[inline]
    pub fn write(&self, number: u64, width: usize, out: &mut Vec<u8>) {
        // Each arm passes its radix as a constant, because dividing by a variable is several times slower.
        match self {
            Self::Decimal => self.write_in(10, number, width, out),
            Self::Hex => self.write_in(16, number, width, out),
            Self::Base32 => self.write_in(32, number, width, out),
            Self::Base36 => self.write_in(36, number, width, out),
            Self::Base62 => self.write_in(62, number, width, out),
            Self::Own(_, count) => self.write_in((*count).into(), number, width, out),
        }
    }

    #[inline(always)]
    fn write_in(&self, radix: u64, mut number: u64, width: usize, out: &mut Vec<u8>) {
        let mut text = [self.zero(); MAX_WIDTH];
        let mut start = MAX_WIDTH;
        while number > 0 {
            start -= 1;
            text[start] = self.characters()[(number % radix) as usize];
            number /= radix;
        }
        out.extend_from_slice(&text[start.min(MAX_WIDTH - width.max(1))..]);
    }

    /// The number that `text` spells. `None` if it has a character outside the alphabet, or is above [`MAX_ID`].
    #[inline]
    pub fn read(&self, text: &[u8]) -> Option<u64> {
        if text.is_empty() || text.len() > MAX_WIDTH {
            return None;
        }
        let append = |number: u64, &character: &u8| {
            let value = self.value(character)?;
            (number.checked_mul(self.radix().into())?).checked_add(value.into())
        };
        (text.iter().try_fold(0, append)).filter(|&number| number <= MAX_ID)
    }
}

#[inline]
pub fn parse_number(digits: &[u8]) -> Option<u64> {
    Alphabet::Decimal.read(digits)
}
