//! All that is durable about one name: what lives under it, and what was dropped.
//!
//! Every carrier (RDB, AOF, replication, ledger) holds records, and every record that arrives is
//! merged. Nothing is decided by age: in doubt the higher ceiling wins, or issuing is refused.

use serde::{Deserialize, Serialize};

use super::error::{Cause, Error, Result};
use super::state::{Incarnation, State, add_new};

/// Forgetting an old tombstone can bring a dropped generator back, but never repeats an ID.
const MAX_TOMBSTONES: usize = 256;
const MAX_DEFINITIONS: usize = 8;

/// Where an arriving record comes from, which decides whether it can undo a DROP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// This server's own RDB or AOF, which may be older than a DROP.
    Disk,
    /// This replica's primary, which goes on issuing if a DROP was lost in a failover.
    Primary,
    /// RESTORE, MIGRATE, RENAME and the like: somebody wants this state here now.
    Client,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// One state for each definition. More than one is a conflict.
    pub states: Vec<State>,
    pub tombstones: Vec<Incarnation>,
}

impl Record {
    pub fn is_live(&self) -> bool {
        !self.states.is_empty()
    }

    /// The state to issue from.
    #[inline]
    pub fn sole(&self) -> Result<&State> {
        match self.states.as_slice() {
            [state] => Ok(state),
            [] => Err(Self::unknown_name()),
            _ => Err(Cause::Conflict.error(
                "two definitions have met under this name, so its IDs could repeat: read both with IDGEN.INFO, \
                 then in one MULTI run IDGEN.DROP, IDGEN.CREATE and IDGEN.ADVANCE past what both have reserved",
            )),
        }
    }

    pub fn sole_mut(&mut self) -> Result<&mut State> {
        self.sole()?;
        Ok(&mut self.states[0])
    }

    pub fn unknown_name() -> Error {
        Cause::Invalid.error("no such generator: define it with IDGEN.CREATE")
    }

    pub fn merge(&mut self, other: &Self) {
        self.bury(&other.tombstones);
        for state in &other.states {
            let mut state = state.clone();
            (state.incarnations).retain(|each| !self.tombstones.contains(each));
            let mut states = self.states.iter_mut();
            match states.find(|known| known.definition == state.definition) {
                _ if state.incarnations.is_empty() => {}
                Some(known) => known.merge(&state),
                None => {
                    self.states.reserve_exact(1);
                    self.states.push(state);
                    self.states.truncate(MAX_DEFINITIONS);
                }
            }
        }
    }

    /// Merges a record that has arrived. One that is in use elsewhere must survive a tombstone here,
    /// and since tombstones only accumulate, it does so under a derived incarnation.
    pub fn receive(&mut self, mut arrived: Self, origin: Origin) {
        if origin == Origin::Primary {
            self.bury(&self.revivals_dropped_by(&arrived));
        }
        let is_dropped = |each: &Incarnation| self.tombstones.contains(each);
        for state in &mut arrived.states {
            for incarnation in state
                .incarnations
                .iter_mut()
                .filter(|each| is_dropped(each))
            {
                match origin {
                    Origin::Disk => continue,
                    Origin::Primary => *incarnation = !*incarnation,
                    Origin::Client => {}
                }
                while is_dropped(incarnation) {
                    *incarnation = incarnation.wrapping_add(1);
                }
            }
        }
        self.merge(&arrived);
    }

    /// A replica that replays its primary's stream revives what it then sees dropped again.
    fn revivals_dropped_by(&self, primary: &Self) -> Vec<Incarnation> {
        let revives = |own: Incarnation, dropped: &Incarnation| {
            own.wrapping_sub(!dropped) <= MAX_TOMBSTONES as u64
        };
        (self.incarnations())
            .filter(|&own| primary.tombstones.iter().any(|each| revives(own, each)))
            .filter(|&own| primary.incarnations().all(|live| live != own))
            .collect()
    }

    pub fn drop_all(&mut self) {
        self.bury(&self.incarnations().collect::<Vec<_>>());
    }

    /// This record as a seed for another name, whose own incarnations it must not bury.
    pub fn into_seed(self) -> Self {
        Self {
            states: self.states,
            tombstones: Vec::new(),
        }
    }

    pub fn incarnations(&self) -> impl Iterator<Item = Incarnation> {
        (self.states.iter()).flat_map(|state| state.incarnations.iter().copied())
    }

    pub fn is_valid(&self) -> bool {
        let is_first_of_its_definition = |(index, state): (usize, &State)| {
            (self.states[..index].iter()).all(|other| other.definition != state.definition)
        };
        self.states.len() <= MAX_DEFINITIONS
            && self.tombstones.len() <= MAX_TOMBSTONES
            && self.states.iter().all(State::is_valid)
            && (self.states.iter().enumerate()).all(is_first_of_its_definition)
            && (self.incarnations()).all(|each| !self.tombstones.contains(&each))
    }

    pub fn heap_bytes(&self) -> usize {
        let state_bytes = |state: &State| {
            size_of::<State>() + size_of_val(&state.incarnations[..]) + state.counts.heap_bytes()
        };
        self.states.iter().map(state_bytes).sum::<usize>() + size_of_val(&self.tombstones[..])
    }

    fn bury(&mut self, dropped: &[Incarnation]) {
        if dropped.is_empty() {
            return;
        }
        for state in &mut self.states {
            state.incarnations.retain(|each| !dropped.contains(each));
        }
        self.states.retain(|state| !state.incarnations.is_empty());
        self.states.shrink_to_fit();
        add_new(&mut self.tombstones, dropped, MAX_TOMBSTONES);
    }
}
