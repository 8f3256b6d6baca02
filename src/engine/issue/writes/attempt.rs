//! One ledger write, from its draft to its outcome.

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
use crate::engine::ports::store::{LedgerWrite, Proposal, RowVersion, StoreKind, WriteNumber};
use crate::id::error::{Result, require};
use crate::stored::counts::Counts;
use crate::stored::name::Name;
use crate::stored::record::Record;
use crate::stored::state::Position;

pub enum Purpose {
    /// Only reads the generator's row.
    LookUp,
    /// Reserves these IDs.
    Range(Range<Position>),
    /// Commits a call's change of the record. The change leaves the cursor at this position.
    Change(CallId, Operation, Position),
    /// Releases these unused positions, for the next reservation to take.
    Release(Range<Position>),
    /// Gives the SQL ledger what it lacks of the record.
    Refill,
    /// Only adds the daily counts to the ledger.
    Counts,
}

/// A ledger write that has not been sent yet.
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

    /// Whether this write could repeat IDs if the SQL ledger has lost another primary's reservation.
    ///
    /// - A new reservation could take the same IDs.
    /// - REPAIR and REWIND drop the incarnation, so the lost reservation could no longer be written back.
    /// - The lost reservation may have taken IDs that the row offers as released. A release or a change would give that
    ///   offer a higher serial or revision, and the offer would then win the merge with the lost reservation.
    pub fn needs_every_commit(&self) -> bool {
        match self.purpose {
            Purpose::Range(_) | Purpose::Release(_) => true,
            Purpose::Change(..) => {
                matches!(self.event, Some(KeyEvent::Repair | KeyEvent::Rewind))
                    || self.generator.record().has_release()
            }
            Purpose::LookUp | Purpose::Refill | Purpose::Counts => false,
        }
    }

    /// Refuses a record that could not be read back. Once stored, such a record would make the whole ledger unreadable.
    pub fn checked(purpose: Purpose, generator: Generator) -> Result<Box<Self>> {
        require!(
            generator.record().is_valid(),
            "this command would give the generator a state that idgen cannot store, so nothing was changed. Check the \
             server's clock, and any ID in the command"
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

/// A ledger write that is under way.
pub struct Attempt {
    pub number: WriteNumber,
    pub store: StoreKind,
    pub sent_at: Duration,
    /// Whether a call has timed out while it waited for this write.
    pub has_failed_call: bool,
    pub purpose: Purpose,
    pub event: Option<KeyEvent>,
    pub record: Record,
    /// The daily counts that this write adds to the ledger's totals.
    pub carried: Counts,
    /// This field and the next two are as they were when the write was sent.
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
        // The other primaries are told of a change, so that they read the row and give up ranges that it has outdated.
        let is_change = match &draft.purpose {
            Purpose::Change(_, Operation::Create { .. }, _) | Purpose::Range(_) => {
                let has_lower_revision =
                    |known| names.generator(known).revision() < draft.generator.revision();
                expected.is_some() && names.find(name.parts()).is_some_and(has_lower_revision)
            }
            Purpose::Change(..) => true,
            // The record may carry an ADVANCE that this server has made while it was in doubt.
            Purpose::Refill => expected.is_some() && draft.generator.revision() > 0,
            _ => false,
        };
        let proposal = (!record.is_empty()).then(|| Proposal {
            expected,
            record: record.encode(),
            is_change,
            needs_every_commit: draft.needs_every_commit(),
        });
        let table = cx.authority.table();
        let store = table.map_or(StoreKind::File, |_| StoreKind::Table);
        cx.store_of(store).queue_write(LedgerWrite {
            number,
            name: name.clone(),
            table,
            proposal,
        });
        Self {
            number,
            store,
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

    /// Merges and publishes the record that has won, and only then lets its range be used. So the record is in the
    /// replication stream before any of its IDs leaves, and a FAILOVER, which waits for the replica to have that
    /// stream, cannot miss an ID.
    ///
    /// `key` comes from [`Dataset::key_to_update`].
    pub fn publish_then_use(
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
            match &range {
                Some(range) => generator.receive_won_range(
                    &self.record,
                    row_version,
                    range.start,
                    cx.now.wall_ms,
                ),
                None => generator.receive_won(&self.record, row_version, cx.now.wall_ms),
            }
        });
        if self.store == StoreKind::Table {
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
            // Redis's own INCR may have raised the string while this write was under way.
            if let Some(key) = key
                && let Ok(Some(counter)) = operation.counter_to_adopt(key)
            {
                records
                    .update(name, cx, |it| adopt(it, counter, key, cx.clock()))
                    .1?;
            }
            // Another client's script or MULTI is running and may have read the string, so the string is raised only at
            // the end of the turn.
            let may_be_read = matches!(key, Some(KeyState::Listed(_) | KeyState::Generator));
            if calls.is_inside_another(*id) && may_be_read && cx.is_listed(name) {
                data.strings.note_moved(index);
            } else {
                applied = Some(operation);
            }
        }
        let is_for_call = matches!(self.purpose, Purpose::Range(_) | Purpose::Change(..));
        if let Some(mut key) = key
            && (is_for_call || *records.names().record(index) != before)
        {
            // A background write must not bring back a key that has been deleted, or touch a string.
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
