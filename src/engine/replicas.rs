//! What a primary tells its replicas besides each change. It never waits for them.
//!
//! It announces its ledger, so that a replica can say before a failover whether it matches. With the file, it also
//! sends every record to a replica that attaches, because a partial resync carries nothing of what the file knows
//! beyond the stream. The end of that *roll call* is its voucher for a FAILOVER.

use std::time::Duration;

use super::context::Context;
use super::driver::{Audience, Driver};
use super::graves::GraveReader;
use super::names::{Names, Walk};
use super::right::{Access, Right};
use crate::stored::Stored;
use crate::stored::identity::Mark;
use crate::stored::message::{Announcement, KeyEffect, Message};
use crate::stored::name::Name;

/// A roll call pauses after each part, so that it crowds out nothing.
const PART_BYTES: usize = 32 << 10;
const PART_PAUSE: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct Replicas {
    /// Until one attaches, nothing is sent.
    has_had_any: bool,
    has_warned: bool,
    announced: Option<Announcement>,
    /// Whether the last announcement has said that a FAILOVER would hand the file's right over.
    has_offered_file: bool,
    /// Whether a roll call has begun since a replica last attached, or the right to issue last changed.
    has_called_roll: bool,
    roll_call: Walk,
    /// A replica that attaches may have missed a DROP, and no RDB has the dropped names, so it is sent every grave.
    graves: GraveReader,
    next_part_at: Duration,
    /// On a replica: how many announcements had come, and under which replication ID, when that was last looked at.
    heard: Option<(u64, String)>,
}

impl Replicas {
    pub fn note_attached(&mut self, right: &Right, driver: &mut dyn Driver) {
        if right.is_replica() {
            return;
        }
        self.has_had_any = true;
        self.forget_announced();
        if !(self.has_warned || right.has_url()) && driver.replication().replicas > 0 {
            self.has_warned = true;
            driver.warn(
                "a replica is attached, and there is no idgen.ledger-url. FAILOVER hands over the right to issue. After \
                 any other promotion, such as Sentinel's, the new primary is in doubt and issues nothing until \
                 IDGEN.RESUME. To have it serve at once, give every server a ledger-url; or use IDs with a node field \
                 and give each server its own idgen.node-id; or bet on idgen.failover-skip, which can repeat IDs",
            );
        }
    }

    /// A replica that is new has to hear everything, and so do those that stay attached over a change of role.
    fn forget_announced(&mut self) {
        self.announced = None;
        self.has_called_roll = false;
        self.graves.start();
    }

    /// For a demotion. Says whether the replicas have last heard that this server issues from its file. The target of
    /// a FAILOVER would then go on from its own file.
    pub fn take_offer(&mut self) -> bool {
        self.forget_announced();
        std::mem::take(&mut self.has_offered_file)
    }

    /// What a failover would do now, as a word for INFO.
    pub fn failover(&self, right: &Right, driver: &dyn Driver) -> &'static str {
        let has_vouched = self.has_called_roll && !self.roll_call.is_running();
        if right.is_replica() && !self.has_heard_from_primary(right, driver) {
            "unprotected"
        } else if right.is_mismatched() {
            "mismatch"
        } else if right.is_replica() {
            "replica"
        } else if right.is_covered_by_table() {
            "covered"
        } else if driver.replication().replicas == 0 {
            "no_replicas"
        } else if has_vouched && right.access() == Access::File {
            "uncovered"
        } else {
            "catching_up"
        }
    }

    /// A primary that runs idgen announces itself to each replica that attaches. Another primary has another
    /// replication ID, so what an earlier primary has announced does not count for it.
    fn has_heard_from_primary(&self, right: &Right, driver: &dyn Driver) -> bool {
        right.has_heard_of_primary()
            && self.heard.as_ref().is_none_or(|(announcements, id)| {
                *announcements != right.announcements() || *id == driver.replication().id
            })
    }

    /// Comes in the turn after an announcement, since a replica takes its primary's ID only after a full sync's load.
    pub fn note_what_was_heard(&mut self, cx: &Context) {
        let announcements = cx.right.announcements();
        if self
            .heard
            .as_ref()
            .is_none_or(|heard| heard.0 != announcements)
        {
            self.heard = Some((announcements, cx.driver.replication().id));
        }
    }

    /// Sends what is due, and says when to come again.
    pub fn send(&mut self, names: &Names, cx: &mut Context) -> Option<Duration> {
        if !self.has_had_any || cx.right.is_replica() {
            return None;
        }
        let announcement = cx.right.announcement(cx.settings);
        let last = self.announced.as_ref();
        if !last.is_some_and(|last| says_the_same(last, &announcement)) {
            send(None, &Message::Announcement(announcement.clone()), cx);
            self.announced = Some(announcement);
            self.has_offered_file = cx.right.access() == Access::File;
        }
        if cx.right.access() != Access::File {
            self.has_called_roll = false;
            self.roll_call.stop();
        } else if !self.has_called_roll {
            send(None, &Message::RollCallBegins, cx);
            self.roll_call.start();
            self.has_called_roll = true;
        }
        if cx.now.steady >= self.next_part_at {
            if self.graves.is_running() {
                self.send_graves(cx);
            }
            if !self.graves.is_running() && self.roll_call.is_running() {
                self.send_part(names, cx);
            }
        }
        (self.graves.is_running() || self.roll_call.is_running()).then_some(self.next_part_at)
    }

    fn send_graves(&mut self, cx: &mut Context) {
        if let Some(page) = self.graves.next_page(cx.driver) {
            let graves = page
                .into_iter()
                .map(|(grave, record)| (grave.digest(), record));
            send(None, &Message::Graves(graves.collect()), cx);
        }
        self.next_part_at = cx.now.steady + PART_PAUSE;
    }

    fn send_part(&mut self, names: &Names, cx: &mut Context) {
        // The walk moves only when the part is out, so that a panic cannot lead to a voucher.
        let mut walk = self.roll_call.clone();
        let mut bytes = 0;
        while bytes < PART_BYTES
            && let Some(index) = walk.step(names.len(), 1).next()
        {
            let message = Message::Record {
                record: names.packed(index).record_bytes().into(),
                key: KeyEffect::Leave,
                marks: Default::default(),
            };
            bytes += send(Some(&names.name(index).into()), &message, cx);
        }
        if !walk.is_running() {
            send(None, &Message::RollCallEnds(cx.driver.replication().id), cx);
        }
        self.roll_call = walk;
        self.next_part_at = cx.now.steady + PART_PAUSE;
    }
}

/// Gives about the bytes that it takes in the stream.
fn send(name: Option<&Name>, message: &Message, cx: &mut Context) -> usize {
    let message = message.encode();
    cx.driver.replicate(name, &message, Audience::Replicas);
    32 + name.map_or(0, |name| name.as_bytes().len()) + message.len()
}

/// A file's mark moves with each claim, and each record carries it anyway.
fn says_the_same(last: &Announcement, next: &Announcement) -> bool {
    let is_same_ledger = |(a, b): (Mark, Mark)| a.is_same_ledger(b);
    (last.primary, &last.taken_over) == (next.primary, &next.taken_over)
        && (&last.served, &last.newly_served) == (&next.served, &next.newly_served)
        && last.marks.iter().count() == next.marks.iter().count()
        && last.marks.iter().zip(next.marks.iter()).all(is_same_ledger)
}
