//! A record as bytes: a format number, then that format's fields in postcard's encoding.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::record::Record;
use super::state::Bookmark;
use super::{format1, format2, format3};
use crate::id::error::{Result, invalid};

/// Above the largest valid record, so that a larger payload is refused before it is parsed.
const MAX_BYTES: usize = 600 << 10;

impl Record {
    /// In the oldest format that can hold it, so that an earlier release can read as much as possible.
    pub fn encode(&self) -> Vec<u8> {
        (<format1::Record>::freeze(self).map(|it| append(vec![1], &it)))
            .or_else(|| format2::Record::freeze(self).map(|it| append(vec![2], &it)))
            .or_else(|| format3::Record::freeze(self).map(|it| append(vec![3], &it)))
            .expect("format 3 holds any record")
    }

    /// Validates everything, since RESTORE takes these bytes from clients.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let record = match bytes {
            [0 | 4.., ..] => {
                return Err(invalid!(
                    "the generator's state has format {}, and this version of idgen reads formats 1 to 3",
                    bytes[0]
                ));
            }
            _ if bytes.len() > MAX_BYTES => None,
            [1, body @ ..] => parse(body).and_then(<format1::Record>::thaw),
            [2, body @ ..] => parse(body).and_then(format2::Record::thaw),
            [3, body @ ..] => parse(body).and_then(format3::Record::thaw),
            [] => None,
        };
        (record.filter(Self::is_valid)).ok_or_else(|| invalid!("the generator's state is damaged"))
    }
}

impl Bookmark {
    /// Releases 1.0 and 1.1 wrote a row for each.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        parse::<format1::Bookmark>(bytes).map(Self::from)
    }
}

pub fn append(head: Vec<u8>, frozen: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(frozen, head).expect("a frozen type has only sized fields")
}

pub fn parse<Frozen: DeserializeOwned>(bytes: &[u8]) -> Option<Frozen> {
    let (frozen, rest) = postcard::take_from_bytes(bytes).ok()?;
    rest.is_empty().then_some(frozen)
}
