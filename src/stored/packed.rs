//! A name and its encoded record in one allocation. This is the value of a generator's key, and the form in which an
//! idle generator is kept in memory.

use std::sync::Arc;

use super::encoding::FORMAT_NUMBER;
use super::format5::Summary;
use super::name::{Name, NameRef};
use super::record::Record;
use crate::id::error::Result;

/// The name's length in four bytes, the name, and a valid record in the current format. Clones share the bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packed(Arc<[u8]>);

impl Packed {
    pub fn new(name: NameRef, record: &Record) -> Self {
        Self::of_parts(name, &record.encode())
    }

    /// Packs a record from the ledger file. A record of the current format is trusted without decoding, because the
    /// file's checksums have been checked. A record of an older format is converted.
    pub fn of_saved(name: NameRef, record: &[u8]) -> Result<Self> {
        match record {
            [FORMAT_NUMBER, _, ..] => Ok(Self::of_parts(name, record)),
            _ => Ok(Self::new(name, &Record::decode(record)?)),
        }
    }

    fn of_parts((db, key): NameRef, record: &[u8]) -> Self {
        let length = ((size_of::<u32>() + key.len()) as u32).to_le_bytes();
        Self([&length, &db.to_be_bytes(), key, record].concat().into())
    }

    pub fn name_bytes(&self) -> &[u8] {
        self.parts().0
    }

    pub fn record_bytes(&self) -> &[u8] {
        self.parts().1
    }

    /// The name that the record belongs to. After RENAME, COPY or a similar command, the value lies in a key with
    /// another name.
    pub fn name(&self) -> NameRef<'_> {
        Name::split(self.name_bytes())
    }

    pub fn record(&self) -> Record {
        Record::decode(self.record_bytes()).expect("only a valid record is packed")
    }

    pub fn summary(&self) -> Summary {
        Summary::of_encoded(self.record_bytes()).expect("only a valid record is packed")
    }

    fn parts(&self) -> (&[u8], &[u8]) {
        let (length, rest) = self.0.split_first_chunk().expect("a name has a length");
        rest.split_at(u32::from_le_bytes(*length) as usize)
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}
