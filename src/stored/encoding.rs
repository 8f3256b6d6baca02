//! Stored bytes: a format number, then that format's fields in postcard's encoding.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::record::Record;
use super::{format1, format2, format3, format4};
use crate::id::error::{Result, invalid};

/// The format that this release writes.
pub const FORMAT: u8 = 4;
/// Above the largest valid record, so that a larger payload is refused before it is parsed.
const MAX_BYTES: usize = 600 << 10;

impl Record {
    pub fn encode(&self) -> Vec<u8> {
        format4::Record::freeze(self).encode()
    }

    /// Validates everything, since RESTORE takes these bytes from clients.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let record = match bytes {
            _ if bytes.len() > MAX_BYTES => None,
            [] => None,
            [1, body @ ..] => parse(body).and_then(<format1::Record>::thaw),
            [2, body @ ..] => parse(body).and_then(format2::Record::thaw),
            [3, body @ ..] => parse(body).and_then(format3::Record::thaw),
            [4, body @ ..] => parse(body).and_then(format4::Record::thaw),
            [unknown, ..] => {
                return Err(invalid!(
                    "the generator's state has format {unknown}, and this version of idgen reads formats 1 to {FORMAT}"
                ));
            }
        };
        (record.filter(Self::is_valid)).ok_or_else(|| invalid!("the generator's state is damaged"))
    }
}

/// How many states an encoded record has. In every format that number follows the format's.
pub fn states_in(record: &[u8]) -> Option<usize> {
    record.get(1).map(|&states| states.into())
}

/// A frozen type that is stored as it is, after the number of the present format.
pub trait Stored: Serialize + DeserializeOwned {
    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(128);
        bytes.push(FORMAT);
        postcard::to_extend(self, bytes).expect("a frozen type has only sized fields")
    }

    /// `None` if the bytes are damaged, or have another format.
    fn decode(bytes: &[u8]) -> Option<Self> {
        parse(bytes.strip_prefix(&[FORMAT])?)
    }
}

impl Stored for format4::Record {}

pub fn parse<Frozen: DeserializeOwned>(bytes: &[u8]) -> Option<Frozen> {
    let (frozen, rest) = postcard::take_from_bytes(bytes).ok()?;
    rest.is_empty().then_some(frozen)
}
