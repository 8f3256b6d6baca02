//! Prepares a record that has arrived for its merge, according to where it comes from.

use super::incarnation::Incarnation;
use super::record::{Origin, Record};
use super::state::{Position, State};
use crate::id::definition::Kind;

impl Record {
    /// Merges a record that has arrived.
    pub fn receive(&mut self, mut arrived: Self, origin: Origin) {
        // A release counts only on the word of the ledger, or of the primary that keeps it. Any other may be
        // from a ledger that was given up, and its positions may have been issued since.
        let unconfirmed = match origin {
            Origin::Row | Origin::Primary => &mut self.states,
            Origin::Snapshot | Origin::Log | Origin::Client => &mut arrived.states,
        };
        unconfirmed.iter_mut().for_each(State::forget_release);
        match origin {
            Origin::Primary => self.add_tombstones(&self.stand_ins_dropped_by(&arrived)),
            Origin::Snapshot | Origin::Client => {
                // Its DROP may have been another server's, of a generator that is in use here.
                let is_current = arrived
                    .incarnations()
                    .all(|i| !self.tombstones.contains(&i));
                let is_in_use = |own: &&State| !(is_current && is_outgrown(own, &arrived));
                let in_use = self.states.iter().filter(is_in_use);
                let mut in_use: Vec<_> = in_use.flat_map(|own| own.incarnations.iter()).collect();
                in_use.extend(self.remembered.iter().map(|own| &own.incarnation));
                arrived.tombstones.retain(|each| !in_use.contains(&each));
                if origin == Origin::Client {
                    // Or of one that is in use on a server that this one's records go on to.
                    arrived
                        .tombstones
                        .retain(|each| self.incarnations().any(|own| own == *each));
                }
            }
            Origin::Log | Origin::Row => {}
        }
        let is_dropped = |each: &Incarnation| self.tombstones.contains(each);
        let is_taken = |each: &Incarnation| is_dropped(each) || arrived.tombstones.contains(each);
        let incarnations = arrived
            .states
            .iter_mut()
            .flat_map(|state| state.incarnations.iter_mut())
            .chain(arrived.remembered.iter_mut().map(|it| &mut it.incarnation));
        for dropped in incarnations.filter(|each| is_dropped(each)) {
            match origin {
                Origin::Client => *dropped = dropped.revived(is_taken),
                Origin::Primary => *dropped = dropped.stand_in(is_taken),
                // A primary has gone on with it after the DROP, so this high-water mark may be the latest.
                Origin::Snapshot | Origin::Log | Origin::Row => {
                    let stand_in = self
                        .all_incarnations()
                        .find(|it| it.stands_in_for(*dropped));
                    *dropped = stand_in.unwrap_or(*dropped);
                }
            }
        }
        self.merge(&arrived);
    }

    /// A replica that replays its primary's stream revives what it then sees dropped again.
    fn stand_ins_dropped_by(&self, primary: &Self) -> Vec<Incarnation> {
        let dropped = &primary.tombstones;
        self.all_incarnations()
            .filter(|own| dropped.iter().any(|&each| own.stands_in_for(each)))
            .filter(|&own| primary.all_incarnations().all(|live| live != own))
            .collect()
    }
}

/// Whether giving up `old` for `arrived` can repeat nothing: it has reserved nothing, or both are
/// plain numbers and the successor goes on above it.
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
    (old.high_water, old.floor_ms) == (Position::default(), 0)
        || (next_number(old).zip(successor)).is_some_and(|(old, new)| new >= old)
}
