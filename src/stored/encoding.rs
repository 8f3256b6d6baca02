//! Converts records and other stored types to and from bytes: one byte with the format number, then the fields in the
//! encoding of the crate `postcard`.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::record::Record;
use super::{format1, format2, format3, format4, format5};
use crate::id::error::{Result, invalid};

/// The format that this version of idgen writes.
pub const FORMAT_NUMBER: u8 = 5;
/// More than the largest valid record. A larger payload is refused before it is parsed.
const MAX_BYTES: usize = 600 << 10;

impl Record {
    pub fn encode(&self) -> Vec<u8> {
        format5::Record::freeze(self).encode()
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
            [5, body @ ..] => parse(body).and_then(format5::Record::thaw),
            [unknown, ..] => {
                return Err(invalid!(
                    "the generator's stored data has format {unknown}, and this version of idgen reads only formats \
                     1 to {FORMAT_NUMBER}. If a newer version has written the data, upgrade idgen on this server"
                ));
            }
        };
        (record.filter(Self::is_valid))
            .ok_or_else(|| invalid!("the generator's stored data is damaged"))
    }
}

/// A frozen type that is encoded directly, after one byte with its format number.
pub trait Stored: Serialize + DeserializeOwned {
    const FORMAT_NUMBER: u8 = FORMAT_NUMBER;

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(128);
        bytes.push(Self::FORMAT_NUMBER);
        postcard::to_extend(self, bytes).expect("a frozen type has only sized fields")
    }

    /// `None` if the bytes are damaged, or have a later format.
    fn decode(bytes: &[u8]) -> Option<Self> {
        match bytes.split_first()? {
            (&format, body) if format == Self::FORMAT_NUMBER => parse(body),
            (4, body) => Self::from_format4(body),
            _ => None,
        }
    }

    /// Reads the layout of format 4, for a type that had one.
    fn from_format4(_body: &[u8]) -> Option<Self> {
        None
    }
}

impl Stored for format5::Record {}

/// `None` if the bytes are damaged, or if some are left over.
pub fn parse<Frozen: DeserializeOwned>(bytes: &[u8]) -> Option<Frozen> {
    let (frozen, rest) = postcard::take_from_bytes(bytes).ok()?;
    rest.is_empty().then_some(frozen)
}
