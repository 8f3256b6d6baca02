//! The arithmetic of the check fields. `check_rules.rs` says in which templates each field may stand.

use super::alphabet::Alphabet;

/// The text that every creditor reference begins with.
pub const RF_PREFIX: &[u8] = b"RF";
/// Where the two check digits of a creditor reference stand.
const RF_DIGITS: std::ops::Range<usize> = 2..4;

/// How a template's check field is computed. A template has one check field at most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckKind {
    /// `{check}`: a character of the generator's alphabet. It covers the fields before it, and no literal text.
    LuhnModN,
    /// A check that other systems verify. It covers the ID as it is printed, literal text too.
    Standard(Standard),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standard {
    /// `{check:luhn}`: the last digit, as on a payment card.
    Luhn,
    /// `{check:gs1}`: the last digit of an EAN-13, a GTIN-14 or an SSCC.
    Gs1,
    /// `{check:rf}`: the two digits after `RF` in an ISO 11649 creditor reference.
    Rf,
}

impl CheckKind {
    pub const ALL: [Self; 4] = [
        Self::LuhnModN,
        Self::Standard(Standard::Luhn),
        Self::Standard(Standard::Gs1),
        Self::Standard(Standard::Rf),
    ];

    /// The text between the braces.
    pub fn name(self) -> &'static str {
        match self {
            Self::LuhnModN => "check",
            Self::Standard(Standard::Luhn) => "check:luhn",
            Self::Standard(Standard::Gs1) => "check:gs1",
            Self::Standard(Standard::Rf) => "check:rf",
        }
    }

    pub fn width(self) -> usize {
        match self {
            Self::Standard(Standard::Rf) => RF_DIGITS.len(),
            _ => 1,
        }
    }
}

impl Standard {
    /// Overwrites the check digits of a whole ID with the right ones. The ID must have the shape that
    /// `check_rules.rs` requires: the check digit is its last digit, or the check digits follow `RF`.
    #[inline]
    pub fn fill_in(self, id: &mut [u8]) {
        match self {
            Self::Luhn => fill_in_last_digit(id, &[0, 2, 4, 6, 8, 1, 3, 5, 7, 9]),
            Self::Gs1 => fill_in_last_digit(id, &[0, 3, 6, 9, 2, 5, 8, 1, 4, 7]),
            Self::Rf => fill_in_rf_digits(id),
        }
    }

    pub fn accepts(self, id: &[u8]) -> bool {
        let mut corrected = id.to_vec();
        self.fill_in(&mut corrected);
        corrected == id
    }
}

/// Luhn and GS1 both bring a sum of digits to a multiple of 10. Every second digit, starting with the one next to
/// the check digit, counts as `weighted[digit]`. Bytes that are not digits are skipped.
#[inline]
fn fill_in_last_digit(id: &mut [u8], weighted: &[u8; 10]) {
    let mut digits = id.iter_mut().rev().filter(|byte| byte.is_ascii_digit());
    let Some(check_digit) = digits.next() else {
        return;
    };
    let mut values = digits.map(|digit| usize::from(*digit - b'0'));
    let mut sum = 0;
    while let Some(value) = values.next() {
        sum += usize::from(weighted[value]) + values.next().unwrap_or(0);
    }
    *check_digit = b"0987654321"[sum % 10];
}

/// ISO 7064 MOD 97-10. The reference, followed by `RF00`, is read as one decimal number in which A is 10 and Z is 35.
#[inline]
fn fill_in_rf_digits(id: &mut [u8]) {
    const RF00: u64 = 271_500;
    /// Below this, two more digits still fit in 64 bits, so most characters need no division.
    const REDUCE_FROM: u64 = 10_u64.pow(16);
    let mut number = 0;
    for &character in &id[RF_DIGITS.end..] {
        number = match character {
            b'A'..=b'Z' => number * 100 + u64::from(character - b'A' + 10),
            _ => number * 10 + u64::from(character & 0xf),
        };
        if number >= REDUCE_FROM {
            number %= 97;
        }
    }
    let check = 98 - ((number % 97 * 1_000_000 + RF00) % 97) as u8;
    id[RF_DIGITS].copy_from_slice(&[b'0' + check / 10, b'0' + check % 10]);
}

/// The running sum of `{check}`. It catches every single wrong character, because no two values give the same result
/// when they are doubled. For an even radix that takes Luhn's doubling, and for an odd radix plain doubling mod N.
#[derive(Default)]
pub struct LuhnModN {
    /// The last character is always doubled, but we do not know yet which is last. So this is the sum if the
    /// latest character is doubled, and `plain` is the sum if it is not.
    doubled: u32,
    plain: u32,
}

impl LuhnModN {
    /// Adds the characters of `{seq}` or `{id}`.
    #[inline]
    pub fn add_number(&mut self, alphabet: &Alphabet, characters: &[u8]) {
        for &character in characters {
            self.add(alphabet.radix(), alphabet.value(character));
        }
    }

    /// Adds the digits of the node or of a time field.
    #[inline]
    pub fn add_decimal(&mut self, alphabet: &Alphabet, digits: &[u8]) {
        for &digit in digits {
            self.add(alphabet.radix(), alphabet.digit_value(digit));
        }
    }

    #[inline]
    fn add(&mut self, radix: u32, value: Option<u8>) {
        let value = u32::from(value.unwrap_or(0));
        let carry = if 2 * value >= radix {
            radix - 1 + radix % 2
        } else {
            0
        };
        (self.doubled, self.plain) = (self.plain + 2 * value - carry, self.doubled + value);
    }

    #[inline]
    pub fn check_character(&self, alphabet: &Alphabet) -> u8 {
        let radix = alphabet.radix();
        alphabet.characters()[(radix - 1 - (self.doubled + radix - 1) % radix) as usize]
    }
}
