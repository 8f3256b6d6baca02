//! One generator on its own, for the tests of what IDs look like.

use std::sync::Arc;

pub use crate::engine::authority::{Advice, Doubt, Forecast};
pub use crate::engine::model::generator::{Clock, Generator, Grant};
pub use crate::engine::model::settings::Horizon;

use crate::engine::model::generator::{Conditions, HotEntry, Issued, Request};
use crate::engine::model::key::{KeyEvent, KeyState};
use crate::engine::model::operation::{Operation, OperationInputs};
use crate::id::definition::Definition;
use crate::id::error::Result;
use crate::stored::incarnation::Incarnation;
use crate::stored::state::State;

const HORIZON: Horizon = Horizon {
    traffic_ms: 10_000,
    snowflake_ms: 6000,
};

pub fn clock(now_ms: i64) -> Clock {
    Clock {
        now_ms,
        fresh_second_ms: 0,
    }
}

pub fn created(definition: Arc<Definition>, incarnation: u64) -> Generator {
    let mut generator = Generator::default();
    generator.replace(Some(State::new(definition, Incarnation(incarnation))));
    generator
}

pub fn apply(
    generator: &mut Generator,
    operation: &Operation,
    now_ms: i64,
) -> Result<Option<KeyEvent>> {
    let operation_inputs = OperationInputs {
        key: KeyState::Generator,
        clock: clock(now_ms),
        auto_create: false,
        incarnation: Incarnation(99),
    };
    operation.apply(generator, &operation_inputs)
}

/// Issues IDs as if every ledger write won at once.
pub fn issue(generator: &mut Generator, request: &Request, now_ms: i64) -> Result<Grant> {
    plan_and_take(generator, request, now_ms).map(|issued| *issued)
}

/// Like [`issue`], but takes the IDs from `hot_entry` if possible. The flag says whether they came from there.
pub fn issue_in_hot_entry(
    generator: &mut Generator,
    hot_entry: &mut Option<HotEntry>,
    request: &Request,
    now_ms: i64,
) -> Result<(Grant, bool)> {
    let conditions = Conditions {
        definition_hash: None,
        hot_generation: (now_ms / 1000) as u32,
        is_listed: false,
    };
    if let Some(issued) = hot_entry
        .as_mut()
        .and_then(|it| it.take(request, conditions, now_ms))
    {
        return Ok((*issued, true));
    }
    if let Some(hot_entry) = hot_entry.take() {
        generator.end_hot_entry(hot_entry);
    }
    let issued = plan_and_take(generator, request, now_ms)?;
    *hot_entry = Some(generator.begin_hot_entry(&issued, conditions, &HORIZON, now_ms));
    Ok((*issued, false))
}

fn plan_and_take(generator: &mut Generator, request: &Request, now_ms: i64) -> Result<Issued> {
    generator.refresh(0, &HORIZON, now_ms);
    let mut grant = generator.plan(request, clock(now_ms))?;
    if !generator.has_won(grant.end) {
        reserve(generator, &[*request], now_ms)?;
        generator.enter_next_range();
        grant = generator.plan(request, clock(now_ms))?;
    }
    let issued = generator.take(grant);
    generator.add_to_daily_counts(&issued);
    if generator.is_running_low(grant.end, &HORIZON, now_ms) {
        // An error only means that the generator has no more IDs to reserve.
        let (Ok(()) | Err(_)) = reserve(generator, &[], now_ms);
    }
    Ok(issued)
}

fn reserve(generator: &mut Generator, requests: &[Request], now_ms: i64) -> Result<()> {
    let mut draft = generator.clone();
    let range = draft.draft_range(requests, &HORIZON, clock(now_ms))?;
    let record = draft.counted_record();
    generator.forget_counts(draft.uncounted());
    let row_version = None;
    generator.receive_won_range(&record, row_version, range.start, now_ms);
    generator.add_range(range, &record);
    Ok(())
}

#[track_caller]
pub fn next(generator: &mut Generator, now_ms: i64) -> String {
    let grant = issue(generator, &Request::ONE, now_ms).unwrap();
    String::from_utf8(grant.text(&generator.record().states[0].definition, 0)).unwrap()
}
