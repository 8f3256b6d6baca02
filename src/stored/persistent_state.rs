//! What a server's file remembers of its right to issue. Frozen: the order of these fields and variants is
//! the format.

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
    /// Whether the file is the ledger, and not only a copy of one.
    pub is_ledger: bool,
    /// The other ledgers that have issued IDs of this server's generators. It may issue only from a ledger
    /// that covers them all.
    pub earlier_ledgers: Vec<EarlierLedger>,
    /// Former sources that its ledger has taken over. Data that carries their marks raises no doubt.
    pub taken_over: LedgerVersions,
    pub role: Role,
    /// What its last primary has said of itself.
    pub primary: Option<LastPrimary>,
    /// A primary's own, or those of a replica's primary.
    pub listed: ListedKeys,
    /// The part of `listed` whose existing keys have not all been remembered yet.
    pub newly_listed: ListedKeys,
    /// Whether this file has replaced one that was lost or damaged while the server was down.
    pub has_lost_file: bool,
    /// It stays the same for as long as the file has all that this server has issued. `file` also changes at a RESUME.
    pub lineage: LedgerId,
    pub node_users: NodeUsers,
    /// Where this server has last found its table.
    pub site: Option<Site>,
    pub unfinished_move: Option<UnfinishedMove>,
}

/// CONFIG SET has changed the URL of a primary, which has yet to read all of its old table. With this note the move goes
/// on after a crash, whichever URL redis.conf has then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnfinishedMove {
    pub table: LedgerId,
    /// The URL that leads to that table, with no password in it.
    pub url: String,
    /// The token that the table's identity row gets when this server retires it. If two primaries move at once, it
    /// shows which of them has been first.
    pub row_version: i64,
}

/// What `incr-prefixes` and `incr-keys` name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedKeys {
    pub prefixes: Vec<Vec<u8>>,
    pub patterns: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierLedger {
    pub ledger_version: LedgerVersion,
    pub evidence: Evidence,
}

/// How a server has learned of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Evidence {
    /// It has issued from that ledger itself.
    Own,
    Primary,
    /// An RDB or AOF.
    Data,
    /// Its file is a copy, or was restored, and the original may have gone on.
    CopiedFile,
    /// Its file was deleted while in use, and had not been written whole again.
    LostFile,
    /// Data from before 2.0 has generators that the ledger has never known.
    UnknownGenerators,
    /// A release before 2.0 had left a mark of doubt.
    LegacyDoubt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Primary,
    Replica,
    /// A former replica that has not had the authority to issue since.
    Promoted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastPrimary {
    pub node_id: u64,
    pub has_url: bool,
    pub has_authority: bool,
}

impl PersistentState {
    /// That of a new file.
    pub fn new(file: LedgerId) -> Self {
        Self {
            file,
            is_ledger: false,
            earlier_ledgers: Vec::new(),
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

    /// Says whether the ledger is a new source. A known one keeps its evidence, and takes the later mark.
    pub fn add_earlier_ledger(
        &mut self,
        ledger_version: LedgerVersion,
        evidence: Evidence,
    ) -> bool {
        let is_it =
            |earlier: &&mut EarlierLedger| earlier.ledger_version.is_same_ledger(ledger_version);
        let Some(known) = self.earlier_ledgers.iter_mut().find(is_it) else {
            self.earlier_ledgers.push(EarlierLedger {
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

    /// Adds a source that no ledger covers, so that only IDGEN.RESUME or a new primary ends the doubt.
    pub fn add_unknown_ledger(&mut self, evidence: Evidence, random: u64) {
        self.add_earlier_ledger(LedgerVersion::File(LedgerId(random), 0), evidence);
    }

    /// What a file says that has replaced a lost one, until it has every record again.
    pub fn after_loss(&self) -> Self {
        let mut persistent = self.clone();
        if persistent.is_ledger {
            persistent.add_unknown_ledger(Evidence::LostFile, !self.file.0);
        } else {
            // The file of a former primary must no longer pass for the one that knows all of that primary's IDs.
            persistent.file = LedgerId(!self.file.0);
            persistent.lineage = persistent.file;
        }
        persistent
    }

    /// From now on the ledger answers for every source.
    pub fn take_over_earlier_ledgers(&mut self) {
        self.has_lost_file = false;
        let ledger_versions = self
            .earlier_ledgers
            .drain(..)
            .map(|earlier| earlier.ledger_version);
        // Data from before 2.0 is judged anew each time, since all of it has the same mark.
        self.taken_over
            .extend(ledger_versions.filter(|ledger_version| !ledger_version.is_legacy()));
    }
}

/// The file's own entry, beside its records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub persistent: PersistentState,
    pub last_write: u64,
    /// That of the stamp file beside it. `None` until the first is made.
    pub stamp: Option<Stamp>,
    /// The suffixes of the other stamps that may lie beside it: the next one, and old ones that are being removed.
    pub other_stamps: Vec<String>,
    /// Whether the stamp has been found to be another, and the standing does not show that yet.
    pub is_copy: bool,
}

/// What tells a file from a copy of it. The device number is left out, because it changes between boots.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamp {
    /// Its file has the ledger's name, followed by this.
    pub suffix: String,
    pub inode: u64,
    /// Since 1970, if the file system keeps it.
    pub birth_ns: Option<u128>,
    /// When its inode last changed. Release 2.0 did not note that.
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
