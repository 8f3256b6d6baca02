//! What a store's verdict does to a generator. A draft is merged only if its claim has won.

use super::attempt::{Attempt, Purpose};
use super::step::Generators;
use crate::engine::context::Context;
use crate::engine::key::KeyState;
use crate::engine::names::NameIndex;
use crate::engine::operation::adopt;
use crate::engine::store::{Row, Token};
use crate::id::error::{Result, invalid};
use crate::stored::name::Name;
use crate::stored::record::Record;

/// Keeps the record that has won, and only then lets its range be used. So that record is in the replication stream
/// before any of its IDs leaves, and no ID slips past the pause of a FAILOVER.
pub fn win(
    name: &Name,
    mut attempt: Attempt,
    token: Option<Token>,
    key: Option<KeyState>,
    generators: &mut Generators,
    cx: &mut Context,
) -> Result<()> {
    let range = match &attempt.purpose {
        Purpose::Range(range) if attempt.term == cx.right.term() => Some(range.clone()),
        _ => None,
    };
    let records = &mut *generators.records;
    (records.names_mut()).share_definitions(&mut attempt.record.states);
    let (index, before) = records.update(name, cx, |generator| {
        let before = generator.record().clone();
        generator.forget_counts(&attempt.carried);
        let range_start = range.as_ref().map(|range| range.start);
        generator.receive_won(&attempt.record, token, range_start, cx.now.wall_ms);
        before
    });
    if attempt.is_for_table {
        records.save(index, cx.driver);
    }
    let is_same = attempt
        .record
        .is_same_generator(&records.names().record(index));
    let mut applied = None;
    if let Purpose::Change(_, operation, position) = &attempt.purpose
        && is_same
    {
        let generator = records.generator(index, cx);
        generator.skip_to(*position);
        // The server's own INCR may have gone on while the claim was under way.
        if let Some(Ok(Some(counter))) = key.map(|key| operation.counter_to_adopt(key)) {
            adopt(generator, counter, cx.clock())?;
        }
        applied = Some(operation);
    }
    match (key, &attempt.purpose) {
        (None, _) => {}
        (Some(key), Purpose::Range(_) | Purpose::Change(..)) => {
            generators.commit(index, Some(&before), key, applied, attempt.event, cx);
        }
        (Some(key), _) => publish_in_passing(index, &before, key, generators, cx),
    }
    let has_counts_left = !(generators.records.generator(index, cx).uncounted()).is_empty();
    if range.is_some() || has_counts_left {
        generators.records.names_mut().note_use(index);
    }
    if let Some(range) = range {
        (generators.records.generator(index, cx)).add_range(range, &attempt.record);
    }
    Ok(())
}

/// Merges the name's row, or learns that it has none. Says whether the row has all that this server knows.
pub fn merge_row(
    name: &Name,
    row: Option<Row>,
    generators: &mut Generators,
    cx: &mut Context,
) -> Result<bool> {
    let now_ms = cx.now.wall_ms;
    let Some(row) = row else {
        let known = generators.records.find(name, cx);
        return Ok(known.is_none_or(|generator| {
            generator.forget_row();
            generator.record().is_empty()
        }));
    };
    let mut record = Record::decode(&row.record).map_err(|error| {
        invalid!("this name's row in the shared ledger is refused, and left as it is: {error}")
    })?;
    let key = key_to_update(name, generators, cx);
    let records = &mut *generators.records;
    records.names_mut().share_definitions(&mut record.states);
    let (index, before) = records.update(name, cx, |generator| {
        let before = generator.record().clone();
        generator.receive_row(record.clone(), row.token, now_ms);
        before
    });
    let has_everything = record.includes(&records.names().record(index));
    if *records.names().record(index) != before {
        records.save(index, cx.driver);
        // A replica reads the table itself when it is promoted, so only a key's copy has to be kept current.
        if key == Some(KeyState::Generator) {
            publish_in_passing(index, &before, KeyState::Generator, generators, cx);
        } else if key.is_some() {
            (generators.strings).raise_in_passing(name, records, cx);
        }
    }
    Ok(has_everything)
}

/// `None` if this server may not change keys or replicate now.
pub fn key_to_update(
    name: &Name,
    generators: &mut Generators,
    cx: &mut Context,
) -> Option<KeyState> {
    if !cx.right.may_replicate() {
        return None;
    }
    Some((generators.records.key_state(name, cx)).unwrap_or(KeyState::Foreign))
}

/// For a change that no call has asked for. It brings back no key that is missing.
fn publish_in_passing(
    index: NameIndex,
    before: &Record,
    key: KeyState,
    generators: &mut Generators,
    cx: &mut Context,
) {
    if *generators.records.names().record(index) != *before {
        let key = if key == KeyState::Generator {
            key
        } else {
            KeyState::Foreign
        };
        generators.commit(index, Some(before), key, None, None, cx);
    }
}
