//! What identifies a generator: a database and a key.

use std::fmt;

use smallvec::SmallVec;

/// The database number in four big-endian bytes, then the key. The ledger stores it as it is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(SmallVec<[u8; 24]>);

impl Name {
    pub fn new(db: u32, key: &[u8]) -> Self {
        let mut bytes = SmallVec::with_capacity(size_of::<u32>() + key.len());
        bytes.extend_from_slice(&db.to_be_bytes());
        bytes.extend_from_slice(key);
        Self(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        (bytes.len() >= size_of::<u32>()).then(|| Self(SmallVec::from_slice(bytes)))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub fn parts(&self) -> (u32, &[u8]) {
        let (db, key) = self.0.split_first_chunk().unwrap_or((&[0; 4], &[]));
        (u32::from_be_bytes(*db), key)
    }
}

impl From<(u32, &[u8])> for Name {
    fn from((db, key): (u32, &[u8])) -> Self {
        Self::new(db, key)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (db, key) = self.parts();
        write!(f, "{db}/{}", key.escape_ascii())
    }
}
