//! One claim, from its draft to its outcome.

use std::ops::Range;
use std::time::Duration;

use crate::engine::catalog::names::Names;
use crate::engine::context::Context;
use crate::engine::dataset::{Dataset, Publication};
use crate::engine::issue::waiting_calls::WaitingCalls;
use crate::engine::model::call::CallId;
use crate::engine::model::generator::{Generator, ReserveGeneration};
use crate::engine::model::key::{KeyEvent, KeyState};
use crate::engine::model::operation::{Operation, adopt};
use crate::engine::ports::store::{LedgerWrite, Proposal, RowVersion, WriteNumber};
use crate::id::error::{Result, require};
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
    Release(Range<Position>),
    /// Brings the table what it lacks of the record.
    Copy,
    Counts,
}

/// A claim that has not been sent yet.
pub struct Draft {
    pub purpose: Purpose,
    pub generator: Generator,
    pub event: Option<KeyEvent>,
}

impl Draft {
    pub fn look_up() -> Box<Self> {
        Box::new(Self {
            purpose: Purpose::LookUp,
            generator: Generator::default(),
            event: None,
        })
    }

    pub fn reserves(&self) -> bool {
        matches!(self.purpose, Purpose::Range(_))
    }

    /// Whatever is stored must read back, or it would take the whole ledger down.
    pub fn checked(purpose: Purpose, generator: Generator) -> Result<Box<Self>> {
        require!(
            generator.record().is_valid(),
            "this would give the generator a state that cannot be stored, so nothing was changed: check the server's \
             clock, and any ID in the command"
        );
        Ok(Box::new(Self {
            purpose,
            generator,
            event: None,
        }))
    }

    /// Sets the keyspace notification to send if the write wins.
    pub fn with_event(mut self: Box<Self>, event: Option<KeyEvent>) -> Box<Self> {
        self.event = event;
        self
    }
}

/// A claim that is under way.
pub struct Attempt {
    pub number: WriteNumber,
    pub is_for_table: bool,
    pub sent_at: Duration,
    /// Whether a call has given up waiting for it.
    pub has_failed_call: bool,
    pub purpose: Purpose,
    pub event: Option<KeyEvent>,
    pub record: Record,
    /// What the record's counts have more than the ledger's.
    pub carried: Counts,
    /// These three are as they were when it was sent.
    pub reserve_generation: ReserveGeneration,
    pub saves: u32,
    pub last_call: CallId,
}

impl Attempt {
    pub fn send(
        draft: Draft,
        name: &Name,
        number: WriteNumber,
        names: &Names,
        last_call: CallId,
        cx: &mut Context,
    ) -> Self {
        let record = draft.generator.counted_record();
        let expected = draft.generator.row_version();
        let is_change = match &draft.purpose {
            Purpose::Change(_, Operation::Create { .. }, _) | Purpose::Range(_) => {
                let has_lower_revision =
                    |known| names.generator(known).revision() < draft.generator.revision();
                expected.is_some() && names.find(name.parts()).is_some_and(has_lower_revision)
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
            reserves: draft.reserves(),
        });
        let table = cx.authority.table();
        cx.store_of(table.is_some()).queue_write(LedgerWrite {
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
            reserve_generation: cx.authority.reserve_generation(),
            saves: names.saves(name),
            last_call,
        }
    }

    /// Keeps the record that has won, and only then lets its range be used. So that record is in the replication
    /// stream before any of its IDs leaves, and no ID slips past the pause of a FAILOVER. A change that
    /// `is_inside_another` client's script or transaction leaves a served string for the end of the turn.
    pub fn win(
        mut self,
        name: &Name,
        row_version: Option<RowVersion>,
        key: Option<KeyState>,
        calls: &WaitingCalls,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> Result<()> {
        let range = match &self.purpose {
            Purpose::Range(range)
                if self.reserve_generation == cx.authority.reserve_generation() =>
            {
                Some(range.clone())
            }
            _ => None,
        };
        let records = &mut data.records;
        records
            .names_mut()
            .share_definitions(&mut self.record.states);
        let (index, before) = records.update(name, cx, |generator| {
            generator.forget_counts(&self.carried);
            let range_start = range.as_ref().map(|range| range.start);
            generator.receive_won(&self.record, row_version, range_start, cx.now.wall_ms)
        });
        if self.is_for_table {
            records.save(index, cx.driver);
        }
        if let Purpose::Change(_, Operation::Drop, _) = self.purpose {
            data.seen_numbers.forget(name);
        }
        let key = data.lower_string_after_rewind(index, &before, key, cx);
        let records = &mut data.records;
        let generator = records.generator(index, cx);
        let mut applied = None;
        if let Purpose::Change(id, operation, position) = &self.purpose
            && self.record.is_same_generator(generator.record())
        {
            generator.skip_to(*position);
            // The server's own INCR may have gone on while the claim was under way.
            if let Some(key) = key
                && let Ok(Some(counter)) = operation.counter_to_adopt(key)
            {
                records
                    .update(name, cx, |it| adopt(it, counter, key, cx.clock()))
                    .1?;
            }
            if calls.is_inside_another(*id) && matches!(key, Some(KeyState::Listed(_))) {
                data.strings.note_moved(index);
            } else {
                applied = Some(operation);
            }
        }
        let is_for_call = matches!(self.purpose, Purpose::Range(_) | Purpose::Change(..));
        if let Some(mut key) = key
            && (is_for_call || *records.names().record(index) != before)
        {
            // Only a call brings back a key that is missing.
            if !is_for_call && key != KeyState::Generator {
                key = KeyState::Foreign;
            }
            let (before, event) = (&before, self.event);
            let publication = match applied {
                Some(operation) => Publication::CommittedOperation {
                    before,
                    operation,
                    event,
                },
                None => Publication::NewRecord { before, event },
            };
            data.publish(index, key, publication, cx);
        }
        let generator = data.records.generator(index, cx);
        let needs_upkeep = range.is_some() || !generator.uncounted().is_empty();
        if let Some(range) = range {
            generator.add_range(range, &self.record);
        }
        if needs_upkeep {
            data.records.names_mut().note_use(index);
        }
        Ok(())
    }
}
