//! What a primary sends to its replicas besides each changed record. The primary never waits for them.
//!
//! - An *announcement* names the primary's ledger, so that a replica can tell before a failover whether its own ledger
//!   matches.
//! - A *record sync* sends every record once. A primary with a local ledger does that when it gains the authority to
//!   issue IDs, because its file may know more than the replication stream has carried.
//! - The *sync-complete marker* ends a record sync. Only a replica that has the marker can take over in a FAILOVER.
//!
//! After a record sync, the stream and every RDB have all that the file knows. So a replica that attaches later needs
//! only the marker.

use std::time::Duration;

use crate::engine::authority::{Access, Authority, AuthorityInputs, Forecast, Prediction};
use crate::engine::catalog::hashed_tombstones::HashedTombstoneReader;
use crate::engine::catalog::names::{Names, Walk};
use crate::engine::context::Context;
use crate::engine::ports::driver::{Audience, Driver};
use crate::stored::Stored;
use crate::stored::identity::LedgerVersion;
use crate::stored::message::{Announcement, KeyEffect, Message};
use crate::stored::name::Name;

/// A record sync pauses after each part, so that it does not crowd out clients or the rest of the stream.
const PART_BYTES: usize = 32 << 10;
const PART_PAUSE: Duration = Duration::from_millis(5);

/// Up to this many generators, the record sync is repeated for each replica that attaches. That costs next to nothing.
/// It also covers a replica whose RDB says nothing of idgen, because there was no generator when the RDB was saved.
const FEW_NAMES: usize = if cfg!(test) { 0 } else { 250 };

/// What a failover would do now. This is the value of `idgen_failover` in INFO.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failover {
    /// On a primary: a replica with the same URL would issue IDs after any promotion.
    Covered,
    /// On a primary: a replica would issue IDs only after the FAILOVER command.
    Uncovered,
    /// On a primary: not even the FAILOVER command would let a replica issue IDs yet.
    CatchingUp,
    NoReplicas,
    Replica,
    /// On a replica: it has another ledger than its primary.
    Mismatch,
    /// On a replica: nothing has come from idgen on its primary.
    Unprotected,
}

impl Failover {
    pub fn word(self) -> &'static str {
        match self {
            Self::Covered => "covered",
            Self::Uncovered => "uncovered",
            Self::CatchingUp => "catching_up",
            Self::NoReplicas => "no_replicas",
            Self::Replica => "replica",
            Self::Mismatch => "mismatch",
            Self::Unprotected => "unprotected",
        }
    }
}

#[derive(Default)]
pub struct Replicas {
    /// Whether a replica has ever attached. Until then, nothing is sent.
    has_had_any: bool,
    has_warned: bool,
    announced: Option<Announcement>,
    /// Whether the last announcement has said that this server issues IDs from its local ledger, so that a FAILOVER
    /// would hand the authority over.
    has_offered_file: bool,
    /// Whether a record sync has begun since the authority to issue last changed, or data was last loaded.
    has_synced_records: bool,
    /// Whether the sync-complete marker has been sent since then, and since a replica last attached.
    has_sent_sync_marker: bool,
    record_sync: Walk,
    /// A replica that needs a full sync may have missed a DROP, and no RDB lists the dropped generators. So the replica
    /// is sent every hashed tombstone.
    hashed_tombstones: HashedTombstoneReader,
    /// The server's count of full syncs, as of the last time that the hashed tombstones reached every replica.
    full_syncs: Option<u64>,
    next_part_at: Duration,
    /// On a replica: the count of announcements when the latest one was noticed, and the replication ID at that time.
    heard: Option<(u64, String)>,
}

impl Replicas {
    pub fn note_attached(&mut self, names: &Names, authority: &Authority, driver: &mut dyn Driver) {
        if authority.is_replica() {
            return;
        }
        self.has_had_any = true;
        self.announced = None;
        self.has_sent_sync_marker = false;
        self.has_synced_records &= names.len() > FEW_NAMES;
        let replication = driver.replication();
        let full_syncs = Some(driver.full_syncs());
        if self.full_syncs != full_syncs {
            self.hashed_tombstones.start();
            // A replica whose RDB has yet to be made would miss what is sent now. So while one is syncing, the count is
            // not noted, and the tombstones are sent again when that replica comes online.
            self.full_syncs = full_syncs.filter(|_| !replication.has_syncing_replica);
        }
        if !(self.has_warned || authority.has_url()) && replication.replicas > 0 {
            self.has_warned = true;
            driver.warn(
                "a replica is attached, and idgen.ledger-url is not set. The FAILOVER command will work. But after \
                 any other promotion, such as Sentinel's, the new primary will be in doubt, and will issue no IDs \
                 until an operator acts. For automatic failover, give every server the same idgen.ledger-url. Or use \
                 IDs with a node field, and give each server its own idgen.node-id. Or set idgen.failover-skip, which \
                 can repeat IDs. See docs/guarantees.md#failover-without-a-database",
            );
        }
    }

    /// Makes the server send everything again. After a load or a change of role, it may know records that its stream
    /// has not carried.
    pub fn forget_announced(&mut self) {
        self.announced = None;
        self.has_synced_records = false;
        self.has_sent_sync_marker = false;
        self.hashed_tombstones.start();
    }

    /// For a demotion. Returns whether the replicas have last heard that this server issues IDs from its local ledger.
    /// If so, the target of a FAILOVER would go on from its own file.
    pub fn take_file_offer(&mut self) -> bool {
        self.forget_announced();
        std::mem::take(&mut self.has_offered_file)
    }

    pub fn forecast(&self, inputs: AuthorityInputs, cx: &Context) -> (Failover, Forecast) {
        let Context {
            authority,
            settings,
            ..
        } = cx;
        if authority.is_replica() {
            let forecast = authority.forecast_as_replica(inputs, settings, cx.driver);
            let would_issue = matches!(
                forecast.unplanned,
                Prediction::Issues | Prediction::WaitsForTable
            );
            let has_other_ledger =
                authority.differs_from_primary_in_url() || authority.has_url() && !would_issue;
            let failover = if !self.has_heard_from_primary(authority, cx.driver) {
                Failover::Unprotected
            } else if has_other_ledger {
                Failover::Mismatch
            } else {
                Failover::Replica
            };
            return (failover, forecast);
        }
        let has_sent_sync_marker = self.has_sent_sync_marker && authority.access() == Access::File;
        let forecast = authority.forecast_for_replicas(has_sent_sync_marker, inputs, settings);
        let failover = if forecast.unplanned == Prediction::Issues {
            Failover::Covered
        } else if cx.driver.replication().replicas == 0 {
            Failover::NoReplicas
        } else if forecast.planned == Prediction::Issues {
            Failover::Uncovered
        } else {
            Failover::CatchingUp
        };
        (failover, forecast)
    }

    /// Whether the current primary has announced itself, as a primary that runs idgen does to each replica that
    /// attaches. An announcement from an earlier primary does not count, and its different replication ID gives it
    /// away.
    fn has_heard_from_primary(&self, authority: &Authority, driver: &dyn Driver) -> bool {
        authority.has_heard_of_primary()
            && self.heard.as_ref().is_none_or(|(announcements, id)| {
                *announcements != authority.announcements() || *id == driver.replication().id
            })
    }

    /// Runs in the turn after an announcement. In a full sync the announcement is part of the RDB, and the replica
    /// takes its primary's replication ID only after it has loaded that.
    pub fn note_announcements(&mut self, cx: &Context) {
        let announcements = cx.authority.announcements();
        if self
            .heard
            .as_ref()
            .is_none_or(|heard| heard.0 != announcements)
        {
            self.heard = Some((announcements, cx.driver.replication().id));
        }
    }

    /// Sends what is due, and returns the time of the next step.
    pub fn send(&mut self, names: &Names, cx: &mut Context) -> Option<Duration> {
        if !self.has_had_any || cx.authority.is_replica() {
            return None;
        }
        let announcement = cx.authority.announcement(cx.settings);
        let last = self.announced.as_ref();
        if !last.is_some_and(|last| says_the_same(last, &announcement)) {
            send(None, &Message::Announcement(announcement.clone()), cx);
            self.announced = Some(announcement);
            self.has_offered_file = cx.authority.access() == Access::File;
        }
        if cx.authority.access() != Access::File {
            self.has_synced_records = false;
            self.has_sent_sync_marker = false;
            self.record_sync.stop();
        } else if !self.has_synced_records {
            send(None, &Message::RecordSyncBegins, cx);
            self.record_sync.start();
            self.has_synced_records = true;
        }
        if cx.now.steady >= self.next_part_at {
            if self.hashed_tombstones.is_running() {
                self.send_hashed_tombstones(cx);
            }
            if !self.hashed_tombstones.is_running() && self.record_sync.is_running() {
                self.send_part(names, cx);
            }
        }
        if self.hashed_tombstones.is_running() || self.record_sync.is_running() {
            return Some(self.next_part_at);
        }
        if self.has_synced_records && !self.has_sent_sync_marker {
            send(
                None,
                &Message::RecordSyncEnds(cx.driver.replication().id),
                cx,
            );
            self.has_sent_sync_marker = true;
        }
        None
    }

    fn send_hashed_tombstones(&mut self, cx: &mut Context) {
        if let Some(page) = self.hashed_tombstones.next_page(cx.driver) {
            let hashed_tombstones = page
                .into_iter()
                .map(|(hashed_tombstone, record)| (hashed_tombstone.digest(), record));
            send(
                None,
                &Message::HashedTombstones(hashed_tombstones.collect()),
                cx,
            );
        }
        self.next_part_at = cx.now.steady + PART_PAUSE;
    }

    fn send_part(&mut self, names: &Names, cx: &mut Context) {
        // The walk advances only after the whole part has been sent. Otherwise a panic could skip records, and the
        // sync-complete marker would still follow.
        let mut walk = self.record_sync.clone();
        let mut bytes = 0;
        while bytes < PART_BYTES
            && let Some(index) = walk.step(names.len(), 1).next()
        {
            let message = Message::Record {
                record: names.packed(index).record_bytes().into(),
                key: KeyEffect::Leave,
                ledger_versions: Default::default(),
            };
            bytes += send(Some(&names.name(index).into()), &message, cx);
        }
        self.record_sync = walk;
        self.next_part_at = cx.now.steady + PART_PAUSE;
    }
}

/// Returns roughly how many bytes the message takes in the stream.
fn send(name: Option<&Name>, message: &Message, cx: &mut Context) -> usize {
    let message = message.encode();
    cx.driver.replicate(name, &message, Audience::Replicas);
    32 + name.map_or(0, |name| name.as_bytes().len()) + message.len()
}

/// Compares two announcements, but ignores a file's write number. That number rises with each ledger write, and each
/// replicated record carries it anyway.
fn says_the_same(last: &Announcement, next: &Announcement) -> bool {
    let is_same_ledger = |(a, b): (LedgerVersion, LedgerVersion)| a.is_same_ledger(b);
    (last.primary, &last.taken_over) == (next.primary, &next.taken_over)
        && (&last.node_users, last.site) == (&next.node_users, next.site)
        && (&last.listed, &last.newly_listed) == (&next.listed, &next.newly_listed)
        && last.ledger_versions.iter().count() == next.ledger_versions.iter().count()
        && last
            .ledger_versions
            .iter()
            .zip(next.ledger_versions.iter())
            .all(is_same_ledger)
}
