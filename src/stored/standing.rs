//! What a server's file remembers of its right to issue. Frozen: the order of these fields and variants is
//! the format.

use serde::{Deserialize, Serialize};

use super::encoding::{Stored, parse};
use super::format4;
use super::identity::{LedgerId, Mark, Marks};
use super::node_users::NodeUsers;
use super::site::Site;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// The identity of the file itself.
    pub file: LedgerId,
    /// Whether the file is the ledger, and not only a copy of one.
    pub is_ledger: bool,
    /// The other ledgers that have issued IDs of this server's generators. It may issue only from a ledger
    /// that covers them all.
    pub sources: Vec<Source>,
    /// Former sources that its ledger has taken over. Data that carries their marks raises no doubt.
    pub taken_over: Marks,
    pub role: Role,
    /// What its last primary has said of itself.
    pub primary: Option<LastPrimary>,
    /// A primary's own, or those of a replica's primary.
    pub served: ServedKeys,
    /// The part of `served` whose existing keys have not all been remembered yet.
    pub newly_served: ServedKeys,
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
    pub token: i64,
}

/// What `incr-prefixes` and `incr-keys` name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServedKeys {
    pub prefixes: Vec<Vec<u8>>,
    pub patterns: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub mark: Mark,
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
    EarlierDoubt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Primary,
    Replica,
    /// A former replica that has not had the right to issue since.
    Promoted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastPrimary {
    pub node_id: u64,
    pub has_url: bool,
    pub has_right: bool,
}

impl Standing {
    /// That of a new file.
    pub fn new(file: LedgerId) -> Self {
        Self {
            file,
            is_ledger: false,
            sources: Vec::new(),
            taken_over: Marks::default(),
            role: Role::Primary,
            primary: None,
            served: ServedKeys::default(),
            newly_served: ServedKeys::default(),
            has_lost_file: false,
            lineage: file,
            node_users: NodeUsers::default(),
            site: None,
            unfinished_move: None,
        }
    }

    /// Says whether the ledger is a new source. A known one keeps its evidence, and takes the later mark.
    pub fn add_source(&mut self, mark: Mark, evidence: Evidence) -> bool {
        let is_it = |source: &&mut Source| source.mark.is_same_ledger(mark);
        let Some(known) = self.sources.iter_mut().find(is_it) else {
            self.sources.push(Source { mark, evidence });
            return true;
        };
        if mark.covers(known.mark) {
            known.mark = mark;
        }
        false
    }

    /// Adds a source that no ledger covers, so that only IDGEN.RESUME or a new primary ends the doubt.
    pub fn add_unknown_source(&mut self, evidence: Evidence, random: u64) {
        self.add_source(Mark::File(LedgerId(random), 0), evidence);
    }

    /// What a file says that has replaced a lost one, until it has every record again.
    pub fn after_loss(&self) -> Self {
        let mut standing = self.clone();
        if standing.is_ledger {
            standing.add_unknown_source(Evidence::LostFile, !self.file.0);
        } else {
            // The file of a former primary must no longer pass for the one that knows all of that primary's IDs.
            standing.file = LedgerId(!self.file.0);
            standing.lineage = standing.file;
        }
        standing
    }

    /// From now on the ledger answers for every source.
    pub fn take_over_sources(&mut self) {
        self.has_lost_file = false;
        let marks = self.sources.drain(..).map(|source| source.mark);
        // Data from before 2.0 is judged anew each time, since all of it has the same mark.
        self.taken_over
            .extend(marks.filter(|mark| !mark.is_earlier()));
    }
}

/// The file's own entry, beside its records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub standing: Standing,
    pub last_claim: u64,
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
    pub fn of(standing: Standing) -> Self {
        Self {
            standing,
            last_claim: 0,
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
