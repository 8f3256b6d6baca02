//! The argument of IDGEN.BARRIER, in which a primary can send its replicas a part of all its records.
//!
//! They travel there so that they touch no key and no AOF, and so that idgen 1.0 can ignore them.

use serde::{Deserialize, Serialize};

use super::encoding::{append, parse};
use super::name::Name;

/// The argument of a barrier that carries nothing.
pub const PLAIN_BARRIER: &[u8] = b"idgen.barrier";
/// The hash tag gives every barrier the same slot. The last byte is the format's number.
const HEAD: &[u8] = b"{idgen.barrier}\x01";

/// Every part of a whole roll call but its last is at least this long.
pub const PART_BYTES: usize = 32 << 10;

/// Frozen: the order of these fields is the format.
#[derive(Default, Serialize, Deserialize)]
pub struct Part {
    /// Only a whole roll call has a first part. A short one sends what the stream lacks.
    pub is_first: bool,
    pub is_last: bool,
    /// Names, each with its encoded record.
    pub records: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Part {
    /// Only carries a record, for a name whose key cannot.
    pub fn of_one(name: &Name, record: Vec<u8>) -> Self {
        Self {
            is_first: false,
            is_last: false,
            records: vec![(name.as_bytes().to_vec(), record)],
        }
    }

    /// Whether a primary of release 1.1 can have sent this, since it takes each part for a barrier.
    pub fn may_be_barrier(&self) -> bool {
        self.is_first || self.is_last || self.bytes() >= PART_BYTES
    }

    fn bytes(&self) -> usize {
        let records = self.records.iter();
        (records.map(|(name, record)| name.len() + record.len())).sum()
    }

    pub fn encode(&self) -> Vec<u8> {
        append(HEAD.to_vec(), self)
    }

    pub fn decode(argument: &[u8]) -> Option<Self> {
        parse(argument.strip_prefix(HEAD)?)
    }
}
