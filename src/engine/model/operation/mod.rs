//! What a call asks of a generator. An operation is tried on a draft, so a refusal changes nothing.

mod changes;
mod rewind;

pub use changes::{AdvanceTo, OperationInputs, TuningChange, Wanted, create_counter};

use super::generator::{AdvanceTarget, Clock, Form, Generator, Request};
use super::key::{KeyEvent, KeyState};
use crate::id::alter::Change;
use crate::id::definition::Kind;
use crate::id::error::{Cause, Error, Result, invalid, require};
use changes::{advance, alter, create, create_timestamp, repair, tune};
use rewind::rewind;

#[derive(Clone, Debug)]
pub enum Operation {
    /// NEXT, SEGMENT or INCR. [`Operation::apply`] only creates the generator or adopts a counter. The caller plans the
    /// IDs afterwards.
    Issue(Request),
    /// Precedes a command that only reads. Brings the generator, if there is one, up to date with the ledger.
    Read,
    /// Precedes Redis's own SET on a listed key. If the key is a protected counter, this reserves the numbers up to the
    /// given number. The SET then takes them.
    Reach(i64),
    /// Precedes Redis's own increment of a listed key. Creates the generator or adopts the string as INCR does, and
    /// reserves so many numbers. The increment then takes them.
    Reserve(u64),
    Create {
        wanted: Wanted,
        adopts: bool,
        /// The request of a NEXT or SEGMENT with AS, which creates and issues in one step.
        then: Option<Request>,
    },
    Advance(AdvanceTo),
    /// ADVANCE with AS. A new generator is made and raised in one write, so no client can take an ID in between.
    CreateAndAdvance(Wanted, AdvanceTo),
    Alter(Change, TuningChange),
    Repair {
        after: Vec<u8>,
        wanted: Wanted,
    },
    Rewind {
        from: Vec<u8>,
        to: Vec<u8>,
    },
    Drop,
}

impl Operation {
    /// Changes `draft`, and gives the keyspace notification to send for that change, if there is one.
    pub fn apply(
        &self,
        draft: &mut Generator,
        inputs: &OperationInputs,
    ) -> Result<Option<KeyEvent>> {
        let counter = self.counter_to_adopt(inputs.key)?;
        let was_live = draft.record().is_live();
        let remembered = draft.record().summary().remembered.filter(|_| !was_live);
        let is_listed = matches!(inputs.key, KeyState::Listed(_));
        // Every command continues above the number in a listed key. But only CREATE with ADOPT may replace that string
        // with a generator that is not a counter.
        let needs_counter =
            is_listed && counter.is_some() && !matches!(self, Self::Create { adopts: true, .. });
        let is_other_kind =
            |draft: &Generator| draft.record().sole().is_ok() && draft.last_number().is_none();
        if needs_counter && is_other_kind(draft) && !self.is_incr() {
            return Err(holds_a_string());
        }
        let created = |is_new: bool| is_new.then_some(KeyEvent::Create);
        let adopt_counter = |draft: &mut Generator| match counter {
            Some(counter) => adopt(draft, counter, inputs.key, inputs.clock),
            None => Ok(()),
        };
        let event = match self {
            Self::Read | Self::Reach(_) => None,
            Self::Issue(_) | Self::Reserve(_) => {
                if !was_live {
                    require!(
                        inputs.auto_create || self.is_incr(),
                        "no such generator, and idgen.auto-create is off. Check the key. For a new generator, add AS \
                         and its definition, or use IDGEN.CREATE"
                    );
                    let is_segment = self.request().is_some_and(|request| request.is_segment);
                    if is_segment || is_listed {
                        create_counter(draft, inputs.incarnation)?;
                    } else {
                        create_timestamp(draft, inputs.incarnation)?;
                    }
                }
                if self.is_incr() {
                    draft.record().sole()?.definition.check_is_counter()?;
                }
                // INCR on a listed key sends only Redis's own notification, as it would without idgen.
                let is_listed_incr = is_listed && self.is_incr();
                created(!was_live && !is_listed_incr)
            }
            Self::Create {
                wanted,
                adopts,
                then,
            } => {
                require!(
                    !adopts || counter.or(remembered).is_some() || was_live,
                    "there is no counter to ADOPT in this key. Check the key. If the counter is gone, send \
                     IDGEN.CREATE without ADOPT, and then raise the generator with IDGEN.ADVANCE"
                );
                create(draft, wanted, inputs)?;
                if !was_live || then.is_none() {
                    tune(draft, wanted.tuning)?;
                }
                let replaces_string = counter.is_some() && !is_listed;
                created(!was_live || replaces_string)
            }
            Self::Advance(target) => {
                if remembered.is_some() {
                    create_counter(draft, inputs.incarnation)?;
                }
                adopt_counter(draft)?;
                advance(draft, target, inputs.clock)?.then_some(KeyEvent::Advance)
            }
            Self::CreateAndAdvance(wanted, target) => {
                create(draft, wanted, inputs)?;
                if !was_live {
                    tune(draft, wanted.tuning)?;
                }
                adopt_counter(draft)?;
                let has_advanced = advance(draft, target, inputs.clock)?;
                created(!was_live).or(has_advanced.then_some(KeyEvent::Advance))
            }
            Self::Rewind { from, to } => {
                // The mistaken number may be only in the key's string so far, or only remembered.
                let mut rewound = draft.clone();
                if remembered.is_some() || !was_live && counter.is_some() {
                    create_counter(&mut rewound, inputs.remembered_incarnation())?;
                }
                adopt_counter(&mut rewound)?;
                return Ok(rewind(&mut rewound, from, to, inputs)?.then(|| {
                    *draft = rewound;
                    KeyEvent::Rewind
                }));
            }
            Self::Alter(change, tuning) => {
                let is_altered = alter(draft, change, inputs.clock)?;
                let is_tuned = tune(draft, *tuning)?;
                (is_altered || is_tuned).then_some(KeyEvent::Alter)
            }
            Self::Repair { after, wanted } => repair(draft, after, wanted, inputs)?,
            Self::Drop => draft.record().is_in_use().then(|| {
                draft.replace(None);
                KeyEvent::Drop
            }),
        };
        if needs_counter && !was_live && is_other_kind(draft) {
            return Err(holds_a_string());
        }
        if !draft.record().is_live() {
            return Ok(event);
        }
        if let Some(counter) = counter {
            adopt(draft, counter, inputs.key, inputs.clock)?;
            if is_listed && !was_live {
                draft.remember(counter, inputs.remembered_incarnation());
            }
        }
        if let Some(remembered) = remembered {
            self.start_above_remembered(draft, remembered, inputs.clock)?;
        }
        Ok(event)
    }

    /// Starts a new generator above the remembered `number` of its key. That applies to a TIMESTAMP or a SNOWFLAKE only
    /// with ADOPT, because their IDs do not continue a counter's numbers.
    fn start_above_remembered(
        &self,
        draft: &mut Generator,
        number: i64,
        clock: Clock,
    ) -> Result<()> {
        let is_sequence = matches!(draft.record().sole()?.definition.kind(), Kind::Sequence(_));
        if !(is_sequence || matches!(self, Self::Create { adopts: true, .. })) {
            return Ok(());
        }
        go_on_above(draft, number, clock).map_err(|error| {
            invalid!(
                "this key has held {number}, so its generator has to start above that number, but it cannot: {error}. \
                 If that number was never an ID, send IDGEN.DROP for the key first. IDs up to that number can then \
                 repeat"
            )
        })
    }

    pub fn request(&self) -> Option<Request> {
        match self {
            Self::Issue(request) => Some(*request),
            Self::Create { then, .. } => *then,
            _ => None,
        }
    }

    pub fn is_incr(&self) -> bool {
        matches!(
            self,
            Self::Reserve(_)
                | Self::Issue(Request {
                    form: Form::Counter,
                    ..
                })
        )
    }

    /// Whether the operation needs IDs that this process has reserved, as opposed to a change of the record.
    pub fn needs_range(&self) -> bool {
        self.request().is_some() || self.precedes_write()
    }

    /// Whether Redis's own command follows the operation, and takes the numbers.
    pub fn precedes_write(&self) -> bool {
        matches!(self, Self::Reach(_) | Self::Reserve(_))
    }

    /// Whether the operation has nothing to do, provided that the ledger knows no more than `known`.
    pub fn is_noop_for(&self, known: &Generator) -> bool {
        match *self {
            Self::Read => true,
            Self::Reach(number) => known.last_number().is_none_or(|last| number <= last),
            _ => false,
        }
    }

    /// The IDs that have to be reserved. The operation has been applied to `draft` already.
    pub fn needed(&self, draft: &Generator) -> Option<Request> {
        match *self {
            Self::Reserve(ids) => Some(Request::counter(ids)),
            Self::Reach(number) => Some(Request::counter(number.abs_diff(draft.last_number()?))),
            _ => self.request(),
        }
    }

    /// The number that a client has chosen for the counter, by SET or by leaving it in the string that is being
    /// adopted.
    pub fn imposed_number(&self, key: KeyState) -> Option<i64> {
        match *self {
            Self::Reach(number) => Some(number),
            _ => self.counter_to_adopt(key).ok()?,
        }
    }

    /// The number in the key's string, if this operation continues above it. Fails for a string that the operation may
    /// not take over.
    pub fn counter_to_adopt(&self, key: KeyState) -> Result<Option<i64>> {
        let value = match key {
            KeyState::String(_) if matches!(self, Self::Drop) => return Ok(None),
            KeyState::String(value) => value,
            KeyState::Listed(value) => return Ok(value),
            _ => return Ok(None),
        };
        let refusal = match self {
            _ if self.is_incr() => not_an_integer(),
            Self::Create { adopts: true, .. } => {
                invalid!(
                    "ADOPT needs a key that holds an integer, such as an INCR counter, but this key holds other text"
                )
            }
            _ => return Err(holds_a_string()),
        };
        value.map(Some).ok_or(refusal)
    }
}

/// Redis's own error for INCR, word for word.
pub fn not_an_integer() -> Error {
    invalid!("value is not an integer or out of range")
}

pub fn holds_a_string() -> Error {
    Cause::WrongType.error(
        "the key holds a string, and not a generator. To take over an INCR counter, use IDGEN.CREATE key SEQUENCE \
         ADOPT",
    )
}

/// Raises the generator above `counter`, which is the number in the key's string.
pub fn adopt(draft: &mut Generator, counter: i64, key: KeyState, clock: Clock) -> Result<()> {
    go_on_above(draft, counter, clock)?;
    draft.note_string(counter);
    let stays_a_string = matches!(key, KeyState::Listed(_)) && draft.last_number().is_some();
    if !stays_a_string {
        draft.note_adopted(counter);
    }
    Ok(())
}

fn go_on_above(draft: &mut Generator, number: i64, clock: Clock) -> Result<()> {
    if let Ok(seq) = u64::try_from(number) {
        draft.advance(&AdvanceTarget::number(draft.record().sole()?, seq, clock)?)?;
    }
    Ok(())
}
