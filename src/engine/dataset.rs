//! The records and the listed keys' strings as one value, for the changes that have to keep both in step.

use crate::engine::catalog::names::NameIndex;
use crate::engine::catalog::records::{Records, effect_on_own_key};
use crate::engine::context::Context;
use crate::engine::counters::{SeenNumbers, Strings};
use crate::engine::model::generator::{Generator, MAX_LEAD_MS};
use crate::engine::model::key::{KeyEvent, KeyState, KeySummary};
use crate::engine::model::operation::Operation;
use crate::engine::ports::store::Row;
use crate::id::error::{Result, invalid, quoted};
use crate::stored::incarnation::Incarnation;
use crate::stored::message::KeyEffect;
use crate::stored::name::Name;
use crate::stored::record::Record;

pub struct Dataset {
    pub records: Records,
    pub strings: Strings,
    pub seen_numbers: SeenNumbers,
}

impl Dataset {
    /// A copy of the generator to try a call on. If the call creates the generator, it starts above every number that
    /// the key has been seen to hold, including a number that has yet to be written to the record.
    pub fn draft(&mut self, name: &Name, cx: &mut Context) -> Generator {
        let mut draft = self.records.draft(name, cx);
        if let Some(number) = self.seen_numbers.unwritten(name)
            && !draft.record().is_live()
        {
            draft.remember(number, Incarnation(cx.driver.random()));
        }
        draft
    }

    /// A crash or a failover can bring back the string that ADOPT had replaced, and INCR would go on from its old
    /// number. So the generator replaces the string again. A string with a higher number was written by a client later,
    /// and stays.
    pub fn replace_adopted_string(&mut self, index: NameIndex, cx: &mut Context) {
        let Some(adopted) = self.records.names().summary(index).adopted else {
            return;
        };
        let name = Name::from(self.records.names().name(index));
        let is_old = matches!(cx.driver.key_summary(&name), KeySummary::Number { number, .. } if number <= adopted);
        if is_old
            && !(cx.is_listed(&name) && self.records.generator(index, cx).last_number().is_some())
        {
            let effect = KeyEffect::Set { keeps_ttl: false };
            self.records.publish(index, &Record::default(), effect, cx);
        }
    }

    /// After a REWIND, a listed key may still hold the mistaken number, and the next INCR would go on from there. So
    /// this lowers the string if the record has been rewound since it was `before`. `key` comes from
    /// [`Self::key_to_update`], and the result is what the key holds afterwards.
    pub fn lower_string_after_rewind(
        &mut self,
        index: NameIndex,
        before: &Record,
        key: Option<KeyState>,
        cx: &mut Context,
    ) -> Option<KeyState> {
        if !self.records.names().record(index).is_rewound_since(before) {
            return key;
        }
        let name = Name::from(self.records.names().name(index));
        self.seen_numbers.forget(&name);
        let last = self.records.generator(index, cx).last_number();
        match (key, last) {
            (Some(KeyState::Listed(Some(current))), Some(last)) if current > last => {
                cx.driver.lower_string(&name, last);
                Some(KeyState::Listed(Some(last)))
            }
            _ => key,
        }
    }

    /// What the generator's key holds. `None` on a replica and during a shutdown, when no key may be changed.
    pub fn key_to_update(&mut self, name: &Name, cx: &mut Context) -> Option<KeyState> {
        if !cx.authority.may_replicate() {
            return None;
        }
        let key = self.records.key_state(name, cx);
        Some(key.unwrap_or(KeyState::Foreign))
    }

    /// Merges the generator's row of the SQL ledger, or notes that it has no row. Says whether the ledger has all that
    /// this server knows of the generator.
    pub fn merge_row(&mut self, name: &Name, row: Option<Row>, cx: &mut Context) -> Result<bool> {
        let Some(row) = row else {
            let Some(generator) = self.records.find(name, cx) else {
                return Ok(true);
            };
            generator.forget_row();
            return Ok(generator.record().is_empty());
        };
        let mut record = Record::decode(&row.record).map_err(|error| {
            invalid!("this generator's row in the SQL ledger cannot be read, so idgen does not use or change that row: \
                 {error}")
        })?;
        let key = self.key_to_update(name, cx);
        let (index, before) = self
            .records
            .receive_row(name, &mut record, row.row_version, cx);
        let key = self.lower_string_after_rewind(index, &before, key, cx);
        let known = self.records.names().record(index);
        let has_everything = record.includes(&known);
        let has_adopted = known.adopted > before.adopted;
        if *known != before {
            self.records.save(index, cx.driver);
            // A replica reads the SQL ledger itself when it is promoted. So the record is replicated only where a key
            // holds a copy that has to be kept current.
            match key {
                Some(key @ KeyState::Generator) => {
                    let publication = Publication::NewRecord {
                        before: &before,
                        event: None,
                    };
                    self.publish(index, key, publication, cx)
                }
                Some(KeyState::String(_) | KeyState::Listed(Some(_))) if has_adopted => {
                    self.replace_adopted_string(index, cx);
                    self.strings.note_moved(index);
                }
                Some(KeyState::Listed(Some(_))) => self.strings.note_moved(index),
                _ => {}
            }
        }
        Ok(has_everything)
    }

    /// Makes the generator's key, the replicas and keyspace notifications follow what has happened to the generator.
    /// `key` is what the key holds at present.
    pub fn publish(
        &mut self,
        index: NameIndex,
        key: KeyState,
        publication: Publication,
        cx: &mut Context,
    ) {
        let name = Name::from(self.records.names().name(index));
        let generator = self.records.generator(index, cx);
        let lead_ms = generator.reached_ms() - cx.now.wall_ms;
        let is_protected_counter = generator.last_number().is_some() && cx.is_listed(&name);
        let effect = match key {
            // A protected counter lives in a string, which `Strings::raise` writes.
            KeyState::Generator | KeyState::Listed(_) if is_protected_counter => KeyEffect::Leave,
            _ => publication.effect_on(key, generator.record()),
        };
        match publication.record_before() {
            Some(before) => self.records.publish(index, before, effect, cx),
            None if effect == KeyEffect::Leave => {}
            None => self.records.publish(index, &Record::default(), effect, cx),
        }
        // Only a client's own change raises the string here. INCR writes the string when it takes its number, and SET
        // writes the string itself. Anything else may happen in the middle of a script that has read the key, and a
        // raised string would hide from that script's next write that the counter has jumped.
        let is_own_change = publication.operation().is_some_and(|it| !it.needs_range());
        if is_protected_counter && is_own_change {
            self.strings.raise(&name, &mut self.records, cx);
        } else if is_protected_counter && key == KeyState::Generator {
            self.strings.note_moved(index);
            cx.driver.ask_for_turn();
        }
        let event = publication.event();
        if let Some(event) = event {
            cx.driver.notify(&name, event);
        }
        if matches!(event, Some(KeyEvent::Advance | KeyEvent::Repair)) && lead_ms > MAX_LEAD_MS {
            cx.driver.warn(&format!(
                "the generator {} was advanced to {} seconds ahead of the clock. Its IDs stay unique, but they show \
                 that later time. If this was a mistake, use IDGEN.REPAIR as docs/repairs.md describes",
                quoted(name.parts().1),
                lead_ms / 1000
            ));
        }
    }
}

/// What has happened to a generator, for [`Dataset::publish`]. `before` is the record as it was, and `event` is the
/// keyspace notification to send, if there is one.
#[derive(Clone, Copy)]
pub enum Publication<'a> {
    /// The ledger has a new record, as after a reservation or another primary's write. A string in the key stays.
    NewRecord {
        before: &'a Record,
        event: Option<KeyEvent>,
    },
    /// The ledger has committed a client's operation, such as CREATE or DROP.
    CommittedOperation {
        before: &'a Record,
        operation: &'a Operation,
        event: Option<KeyEvent>,
    },
    /// A client's operation has needed no ledger write. Replicas hear of it only if the key has to be written again, as
    /// when IDGEN.NEXT follows a DEL.
    OperationWithoutWrite {
        operation: &'a Operation,
        event: Option<KeyEvent>,
    },
}

impl<'a> Publication<'a> {
    /// What to do to a key that holds `key`, so that it fits the generator's present `record`.
    fn effect_on(self, key: KeyState, record: &Record) -> KeyEffect {
        let before = self.record_before();
        // Only an operation that may adopt the string, such as CREATE with ADOPT, puts a generator in its place.
        let adopter = self
            .operation()
            .filter(|it| it.counter_to_adopt(key).is_ok());
        // DROP deletes the string of a protected counter, and leaves that of a remembered key.
        let has_dropped_counter =
            self.event() == Some(KeyEvent::Drop) && before.is_some_and(Record::is_live);
        match key {
            KeyState::Generator if before.is_some() => effect_on_own_key(record),
            KeyState::Listed(Some(_)) if has_dropped_counter => KeyEffect::Delete,
            KeyState::Missing | KeyState::Listed(None) if record.is_live() => {
                KeyEffect::Set { keeps_ttl: false }
            }
            KeyState::String(_) | KeyState::Listed(_) if record.is_live() && adopter.is_some() => {
                KeyEffect::Set {
                    keeps_ttl: adopter.is_some_and(Operation::is_incr),
                }
            }
            _ => KeyEffect::Leave,
        }
    }

    fn record_before(self) -> Option<&'a Record> {
        match self {
            Self::NewRecord { before, .. } | Self::CommittedOperation { before, .. } => {
                Some(before)
            }
            Self::OperationWithoutWrite { .. } => None,
        }
    }

    fn operation(self) -> Option<&'a Operation> {
        match self {
            Self::NewRecord { .. } => None,
            Self::CommittedOperation { operation, .. }
            | Self::OperationWithoutWrite { operation, .. } => Some(operation),
        }
    }

    fn event(self) -> Option<KeyEvent> {
        match self {
            Self::NewRecord { event, .. }
            | Self::CommittedOperation { event, .. }
            | Self::OperationWithoutWrite { event, .. } => event,
        }
    }
}
