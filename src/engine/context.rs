//! What every part of the engine may read during one input, and its way to the server.

use std::time::Duration;

use super::driver::{Driver, Now};
use super::generator::Clock;
use super::right::Right;
use super::settings::Settings;
use super::store::{Condition, Store};
use crate::id::error::{Cause, Error};

/// The pause between the steps of a walk over the names.
pub const WALK_PAUSE: Duration = Duration::from_millis(1);

pub struct Context<'a> {
    pub settings: &'a Settings,
    pub right: &'a Right,
    pub now: Now,
    pub driver: &'a mut dyn Driver,
}

impl<'a> Context<'a> {
    pub fn new(settings: &'a Settings, right: &'a Right, driver: &'a mut dyn Driver) -> Self {
        Self {
            settings,
            right,
            now: driver.now(),
            driver,
        }
    }

    pub fn clock(&self) -> Clock {
        self.right.clock_at(self.now.wall_ms)
    }

    /// The store that takes this server's claims.
    pub fn store(&mut self) -> &mut dyn Store {
        self.store_of(self.right.uses_table())
    }

    pub fn store_of(&mut self, is_table: bool) -> &mut dyn Store {
        if is_table {
            self.driver
                .table()
                .expect("a server with a URL has a table")
        } else {
            self.driver.file()
        }
    }

    /// Whether a call that has to wait for the store can hope for an answer.
    pub fn is_store_usable(&mut self) -> bool {
        let condition = self.store().condition();
        condition.failure.is_none() && condition.silent_for < self.settings.timeout
    }

    /// The refusal of a call that the store has not answered.
    pub fn unconfirmed(&mut self) -> Error {
        let Condition { failure, .. } = self.store().condition();
        let cause = match &failure {
            Some(failure) => failure,
            None if self.right.uses_table() => {
                "the ledger's database has not answered within idgen.timeout-ms, or this name's row is locked; \
                 check it, and retry"
            }
            None => "the ledger has not synced within idgen.timeout-ms; check its disk, and retry",
        };
        Cause::Ledger.error(format!("not confirmed: {cause}"))
    }
}
