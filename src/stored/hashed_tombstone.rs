//! What the ledger keeps after a DROP: a record with only tombstones, stored under the SHA-256 of the name. The key
//! itself is erased, and an old RDB or AOF still cannot bring the generator back.

use super::format5::Summary;
use super::name::Name;
use super::record::Record;

/// Whether an encoded record has neither a generator nor a remembered number.
pub fn is_dropped(record: &[u8]) -> bool {
    Summary::of_encoded(record).is_some_and(|it| !it.is_in_use())
}

/// The new content of a name's hashed tombstone after `record` has been written for that name. `None` if the name needs
/// no hashed tombstone.
///
/// A record that is in use removes the tombstones of its own incarnations. That happens when a failover has lost a
/// DROP, and the new primary goes on using the generator.
pub fn after_write(hashed_tombstone: Option<&[u8]>, record: &[u8]) -> Option<Vec<u8>> {
    if hashed_tombstone.is_none() && !is_dropped(record) {
        return None;
    }
    let mut hashed_tombstone = hashed_tombstone
        .and_then(|it| Record::decode(it).ok())
        .unwrap_or_default();
    let record = Record::decode(record).unwrap_or_default();
    if record.is_in_use() {
        hashed_tombstone
            .tombstones
            .retain(|dropped| record.all_incarnations().all(|live| live != *dropped));
    } else {
        hashed_tombstone.merge(&record);
    }
    (!hashed_tombstone.is_empty()).then(|| hashed_tombstone.encode())
}

/// Some hashed tombstones in sorted order, each with its encoded record.
pub type TombstonePage = Vec<(Name, Vec<u8>)>;
pub const PAGE_HASHED_TOMBSTONES: usize = 250;
