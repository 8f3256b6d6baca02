//! Protects the server's own commands, such as INCR and SET, on listed keys. The server still decides what a command
//! does. idgen makes sure that the ledger covers the number which the command writes.
//!
//! A module cannot replace a command of the server. So a command filter renames `INCR id:a` to `IDGEN.INCR id:a`. A
//! command that can be renamed is a *verb*, and the module's command that runs in its place is its *stand-in*.
//!
//! This folder may call `calls` and the parts of the host below that. Each file imports only files below it:
//!
//! | File | Job |
//! | --- | --- |
//! | `stand_ins` | registers the stand-ins |
//! | `run` | runs one renamed command |
//! | `foresee` | works out which number a command would write |
//! | `filter` | renames the verbs, and takes notes of other commands |
//! | `notes` | what the filter has noted |
//! | `verbs`, `known` | the commands that are renamed, and those that are not |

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

/// About how many written keys one turn looks up.
const WRITTEN_STEP: usize = 250;

/// Updates the filter, and what CONFIG GET shows, to the keys that the engine lists. Call this after each input that
/// can change those keys or the server's role.
pub fn follow_engine(host: &mut Host, ctx: Ctx) {
    let engine = &host.engine;
    // While writes are paused, even a replica has to rename them. A write that waits for the pause to end is not
    // filtered again, and this server may be a primary by the time the write runs.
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

/// Shows the engine the keys that MSET, RENAME and similar commands have written. The filter cannot tell which database
/// a command uses, so each key is looked up in every database.
pub fn report_written_keys(host: &mut Host, ctx: Ctx) {
    let has_keys = || filter::with_notes(ctx.lock(), |notes| notes.has_written_keys());
    // A write that waits for a pause to end has been noted already, but has not run. It runs only after the work of the
    // turn in which the pause ends. So the notes are kept until the turn after that.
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

/// Logs each command that may write a string, and that idgen does not know. A newer server, or another module, may have
/// a new way to hand out a counter's numbers.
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
                "the command {} may write a string, and idgen does not know it. Do not use it on the keys in \
                 idgen.incr-prefixes or idgen.incr-keys, because the numbers that it gives can repeat",
                quoted(name)
            ));
        }
    }
}
