//! A generator's name: a database number and a key.

use std::fmt;

use sha2::{Digest, Sha256};
use smallvec::SmallVec;

/// A database number and a key.
pub type NameRef<'a> = (u32, &'a [u8]);

/// No server has a database of this number.
const HASHED_TOMBSTONES_DB: u32 = u32::MAX;

/// The database number in four big-endian bytes, then the key. The ledger file stores exactly these bytes.
#[derive(Clone, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(SmallVec<[u8; 48]>);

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

    /// The name under which a dropped name's tombstones are stored. It sorts after all real names.
    pub fn hashed_tombstone_of(digest: &[u8; 32]) -> Self {
        Self::new(HASHED_TOMBSTONES_DB, digest)
    }

    pub fn hashed_tombstone(&self) -> Self {
        Self::hashed_tombstone_of(&self.digest())
    }

    pub fn is_hashed_tombstone(&self) -> bool {
        self.parts().0 == HASHED_TOMBSTONES_DB
    }

    /// The name's SHA-256. A hashed tombstone gives the digest of the name that it stands for.
    pub fn digest(&self) -> [u8; 32] {
        match self.parts() {
            (HASHED_TOMBSTONES_DB, digest) if digest.len() == 32 => {
                digest.try_into().expect("it has 32 bytes")
            }
            _ => Sha256::digest(self.as_bytes()).into(),
        }
    }

    #[inline]
    pub fn parts(&self) -> NameRef<'_> {
        Self::split(&self.0)
    }

    /// The parts of a name that is given as its bytes.
    #[inline]
    pub fn split(bytes: &[u8]) -> NameRef<'_> {
        let (db, key) = bytes.split_first_chunk().unwrap_or((&[0; 4], &[]));
        (u32::from_be_bytes(*db), key)
    }
}

impl From<NameRef<'_>> for Name {
    fn from((db, key): NameRef) -> Self {
        Self::new(db, key)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (db, key) = self.parts();
        write!(f, "{db}/{}", key.escape_ascii())
    }
}
