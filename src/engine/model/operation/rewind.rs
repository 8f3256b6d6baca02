//! What IDGEN.REWIND does to a draft.

use xxhash_rust::xxh3::xxh3_64;

use super::changes::OperationInputs;
use crate::engine::model::generator::{AdvanceTarget, Generator};
use crate::id::decode::Parts;
use crate::id::definition::{Definition, Kind};
use crate::id::error::{Result, quoted, require};
use crate::stored::rewind::Rewind;
use crate::stored::state::State;

/// Makes the generator go on after the ID `to`, if it has reached the ID `from`. Says whether it has done so.
pub fn rewind(
    draft: &mut Generator,
    from: &[u8],
    to: &[u8],
    inputs: &OperationInputs,
) -> Result<bool> {
    let state = draft.record().sole()?;
    let definition = &state.definition;
    require!(
        definition.scramble().is_none(),
        "scrambled codes have no order, so IDGEN.REWIND cannot take them back"
    );
    require!(
        !matches!(definition.kind(), Kind::Snowflake(_)),
        "a SNOWFLAKE's IDs follow the clock, so IDGEN.REWIND does not apply. If the generator is ahead of the clock, \
         wait or use IDGEN.REPAIR"
    );
    let (from_id, to_id) = (definition.decode(from)?, definition.decode(to)?);
    let period = period_of(definition, &from_id);
    require!(
        period_of(definition, &to_id) == period,
        "{} and {} lie in different periods, and the count starts again in each period. If the generator has been \
         advanced into a later period, use IDGEN.REPAIR",
        quoted(from),
        quoted(to)
    );
    require!(
        order_of(definition, &to_id) < order_of(definition, &from_id),
        "TO {} is not lower than FROM {}. Give the mistaken ID after FROM, and the last good ID after TO",
        quoted(to),
        quoted(from)
    );

    let note = Rewind {
        incarnation: inputs.incarnation,
        ids_hash: hash_of([from_id, to_id]),
        from: AdvanceTarget::id(state, &from_id)?.position,
    };
    let is_sent_again =
        (draft.record().last_rewind.as_ref()).is_some_and(|last| last.ids_hash == note.ids_hash);
    if is_sent_again {
        return Ok(false);
    }
    // Going back to an earlier period would make the present period's count start again, and so repeat its IDs.
    require!(
        period >= state.high_water.period,
        "the period of {} has ended, and the generator has started a new count since. There is nothing to take back",
        quoted(from)
    );
    let has_reached =
        draft.position() >= note.from && state.floor_ms >= from_id.time_ms.unwrap_or(0);
    if !has_reached {
        return Ok(false);
    }

    let target = AdvanceTarget::id(state, &to_id)?;
    let mut successor = State {
        revision: state.revision,
        tuning: state.tuning,
        counts: state.counts.clone(),
        floor_ms: target.floor_ms,
        ..State::new(definition.clone(), inputs.incarnation)
    };
    successor.raise_high_water(target.position, target.span);
    draft.rewind(successor, note);
    Ok(true)
}

/// The number of the calendar period, or 0 for a generator whose count never starts again.
fn period_of(definition: &Definition, id: &Parts) -> i64 {
    let unit_and_time = definition.limits().reset.zip(id.time_ms);
    unit_and_time.map_or(0, |(unit, time_ms)| {
        definition.zone().period_at(unit, time_ms).number().into()
    })
}

/// Orders the IDs of one period. A sequence's IDs may show a time too, but only their number makes them unique.
fn order_of(definition: &Definition, id: &Parts) -> (Option<i64>, u64) {
    match definition.kind() {
        Kind::Sequence(_) => (None, id.seq),
        _ => (id.time_ms, id.seq),
    }
}

/// Identifies a REWIND by its two IDs. The hash is stored in records, so this function must never change.
fn hash_of(ids: [Parts; 2]) -> u64 {
    let numbers = ids.map(|id| [id.time_ms.unwrap_or(0).to_be_bytes(), id.seq.to_be_bytes()]);
    xxh3_64(numbers.as_flattened().as_flattened())
}
