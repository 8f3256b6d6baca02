//! The policy for the shared ledger: an ID leaves only from a range that this process has won there
//! since it last became a primary.
//!
//! Each name that needs the database has its [`Claims`], with one under way at most. This file keeps
//! those, and the walk that gives the database what it lacks.

mod claims;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::LedgerPolicy;
use crate::engine::WALK_PAUSE;
use crate::engine::call::CallId;
use crate::engine::core::Core;
use crate::engine::driver::{ClaimOutcome, Driver};
use crate::engine::replicas::Replication;
use crate::id::error::{Cause, Error};
use crate::stored::name::Name;
use claims::Claims;

/// The answers that one turn takes, and the claims that it starts of its own accord. It bounds the
/// turn, and how much a client's claim waits behind.
const STEP: usize = 250;

#[derive(Default)]
pub struct DatabasePolicy {
    claims: BTreeMap<Name, Claims>,
    /// Names that go on in a later turn, once the database works.
    parked: BTreeSet<Name>,
    losses: u64,
    /// Where the walk that proposes every record goes on, and its names that are not done.
    carry_over: Option<usize>,
    carrying: usize,
}

impl LedgerPolicy for DatabasePolicy {
    fn observe(&mut self, core: &mut Core) {
        let losses = core.progress.database.losses;
        if std::mem::replace(&mut self.losses, losses) != losses {
            self.carry_over = Some(0);
        }
    }

    fn serve(&mut self, core: &mut Core, name: &Name, driver: &mut dyn Driver) {
        self.step(core, name, driver, |_, _, _| {});
    }

    fn is_usable(&self, core: &Core) -> bool {
        let database = &core.progress.database;
        database.failure.is_none() && database.silent_for < core.settings.timeout
    }

    fn wait(
        &mut self,
        core: &mut Core,
        name: &Name,
        patience: Duration,
        driver: &mut dyn Driver,
    ) -> bool {
        let Some(outcome) = driver.wait_for_answer(name, patience) else {
            return false;
        };
        core.observe(driver);
        self.answered(core, name, outcome, driver);
        true
    }

    fn give_up(&mut self, core: &mut Core, id: CallId, name: &Name, advice: &str) {
        core.calls
            .reply(id, Err(why_unconfirmed(core).followed_by(advice)));
        if self
            .claims
            .get(name)
            .is_some_and(|claims| claims.is_done(core))
        {
            self.claims.remove(name);
            self.parked.remove(name);
        }
    }

    fn turn(&mut self, core: &mut Core, driver: &mut dyn Driver) -> Option<Duration> {
        let (answers, has_more_answers) = driver.take_answers(STEP);
        for (name, outcome) in answers {
            self.answered(core, &name, outcome, driver);
        }
        let may_claim = self.is_usable(core) && !core.is_replica;
        if may_claim {
            for name in self.parked.iter().take(STEP).cloned().collect::<Vec<_>>() {
                self.serve(core, &name, driver);
            }
            self.step_carry_over(core, driver);
        }
        driver.hurry_claims();
        let has_more = !self.parked.is_empty() || self.carry_over.is_some() && self.carrying == 0;
        (has_more_answers.then_some(core.now.steady))
            .or((may_claim && has_more).then_some(core.now.steady + WALK_PAUSE))
    }

    fn change_role(&mut self, core: &mut Core) {
        self.claims.retain(|_, claims| claims.void(core));
        self.parked.clear();
        (self.carry_over, self.carrying) = (Some(0), 0);
    }

    fn is_refilling(&self, core: &Core) -> bool {
        !core.is_replica && (self.carry_over.is_some() || self.carrying > 0)
    }

    fn failover_cover(&self, _: &Core, _: &Replication) -> &'static str {
        "covered"
    }

    fn owns_reserves(&self) -> bool {
        false
    }
}

impl DatabasePolicy {
    fn answered(
        &mut self,
        core: &mut Core,
        name: &Name,
        outcome: ClaimOutcome,
        driver: &mut dyn Driver,
    ) {
        self.step(core, name, driver, |claims, core, driver| {
            claims.answered(core, outcome, driver)
        });
    }

    /// Gives the name's claims an input, and lets them go as far as they can.
    fn step(
        &mut self,
        core: &mut Core,
        name: &Name,
        driver: &mut dyn Driver,
        input: impl FnOnce(&mut Claims, &mut Core, &mut dyn Driver),
    ) {
        let mut claims = (self.claims.remove(name)).unwrap_or_else(|| Claims::new(name.clone()));
        self.carrying -= usize::from(claims.is_carrying_over);
        if !core.is_replica {
            // Any row may bring a DROP.
            core.bind_swapped(name, driver);
        }
        input(&mut claims, core, driver);
        claims.serve_and_claim(core, self.is_usable(core), driver);
        self.carrying += usize::from(claims.is_carrying_over);
        match claims.is_parked(core) {
            true => self.parked.insert(name.clone()),
            false => self.parked.remove(name),
        };
        if !claims.is_done(core) {
            self.claims.insert(name.clone(), claims);
        }
    }

    fn step_carry_over(&mut self, core: &mut Core, driver: &mut dyn Driver) {
        let Some(start) = self.carry_over.filter(|_| self.carrying == 0) else {
            return;
        };
        for index in core.table.indexes(start, STEP) {
            let name = core.table.entry(index).name.clone();
            self.step(core, &name, driver, |claims, _, _| {
                claims.is_carrying_over = true
            });
        }
        self.carry_over = Some(start + STEP).filter(|&next| next < core.table.len());
    }
}

fn why_unconfirmed(core: &Core) -> Error {
    Cause::Ledger.error(match &core.progress.database.failure {
        Some(failure) => format!("not confirmed: {failure}"),
        None => "not confirmed: the ledger's database has not answered within idgen.timeout-ms; check it, and retry".into(),
    })
}
