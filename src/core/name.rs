//! What identifies a generator: a database and a key.

/// The database number in four big-endian bytes, then the key. The ledger stores it as it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(Box<[u8]>);

impl Name {
    pub fn new(db: u32, key: &[u8]) -> Self {
        Self([&db.to_be_bytes(), key].concat().into())
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        (bytes.len() >= size_of::<u32>()).then(|| Self(bytes.into()))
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
