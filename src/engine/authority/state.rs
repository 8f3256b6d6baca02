//! The state that decides whether a server may issue IDs. It is a plain value, so a forecast can promote a copy of it
//! and see what would happen.

use crate::engine::ports::store::{Found, StoreKind, WriteNumber};
use crate::stored::identity::{Identity, LedgerId, LedgerVersion, Stage};
use crate::stored::message::Announcement;
use crate::stored::persistent_state::{Evidence, PersistentState, Role, UsedLedger};
use crate::stored::site::Site;

/// How far the server has come in reaching the table at its URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    NoUrl,
    /// A move cannot go on, because the old table is out of reach.
    Stranded,
    /// The server does not know yet what is at the URL.
    Connecting,
    Reached(Found),
    /// Like `Reached`, but the server has asked the database to create the table or to change its identity.
    SettingIdentity(Found),
}

impl Link {
    pub fn new(store: StoreKind) -> Self {
        match store {
            StoreKind::File => Self::NoUrl,
            StoreKind::Table => Self::Connecting,
        }
    }

    pub fn has_url(&self) -> bool {
        *self != Self::NoUrl
    }

    pub fn found(&self) -> Option<&Found> {
        match self {
            Self::Reached(found) | Self::SettingIdentity(found) => Some(found),
            _ => None,
        }
    }
}

/// How a replica has become a primary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Promotion {
    /// By a FAILOVER that has left it with every record of the old primary's local ledger.
    WithHandOver,
    /// In any other way, such as by Sentinel or by a restart without `replicaof`.
    WithoutHandOver,
}

impl Promotion {
    pub fn with_hand_over_if(has_every_record: bool) -> Self {
        if has_every_record {
            Self::WithHandOver
        } else {
            Self::WithoutHandOver
        }
    }
}

#[derive(Clone, Debug)]
pub struct AuthorityState {
    pub persistent: PersistentState,
    pub link: Link,
    /// The site of the table that was last found at the URL.
    pub site: Option<Site>,
    /// The latest ledger write that the file has synced.
    pub last_file_write: WriteNumber,
}

impl AuthorityState {
    pub fn file_version(&self) -> LedgerVersion {
        LedgerVersion::File(self.persistent.file, self.last_file_write)
    }

    pub fn lists_used_table(&self) -> bool {
        self.persistent
            .used_ledgers
            .iter()
            .any(|it| it.ledger_version.is_table())
    }

    pub fn lists_used_legacy_ledger(&self) -> bool {
        self.persistent
            .used_ledgers
            .iter()
            .any(|it| it.ledger_version.is_legacy())
    }

    /// The table that a primary's IDs come from, if they come from no other ledger.
    pub fn table_to_move(&self) -> Option<LedgerId> {
        match self.persistent.used_ledgers[..] {
            [
                UsedLedger {
                    ledger_version: LedgerVersion::Table(id),
                    ..
                },
            ] if self.persistent.role != Role::Replica => Some(id),
            _ => None,
        }
    }

    /// Whether the URL leads to a restored dump of this server's table, in another database.
    pub fn is_table_a_copy(&self) -> bool {
        let sites = self.site.zip(self.persistent.site);
        sites.is_some_and(|(found, last)| found.is_copy_of(last))
    }

    /// Remembers where the table in use is, so that a copy of it in another database can be recognised later.
    pub fn note_site(&mut self) {
        if matches!(self.link.found(), Some(Found::Table(table)) if self.can_use(table)) {
            self.persistent.site = self.site;
        }
    }

    /// Whether the file is still a ledger, because the table does not have all of the file's records yet.
    pub fn is_filling_table(&self) -> bool {
        self.link.has_url() && self.persistent.is_marked_as_ledger
    }

    /// Whether the file has ledger writes or a RESUME that the table may not have been given yet.
    pub fn is_ahead_of_table(&self) -> bool {
        let is_copied = self.persistent.taken_over.covers(self.file_version());
        self.is_filling_table() || self.last_file_write > 0 && !is_copied
    }

    /// Whether this server could issue IDs from the table, once any data from before 2.0 has been checked.
    pub fn can_use(&self, table: &Identity) -> bool {
        let PersistentState {
            file,
            is_marked_as_ledger,
            used_ledgers,
            ..
        } = &self.persistent;
        // Only the server that began the copy may use a half-filled table. After a crash, its file must show that it
        // began the copy. Otherwise it may have lost the records that it was copying.
        let has_begun = |it: &UsedLedger| {
            (it.ledger_version, it.evidence) == (LedgerVersion::Table(table.id), Evidence::Own)
        };
        let can_fill = table.stage == Stage::Filling(*file)
            && (*is_marked_as_ledger || used_ledgers.iter().any(has_begun));
        let is_covered = |used: &UsedLedger| {
            used.ledger_version.is_legacy() || table.covers(used.ledger_version)
        };
        (table.stage == Stage::Open || can_fill)
            && used_ledgers.iter().all(is_covered)
            && !self.is_table_a_copy()
    }

    /// Whether a promoted replica can safely issue IDs that contain `node_id`. No other server may have used that node
    /// ID, and this server's file must know every ID issued under it. That rules out a server that has used a table: a
    /// reservation in a table reaches the file only later, so a crash can leave the file without it.
    pub fn owns_node(&self, node_id: u64) -> bool {
        let persistent = &self.persistent;
        persistent
            .primary
            .is_some_and(|primary| primary.node_id != node_id)
            && persistent
                .node_users
                .is_only_user(node_id, persistent.lineage)
            && !self.lists_used_table()
    }

    /// Takes in what this replica's primary says about itself. If the primary has the authority to issue IDs, its
    /// ledger is taken to cover every ledger that the replica has known before.
    pub fn take_announcement(&mut self, announcement: &Announcement) {
        let persistent = &mut self.persistent;
        if announcement.primary.is_some_and(|it| it.has_authority) {
            persistent.take_over_used_ledgers();
        }
        for ledger_version in announcement.ledger_versions.iter() {
            persistent.add_used_ledger(ledger_version, Evidence::Primary);
        }
        persistent.taken_over.extend(announcement.taken_over.iter());
        persistent.primary = announcement.primary;
        persistent.listed = announcement.listed.clone();
        persistent.newly_listed = announcement.newly_listed.clone();
        persistent.node_users.merge(&announcement.node_users);
        // The primary's table counts as the original. This replica may reach the same table at another address, such as
        // a local proxy's, so it keeps its own address.
        if let Some(theirs) = announcement.site {
            let own = persistent.site.filter(|own| own.table == theirs.table);
            let address = own.unwrap_or(theirs).address;
            persistent.site = Some(Site { address, ..theirs });
        }
    }

    /// The role is `PromotedWithoutAuthority` even after a complete hand-over, because only the rule grants authority.
    /// A hand-over makes the file the ledger. `decide_and_apply` then finds no used ledger left, and sets the role to
    /// `Primary`.
    pub fn set_promoted_role(&mut self, promotion: Promotion) {
        if promotion == Promotion::WithHandOver {
            self.make_file_the_ledger();
        }
        self.persistent.role = Role::PromotedWithoutAuthority;
    }

    pub fn make_file_the_ledger(&mut self) {
        self.persistent.take_over_used_ledgers();
        self.persistent.is_marked_as_ledger = true;
    }
}
