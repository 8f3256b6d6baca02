//! What a primary writes to its replicas and its AOF, as the argument of IDGEN.SYNC. Frozen: the order of
//! these fields and variants is the format.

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
    /// Every record that the primary has will follow.
    RecordSyncBegins,
    /// They have all been sent. The primary with this replication ID vouches for whoever has taken them, from the
    /// stream or from a whole RDB.
    RecordSyncEnds(String),
    /// The tombstones of some dropped names, each under its name's hash.
    HashedTombstones(Vec<([u8; 32], Vec<u8>)>),
}

/// What becomes of a name's key when its record changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyEffect {
    Leave,
    /// The key gets a copy of the record. One that held a generator always keeps its TTL.
    Set {
        keeps_ttl: bool,
    },
    Delete,
}

/// Where a server's data comes from. An RDB carries it too.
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
    /// For an RDB: whether it has every record that the primary had sent or saved by then.
    pub has_all_records: bool,
    /// Where the primary has last found its table.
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
