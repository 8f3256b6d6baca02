//! Listed keys inside a server: the server decides what a command does, and idgen covers its number.

mod filter;
mod foresee;
mod known;
mod notes;
mod run;
mod stand_ins;
mod verbs;

pub use filter::forget_allowed;
pub use stand_ins::register;

use super::settings;
use super::state::Host;
use super::wake::wake;
use crate::engine::ServerEvent;
use crate::ffi::{self, Ctx};
use crate::id::error::quoted;
use crate::stored::name::Name;

/// The written keys that one turn looks at.
const WRITTEN_STEP: usize = 250;

/// Brings the filter and the settings to the keys that the engine serves.
pub fn follow_engine(host: &mut Host, ctx: Ctx) {
    let engine = &host.engine;
    // A write that waits for a pause to end is not filtered again, and by then this server may be a primary.
    let refuses_writes = engine.authority().is_replica() && !ctx.is_paused();
    let task = filter::Task {
        keys: &engine.settings().listed,
        refuses_writes,
        has_generators: engine.has_generators(),
    };
    filter::apply(ctx, task);
    if host.config.engine.listed != *engine.patterns_set() {
        host.config.engine.listed = engine.patterns_set().clone();
        settings::show_patterns(engine.patterns_set(), ctx.lock());
    }
}

/// Shows the engine the keys that MSET, RENAME and their like have written. The filter does not know their database,
/// so each key is looked up in every database.
pub fn report_written_keys(host: &mut Host, ctx: Ctx) {
    let has_keys = || filter::with_notes(ctx.lock(), |notes| notes.has_written_keys());
    // A write that waits for a pause to end has passed the filter already, and runs after this turn's work.
    let was_paused = std::mem::replace(&mut host.was_paused, ctx.is_paused());
    if host.was_paused || !has_keys() {
        return;
    }
    if !was_paused {
        let databases = ctx.databases_in_use();
        let limit = WRITTEN_STEP.div_ceil(databases.len().max(1));
        let written = filter::with_notes(ctx.lock(), |notes| notes.take_written(limit));
        let (engine, mut driver) = host.in_context(ctx);
        let in_each_database = |key| databases.iter().map(move |&db| Name::new(db, key));
        let names = written
            .keys
            .iter()
            .map(Vec::as_slice)
            .flat_map(in_each_database);
        engine.look_at_keys(names, &mut driver);
        if written.is_incomplete {
            engine.handle(ServerEvent::KeysMoved, &mut driver);
        }
    }
    if has_keys() {
        wake();
    }
}

/// A later server may have a new way to give out a counter's numbers.
pub fn warn_of_unknown_commands(ctx: Ctx) {
    let list = |category: &str| {
        ctx.ask(
            c"COMMAND",
            [b"LIST", b"FILTERBY", b"ACLCAT", category.as_bytes()],
        )
    };
    let is_known = |name: &[u8]| {
        name.starts_with(b"idgen.")
            || verbs::VERBS.iter().any(|it| it.own_name.is(name))
            || known::is_classified(name)
    };
    let writing = list("write");
    for name in ["string", "bitmap", "hyperloglog", "keyspace"]
        .map(list)
        .concat()
    {
        if writing.contains(&name) && !is_known(&name) {
            ffi::warn(&format!(
                "the command {} may write a string, and idgen does not know it: do not use it on served keys",
                quoted(name)
            ));
        }
    }
}
