//! What reading commands can see. Nothing here issues an ID or reserves one.

use crate::engine::context::Context;
use crate::engine::dataset::Dataset;
use crate::engine::model::generator::{Clock, Generator, MAX_LEAD_MS};
use crate::engine::model::key::KeyState;
use crate::engine::model::operation::{AdvanceTo, Operation, create_counter, holds_a_string};
use crate::id::error::{Result, invalid};
use crate::stored::incarnation::Incarnation;
use crate::stored::name::{Name, NameRef};
use crate::stored::record::Record;
use crate::stored::state::Position;

/// A live generator.
pub struct View {
    /// The record, including the counts that this server has not written to the ledger yet.
    pub record: Record,
    /// The position of the last ID.
    pub position: Position,
    pub last_node: u64,
    /// The earliest time that the next ID can show.
    pub reached_ms: i64,
    pub clock: Clock,
}

#[derive(Clone, Copy)]
pub enum Trouble {
    NearEnd,
    Ahead,
    Conflict,
}

/// What a reading command wants to know, which the table may know better than this server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    Definition,
    Position,
    Counts,
}

pub struct Views<'a> {
    pub(in crate::engine) data: &'a mut Dataset,
    pub(in crate::engine) cx: Context<'a>,
}

impl Views<'_> {
    /// Whether a reading command has to fetch the generator's row first, with [`Operation::Read`].
    pub fn must_look_up(&mut self, name: &Name, interest: Interest) -> bool {
        let cx = &mut self.cx;
        if cx.authority.is_replica() || !cx.authority.uses_table() {
            return false;
        }
        let Some(known) = self.data.records.find_live(name, cx) else {
            return true;
        };
        let may_be_stale = match interest {
            Interest::Definition => false,
            Interest::Position => !known.has_range(),
            Interest::Counts => true,
        };
        may_be_stale && cx.is_store_usable() && !cx.driver.is_paused()
    }

    /// Whether this server knows the generator, so that a reading command can go on after a failed look-up.
    pub fn knows(&mut self, name: &Name) -> bool {
        self.data.draft(name, &mut self.cx).record().is_in_use()
    }

    /// A copy of the generator. A key that is only remembered shows as the counter that it would become.
    fn generator(&mut self, name: &Name) -> Result<Generator> {
        let mut draft = self.data.draft(name, &mut self.cx);
        if draft.record().summary().is_only_remembered() {
            create_counter(&mut draft, Incarnation(self.cx.driver.random()))?;
        }
        Ok(draft)
    }

    pub fn read(&mut self, name: &Name) -> Result<View> {
        let key = self.data.records.key_state(name, &mut self.cx);
        // A generator can be read even if an application has put another value into its key. Otherwise a listing would
        // miss it.
        let generator = match (self.data.records.find_live(name, &self.cx).cloned(), key) {
            (Some(generator), _) => generator,
            (None, _) if self.knows(name) => self.generator(name)?,
            (None, Ok(KeyState::String(_))) => return Err(holds_a_string()),
            (None, key) => return Err(key.err().unwrap_or_else(Record::no_such_generator)),
        };
        Ok(View {
            record: generator.counted_record(),
            position: generator.position(),
            last_node: generator.last_node(),
            reached_ms: generator.reached_ms(),
            clock: self.cx.clock(),
        })
    }

    /// The ID that `operation` would most likely get, after an ADVANCE to `target` if there is one. The ID is not
    /// issued, and nothing changes.
    pub fn peek(
        &mut self,
        name: &Name,
        operation: &Operation,
        target: Option<AdvanceTo>,
    ) -> Result<Vec<u8>> {
        let cx = &mut self.cx;
        let key = self.data.records.key_state(name, cx)?;
        let mut draft = self.data.draft(name, cx);
        if matches!(operation, Operation::Issue(_)) && !draft.record().is_in_use() {
            return Err(match key {
                KeyState::String(_) => holds_a_string(),
                _ => invalid!(
                    "no such generator: define it with IDGEN.CREATE, or add AS and its definition"
                ),
            });
        }
        operation.apply(&mut draft, &cx.operation_inputs(key))?;
        if let Some(target) = target {
            Operation::Advance(target).apply(&mut draft, &cx.operation_inputs(key))?;
        }
        let request = operation.request().expect("it asks for an ID");
        let mut grant = draft.plan(&request, cx.clock())?;
        if !draft.has_won(grant.end) && draft.enter_next_range() {
            grant = draft.plan(&request, cx.clock())?;
        }
        Ok(grant.text(&draft.record().sole()?.definition, 0))
    }

    /// The names from index `start` on. The flag says whether the generator has the `trouble`, or with no `trouble`,
    /// whether the name is in use.
    pub fn names(
        &self,
        start: usize,
        trouble: Option<Trouble>,
    ) -> impl Iterator<Item = (NameRef<'_>, bool)> {
        let names = self.data.records.names();
        let clock = self.cx.clock();
        names.indexes_from(start).map(move |index| {
            let is_wanted = match trouble {
                None => names.summary(index).is_in_use(),
                Some(Trouble::NearEnd) => names.generator(index).is_near_its_end(clock),
                Some(Trouble::Ahead) => {
                    names.generator(index).reached_ms() > clock.now_ms + MAX_LEAD_MS
                }
                Some(Trouble::Conflict) => names.summary(index).states > 1,
            };
            (names.name(index), is_wanted)
        })
    }
}
