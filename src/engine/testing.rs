//! One generator on its own, for the tests of what IDs look like.

use std::sync::Arc;

pub use super::generator::{Clock, Generator, Grant};
pub use super::settings::Horizon;

use super::Engine;
use super::driver::Event;
use super::generator::{Circumstances, Operation, Request, Term};
use super::keys::KeyState;
use crate::id::definition::Definition;
use crate::id::error::Result;
use crate::stored::incarnation::Incarnation;
use crate::stored::name::Name;
use crate::stored::record::Record;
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
) -> Result<Option<Event>> {
    let circumstances = Circumstances {
        key: KeyState::Generator,
        clock: clock(now_ms),
        auto_create: false,
        incarnation: Incarnation(99),
    };
    operation.apply(generator, &circumstances)
}

/// Issues as if every reservation were confirmed at once.
pub fn issue(generator: &mut Generator, request: &Request, now_ms: i64) -> Result<Grant> {
    issue_and_publish(generator, request, now_ms).map(|issued| issued.0)
}

/// Also gives the first day whose count went out, if there was a reservation.
pub fn issue_and_publish(
    generator: &mut Generator,
    request: &Request,
    now_ms: i64,
) -> Result<(Grant, Option<Option<i32>>)> {
    let mut term = Term::default();
    term.confirmed = 1;
    generator.refresh(&term, &HORIZON, now_ms);
    let grant = generator.plan(request, clock(now_ms))?;
    generator.reserve([*request].into_iter(), None, &HORIZON, clock(now_ms))?;
    let published = generator.ticket().is_none().then(|| generator.publish(1));
    generator.refresh(&term, &HORIZON, now_ms);
    let issued = generator.take(grant, &term);
    generator.count(&issued);
    Ok((grant, published))
}

#[track_caller]
pub fn next(generator: &mut Generator, now_ms: i64) -> String {
    let grant = issue(generator, &Request::ONE, now_ms).unwrap();
    String::from_utf8(grant.text(&generator.record().states[0].definition, 0)).unwrap()
}

impl Engine {
    /// Unlike [`Self::read`], it binds no key.
    pub fn record(&self, name: &Name) -> Option<&Record> {
        let table = &self.core.table;
        table.find(name.parts()).map(|index| table.record(index))
    }
}
