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
    const PLAIN: &[u8; 10] = &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
    let Some(check_at) = id.iter().rposition(u8::is_ascii_digit) else {
        return;
    };
    let (mut values, mut next_values) = (weighted, PLAIN);
    let mut sum = 0_usize;
    for byte in id[..check_at].iter().rev() {
        if let Some(&value) = values.get(usize::from(byte.wrapping_sub(b'0'))) {
            // An ID is far too short to overflow the sum, so save the check for that.
            sum = sum.wrapping_add(value.into());
            (values, next_values) = (next_values, values);
        }
    }
    id[check_at] = b"0987654321"[sum % 10];
}

/// For each character of a creditor reference: 10 if its value has one digit or 100 if it has two, and the value.
static RF_VALUES: [(u8, u8); 256] = {
    let mut table = [(0, 0); 256];
    let mut value = 0;
    while value < 36 {
        let character = Alphabet::Base36.characters()[value as usize];
        table[character as usize] = (if value < 10 { 10 } else { 100 }, value);
        value += 1;
    }
    table
};

/// ISO 7064 MOD 97-10. The reference, followed by `RF00`, is read as one decimal number in which A is 10 and Z is 35.
#[inline]
fn fill_in_rf_digits(id: &mut [u8]) {
    const RF00: u64 = 271_500;
    let mut remainder = 0;
    // A remainder and 8 characters make 18 digits at most, which fit in 64 bits. So one division serves 8
    // characters, and the arithmetic needs no overflow checks.
    for chunk in id[RF_DIGITS.end..].chunks(8) {
        let append = |number: u64, &character: &u8| {
            let (shift, value) = RF_VALUES[usize::from(character)];
            number.wrapping_mul(shift.into()).wrapping_add(value.into())
        };
        remainder = chunk.iter().fold(remainder, append) % 97;
    }
    let check = 98 - ((remainder * 1_000_000 + RF00) % 97) as u8;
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
