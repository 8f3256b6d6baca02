//! What reading commands and INFO can see. None of it issues or reserves.

use super::Engine;
use super::core::Stats;
use super::driver::Driver;
use super::generator::{Clock, MAX_LEAD_MS, Operation, holds_a_string};
use super::keys::KeyState;
use super::table::Entry;
use crate::id::error::{Result, invalid};
use crate::stored::name::{Name, NameRef};
use crate::stored::record::Record;
use crate::stored::state::Position;

/// A live generator.
pub struct View<'a> {
    pub record: &'a Record,
    /// After the last ID.
    pub position: Position,
    pub last_node: u64,
    /// The earliest time that the next ID can show.
    pub reached_ms: i64,
    pub clock: Clock,
}

#[derive(Clone, Copy)]
pub enum Trouble {
    NearEnd,
    Ahead,
    Conflict,
}

pub struct Report {
    pub stats: Stats,
    pub generators: usize,
    pub dropped_names: usize,
    pub generators_near_end: usize,
    pub waiting_calls: usize,
    pub max_clock_lead_ms: i64,
    pub failover_cover: &'static str,
    pub is_in_doubt: bool,
    /// Whether the ledger that counts still lacks records that this server has.
    pub is_refilling: bool,
    pub is_refilling_file: bool,
}

impl Engine {
    #[inline]
    pub fn is_replica(&self) -> bool {
        self.core.is_replica
    }

    pub fn check_is_primary(&self) -> Result<()> {
        self.core.check_is_primary()
    }

    /// Whether a reading command first calls [`super::Operation::Read`].
    pub fn must_look_up(&mut self, name: NameRef, wants_position: bool) -> bool {
        let wants_position = wants_position && self.policy.is_usable(&self.core);
        let generator = self.core.table.find(name).map(|it| self.core.generator(it));
        let is_known = generator
            .is_some_and(|it| it.record().is_live() && (it.has_range() || !wants_position));
        !(is_known || self.core.is_replica || self.policy.owns_reserves())
    }

    /// The ID that `operation` would most likely get. It is no [`super::Issued`] one, and nothing changes.
    pub fn peek(
        &mut self,
        name: &Name,
        operation: &Operation,
        driver: &mut dyn Driver,
    ) -> Result<Vec<u8>> {
        let (key, request) = (self.bound_key(name, driver)?, operation.request());
        let (request, mut draft) = (request.expect("it asks for an ID"), self.core.draft(name));
        if matches!(operation, Operation::Issue(_)) && !draft.record().is_live() {
            return Err(match key {
                KeyState::String(_) => holds_a_string(),
                _ => invalid!(
                    "no such generator: define it with IDGEN.CREATE, or add AS and its definition"
                ),
            });
        }
        self.core.apply(operation, &mut draft, key)?;
        let mut grant = draft.plan(&request, self.core.clock())?;
        if !draft.is_confirmed(grant.end) && draft.enter_next_range() {
            grant = draft.plan(&request, self.core.clock())?;
        }
        Ok(grant.text(&draft.record().sole()?.definition, 0))
    }

    /// Whether [`Self::names`] is about to get more from the shared ledger.
    pub fn is_reading_table(&self) -> bool {
        self.policy.is_reading(&self.core)
    }

    pub fn read(&mut self, name: &Name, driver: &mut dyn Driver) -> Result<View<'_>> {
        if let KeyState::String(_) = self.bound_key(name, driver)? {
            return Err(holds_a_string());
        }
        let (clock, index) = (self.core.clock(), self.core.table.find(name.parts()));
        let generator = index.map(|index| &*self.core.generator(index));
        let generator =
            (generator.filter(|it| it.record().is_live())).ok_or_else(Record::unknown_name)?;
        Ok(View {
            record: generator.record(),
            position: generator.position(),
            last_node: generator.last_node(),
            reached_ms: generator.reached_ms(),
            clock,
        })
    }

    /// A value that has come from another name seeds this one first.
    pub(super) fn bound_key(&mut self, name: &Name, driver: &mut dyn Driver) -> Result<KeyState> {
        self.core.now = driver.now();
        let ticket = self.core.last_ticket;
        let key = self.core.key_state(name, driver)?;
        if ticket != self.core.last_ticket {
            self.end_input(driver);
        }
        Ok(key)
    }

    /// The names from the one numbered `start` on, each with whether it is live and has the `trouble`.
    pub fn names(
        &self,
        start: usize,
        trouble: Option<Trouble>,
        now_ms: i64,
    ) -> impl Iterator<Item = (NameRef<'_>, bool)> {
        let (table, clock) = (&self.core.table, self.core.clock_at(now_ms));
        table.indexes(start, usize::MAX).map(move |index| {
            let Entry {
                name, generator, ..
            } = table.entry(index);
            let states = &generator.record().states;
            let is_listed = match trouble {
                None => generator.record().is_live(),
                Some(Trouble::NearEnd) => states
                    .iter()
                    .any(|it| it.is_near_its_end(generator.position(), clock)),
                Some(Trouble::Ahead) => generator.reached_ms() > now_ms + MAX_LEAD_MS,
                Some(Trouble::Conflict) => states.len() > 1,
            };
            (name.parts(), is_listed)
        })
    }

    pub fn report(&mut self, driver: &mut dyn Driver) -> Report {
        self.observe(driver);
        let (failover_cover, clock) = (self.failover_cover(driver), self.core.clock());
        let core = &mut self.core;
        let (generators_near_end, is_surveying) =
            core.survey.generators_near_end(&mut core.table, clock);
        if is_surveying {
            driver.ask_for_turn();
        }
        Report {
            stats: core.stats,
            generators: core.table.live(),
            dropped_names: core.table.len() - core.table.live(),
            generators_near_end,
            waiting_calls: core.calls.len(),
            max_clock_lead_ms: (core.table.reached_ms() - clock.now_ms).max(0),
            failover_cover,
            is_in_doubt: core.doubt.is_in_doubt(),
            is_refilling: self.policy.is_refilling(core),
            is_refilling_file: core.is_refilling_file(),
        }
    }

    pub(super) fn failover_cover(&self, driver: &dyn Driver) -> &'static str {
        match self.core.is_replica {
            true => "replica",
            false => (self.policy).failover_cover(&self.core, &driver.replication()),
        }
    }
}
