//! Prepares a move: finds out what the move has to do, and checks that it can finish.
//!
//! The preparation has connections of its own. So the old table stays in service meanwhile, and for as long as anything
//! is wrong.

use std::time::Duration;

use super::backend::NewTable;
use super::failure::Failure;
use super::handle::{Finding, Plan, WorkerShared};
use super::leaving::{Connection, OldTable};
use super::system::{System, check_keeps_commits};
use super::writers::Writers;
use crate::engine::ports::store::{Found, Move};
use crate::ledger::health::Signals;
use crate::stored::identity::{Identity, LedgerVersion, Stage};

const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// The old table counts as out of reach only after this many failures in a row. One dropped connection says nothing.
const TRIES_FOR_OLD_TABLE: usize = 4;

enum Obstacle {
    OldTableIsAway(Failure),
    InOldTable(Failure),
    InNewTable(Failure),
}

/// Never returns.
pub async fn prepare_moves<S: System>(
    shared: &WorkerShared<S::Address>,
    written_by: &str,
    signals: Signals,
) {
    loop {
        let has_plan = shared.has_plan.notified();
        let plan = shared.mailbox.lock().requests.plan.clone();
        let Some(plan) = plan.filter(|it| !it.finding.is_final()) else {
            has_plan.await;
            continue;
        };
        let is_replaced = async {
            while shared.mailbox.lock().requests.has_plan(plan.number) {
                shared.has_plan.notified().await;
            }
        };
        S::until(
            is_replaced,
            keep_trying::<S>(&plan, shared, written_by, signals),
        )
        .await;
    }
}

/// Returns once the plan has a final finding.
async fn keep_trying<S: System>(
    plan: &Plan<S::Address>,
    shared: &WorkerShared<S::Address>,
    written_by: &str,
    signals: Signals,
) {
    let mut tries_for_old_table = 0;
    loop {
        let started = S::now();
        let result = prepare::<S>(plan, written_by).await;
        tries_for_old_table = match result {
            Err(Obstacle::OldTableIsAway(_)) => tries_for_old_table + 1,
            _ => 0,
        };
        let is_away = tries_for_old_table >= TRIES_FOR_OLD_TABLE;
        let (finding, trouble) = match result {
            Ok(finding) => (finding, None),
            Err(_) if is_away && has_the_records::<S>(plan, written_by).await => {
                (Finding::NothingToRetire, None)
            }
            Err(obstacle) if is_away => (
                Finding::OldTableIsAway,
                Some(describe::<S>(&obstacle, plan)),
            ),
            Err(obstacle) => (Finding::Unknown, Some(describe::<S>(&obstacle, plan))),
        };
        {
            let mut mail = shared.mailbox.lock();
            if let Some(present) = mail.requests.plan_numbered(plan.number) {
                present.finding = finding;
                mail.health.move_trouble = trouble.map(Into::into);
            }
        }
        shared.has_work.notify_one();
        (signals.wake)();
        if finding.is_final() {
            return;
        }
        // An attempt that reaches the old table may read all of it before it fails, as when the last row is damaged. So
        // the pause grows by the time of that attempt, or the database would be scanned all the time.
        let has_read = tries_for_old_table == 0;
        S::sleep(RETRY_PAUSE + (S::now() - started) * u32::from(has_read)).await;
    }
}

async fn prepare<S: System>(
    plan: &Plan<S::Address>,
    written_by: &str,
) -> Result<Finding, Obstacle> {
    let Some(mut old) = OldTable::<S>::open(plan, written_by)
        .await
        .map_err(Obstacle::OldTableIsAway)?
    else {
        return Ok(Finding::NothingToRetire);
    };
    if !old.is_in_service() {
        return Ok(Finding::ReadyToRetire);
    }
    if let Some(address) = &plan.to {
        let mut new = open_new::<S>(address, written_by)
            .await
            .map_err(Obstacle::InNewTable)?;
        if S::step(old.is_same_table_as(&mut new))
            .await
            .map_err(Obstacle::InOldTable)?
        {
            return Ok(Finding::NothingToRetire);
        }
        S::step(make_usable(&mut new, &plan.planned))
            .await
            .map_err(Obstacle::InNewTable)?;
    }
    // A trial scan, so that a damaged row is found before the old table is retired.
    while S::step(old.next_page())
        .await
        .map_err(Obstacle::InOldTable)?
        .is_some()
    {}
    Ok(Finding::ReadyToRetire)
}

async fn open_new<S: System>(
    address: &S::Address,
    written_by: &str,
) -> Result<Connection<S>, Failure> {
    let writers = Writers::default();
    writers.look::<S>(address).await;
    writers.check::<S>(address)?;
    let mut new = Connection::open(address, 0, written_by).await?;
    S::step(check_keeps_commits::<S>(&mut *new.backend, address)).await?;
    Ok(new)
}

/// Creates the new table if it is missing, and tries a write. The table gets its identity only after the old table has
/// been read.
async fn make_usable<S: System>(new: &mut Connection<S>, planned: &Move) -> Result<(), Failure> {
    let is_own = |table: &Identity| {
        table.id == planned.table || planned.taken_over.covers(LedgerVersion::Table(table.id))
    };
    match new.watch.found() {
        Found::Missing => {
            new.backend.create_table(NewTable::Empty).await?;
        }
        Found::Table(table) if is_own(table) => {}
        Found::Table(table) if table.stage == Stage::Retired => {
            return Err(
                "the table there was retired by servers that this server does not know. Drop that table"
                    .into(),
            );
        }
        Found::Table(Identity {
            stage: Stage::Filling(file),
            ..
        }) if *file != planned.file => {
            return Err("another server is still copying its ledger into the table there".into());
        }
        _ => {}
    }
    new.backend.probe().await?;
    new.backend.try_to_add_row().await
}

/// Whether the move can do without the old URL. That is so if the new URL leads to the old table itself, as after a
/// failover of the database, or to a table into which another server has already copied the old one.
async fn has_the_records<S: System>(plan: &Plan<S::Address>, written_by: &str) -> bool {
    let Some(address) = &plan.to else {
        return false;
    };
    let Ok(new) = Connection::<S>::open(address, 0, written_by).await else {
        return false;
    };
    let Found::Table(table) = new.watch.found() else {
        return false;
    };
    let has_all = table.stage == Stage::Open
        || table.id == plan.planned.table && table.stage != Stage::Retired;
    has_all
        && table.covers(LedgerVersion::Table(plan.planned.table))
        && !new.is_at_copy_of(&plan.planned)
}

fn describe<S: System>(obstacle: &Obstacle, plan: &Plan<S::Address>) -> String {
    let of_old = |failure| S::describe(&plan.from, failure);
    match obstacle {
        Obstacle::OldTableIsAway(failure) => format!(
            "the move to another ledger has to wait, because the table at the previous ledger-url cannot be read: \
             {}. See docs/moving-the-ledger.md",
            of_old(failure)
        ),
        Obstacle::InOldTable(failure) => format!(
            "the move to another ledger cannot begin, so the old table stays in service. The problem is in the \
             old table: {}. See docs/moving-the-ledger.md",
            of_old(failure)
        ),
        Obstacle::InNewTable(failure) => format!(
            "the move to another ledger cannot begin, so the old table stays in service. The new database fails: \
             {}. See docs/moving-the-ledger.md",
            S::describe(plan.to.as_ref().unwrap_or(&plan.from), failure)
        ),
    }
}
