//! What CREATE, ADVANCE, ALTER and REPAIR do to a draft.

use std::sync::Arc;

use crate::engine::model::generator::{AdvanceTarget, Clock, Generator, MAX_LEAD_MS};
use crate::engine::model::key::{KeyEvent, KeyState};
use crate::id::alter::Change;
use crate::id::decode::Parts;
use crate::id::definition::{Definition, Kind, Layout, Sequence, Timestamp};
use crate::id::error::{Error, Result, invalid, require};
use crate::id::mistakes::check_template_is_meant;
use crate::stored::incarnation::Incarnation;
use crate::stored::record::Record;
use crate::stored::state::{State, Tuning};

/// A definition as CREATE and REPAIR give it.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub definition: Arc<Definition>,
    pub tuning: TuningChange,
    /// Why the definition looks like a mistake. It is refused for a new generator, but a generator that already has it
    /// keeps working.
    pub objection: Option<Error>,
}

/// The RESERVE and RETAIN options of a command. An option that is `None` stays as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct TuningChange {
    /// `Some(None)` is RESERVE AUTO.
    pub reserve: Option<Option<u32>>,
    pub retain_days: Option<u16>,
}

#[derive(Clone, Debug)]
pub enum AdvanceTo {
    Id(Vec<u8>),
    Seq(u64),
    By(u64),
}

/// What an operation depends on besides the generator.
pub struct OperationInputs {
    pub key: KeyState,
    pub clock: Clock,
    pub auto_create: bool,
    /// The incarnation for a generator that this call creates.
    pub incarnation: Incarnation,
}

impl OperationInputs {
    /// The incarnation for a number that this call remembers. It has to differ from the generator's, because REPAIR
    /// drops the generator's incarnation and must keep the remembered number.
    pub fn remembered_incarnation(&self) -> Incarnation {
        Incarnation(!self.incarnation.0)
    }
}

pub fn create_timestamp(draft: &mut Generator, incarnation: Incarnation) -> Result<()> {
    create_plain(draft, Kind::Timestamp(Timestamp::DEFAULT), incarnation)
}

pub fn create_counter(draft: &mut Generator, incarnation: Incarnation) -> Result<()> {
    create_plain(draft, Kind::Sequence(Sequence::DEFAULT), incarnation)
}

fn create_plain(draft: &mut Generator, kind: Kind, incarnation: Incarnation) -> Result<()> {
    let definition = Definition::new(Layout::of(kind))?;
    draft.replace(Some(State::new(definition.into(), incarnation)));
    Ok(())
}

/// Creates the generator, or checks that the existing generator has or once had the wanted definition.
pub fn create(draft: &mut Generator, wanted: &Wanted, inputs: &OperationInputs) -> Result<()> {
    if draft.record().is_live() {
        let known = &draft.record().sole()?.definition;
        require!(
            known.has_had(wanted.definition.layout()),
            "the generator exists with another definition: {}. {}",
            known.differences(&wanted.definition),
            known.advice_to_become(&wanted.definition)
        );
    } else {
        draft.replace(Some(wanted.new_state(inputs)?));
    }
    Ok(())
}

impl Wanted {
    fn new_state(&self, inputs: &OperationInputs) -> Result<State> {
        match &self.objection {
            Some(objection) => Err(objection.clone()),
            None => Ok(State::new(self.definition.clone(), inputs.incarnation)),
        }
    }
}

/// Says whether the tuning has changed.
pub fn tune(draft: &mut Generator, change: TuningChange) -> Result<bool> {
    let state = draft.record().sole()?;
    require!(
        change.reserve.is_none() || !matches!(state.definition.kind(), Kind::Snowflake(_)),
        "RESERVE does not apply to a SNOWFLAKE, which reserves time and not a number of IDs. Leave RESERVE out"
    );
    let tuning = Tuning {
        reserve: change.reserve.unwrap_or(state.tuning.reserve),
        retain_days: change.retain_days.unwrap_or(state.tuning.retain_days),
    };
    if tuning == state.tuning {
        return Ok(false);
    }
    let revision = state.revision.saturating_add(1);
    draft.redefine(|state| {
        state.revision = revision;
        state.tuning = tuning;
        state.counts.trim(tuning.retain_days);
    })?;
    Ok(true)
}

/// Says whether the generator has moved.
pub fn advance(draft: &mut Generator, target: &AdvanceTo, clock: Clock) -> Result<bool> {
    let state = draft.record().sole()?;
    let past = match target {
        AdvanceTo::Id(id) => {
            require!(
                state.definition.scramble().is_none(),
                "IDGEN.ADVANCE does not take a scrambled code, because one typing error in the code could use up the \
                 generator. Instead, give SEQ n or BY n"
            );
            let parts =
                state
                    .definition
                    .decode(id)
                    .map_err(|error| match state.definition.kind() {
                        Kind::Snowflake(_) => error,
                        _ => {
                            invalid!("{error}. To go past a bare number, write SEQ and the number")
                        }
                    })?;
            AdvanceTarget::id(state, &parts)
        }
        AdvanceTo::Seq(seq) => AdvanceTarget::number(state, *seq, clock),
        AdvanceTo::By(ids) => AdvanceTarget::skipping(state, draft.position(), *ids, clock),
    }?;
    draft.advance(&past)
}

/// Says whether the definition has changed.
pub fn alter(draft: &mut Generator, change: &Change, clock: Clock) -> Result<bool> {
    let state = draft.record().sole()?;
    let Some(altered) = state.definition.altered(change)? else {
        return Ok(false);
    };
    if let Some(format) = altered.template().filter(|_| change.format.is_some()) {
        check_template_is_meant(format)?;
    }
    // If a new period has begun since the last ID, the count starts again, so the old count need not fit the new limit.
    let is_present = |period: i32| i64::from(period) == draft.position().period;
    let is_counting = state
        .present_period(clock)
        .is_none_or(|period| is_present(period.number()));
    require!(
        !is_counting || draft.position().count <= altered.limits().capacity,
        "the generator has used {} IDs already, but the new MAX or width allows only {}. Choose a higher MAX or a \
         wider field",
        draft.position().count,
        altered.limits().capacity
    );
    draft.redefine(|state| state.definition = altered.into())?;
    Ok(true)
}

/// Replaces a stuck generator with a new incarnation that goes on after the ID `after`. A generator that is not stuck
/// is only advanced.
pub fn repair(
    draft: &mut Generator,
    after: &[u8],
    wanted: &Wanted,
    inputs: &OperationInputs,
) -> Result<Option<KeyEvent>> {
    let states = &draft.record().states;
    let now_ms = inputs.clock.now_ms;
    let first = states.first().ok_or_else(Record::no_such_generator)?;
    let kept = states
        .iter()
        .find(|state| state.definition.has_had(wanted.definition.layout()));
    let id = kept
        .map_or(&wanted.definition, |state| &state.definition)
        .decode(after)?;
    if wanted.definition.scramble().is_some() {
        check_was_reserved(kept, &id)?;
    }
    // The ID `after` may itself be ahead of the clock. If the client sends the same REPAIR again, the generator is then
    // ahead too, and must not count as stuck. So the lead is measured from that ID's time.
    let asked_ms = id.time_ms.filter(|_| kept.is_some()).unwrap_or(0);
    let latest_ms = now_ms.max(asked_ms) + MAX_LEAD_MS;
    let is_stuck = states.len() > 1 || draft.reached_ms() > latest_ms;
    require!(
        is_stuck || kept.is_some(),
        "the generator is not stuck, so IDGEN.REPAIR does not replace it, and it has another definition: {}. {}",
        first.definition.differences(&wanted.definition),
        first.definition.advice_to_become(&wanted.definition)
    );
    if is_stuck {
        let successor = match kept {
            Some(kept) => {
                let mut successor =
                    without_future(&above_conflicting_alters(kept, states), latest_ms, inputs);
                // Suppose that one primary's clock has jumped, and has taken the generator into a future period.
                // Another primary may still be issuing from a range in the present period, so the successor has to
                // start above that range.
                if let (Some((high_water, span)), 1) = (draft.earlier_high_water(), states.len()) {
                    let earlier = without_future(
                        &State {
                            high_water,
                            span,
                            ..kept.clone()
                        },
                        latest_ms,
                        inputs,
                    );
                    successor.raise_high_water(earlier.high_water, earlier.span);
                }
                successor
            }
            None => wanted.new_state(inputs)?,
        };
        draft.replace(Some(successor));
    }
    tune(draft, wanted.tuning)?;
    let has_advanced = draft.advance(&AdvanceTarget::id(draft.record().sole()?, &id)?)?;
    if is_stuck {
        return Ok(Some(KeyEvent::Repair));
    }
    Ok(has_advanced.then_some(KeyEvent::Advance))
}

/// `kept`, raised past the conflicting `states` that were altered from the same first definition. They have counted
/// through the same positions, so their IDs could equal later IDs of `kept`.
fn above_conflicting_alters(kept: &State, states: &[State]) -> State {
    let mut raised = kept.clone();
    let has_same_origin =
        |state: &&State| state.definition.history().last() == kept.definition.history().last();
    for other in states.iter().filter(has_same_origin) {
        raised.raise_high_water(other.high_water, other.span);
        raised.floor_ms = raised.floor_ms.max(other.floor_ms);
    }
    raised.high_water.count = raised.high_water.count.min(kept.max_count());
    raised
}

/// `stuck` as a new incarnation. It keeps its high-water mark and its time floor, except where they lie after
/// `latest_ms`.
fn without_future(stuck: &State, latest_ms: i64, inputs: &OperationInputs) -> State {
    let mut state = State {
        revision: stuck.revision,
        tuning: stuck.tuning,
        counts: stuck.counts.clone(),
        ..State::new(stuck.definition.clone(), inputs.incarnation)
    };
    let period_start_ms = match stuck.definition.kind() {
        Kind::Snowflake(snowflake) => snowflake.tick_start_ms(stuck.high_water.period),
        _ => stuck.span.unwrap_or_default().start_ms,
    };
    if period_start_ms <= latest_ms {
        state.raise_high_water(stuck.high_water, stuck.span);
    }
    if stuck.floor_ms <= latest_ms {
        state.floor_ms = stuck.floor_ms;
    }
    state
}

/// A mistyped scrambled code decodes to a random position, and advancing to that position could use up the generator.
fn check_was_reserved(state: Option<&State>, id: &Parts) -> Result<()> {
    let is_reserved = |state: &State| {
        AdvanceTarget::id(state, id).is_ok_and(|past| past.position <= state.high_water)
    };
    require!(
        state.is_some_and(is_reserved),
        "this generator has never reserved this scrambled code. Check the code and the definition, because one typing \
         error could use up the generator"
    );
    Ok(())
}
