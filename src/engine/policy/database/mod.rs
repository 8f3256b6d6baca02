//! The policy for the shared ledger: an ID leaves only from a range that this process has won there
//! since it last became a primary.
//!
//! Each name that needs the database has its [`Claims`], with one under way at most. This file keeps
//! those, and passes on what the database says.

mod claims;
mod refill;
mod rows;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::LedgerPolicy;
use crate::engine::WALK_PAUSE;
use crate::engine::call::CallId;
use crate::engine::core::Core;
use crate::engine::driver::{ClaimOutcome, Driver, News};
use crate::engine::replicas::Replication;
use crate::id::error::{Cause, Error};
use crate::stored::name::Name;
use claims::Claims;
use refill::Refill;

/// The answers that one turn takes, and the claims that it starts of its own accord. It bounds the
/// turn, and how much a client's claim waits behind.
const STEP: usize = 250;
const MAX_HANDING_BACK: usize = 2000;
/// How long a shutdown waits for the database to take back what is unused.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct DatabasePolicy {
    claims: BTreeMap<Name, Claims>,
    /// Names that go on in a later turn, once the database works.
    parked: BTreeSet<Name>,
    losses: u64,
    refill: Refill,
    /// The names of the refill that are not done.
    carrying: usize,
    /// Where the walk that hands back the ranges of the last term goes on.
    hand_back: Option<usize>,
}

impl LedgerPolicy for DatabasePolicy {
    fn observe(&mut self, core: &mut Core) {
        let losses = core.progress.database.losses;
        if std::mem::replace(&mut self.losses, losses) != losses {
            self.refill.restart();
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
        let (news, has_more_news) = driver.take_news(STEP, Duration::ZERO);
        (news.into_iter()).for_each(|news| self.take_in(core, news, driver));
        let is_usable = self.is_usable(core);
        let may_claim = is_usable && !core.is_replica;
        if may_claim {
            for name in self.parked.iter().take(STEP).cloned().collect::<Vec<_>>() {
                self.serve(core, &name, driver);
            }
            self.step_refill(core, driver);
        }
        let hands_back_more = is_usable && self.step_hand_back(core, driver);
        driver.hurry_claims();
        let refills_more =
            !(self.refill.is_done() || self.refill.is_reading()) && self.carrying < STEP;
        let has_more = hands_back_more || may_claim && (refills_more || !self.parked.is_empty());
        (has_more_news.then_some(core.now.steady))
            .or(has_more.then_some(core.now.steady + WALK_PAUSE))
    }

    fn change_role(&mut self, core: &mut Core) {
        self.end_term(core, false);
    }

    fn resume(&mut self, driver: &mut dyn Driver) {
        driver.give_up_lost_table();
    }

    fn stop(&mut self, core: &mut Core, driver: &mut dyn Driver) {
        if !std::mem::replace(&mut core.is_replica, true) {
            core.refuse_waiting_calls();
            self.end_term(core, true);
        }
        let deadline = core.now.steady + STOP_PATIENCE;
        while self.is_usable(core) && core.now.steady < deadline {
            while self.step_hand_back(core, driver) {}
            if self.claims.is_empty() {
                return;
            }
            driver.hurry_claims();
            let (news, _) = driver.take_news(usize::MAX, deadline - core.now.steady);
            if news.is_empty() {
                return;
            }
            (news.into_iter()).for_each(|news| self.take_in(core, news, driver));
            (core.now, core.progress.database) = (driver.now(), driver.progress().database);
        }
    }

    fn is_reading(&self, core: &Core) -> bool {
        !core.is_replica && self.is_usable(core) && (self.refill.is_reading() || self.losses == 0)
    }

    fn is_refilling(&self, core: &Core) -> bool {
        !core.is_replica && (!self.refill.is_done() || self.carrying > 0)
    }

    fn failover_cover(&self, _: &Core, _: &Replication) -> &'static str {
        "covered"
    }

    fn owns_reserves(&self) -> bool {
        false
    }
}

impl DatabasePolicy {
    fn end_term(&mut self, core: &mut Core, is_stopping: bool) {
        (self.claims).retain(|_, claims| claims.void(core, is_stopping));
        self.parked.clear();
        self.refill.restart();
        (self.carrying, self.hand_back) = (0, core.is_replica.then_some(0));
    }

    fn take_in(&mut self, core: &mut Core, news: News, driver: &mut dyn Driver) {
        match news {
            News::Answer(name, outcome) => self.answered(core, &name, outcome, driver),
            // A replica learns from its primary.
            _ if core.is_replica => {}
            News::Row(name, row, walk) => {
                core.bind_swapped(&name, driver);
                // A row that cannot be read is refused when its name is used.
                if rows::merge_row(core, &name, row, driver) == Ok(true)
                    && let Some(index) = core.table.find(name.parts())
                {
                    self.refill.note_whole(walk, index);
                }
            }
            News::EndOfTable(walk) => self.refill.note_end(walk, core),
            News::MissedChanges => {
                core.term.forget_cursors();
                self.refill.restart();
            }
        }
    }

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

    fn step_refill(&mut self, core: &mut Core, driver: &mut dyn Driver) {
        if self.carrying >= STEP {
            return;
        }
        for index in self.refill.step(core, STEP, driver) {
            let name = core.table.entry(index).name.clone();
            self.step(core, &name, driver, |claims, _, _| {
                claims.is_carrying_over = true
            });
        }
    }

    /// `true` while it can go on at once.
    fn step_hand_back(&mut self, core: &mut Core, driver: &mut dyn Driver) -> bool {
        let Some(start) = self
            .hand_back
            .filter(|_| self.claims.len() < MAX_HANDING_BACK)
        else {
            return false;
        };
        for index in core.table.indexes(start, STEP) {
            let entry = core.table.entry_mut(index);
            if !self.claims.contains_key(&entry.name)
                && let Some(claims) = Claims::handing_back(entry, driver)
            {
                self.claims.insert(entry.name.clone(), claims);
            }
        }
        self.hand_back = Some(start + STEP).filter(|&next| next < core.table.len());
        self.hand_back.is_some()
    }
}

fn why_unconfirmed(core: &Core) -> Error {
    Cause::Ledger.error(match &core.progress.database.failure {
        Some(failure) => format!("not confirmed: {failure}"),
        None => "not confirmed: the ledger's database has not answered within idgen.timeout-ms, or this name's row is locked; check it, and retry".into(),
    })
}
