//! What a primary writes to its replicas and its AOF, as the argument of IDGEN.SYNC.
//! Frozen: the order of these fields and variants is the stored format.

use serde::{Deserialize, Serialize};

use super::encoding::{Stored, parse};
use super::format4;
use super::identity::LedgerVersions;
use super::node_users::NodeUsers;
use super::persistent_state::{LastPrimary, ListedKeys};
use super::site::Site;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message<Announced = Announcement> {
    /// The encoded record of the command's key.
    Record {
        record: Vec<u8>,
        key: KeyEffect,
        ledger_versions: LedgerVersions,
    },
    Announcement(Announced),
    /// A record sync begins: every record that the primary has will follow.
    RecordSyncBegins,
    /// The sync-complete marker, with the primary's replication ID. It confirms that a replica has every record, if
    /// that replica has missed nothing since the record sync began, or since an RDB that had all records.
    RecordSyncEnds(String),
    /// Some hashed tombstones: each is the SHA-256 of a dropped name, and an encoded record.
    HashedTombstones(Vec<([u8; 32], Vec<u8>)>),
}

/// What becomes of a name's key when its record changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyEffect {
    Leave,
    /// The key gets a copy of the record. A key that already holds a generator keeps its TTL, whatever `keeps_ttl`
    /// says.
    Set {
        keeps_ttl: bool,
    },
    Delete,
}

/// Tells a replica which ledgers a server's IDs come from, and which keys are listed. An RDB carries an announcement
/// too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Announcement {
    pub ledger_versions: LedgerVersions,
    pub taken_over: LedgerVersions,
    /// `None` in the RDB of a replica that has not heard from its primary.
    pub primary: Option<LastPrimary>,
    pub listed: ListedKeys,
    /// The part of `listed` whose existing keys have not all been remembered yet.
    pub newly_listed: ListedKeys,
    pub node_users: NodeUsers,
    /// Only for an RDB: true if the RDB has every record that the primary had sent or saved by then.
    pub has_all_records: bool,
    /// Where the primary last found its SQL ledger.
    pub site: Option<Site>,
}

impl Stored for Message {
    fn from_format4(body: &[u8]) -> Option<Self> {
        parse(body).map(format4::thaw_message)
    }
}

impl Stored for Announcement {
    fn from_format4(body: &[u8]) -> Option<Self> {
        parse(body).map(format4::Announcement::thaw)
    }
}
