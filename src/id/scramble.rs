//! SCRAMBLE: a secret permutation of the values of `{seq}`, by FF1 (NIST SP 800-38G) over AES-256.
//!
//! Treat every detail here as a part of the stored format. If the permutation changed in an upgrade, a later number could
//! get a code that an earlier number already has.

use std::fmt;
use std::sync::Arc;

use aes::Aes256;
use aes::cipher::consts::{U16, U32};
use aes::cipher::{
    self, BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, KeyInit, KeySizeUser,
};
use fpe::ff1::{FF1, NumeralString, Operations};
use sha2::{Digest, Sha256};
use smallvec::SmallVec;

use super::alphabet::{Alphabet, MAX_WIDTH};
use super::error::{Result, require};

/// The fewest values that a scrambled field may have. FF1 requires this many, since a smaller field is easy to search.
pub const MIN_VALUES: u64 = 1_000_000;
const SECRET_BYTES: std::ops::RangeInclusive<usize> = 16..=1024;

/// The SHA-256 of the secret. The secret itself is not kept.
pub type ScrambleKey = [u8; 32];

pub fn key_of(secret: &[u8]) -> Result<ScrambleKey> {
    require!(
        SECRET_BYTES.contains(&secret.len()),
        "the secret of SCRAMBLE must have {} to {} bytes: use a random one, such as the output of openssl rand -hex 16",
        SECRET_BYTES.start(),
        SECRET_BYTES.end()
    );
    Ok(Sha256::digest(secret).into())
}

#[derive(Clone)]
pub struct Scramble {
    key: ScrambleKey,
    alphabet: Alphabet,
    cipher: Arc<FF1<SharedAes>>,
}

impl Scramble {
    pub fn new(key: ScrambleKey, alphabet: Alphabet) -> Self {
        let cipher = FF1::new(&key, alphabet.radix()).expect("FF1 takes every alphabet's size");
        Self {
            key,
            alphabet,
            cipher: Arc::new(cipher),
        }
    }

    pub fn key(&self) -> ScrambleKey {
        self.key
    }

    /// Encrypts the field that runs from `start` to the end of `text`, in place. The field must be wide enough for
    /// [`MIN_VALUES`] values. Each `tweak` gives another permutation.
    pub fn hide(&self, tweak: &[u8], text: &mut Vec<u8>, start: usize) {
        let plain = self.read(&text[start..]);
        let hidden = plain.and_then(|it| self.cipher.encrypt(tweak, &it).ok());
        text.truncate(start);
        self.write(hidden.expect("the field's width was validated"), text);
    }

    /// The inverse of [`Self::hide`].
    pub fn reveal(&self, tweak: &[u8], field: &[u8]) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        self.write(
            self.cipher.decrypt(tweak, &self.read(field)?).ok()?,
            &mut text,
        );
        Some(text)
    }

    fn read(&self, field: &[u8]) -> Option<Halves> {
        let radix = u128::from(self.alphabet.radix());
        let read = |characters: &[u8]| {
            let mut value = 0;
            let mut values = 1;
            for &character in characters {
                value = value * radix + u128::from(self.alphabet.value(character)?);
                values *= radix;
            }
            let width = characters.len();
            Some(Half {
                value,
                values,
                width,
            })
        };
        let (left, right) = field.split_at(field.len() / 2);
        Some(Halves([read(left)?, read(right)?]))
    }

    fn write(&self, Halves(halves): Halves, text: &mut Vec<u8>) {
        for Half { value, width, .. } in halves {
            if let Ok(value) = u64::try_from(value) {
                self.alphabet.write(value, width, text);
                continue;
            }
            let low_values = u128::from(self.alphabet.radix()).pow(8);
            self.alphabet
                .write((value / low_values) as u64, width - 8, text);
            self.alphabet.write((value % low_values) as u64, 8, text);
        }
    }
}

/// AES behind a pointer. FF1 clones its cipher in each round, and would otherwise copy a kilobyte of round keys each
/// time.
#[derive(Clone)]
struct SharedAes(Arc<Aes256>);

impl KeySizeUser for SharedAes {
    type KeySize = U32;
}

impl BlockSizeUser for SharedAes {
    type BlockSize = U16;
}

impl KeyInit for SharedAes {
    fn new(key: &cipher::Key<Self>) -> Self {
        Self(Arc::new(Aes256::new(key)))
    }
}

impl BlockCipherEncrypt for SharedAes {
    fn encrypt_with_backend(&self, work: impl BlockCipherEncClosure<BlockSize = U16>) {
        self.0.encrypt_with_backend(work)
    }
}

/// A field as the two integers that FF1 works on. The `fpe` crate's own type is slower, because it allocates big
/// integers in each round.
struct Halves([Half; 2]);

/// A half has at most 16 characters of an alphabet of 62, which is 96 bits. So the sums that FF1 makes fit in 128 bits.
#[derive(Clone, Copy)]
struct Half {
    value: u128,
    /// The radix to the power of the width.
    values: u128,
    width: usize,
}

const _: () = assert!(MAX_WIDTH <= 32);

impl NumeralString for Halves {
    type Ops = Half;

    fn is_valid(&self, _: u32) -> bool {
        self.0.iter().all(|half| half.value < half.values)
    }

    fn numeral_count(&self) -> usize {
        self.0[0].width + self.0[1].width
    }

    fn split(&self) -> (Half, Half) {
        self.0.into()
    }

    fn concat(left: Half, right: Half) -> Self {
        Self([left, right])
    }
}

impl Half {
    fn reduce(&self, bytes: impl Iterator<Item = u8>) -> u128 {
        bytes.fold(0, |number, byte| number << 8 | u128::from(byte)) % self.values
    }

    fn plus(self, other: u128) -> Self {
        let sum = self.value + other;
        let value = sum.checked_sub(self.values).unwrap_or(sum);
        Self { value, ..self }
    }
}

impl Operations for Half {
    type Bytes = SmallVec<[u8; 16]>;

    fn numeral_count(&self) -> usize {
        self.width
    }

    fn to_be_bytes(&self, _: u32, length: usize) -> Self::Bytes {
        let leading = self.value << (8 * (16 - length));
        SmallVec::from_buf_and_len(leading.to_be_bytes(), length)
    }

    fn add_mod_exp(self, other: impl Iterator<Item = u8>, _: u32, _: usize) -> Self {
        self.plus(self.reduce(other))
    }

    fn sub_mod_exp(self, other: impl Iterator<Item = u8>, _: u32, _: usize) -> Self {
        self.plus(self.values - self.reduce(other))
    }
}

impl PartialEq for Scramble {
    fn eq(&self, other: &Self) -> bool {
        (self.key, self.alphabet) == (other.key, other.alphabet)
    }
}

impl Eq for Scramble {}

impl fmt::Debug for Scramble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Scramble")
    }
}
