//! What a server keeps in its ledger file so that, after a restart, it can decide whether it has the authority to issue
//! IDs. A server with an SQL ledger has this file too.
//! Frozen: the order of these fields and variants is the stored format.

use serde::{Deserialize, Serialize};

use super::encoding::{Stored, parse};
use super::format4;
use super::identity::{LedgerId, LedgerVersion, LedgerVersions};
use super::node_users::NodeUsers;
use super::site::Site;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PersistentState {
    /// The identity of the file itself.
    pub file: LedgerId,
    /// True from when the file becomes a ledger until it is retired. The mark alone gives no authority, because
    /// `used_ledgers` has to be covered too. False if the file is only a mirror, as on a replica or with an SQL ledger.
    pub is_marked_as_ledger: bool,
    /// The ledgers from which IDs of this server's generators may have been issued, and which the present ledger has to
    /// cover. The file itself is not listed while it is the ledger in use.
    pub used_ledgers: Vec<UsedLedger>,
    /// The used ledgers that this server's ledger has taken over. Data that carries their versions causes no doubt.
    pub taken_over: LedgerVersions,
    pub role: Role,
    /// What this server's last primary has announced about itself.
    pub primary: Option<LastPrimary>,
    /// On a primary, its own listed keys. On a replica, those of its primary.
    pub listed: ListedKeys,
    /// The part of `listed` whose existing keys have not all been remembered yet.
    pub newly_listed: ListedKeys,
    /// Whether this file has replaced one that was lost or damaged while the server was down.
    pub has_lost_file: bool,
    /// Identifies the file for [`NodeUsers`]. It stays the same for as long as the file knows every ID that this server
    /// has issued. `file` cannot do this job, because it also changes at a RESUME.
    pub lineage: LedgerId,
    pub node_users: NodeUsers,
    /// Where this server last found its SQL ledger.
    pub site: Option<Site>,
    pub unfinished_move: Option<UnfinishedMove>,
}

/// CONFIG SET has changed a primary's `ledger-url`, and the primary has not yet read all of its old table. This note
/// lets the move go on after a crash, whichever URL redis.conf has then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnfinishedMove {
    pub table: LedgerId,
    /// The URL of the old table, without its password.
    pub url: String,
    /// The row version that the old table's identity row gets when this server retires the table. If two primaries move
    /// at once, it shows which of them was first.
    pub row_version: i64,
}

/// The values of the settings `incr-prefixes` and `incr-keys`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedKeys {
    pub prefixes: Vec<Vec<u8>>,
    pub patterns: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsedLedger {
    pub ledger_version: LedgerVersion,
    pub evidence: Evidence,
}

/// How a server has learned of a used ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Evidence {
    /// This server has issued from that ledger itself.
    Own,
    /// This server's primary has named that ledger.
    Primary,
    /// An RDB or an AOF has named that ledger.
    Data,
    /// This server's ledger file is a copy, or was restored from a backup. The original may have issued more IDs since.
    CopiedFile,
    /// This server's ledger file was deleted while in use, and the server stopped before it had written every record
    /// again.
    LostFile,
    /// Data from before 2.0 has generators that the ledger has never known.
    UnknownGenerators,
    /// idgen before 2.0 left a `.doubt` file.
    LegacyDoubt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Primary,
    Replica,
    /// A former replica. It becomes `Primary` as soon as it has the authority to issue.
    PromotedWithoutAuthority,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastPrimary {
    pub node_id: u64,
    pub has_url: bool,
    pub has_authority: bool,
}

impl PersistentState {
    /// The state of a new ledger file.
    pub fn new(file: LedgerId) -> Self {
        Self {
            file,
            is_marked_as_ledger: false,
            used_ledgers: Vec::new(),
            taken_over: LedgerVersions::default(),
            role: Role::Primary,
            primary: None,
            listed: ListedKeys::default(),
            newly_listed: ListedKeys::default(),
            has_lost_file: false,
            lineage: file,
            node_users: NodeUsers::default(),
            site: None,
            unfinished_move: None,
        }
    }

    /// Returns true if the ledger was not known before. A known ledger keeps its evidence, and takes the later of the
    /// two versions.
    pub fn add_used_ledger(&mut self, ledger_version: LedgerVersion, evidence: Evidence) -> bool {
        let is_it = |used: &&mut UsedLedger| used.ledger_version.is_same_ledger(ledger_version);
        let Some(known) = self.used_ledgers.iter_mut().find(is_it) else {
            self.used_ledgers.push(UsedLedger {
                ledger_version,
                evidence,
            });
            return true;
        };
        if ledger_version.covers(known.ledger_version) {
            known.ledger_version = ledger_version;
        }
        false
    }

    /// Adds a used ledger with a random identity. No real ledger covers it, so only IDGEN.RESUME or a new primary
    /// ends the doubt.
    pub fn add_unknown_ledger(&mut self, evidence: Evidence, random: u64) {
        self.add_used_ledger(LedgerVersion::File(LedgerId(random), 0), evidence);
    }

    /// The state to store in a file that replaces a lost file, until the new file has every record again. If the server
    /// crashes before then, it must not trust the incomplete file.
    pub fn after_loss(&self) -> Self {
        let mut persistent = self.clone();
        if persistent.is_marked_as_ledger {
            persistent.add_unknown_ledger(Evidence::LostFile, !self.file.0);
        } else {
            // This server may be a former primary. The new identity keeps the incomplete file from being taken for the
            // ledger that knows all of that primary's IDs.
            persistent.file = LedgerId(!self.file.0);
            persistent.lineage = persistent.file;
        }
        persistent
    }

    /// Records that this server's ledger covers every used ledger.
    pub fn take_over_used_ledgers(&mut self) {
        self.has_lost_file = false;
        let ledger_versions = self.used_ledgers.drain(..).map(|used| used.ledger_version);
        // All data from before 2.0 has the same ledger version. To take that version over would approve any such data
        // that arrives later.
        self.taken_over
            .extend(ledger_versions.filter(|ledger_version| !ledger_version.is_legacy()));
    }
}

/// The ledger file's entry about itself, which is stored beside the records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub persistent: PersistentState,
    pub last_write: u64,
    /// The stamp file that should lie beside the ledger file. `None` until the first stamp is made.
    pub stamp: Option<Stamp>,
    /// The suffixes of the other stamps that may lie there: the next stamp, and old stamps that are being removed.
    pub other_stamps: Vec<String>,
    /// True if the stamps have shown this file to be a copy, and `persistent` does not record that yet.
    pub is_copy: bool,
}

/// Describes the stamp: an empty file beside the ledger file, which a copy of the directory cannot reproduce exactly.
/// The device number is left out, because it changes between boots.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamp {
    /// The stamp's file name is the ledger's file name, followed by this.
    pub suffix: String,
    pub inode: u64,
    /// When the stamp was created, in nanoseconds since 1970. `None` if the file system does not record that.
    pub birth_ns: Option<u128>,
    /// When the stamp's inode last changed. `None` in a header of idgen 2.0.
    pub changed_ns: Option<i128>,
}

impl Header {
    pub fn of(persistent: PersistentState) -> Self {
        Self {
            persistent,
            last_write: 0,
            stamp: None,
            other_stamps: Vec::new(),
            is_copy: false,
        }
    }
}

impl Stored for Header {
    fn from_format4(body: &[u8]) -> Option<Self> {
        parse(body).map(format4::Header::thaw)
    }
}
