//! A record as bytes: a format number, then its fields in postcard's encoding.
//!
//! The order of the fields and variants of every type inside [`Record`] is therefore the stored
//! format. A change to them needs a new format number and a reader for the old one.

use super::error::{Result, invalid, require};
use super::record::Record;

const FORMAT: u8 = 1;
/// Above the largest valid record, so that a larger payload is refused before it is parsed.
const MAX_BYTES: usize = 512 << 10;

impl Record {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_extend(self, vec![FORMAT]).expect("a record has only sized fields")
    }

    /// Validates everything, since RESTORE takes these bytes from clients.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let damaged = || invalid!("the generator's state is damaged");
        let (&format, body) = bytes.split_first().ok_or_else(damaged)?;
        require!(
            format == FORMAT,
            "the generator's state has format {format}, and this version of idgen reads format {FORMAT}"
        );
        if body.len() > MAX_BYTES {
            return Err(damaged());
        }
        match postcard::take_from_bytes::<Self>(body) {
            Ok((record, [])) if record.is_valid() => Ok(record),
            _ => Err(damaged()),
        }
    }
}
