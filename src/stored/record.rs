//! All that is stored for one name: its generator, its remembered number, and the tombstones of what was dropped.
//!
//! The RDB, the AOF, the replication stream and the ledger all carry records. A record that arrives is merged with the
//! known record, and never replaces it. No timestamp decides between two records. The higher high-water mark wins. If
//! the definitions cannot merge, both are kept and the generator issues nothing.

use smallvec::SmallVec;
use thin_vec::ThinVec;

use super::format5::Summary;
use super::incarnation::{Incarnation, MAX_TOMBSTONES, union};
use super::remembered::Remembered;
use super::rewind::Rewind;
use super::state::{Position, State};
use crate::id::definition::Kind;
use crate::id::error::{Cause, Error, Result};

const MAX_DEFINITIONS: usize = 8;

/// Where an arriving record comes from. [`Record::merge_by_origin`] decides by this whether the record can undo a
/// DROP, and whether its tombstones and releases are trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An RDB file. It may be older than a DROP, or come from another server.
    Snapshot,
    /// What this server has kept and merges again: a record in its AOF, which may be older than a DROP, or a hashed
    /// tombstone.
    Replayed,
    /// A row of the SQL ledger.
    Row,
    /// This replica's primary. If a failover has lost a DROP, the primary still uses a generator that this replica has
    /// seen dropped.
    Primary,
    /// RESTORE, MIGRATE, RENAME and similar commands. The client wants this generator here, even if it was dropped
    /// before.
    Client,
}

impl Origin {
    pub fn is_own_disk(self) -> bool {
        matches!(self, Self::Snapshot | Self::Replayed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// Usually one. Several states are a conflict: their definitions cannot merge, and the key issues nothing.
    pub states: SmallVec<[State; 1]>,
    /// The incarnations that were dropped. They keep older copies of the record from bringing a generator back.
    pub tombstones: ThinVec<Incarnation>,
    /// The highest number that the listed key has held without an increment. It stays when the key becomes a protected
    /// counter. It is then the counter's seed, which a client may SET again.
    pub remembered: Option<Remembered>,
    /// The number that the key held as a string, before a generator replaced the string. An older RDB still has that
    /// string, and this number identifies it.
    pub adopted: Option<i64>,
    pub last_rewind: Option<Box<Rewind>>,
}

impl Record {
    /// True if the record has a generator.
    pub fn is_live(&self) -> bool {
        !self.states.is_empty()
    }

    /// True if the record has a generator or a remembered number.
    pub fn is_in_use(&self) -> bool {
        self.summary().is_in_use()
    }

    pub fn is_empty(&self) -> bool {
        !self.is_in_use() && self.tombstones.is_empty()
    }

    pub fn summary(&self) -> Summary {
        Summary {
            states: self.states.len(),
            remembered: self.remembered.map(|it| it.number),
            adopted: self.adopted,
        }
    }

    /// Raises the remembered number. `incarnation` is needed only if there is none yet.
    pub fn remember(&mut self, number: i64, incarnation: Incarnation) {
        if number > 0 {
            let incarnation = self.remembered.map_or(incarnation, |it| it.incarnation);
            self.remembered = self.remembered.max(Some(Remembered {
                number,
                incarnation,
            }));
            self.raise_counter_to_remembered();
        }
    }

    /// The position of a counter that has just issued the remembered number. `None` if the generator is not a counter,
    /// or if the number lies outside the counter's START and MAX.
    pub fn remembered_position(&self) -> Option<Position> {
        let (Some(remembered), [state]) = (self.remembered, &self.states[..]) else {
            return None;
        };
        let Kind::Sequence(sequence) = state.definition.kind() else {
            return None;
        };
        let count = (remembered.number as u64).checked_sub(sequence.start)? + 1;
        let fits = state.definition.is_counter() && count <= state.definition.limits().capacity;
        fits.then_some(Position { period: 0, count })
    }

    /// One primary may remember 500 for a key, while another primary has made the key a counter that stands at 20. Once
    /// both facts are in one record, the counter has to go on above 500.
    fn raise_counter_to_remembered(&mut self) {
        if let Some(position) = self.remembered_position()
            && self.reservable_from() < position
        {
            // The whole release is withdrawn. Only a ledger write may shorten a release, because another primary may
            // have reserved part of it.
            self.states[0].withdraw_release();
            self.states[0].raise_high_water(position, None);
        }
    }

    /// The first state's high-water mark.
    pub fn high_water(&self) -> Position {
        self.states
            .first()
            .map_or_else(Position::default, |state| state.high_water)
    }

    /// Where the first state's next reservation begins.
    pub fn reservable_from(&self) -> Position {
        self.states
            .first()
            .map_or_else(Position::default, State::reservable_from)
    }

    /// The state to issue from. It is an error if the record has no generator, or has a conflict.
    pub fn sole(&self) -> Result<&State> {
        match &self.states[..] {
            [state] => Ok(state),
            [] => Err(Self::no_such_generator()),
            _ => Err(Cause::Conflict.error(
                "this key has two definitions, so its IDs could repeat, and it issues none. Read both definitions \
                 with IDGEN.INFO. Then keep one with IDGEN.REPAIR, and give as AFTER an ID above all that both have \
                 reserved. See docs/repairs.md",
            )),
        }
    }

    pub fn sole_mut(&mut self) -> Result<&mut State> {
        self.sole()?;
        Ok(&mut self.states[0])
    }

    pub fn no_such_generator() -> Error {
        // idgen-cli matches the first three words.
        Cause::Invalid.error(
            "no such generator: check the key and the database, or create it with IDGEN.CREATE",
        )
    }

    /// Adds all that `other` knows to this record. A merge lowers no high-water mark: only a tombstone removes a
    /// generator. So copies of a record can be merged in any order, and any number of times.
    ///
    /// This trusts `other`'s tombstones and releases. For a record from outside, use [`Record::merge_by_origin`].
    pub fn merge(&mut self, other: &Self) {
        // The tombstones come first, so that whatever either record has dropped stays out of the result.
        self.add_tombstones(&other.tombstones);
        for state in other.states.iter() {
            let mut state = state.clone();
            state
                .incarnations
                .retain(|each| !self.tombstones.contains(each));
            if !state.incarnations.is_empty() {
                self.adopted = self.adopted.max(other.adopted);
                self.merge_state(state);
            }
        }
        let is_dropped = |incarnation| self.tombstones.contains(&incarnation);
        let other_remembered = other.remembered.filter(|it| !is_dropped(it.incarnation));
        let other_rewind = (other.last_rewind.clone()).filter(|it| !is_dropped(it.incarnation));
        self.remembered = self.remembered.max(other_remembered);
        self.last_rewind = self.last_rewind.take().max(other_rewind);
        self.raise_counter_to_remembered();
    }

    /// Merges `state` into every state with a compatible definition. If there is none, `state` is added, which makes
    /// a conflict unless it is the first.
    ///
    /// Several states can be compatible. Suppose that two servers have each made a different ALTER of one generator,
    /// and a state from before both ALTERs arrives. REPAIR may keep either ALTER, so both need its high-water mark.
    fn merge_state(&mut self, state: State) {
        let mut is_merged = false;
        for known in &mut self.states {
            if known.can_merge(&state) {
                known.merge(&state);
                is_merged = true;
            }
        }
        if !is_merged && self.states.len() < MAX_DEFINITIONS {
            self.states.push(state);
        }
    }

    pub fn drop_all(&mut self) {
        self.add_tombstones(&self.all_incarnations().collect::<Vec<_>>());
    }

    /// Drops the generators, and starts `successor` in their place. The remembered number stays.
    pub fn replace_states(&mut self, successor: State) {
        self.add_tombstones(&self.incarnations().collect::<Vec<_>>());
        self.states.push(successor);
        self.raise_counter_to_remembered();
    }

    /// Drops the generator and the remembered number, and starts the lower `successor` in their place.
    pub fn rewind(&mut self, successor: State, rewind: Rewind) {
        let adopted = self.adopted;
        self.drop_all();
        self.states.push(successor);
        self.adopted = adopted;
        self.last_rewind = Some(rewind.into());
    }

    /// True if this record has a REWIND that `earlier`, an older record of the same name, does not have.
    pub fn is_rewound_since(&self, earlier: &Self) -> bool {
        self.last_rewind.is_some() && self.last_rewind != earlier.last_rewind
    }

    /// True if `dumped` is this generator from before its last REWIND, with the mistaken number in it. RESTORE revives
    /// any other dropped generator, but to revive this one would undo the REWIND.
    pub fn has_taken_back(&self, dumped: &Self) -> bool {
        let is_dropped = |it| self.tombstones.contains(&it);
        let has_mistake = |rewind: &Rewind| dumped.high_water() >= rewind.from;
        self.last_rewind.as_deref().is_some_and(has_mistake)
            && dumped.incarnations().all(is_dropped)
    }

    /// Only the generators, for the new name that RENAME, COPY or RESTORE puts them under. The tombstones stay behind,
    /// because a DROP under the old name must not drop a copy under the new name.
    pub fn into_generators(self) -> Self {
        Self {
            states: self.states,
            ..Self::default()
        }
    }

    pub fn into_tombstones(self) -> Self {
        Self {
            tombstones: self.tombstones,
            ..Self::default()
        }
    }

    /// Leaves out the counts that `known` has already.
    pub fn without_counts_of(mut self, known: &Self) -> Self {
        for state in &mut self.states {
            if let Some(known) = known.states.iter().find(|it| it.is_same_generator(state)) {
                state.counts = state.counts.above(&known.counts);
            }
        }
        self
    }

    /// True if each record has one generator, and both generators come from the same CREATE.
    pub fn is_same_generator(&self, other: &Self) -> bool {
        matches!((&self.states[..], &other.states[..]), ([a], [b]) if a.is_same_generator(b))
    }

    pub fn has_release(&self) -> bool {
        self.states.iter().any(|state| state.unused_from.is_some())
    }

    pub fn withdraw_releases(&mut self) {
        self.states.iter_mut().for_each(State::withdraw_release);
    }

    /// True if both records have the same generators and tombstones, with the same definitions and high-water marks.
    pub fn has_same_high_water_marks(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&State, &State)| {
            (a.high_water, a.span) == (b.high_water, b.span)
                && (a.revision, a.tuning) == (b.revision, b.tuning)
                && a.incarnations == b.incarnations
                && a.definition == b.definition
        };
        self.tombstones == other.tombstones
            && self.states.len() == other.states.len()
            && self.states.iter().zip(&other.states).all(is_same)
    }

    /// Whether merging `other` would change nothing but the time floor, which every call moves.
    pub fn includes(&self, other: &Self) -> bool {
        let mut merged = self.clone();
        merged.merge(other);
        for (merged, own) in merged.states.iter_mut().zip(&self.states) {
            merged.floor_ms = own.floor_ms;
        }
        merged == *self
    }

    /// The incarnations of the generators and of the remembered number.
    pub fn all_incarnations(&self) -> impl Iterator<Item = Incarnation> {
        let remembered = self.remembered.map(|it| it.incarnation);
        self.incarnations().chain(remembered)
    }

    /// The incarnations of the generators.
    pub fn incarnations(&self) -> impl Iterator<Item = Incarnation> {
        self.states
            .iter()
            .flat_map(|state| state.incarnations.iter().copied())
    }

    pub fn is_valid(&self) -> bool {
        let is_apart = |(index, state): (usize, &State)| {
            !(self.states[..index].iter()).any(|other| other.can_merge(state))
        };
        self.states.len() <= MAX_DEFINITIONS
            && self.tombstones.len() <= MAX_TOMBSTONES
            && self.states.iter().all(State::is_valid)
            && self.states.iter().enumerate().all(is_apart)
            && self.remembered.is_none_or(|it| it.number > 0)
            && (self.is_live() || self.adopted.is_none())
            && self
                .all_incarnations()
                .all(|each| !self.tombstones.contains(&each))
    }

    pub fn heap_bytes(&self) -> usize {
        let rivals = self.states.len().saturating_sub(1) * size_of::<State>();
        let counts = self.states.iter().map(|state| state.counts.heap_bytes());
        rivals + counts.sum::<usize>() + size_of_val(&self.tombstones[..])
    }

    /// Also removes whatever belongs only to the `dropped` incarnations.
    pub(super) fn add_tombstones(&mut self, dropped: &[Incarnation]) {
        if dropped.is_empty() {
            return;
        }
        for state in self.states.iter_mut() {
            state.incarnations.retain(|each| !dropped.contains(each));
        }
        self.states.retain(|state| !state.incarnations.is_empty());
        self.remembered
            .take_if(|it| dropped.contains(&it.incarnation));
        self.adopted.take_if(|_| self.states.is_empty());
        self.last_rewind
            .take_if(|it| dropped.contains(&it.incarnation));
        self.tombstones = union(&self.tombstones, dropped, MAX_TOMBSTONES);
    }
}
