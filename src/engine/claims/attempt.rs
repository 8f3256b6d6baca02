//! One claim, from its draft to its verdict.

use std::ops::Range;
use std::time::Duration;

use crate::engine::calls::CallId;
use crate::engine::context::Context;
use crate::engine::generator::{Generator, Term};
use crate::engine::key::Event;
use crate::engine::names::Names;
use crate::engine::operation::Operation;
use crate::engine::store::{Claim, ClaimNumber, Proposal};
use crate::id::error::{Cause, Result};
use crate::stored::counts::Counts;
use crate::stored::name::Name;
use crate::stored::record::Record;
use crate::stored::state::Position;

pub enum Purpose {
    /// Only reads the name's row.
    LookUp,
    /// For IDs.
    Range(Range<Position>),
    /// For a call that changes the record, and leaves the cursor at this position.
    Change(CallId, Operation, Position),
    /// Offers these unused positions to the next claim.
    HandBack(Range<Position>),
    /// Brings the table what it lacks of the record.
    Copy,
    Counts,
}

/// A claim that has not been sent yet.
pub struct Draft {
    pub purpose: Purpose,
    pub generator: Generator,
    pub event: Option<Event>,
}

impl Draft {
    pub fn of(purpose: Purpose, generator: Generator, event: Option<Event>) -> Box<Self> {
        Box::new(Self {
            purpose,
            generator,
            event,
        })
    }

    pub fn look_up() -> Box<Self> {
        Self::of(Purpose::LookUp, Generator::default(), None)
    }

    /// Whatever is stored must read back, or it would take the whole ledger down.
    pub fn checked(self: Box<Self>) -> Result<Box<Self>> {
        if !self.generator.record().is_valid() {
            return Err(Cause::Invalid.error(
                "this would give the generator a state that cannot be stored, so nothing was changed: check the \
                 server's clock, and any ID in the command",
            ));
        }
        Ok(self)
    }
}

/// A claim that is under way.
pub struct Attempt {
    pub number: ClaimNumber,
    pub is_for_table: bool,
    pub sent_at: Duration,
    /// Whether a call has given up waiting for it.
    pub has_failed_call: bool,
    pub purpose: Purpose,
    pub event: Option<Event>,
    pub record: Record,
    /// What the record's counts have more than the ledger's.
    pub carried: Counts,
    /// These three are as they were when it was sent.
    pub term: Term,
    pub saves: u32,
    pub last_call: CallId,
}

impl Attempt {
    pub fn send(
        draft: Draft,
        name: &Name,
        number: ClaimNumber,
        names: &Names,
        last_call: CallId,
        cx: &mut Context,
    ) -> Self {
        let (record, expected) = (draft.generator.counted_record(), draft.generator.token());
        let is_change = match &draft.purpose {
            Purpose::Change(_, Operation::Create { .. }, _) | Purpose::Range(_) => {
                let is_earlier =
                    |known| names.generator(known).revision() < draft.generator.revision();
                expected.is_some() && names.find(name.parts()).is_some_and(is_earlier)
            }
            Purpose::Change(..) => true,
            // It may carry an ADVANCE that this server has made while it was in doubt.
            Purpose::Copy => expected.is_some() && draft.generator.revision() > 0,
            _ => false,
        };
        let proposal = (!record.is_empty()).then(|| Proposal {
            expected,
            record: record.encode(),
            is_change,
        });
        let table = cx.right.table();
        cx.store_of(table.is_some()).claim(Claim {
            number,
            name: name.clone(),
            table,
            proposal,
        });
        Self {
            number,
            is_for_table: table.is_some(),
            sent_at: cx.now.steady,
            has_failed_call: false,
            purpose: draft.purpose,
            event: draft.event,
            record,
            carried: draft.generator.uncounted().clone(),
            term: cx.right.term(),
            saves: names.saves(name),
            last_call,
        }
    }
}
