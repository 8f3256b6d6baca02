//! What stays of a dropped name: only its tombstones, under its hash, so that old data cannot revive it.

use super::format5::Summary;
use super::name::Name;
use super::record::Record;

/// Whether an encoded record has neither a generator nor a remembered number.
pub fn is_dropped(record: &[u8]) -> bool {
    Summary::of_encoded(record).is_some_and(|it| !it.is_in_use())
}

/// What the name's hashed tombstone holds once `record` has been written for the name, given what it has held.
///
/// A record that is in use takes its own creations out. It has come from a primary whose DROP was lost in a failover.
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

/// Some hashed tombstones, in order, each with its record.
pub type TombstonePage = Vec<(Name, Vec<u8>)>;
pub const PAGE_HASHED_TOMBSTONES: usize = 250;
