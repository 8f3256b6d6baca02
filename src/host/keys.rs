//! From a key to its generator.

use super::persistence::Generators;
use super::{Host, effects};
use crate::engine::effect::KeyState;
use crate::engine::generator::Generator;
use crate::engine::key_value::KeyValue;
use crate::engine::operation::holds_a_string;
use crate::engine::table::{Slot, Table};
use crate::ffi::{self, Arg, Ctx, Value};
use crate::id::error::{Cause, Error, Result, quoted};
use crate::stored::name::Name;
use crate::stored::record::Record;

/// The longest value that INCR leaves: a sign and 19 digits.
const MAX_COUNTER_BYTES: usize = 20;

/// Opening a key costs as much as all the rest of a call, so a busy name opens its key about once a
/// second, which also keeps it from eviction. No ID depends on that, since the table is the authority.
#[inline(always)]
pub fn is_in_place(table: &mut Table, ctx: Ctx, key: Arg, slot: Slot) -> bool {
    if !table.is_key_seen(slot) {
        let is_in_place = matches!(ctx.value::<Generators>(key), Value::Ours(value)
            if value.slot_of(table, (ctx.db(), key.bytes())).is_some());
        table.note_key(slot, is_in_place);
    }
    table.is_key_seen(slot)
}

/// What the key holds. A value that has come from another name first seeds this one.
pub fn state(host: &mut Host, ctx: Ctx, key: Arg) -> Result<KeyState> {
    host.engine.core.table.check_name((ctx.db(), key.bytes()))?;
    match ctx.value::<Generators>(key) {
        Value::Ours(value) => bind_value(host, ctx, key, value).map(|()| KeyState::Generator),
        Value::Missing => Ok(KeyState::Missing),
        Value::String => Ok(KeyState::String(read_counter(ctx, key))),
        Value::Other => Err(wrong_type()),
    }
}

pub fn wrong_type() -> Error {
    Cause::WrongType.error("Operation against a key holding the wrong kind of value")
}

fn read_counter(ctx: Ctx, key: Arg) -> Option<i64> {
    parse_counter(&ctx.read_string(key, MAX_COUNTER_BYTES)?)
}

/// A counter's value, or an increment.
pub fn parse_counter(text: &[u8]) -> Option<i64> {
    if text.len() > MAX_COUNTER_BYTES {
        return None;
    }
    str::from_utf8(text).ok()?.parse().ok()
}

/// Seeds the name with a value that has come from another; `false` if the key has no generator.
pub fn bind(host: &mut Host, ctx: Ctx, key: Arg) -> bool {
    match ctx.value::<Generators>(key) {
        Value::Ours(value) => bind_value(host, ctx, key, value).is_ok(),
        _ => false,
    }
}

fn bind_value(host: &mut Host, ctx: Ctx, key: Arg, mut value: KeyValue) -> Result<()> {
    let (engine, name) = (&mut host.engine, (ctx.db(), key.bytes()));
    if value.slot_of(&engine.core.table, name).is_none() {
        (engine.arrivals).bind(&mut engine.core, name.into(), &mut value)?;
        ctx.replace_value::<Generators>(key, &value);
        effects::after_arrival(host, ctx.lock());
    }
    Ok(())
}

/// Comes before whatever may drop the name, since SWAPDB may have taken its value to another database.
pub fn bind_swapped(host: &mut Host, ctx: Ctx, key: Arg) {
    let own = ctx.db();
    for db in host.engine.arrivals.swapped_with(own) {
        if ctx.select(db) {
            bind(host, ctx, key);
        }
    }
    ctx.select(own);
}

/// Removes the key that a load has brought back for a name that was dropped.
pub fn delete_if_own(host: &Host, ctx: Ctx, name: &Name) {
    let (db, key) = name.parts();
    ffi::with_arg(key, |key| {
        if ctx.select(db)
            && let Value::Ours(value) = ctx.value::<Generators>(key)
            && value.contents(&host.engine.core.table).0 == name.parts()
            && !ctx.delete(key)
        {
            ffi::warn(&format!(
                "the server refused to delete the key {}",
                quoted(key.bytes())
            ));
        }
    });
}

/// The name's generator if it has a live one, and what its key holds.
pub fn find<'a>(
    host: &'a mut Host,
    ctx: Ctx,
    key: Arg,
) -> Result<(Option<&'a Generator>, KeyState)> {
    let key_state = state(host, ctx, key)?;
    let core = &mut host.engine.core;
    let generator = core
        .table
        .find((ctx.db(), key.bytes()))
        .map(|slot| core.read(slot));
    Ok((generator.filter(|each| each.record().is_live()), key_state))
}

/// The generator of `key`, for a command that only reads.
pub fn read<'a>(host: &'a mut Host, ctx: Ctx, key: Arg) -> Result<&'a Generator> {
    match find(host, ctx, key)? {
        (_, KeyState::String(_)) => Err(holds_a_string()),
        (generator, _) => generator.ok_or_else(Record::unknown_name),
    }
}
