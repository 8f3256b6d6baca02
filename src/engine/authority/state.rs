//! All that decides whether a server may issue. It is a plain value, so a copy can answer what would happen if the
//! server were promoted.

use crate::engine::ports::store::{Found, WriteNumber};
use crate::stored::identity::{Identity, LedgerId, LedgerVersion, Stage};
use crate::stored::message::Announcement;
use crate::stored::persistent_state::{EarlierLedger, Evidence, PersistentState, Role};
use crate::stored::site::Site;

/// How far the server has come with the table at its URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    NoUrl,
    /// A move cannot go on, because the old table is out of reach.
    Stranded,
    /// It does not know yet what lies at the URL.
    Connecting,
    Reached(Found),
    /// The same, and it has asked the database to make the table or to change its identity.
    SettingIdentity(Found),
}

impl Link {
    pub fn new(has_url: bool) -> Self {
        if has_url {
            Self::Connecting
        } else {
            Self::NoUrl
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
    /// That of the table which the link has last found.
    pub site: Option<Site>,
    /// The latest claim that the file has synced.
    pub last_file_write: WriteNumber,
}

impl AuthorityState {
    pub fn file_version(&self) -> LedgerVersion {
        LedgerVersion::File(self.persistent.file, self.last_file_write)
    }

    pub fn has_earlier_table(&self) -> bool {
        self.persistent
            .earlier_ledgers
            .iter()
            .any(|it| it.ledger_version.is_table())
    }

    pub fn has_earlier_legacy_ledger(&self) -> bool {
        self.persistent
            .earlier_ledgers
            .iter()
            .any(|it| it.ledger_version.is_legacy())
    }

    /// The table that a primary's IDs come from, if they come from no other ledger.
    pub fn table_to_move(&self) -> Option<LedgerId> {
        match self.persistent.earlier_ledgers[..] {
            [
                EarlierLedger {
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

    pub fn note_site(&mut self) {
        if matches!(self.link.found(), Some(Found::Table(table)) if self.can_use(table)) {
            self.persistent.site = self.site;
        }
    }

    /// Whether the table has yet to say that it has all of the file's records.
    pub fn is_filling_table(&self) -> bool {
        self.link.has_url() && self.persistent.is_ledger
    }

    /// Whether the file has claims or a RESUME that the table may not have been given yet.
    pub fn is_ahead_of_table(&self) -> bool {
        let is_copied = self.persistent.taken_over.covers(self.file_version());
        self.is_filling_table() || self.last_file_write > 0 && !is_copied
    }

    /// Whether this server could issue from the table, once any data from before 2.0 has been checked.
    pub fn can_use(&self, table: &Identity) -> bool {
        let PersistentState {
            file,
            is_ledger,
            earlier_ledgers,
            ..
        } = &self.persistent;
        // Only the server that began the copy may use a half-filled table. After a crash, its file must show that it
        // began the copy. Otherwise it may have lost the records that it was copying.
        let has_begun = |it: &EarlierLedger| {
            (it.ledger_version, it.evidence) == (LedgerVersion::Table(table.id), Evidence::Own)
        };
        let can_fill = table.stage == Stage::Filling(*file)
            && (*is_ledger || earlier_ledgers.iter().any(has_begun));
        let is_covered = |earlier: &EarlierLedger| {
            earlier.ledger_version.is_legacy() || table.covers(earlier.ledger_version)
        };
        (table.stage == Stage::Open || can_fill)
            && earlier_ledgers.iter().all(is_covered)
            && !self.is_table_a_copy()
    }

    /// Whether the IDs that a promoted replica gives under this node ID differ from every other server's, and are all
    /// in its file. A claim in a table reaches the file later, so a crash can lose it there.
    pub fn owns_node(&self, node_id: u64) -> bool {
        let persistent = &self.persistent;
        persistent
            .primary
            .is_some_and(|primary| primary.node_id != node_id)
            && persistent
                .node_users
                .is_only_user(node_id, persistent.lineage)
            && !self.has_earlier_table()
    }

    /// A primary that has the authority to issue answers for all that its replica has known before.
    pub fn take_announcement(&mut self, announcement: &Announcement) {
        let persistent = &mut self.persistent;
        if announcement.primary.is_some_and(|it| it.has_authority) {
            persistent.take_over_earlier_ledgers();
        }
        for ledger_version in announcement.ledger_versions.iter() {
            persistent.add_earlier_ledger(ledger_version, Evidence::Primary);
        }
        persistent.taken_over.extend(announcement.taken_over.iter());
        persistent.primary = announcement.primary;
        persistent.listed = announcement.listed.clone();
        persistent.newly_listed = announcement.newly_listed.clone();
        persistent.node_users.merge(&announcement.node_users);
        // The primary's table is the original. This replica may have an address of its own for it, such as a local proxy's.
        if let Some(theirs) = announcement.site {
            let own = persistent.site.filter(|own| own.table == theirs.table);
            let address = own.unwrap_or(theirs).address;
            persistent.site = Some(Site { address, ..theirs });
        }
    }

    pub fn promote(&mut self, promotion: Promotion) {
        if promotion == Promotion::WithHandOver {
            self.make_file_the_ledger();
        }
        self.persistent.role = Role::Promoted;
    }

    pub fn make_file_the_ledger(&mut self) {
        self.persistent.take_over_earlier_ledgers();
        self.persistent.is_ledger = true;
    }
}
