//! What reading commands and INFO can see. None of it issues or reserves.

use super::Engine;
use super::core::Stats;
use super::driver::Driver;
use super::generator::{Clock, holds_a_string};
use super::keys::KeyState;
use crate::id::error::Result;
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
    pub fn must_look_up(&self, name: NameRef) -> bool {
        let table = &self.core.table;
        let is_known = table
            .find(name)
            .is_some_and(|it| table.record(it).is_live());
        !(is_known || self.core.is_replica || self.policy.owns_reserves())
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

    /// The names from the one numbered `start` on, each with whether it is live.
    pub fn names(&self, start: usize) -> impl Iterator<Item = (NameRef<'_>, bool)> {
        let table = &self.core.table;
        (table.indexes(start, usize::MAX)).map(|index| {
            (
                table.entry(index).name.parts(),
                table.record(index).is_live(),
            )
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
