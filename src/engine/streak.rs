//! Calls on one name in a row. Within a millisecond their grants differ only in the count, so one plan serves
//! many, and each still passes `take`. That is a tenth of the time of a pipelined NEXT.

use super::generator::{Form, Grant, Request};
use super::table::{NameIndex, Table};
use crate::id::definition::{Definition, Kind};
use crate::stored::name::NameRef;
use crate::stored::state::Position;

/// The further calls that one plan can serve.
const REPEATS: u64 = 200;

#[derive(Default)]
pub struct Streak {
    index: Option<NameIndex>,
    /// Whether the name has come more than once.
    is_repeated: bool,
    plan: Option<Plan>,
}

struct Plan {
    request: Request,
    now_ms: i64,
    first: Grant,
    /// Up to here no reservation is due.
    limit: u64,
}

impl Streak {
    /// Comes in every other input, since that may change the generator.
    pub fn end(&mut self) {
        self.plan = None;
    }

    /// Begins a call.
    #[inline(always)]
    pub fn find(&mut self, table: &Table, name: NameRef) -> Option<NameIndex> {
        self.is_repeated = (self.index).is_some_and(|last| table.entry(last).name.parts() == name);
        if !self.is_repeated {
            (self.index, self.plan) = (table.find(name), None);
        }
        self.index
    }

    /// The IDs after `start`. `None` ends the plan.
    #[inline(always)]
    pub fn next_grant(&mut self, start: Position, request: &Request, now_ms: i64) -> Option<Grant> {
        let (plan, count) = (self.plan.as_ref()?, start.count.saturating_add(request.ids));
        if plan.now_ms != now_ms || count > plan.limit || plan.request != *request {
            self.end();
            return None;
        }
        Some(Grant {
            start,
            end: Position { count, ..start },
            ..plan.first
        })
    }

    /// Plans the calls after `first`. `is_free` says whether IDs up to a position need no reservation.
    #[inline(always)]
    pub fn plan(
        &mut self,
        definition: &Definition,
        first: Grant,
        request: &Request,
        now_ms: i64,
        is_free: impl Fn(Position) -> bool,
    ) {
        let limit = (first.end.count).saturating_add(request.ids.saturating_mul(REPEATS));
        if self.is_repeated
            && !matches!(definition.kind(), Kind::Snowflake(_))
            && request.form != Form::ExactInteger
            && limit <= definition.limits().capacity
            && is_free(Position {
                count: limit,
                ..first.end
            })
        {
            self.plan = Some(Plan {
                request: *request,
                now_ms,
                first,
                limit,
            });
        }
    }
}
