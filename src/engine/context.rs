//! What every part of the engine has at hand during one input: the settings, the authority, the time and the driver.

use std::time::Duration;

use crate::engine::authority::Authority;
use crate::engine::model::generator::Clock;
use crate::engine::model::key::KeyState;
use crate::engine::model::operation::OperationInputs;
use crate::engine::model::settings::Settings;
use crate::engine::ports::driver::{Driver, Now};
use crate::engine::ports::store::{Condition, Store, StoreKind};
use crate::id::error::{Cause, Error};
use crate::stored::incarnation::Incarnation;
use crate::stored::name::Name;

/// The pause between two steps of a walk over the generators. Clients' commands run in between.
pub const WALK_PAUSE: Duration = Duration::from_millis(1);

pub struct Context<'a> {
    pub settings: &'a Settings,
    pub authority: &'a mut Authority,
    pub now: Now,
    pub driver: &'a mut dyn Driver,
}

impl<'a> Context<'a> {
    pub fn new(
        settings: &'a Settings,
        authority: &'a mut Authority,
        driver: &'a mut dyn Driver,
    ) -> Self {
        Self {
            settings,
            authority,
            now: driver.now(),
            driver,
        }
    }

    /// Must follow each wait for a store, because `now` does not advance by itself.
    pub fn read_clock(&mut self) {
        self.now = self.driver.now();
    }

    pub fn is_listed(&self, name: &Name) -> bool {
        self.settings.listed.contains(name.parts().1)
    }

    pub fn clock(&self) -> Clock {
        self.authority.clock_at(self.now.wall_ms)
    }

    pub fn operation_inputs(&mut self, key: KeyState) -> OperationInputs {
        OperationInputs {
            key,
            clock: self.clock(),
            auto_create: self.settings.auto_create,
            incarnation: Incarnation(self.driver.random()),
        }
    }

    /// The store that takes this server's ledger writes.
    pub fn store(&mut self) -> &mut dyn Store {
        self.store_of(if self.authority.uses_table() {
            StoreKind::Table
        } else {
            StoreKind::File
        })
    }

    pub fn store_of(&mut self, kind: StoreKind) -> &mut dyn Store {
        match kind {
            StoreKind::File => self.driver.file(),
            StoreKind::Table => self
                .driver
                .table()
                .expect("a server with a URL has a table"),
        }
    }

    /// Whether a call that has to wait for the store can hope for an answer.
    pub fn is_store_usable(&mut self) -> bool {
        let condition = self.store().condition();
        condition.failure.is_none() && condition.silent_for < self.settings.timeout
    }

    pub fn can_write_ledger(&mut self) -> bool {
        self.authority.may_write_ledger() && self.is_store_usable()
    }

    /// False while this server waits for other primaries after a database failover or restore. The table may have lost
    /// their last reservations, and would give the same IDs out again until they have written them back.
    pub fn is_break_over(&mut self) -> bool {
        self.store().condition().awaited_primaries == 0
    }

    /// The error for a call whose ledger write the store has not confirmed.
    pub fn unconfirmed(&mut self) -> Error {
        let Condition {
            failure,
            awaited_primaries,
            ..
        } = self.store().condition();
        let message = match failure {
            Some(failure) => format!("{failure}. Try again when the ledger works"),
            None if awaited_primaries > 0 => String::from(
                "the ledger's database may have failed over or been restored, so this server waits until the other \
                 primaries have written back what the database has lost. That takes 10 seconds at most. Try again \
                 then",
            ),
            None if self.authority.uses_table() => String::from(
                "the ledger's database has not answered within idgen.timeout-ms, or this generator's row is locked. \
                 Try again. If the error lasts, check the database and run IDGEN.DOCTOR",
            ),
            None => String::from(
                "the ledger file has not synced to disk within idgen.timeout-ms. Try again. If the error lasts, check \
                 the disk and run IDGEN.DOCTOR",
            ),
        };
        Cause::Ledger.error(message)
    }
}
