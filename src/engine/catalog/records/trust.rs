//! Removes from an arriving record the parts that could make this server repeat an ID.
//!
//! The rules here depend on the server's settings and authority. `Record::merge_by_origin`, in `stored/receiving.rs`,
//! runs afterwards and judges by the origin alone. It ignores a release in an RDB, an AOF or a dump, and lets a row or
//! the primary replace this server's own release.

use crate::engine::catalog::names::Names;
use crate::engine::context::Context;
use crate::stored::name::Name;
use crate::stored::record::{Origin, Record};
use crate::stored::state::State;

pub fn remove_untrusted(
    name: &Name,
    record: &mut Record,
    origin: Origin,
    names: &Names,
    cx: &Context,
) {
    // A tombstone in a DUMP payload or an RDB may come from a DROP on an unrelated server, while the generator is still
    // in use here. This server can tell the difference only if it has the latest record of every generator.
    if matches!(origin, Origin::Client | Origin::Snapshot) && !cx.authority.knows_every_record() {
        record.tombstones.clear();
    }
    // While it was in doubt, this server may have issued under its own node ID from positions that another server had
    // reserved. If it accepted that server's release of those positions, it would issue the same IDs again. A release
    // that comes from a client is never accepted.
    let may_have_node_ids = cx.settings.has_own_node_id || !cx.authority.has_url();
    let has_release = |state: &&mut State| state.unused_from.is_some();
    for state in record.states.iter_mut().filter(has_release) {
        let may_be_used = may_have_node_ids
            && state.definition.limits().max_node.is_some()
            && !is_own_release(name, state, names);
        if origin == Origin::Client || may_be_used && !origin.is_own_disk() {
            // The release's serial has to stay as it is. A merge then sees two states that disagree under one serial,
            // and cancels any other copy of this release too. `forget_release` would lower the serial, so such a copy
            // would win the merge. `withdraw_release` would raise the serial to that of the ledger's next release, and
            // a merge would cancel that release as well.
            state.unused_from = None;
        }
    }
}

fn is_own_release(name: &Name, state: &State, names: &Names) -> bool {
    let is_same =
        |own: &State| own.high_water == state.high_water && own.unused_from == state.unused_from;
    let index = names.find(name.parts());
    index.is_some_and(|index| names.record(index).states.iter().any(is_same))
}
