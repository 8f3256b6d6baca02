//! The part of a move during which ledger writes stop: the worker retires the old table, and then reads all of it.

use super::Worker;
use crate::engine::ports::store::{MoveProgress, StoreEvent};
use crate::ledger::database::failure::Failure;
use crate::ledger::database::handle::{Finding, Plan};
use crate::ledger::database::leaving::OldTable;
use crate::ledger::database::row::PAGE;
use crate::ledger::database::system::System;

impl<S: System> Worker<S> {
    /// The planned move, if it can be carried out. It waits while other primaries are writing back to the old table,
    /// because a copy made before then could lack their reservations.
    pub(super) fn due_move(&self) -> Option<Plan<S::Address>> {
        let is_due = |plan: &&Plan<S::Address>| match plan.finding {
            Finding::NothingToRetire => true,
            Finding::ReadyToRetire => plan.may_retire && self.primaries.awaited() == 0,
            Finding::Unknown | Finding::OldTableIsAway => false,
        };
        self.mail().requests.plan.as_ref().filter(is_due).cloned()
    }

    /// Returns once the engine has ended the move or has planned another. After a failure the move is prepared again.
    pub(super) async fn carry_out(&mut self, plan: &Plan<S::Address>) -> Result<(), Failure> {
        let outcome = match plan.finding {
            Finding::ReadyToRetire => self.retire_and_read(plan).await,
            _ => Ok(MoveProgress::NothingToCopy),
        };
        self.end_step([]);
        {
            let mut mail = self.mail();
            let Some(present) = mail.requests.plan_numbered(plan.number) else {
                return Ok(());
            };
            match outcome {
                Ok(progress) => mail.events.push_back(StoreEvent::Move(progress)),
                Err(failure) => {
                    present.finding = Finding::Unknown;
                    self.shared.has_plan.notify_one();
                    return Err(failure);
                }
            }
        }
        while self.mail().requests.has_plan(plan.number) {
            self.give_up_writes();
            self.shared.has_work.notified().await;
        }
        Ok(())
    }

    /// Call this when the main connection has failed. The old table counts as out of service only if neither the worker
    /// nor the move's preparation can reach it.
    pub(super) fn tell_if_stranded(&mut self) {
        let finding = self.mail().requests.plan.as_ref().map(|it| it.finding);
        if finding == Some(Finding::OldTableIsAway) {
            self.end_step([StoreEvent::Move(MoveProgress::Stranded)]);
        }
    }

    async fn retire_and_read(&mut self, plan: &Plan<S::Address>) -> Result<MoveProgress, Failure> {
        let Some(mut old) = OldTable::<S>::open(plan, &self.watch.written_by).await? else {
            return Ok(MoveProgress::NothingToCopy);
        };
        self.mail().health.failure = None;
        self.end_step([StoreEvent::Move(MoveProgress::Retiring)]);
        self.begin_step();
        if !(self.is_move_wanted() && S::step(old.retire()).await?) {
            return Ok(MoveProgress::NothingToCopy);
        }
        loop {
            let rows = match S::step(old.next_page()).await {
                Ok(Some(rows)) => rows,
                Ok(None) => break,
                Err(failure @ Failure::DamagedRow(_)) => {
                    S::step(old.reopen()).await?;
                    return Err(failure);
                }
                Err(failure) => return Err(failure),
            };
            self.end_step(rows.into_iter().filter_map(|row| row.into_event()));
            while self.mail().events.len() >= PAGE && self.is_move_wanted() {
                self.shared.has_work.notified().await;
            }
            self.give_up_writes();
            self.begin_step();
            if !self.is_move_wanted() {
                return Ok(MoveProgress::NothingToCopy);
            }
        }
        self.primaries.forget_others();
        Ok(MoveProgress::Copied)
    }

    fn is_move_wanted(&self) -> bool {
        self.mail().requests.change.is_none()
    }
}
