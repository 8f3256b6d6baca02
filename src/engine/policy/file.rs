//! The policy for the file ledger. A call raises the ceiling at once, and gets its IDs when that write
//! is confirmed: synced to the file, and acknowledged by `min-replicas` replicas.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{LedgerPolicy, SCRIPT_ADVICE};
use crate::engine::call::{Answer, Call, CallId};
use crate::engine::core::Core;
use crate::engine::driver::{Driver, Patience, Ticket};
use crate::engine::generator::MAX_SCRIPT_LEAD_MS;
use crate::engine::keys::KeyState;
use crate::engine::replicas::Replication;
use crate::id::error::{Cause, Error, Result};
use crate::stored::name::Name;

/// Acknowledgements are polled at a quarter of the time waited so far, within these limits.
const MIN_POLL: Duration = Duration::from_micros(200);
const MAX_POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct FilePolicy {
    /// The ticket after which each name's waiting calls go on.
    awaited: BTreeMap<Name, Ticket>,
    /// Calls that have changed a generator, and are answered once that is confirmed.
    applied: BTreeMap<CallId, (Ticket, Answer)>,
    /// An unconfirmed ticket, and since when it has been so.
    watched: Option<(Ticket, Duration)>,
}

enum Step {
    Done(Answer),
    Awaits(Ticket),
}

impl LedgerPolicy for FilePolicy {
    fn observe(&mut self, core: &mut Core) {
        core.term.confirmed = core.progress.file.synced.min(core.replicas.acknowledged());
        self.watch(core);
    }

    fn serve(&mut self, core: &mut Core, name: &Name, driver: &mut dyn Driver) {
        let mut awaited = 0;
        while let Some((id, call)) = core.calls.first(name) {
            match self.attempt(core, id, &call, driver) {
                Ok(Step::Done(answer)) => core.calls.reply(id, Ok(answer)),
                Err(error) => core.refuse(id, &call, error, driver),
                Ok(Step::Awaits(ticket)) => {
                    driver.hurry_writes();
                    awaited = ticket;
                    break;
                }
            }
        }
        match core.calls.has_any_for(name) {
            true => self.awaited.insert(name.clone(), awaited),
            false => self.awaited.remove(name),
        };
    }

    fn is_usable(&self, core: &Core) -> bool {
        let overdue = |(_, since)| core.now.steady - since >= core.settings.timeout;
        !self.watched.is_some_and(overdue)
            && core.progress.file.failure.is_none()
            && core.replicas.too_few(core.settings.min_replicas).is_none()
    }

    fn wait(
        &mut self,
        core: &mut Core,
        _: &Name,
        patience: Duration,
        driver: &mut dyn Driver,
    ) -> bool {
        driver.sync(Patience::AtMost(patience));
        driver.progress().file.synced >= core.last_ticket
    }

    fn give_up(&mut self, core: &mut Core, id: CallId, name: &Name, advice: &str) {
        let error = self.why_unconfirmed(core, name).followed_by(advice);
        core.calls.reply(id, Err(error));
    }

    fn turn(&mut self, core: &mut Core, driver: &mut dyn Driver) -> Option<Duration> {
        let confirmed = (self.awaited.iter()).filter(|(_, ticket)| **ticket <= core.term.confirmed);
        for name in confirmed.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.serve(core, &name, driver);
        }
        self.awaited.retain(|name, _| core.calls.has_any_for(name));
        self.applied.retain(|&id, _| core.calls.is_waiting(id));
        let (now, awaits_replicas) = (
            core.now.steady,
            core.replicas.acknowledged() < core.published,
        );
        (self.watched.filter(|_| awaits_replicas))
            .map(|(_, since)| now + ((now - since) / 4).clamp(MIN_POLL, MAX_POLL))
    }

    fn change_role(&mut self, _: &mut Core) {
        *self = Self::default();
    }

    fn is_refilling(&self, core: &Core) -> bool {
        core.is_refilling_file()
    }

    fn failover_cover(&self, core: &Core, replication: &Replication) -> &'static str {
        (core.replicas).cover(replication, core.settings.min_replicas, &core.table)
    }

    fn owns_reserves(&self) -> bool {
        true
    }
}

impl FilePolicy {
    fn attempt(
        &mut self,
        core: &mut Core,
        id: CallId,
        call: &Call,
        driver: &mut dyn Driver,
    ) -> Result<Step> {
        let (name, term, clock) = (&call.name, core.term, core.clock());
        let is_confirmed = |ticket: Option<Ticket>| ticket.is_some_and(|it| it <= term.confirmed);
        if let Some((ticket, answer)) = self.applied.get(&id) {
            return Ok(match is_confirmed(Some(*ticket)) {
                true => Step::Done(answer.clone()),
                false => Step::Awaits(*ticket),
            });
        }
        let key = core.key_for(call, driver)?;
        if key == KeyState::Foreign {
            // The slot's new owner knows nothing of what this server would reserve now.
            return Err(
                Cause::Ledger.error("not confirmed: the key has moved to another server; retry")
            );
        }
        let mut draft = core.draft(name);
        if call.operation.is_met_by(&draft) {
            return Ok(Step::Done(Answer::Ok));
        }
        let event = core.apply(&call.operation, &mut draft, key)?;
        if draft.record().is_empty() {
            return Ok(Step::Done(call.operation.answer(event)));
        }
        let request = call.operation.needed(&draft, key);
        let grant = request.map(|it| draft.plan(&it, clock)).transpose()?;
        let has_ids = grant.is_some_and(|grant| draft.is_confirmed(grant.end));
        let must_wait = !has_ids && (grant.is_some() || !is_confirmed(draft.ticket()));
        // Nothing is reserved while confirmation is known to be failing, so that retries leave no gap.
        if must_wait && !self.is_usable(core) {
            return Err(self.why_unconfirmed(core, name));
        }
        let must_retry = must_wait && !call.can_hold && core.settings.min_replicas > 0;
        if let Some(request) = request {
            let calls = if has_ids || !call.can_hold {
                1
            } else {
                usize::MAX
            };
            let (requests, retry) = (
                core.calls.requests(name, request),
                must_retry.then_some(&term),
            );
            draft.reserve(requests.take(calls), retry, &core.settings.horizon, clock)?;
            core.stats.reservations += u64::from(draft.ticket().is_none());
        }
        let index = core.commit(name, draft, key, Some(&call.operation), event, driver)?;
        self.watch(core);

        let ticket = core.generator(index).ticket().unwrap_or(Ticket::MAX);
        match grant {
            Some(grant) if has_ids => return core.take(index, grant, call, driver).map(Step::Done),
            None if is_confirmed(Some(ticket)) => {
                return Ok(Step::Done(call.operation.answer(event)));
            }
            _ if !call.can_hold && core.settings.min_replicas > 0 => return Err(must_be_retried()),
            Some(_) => {}
            None => _ = (self.applied).insert(id, (ticket, call.operation.answer(event))),
        }
        Ok(Step::Awaits(ticket))
    }

    fn why_unconfirmed(&self, core: &Core, name: &Name) -> Error {
        let needed = core.settings.min_replicas;
        let ticket = (self.awaited.get(name).copied()).or(self.watched.map(|watched| watched.0));
        if let Some(failure) = &core.progress.file.failure {
            Cause::Ledger.error(format!("not confirmed: {failure}"))
        } else if let Some(online) = core.replicas.too_few(needed) {
            Cause::Replicas.error(format!(
                "not confirmed: idgen.min-replicas is {needed}, and the replicas online are {online}; retry when more are"
            ))
        } else if Some(core.progress.file.synced) < ticket || needed == 0 {
            Cause::Ledger.error("not confirmed: the ledger has not synced within idgen.timeout-ms; check its disk, and retry")
        } else {
            Cause::Replicas.error(format!(
                "not confirmed: fewer replicas than idgen.min-replicas ({needed}) have acknowledged in time; check them, and retry"
            ))
        }
    }

    fn watch(&mut self, core: &Core) {
        let is_unconfirmed = |watched: &(Ticket, Duration)| watched.0 > core.term.confirmed;
        let latest = Some((core.published, core.now.steady));
        self.watched = (self.watched.filter(is_unconfirmed)).or(latest.filter(is_unconfirmed));
    }
}

fn must_be_retried() -> Error {
    Cause::Replicas.error(format!(
        "not confirmed: MULTI and scripts cannot wait for replicas; the confirmation has started, so retry. \
         {SCRIPT_ADVICE}. A SNOWFLAKE reserves time, so tries over {} seconds apart never succeed",
        MAX_SCRIPT_LEAD_MS / 1000
    ))
}
