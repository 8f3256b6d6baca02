//! Prepares a record that has arrived for its merge, according to where it comes from.

use super::incarnation::Incarnation;
use super::record::{Origin, Record};
use super::state::{Position, State};
use crate::id::definition::Kind;

impl Record {
    /// Merges a record that has arrived. Its `origin` decides whether its releases and tombstones are trusted, and
    /// whether it brings back a generator that was dropped here.
    ///
    /// These are the rules that need only the two records and the origin. The engine first calls `remove_untrusted`, in
    /// `catalog/records/trust.rs`, for the rules that need the server's settings and authority. That function can
    /// remove even a release of a row or of the primary, if the IDs have a node field. It also removes a client's.
    pub fn merge_by_origin(&mut self, mut arrived: Self, origin: Origin) {
        // Only the SQL ledger and the primary know whether a release is still unused, so their word replaces this
        // record's. A release in an RDB, an AOF or a dump may be old, and its positions may have been issued since.
        let unconfirmed = match origin {
            Origin::Row | Origin::Primary => &mut self.states,
            Origin::Snapshot | Origin::Replayed | Origin::Client => &mut arrived.states,
        };
        unconfirmed.iter_mut().for_each(State::forget_release);
        match origin {
            Origin::Primary => self.add_tombstones(&self.stand_ins_dropped_by(&arrived)),
            Origin::Snapshot => self.remove_tombstones_of_used(&mut arrived),
            Origin::Client => {
                self.remove_tombstones_of_used(&mut arrived);
                self.remove_tombstones_of_unknown(&mut arrived);
            }
            Origin::Replayed | Origin::Row => {}
        }
        self.take_stand_ins_of(&arrived);
        self.revive_dropped(&mut arrived, origin);
        self.merge(&arrived);
    }

    /// Takes out of `arrived` the tombstones that would drop a generator or a remembered number that is in use here.
    ///
    /// Suppose that a generator was copied from server A to this server, and has reached 500 here. A drops its own
    /// copy, creates the generator again, and its dump is restored here. A's tombstone would take this server back
    /// to 1. So a tombstone counts only if the generator here [is outgrown](is_outgrown) by the one that arrives.
    fn remove_tombstones_of_used(&self, arrived: &mut Self) {
        let is_current = (arrived.incarnations()).all(|each| !self.tombstones.contains(&each));
        let is_in_use = |own: &&State| !(is_current && is_outgrown(own, arrived));
        let in_use = self.states.iter().filter(is_in_use);
        let mut in_use: Vec<_> = in_use.flat_map(|own| own.incarnations.iter()).collect();
        in_use.extend(self.remembered.iter().map(|own| &own.incarnation));
        arrived.tombstones.retain(|each| !in_use.contains(&each));
    }

    /// Takes out of `arrived` the tombstones of generators that this record does not have. This server would pass
    /// such a tombstone on with its own record, perhaps to a server on which that generator is still in use.
    fn remove_tombstones_of_unknown(&self, arrived: &mut Self) {
        (arrived.tombstones).retain(|each| self.incarnations().any(|own| own == *each));
    }

    /// Where `arrived` has a stand-in for a generator of this record, moves that generator to the stand-in.
    ///
    /// Suppose that a failover has lost a DROP or a REWIND, and that this server has gone on issuing from the
    /// generator. A replica that had seen the tombstone keeps the generator under a stand-in, and later becomes this
    /// server's primary. Its tombstone would erase this server's high-water mark, which may be the only copy.
    fn take_stand_ins_of(&mut self, arrived: &Self) {
        if arrived.tombstones.is_empty() {
            return;
        }
        let known: Vec<_> = (self.all_incarnations().chain(self.tombstones.clone())).collect();
        for own in self.all_incarnations_mut() {
            let is_new_stand_in = |it: &Incarnation| it.stands_in_for(*own) && !known.contains(it);
            if arrived.tombstones.contains(own)
                && let Some(stand_in) = arrived.all_incarnations().find(is_new_stand_in)
            {
                *own = stand_in;
            }
        }
    }

    fn all_incarnations_mut(&mut self) -> impl Iterator<Item = &mut Incarnation> {
        let of_states = self.states.iter_mut().flat_map(|it| &mut it.incarnations);
        of_states.chain(self.remembered.iter_mut().map(|it| &mut it.incarnation))
    }

    /// Replaces those incarnations of `arrived` that were dropped here and have to come back. The merge discards any
    /// dropped incarnation that is left as it is.
    fn revive_dropped(&self, arrived: &mut Self, origin: Origin) {
        let is_dropped = |each: &Incarnation| self.tombstones.contains(each);
        let arrived_tombstones = arrived.tombstones.clone();
        let is_taken = |each: &Incarnation| is_dropped(each) || arrived_tombstones.contains(each);
        for dropped in arrived
            .all_incarnations_mut()
            .filter(|each| is_dropped(each))
        {
            match origin {
                Origin::Client => *dropped = dropped.revived(is_taken),
                Origin::Primary => *dropped = dropped.stand_in(is_taken),
                // These origins revive nothing. But if this record has a stand-in, a primary has used the generator
                // after the DROP. `arrived` may then have the latest high-water mark, so it merges into the stand-in.
                Origin::Snapshot | Origin::Replayed | Origin::Row => {
                    let stand_in = self
                        .all_incarnations()
                        .find(|it| it.stands_in_for(*dropped));
                    *dropped = stand_in.unwrap_or(*dropped);
                }
            }
        }
    }

    /// This replica's stand-ins for incarnations that its `primary` has dropped.
    ///
    /// Suppose that a replica has seen a DROP, and then gets an older part of its primary's stream again. The records
    /// from before the DROP revive the generator under a stand-in. The DROP follows, but its tombstone names only the
    /// original incarnation. Without this, the generator would stay alive on the replica.
    fn stand_ins_dropped_by(&self, primary: &Self) -> Vec<Incarnation> {
        let dropped = &primary.tombstones;
        self.all_incarnations()
            .filter(|own| dropped.iter().any(|&each| own.stands_in_for(each)))
            .filter(|&own| primary.all_incarnations().all(|live| live != own))
            .collect()
    }
}

/// True if no ID can repeat when `arrived` replaces `old`. Either `old` has reserved nothing, or both are sequences
/// without a FORMAT and `arrived` goes on above `old`.
fn is_outgrown(old: &State, arrived: &Record) -> bool {
    let next_number = |state: &State| {
        let Kind::Sequence(sequence) = state.definition.kind() else {
            return None;
        };
        let mut history = state.definition.history();
        let is_plain = history.all(|each| each.template().is_none());
        let used = state.high_water.count.saturating_mul(sequence.increment);
        is_plain.then_some(sequence.start.saturating_add(used))
    };
    let successor = arrived.sole().ok().and_then(next_number);
    let is_unused = (old.high_water, old.floor_ms) == (Position::default(), 0);
    is_unused || (next_number(old).zip(successor)).is_some_and(|(old, new)| new >= old)
}
