//! What must not be taken from a record that has arrived, because it could make this server repeat an ID.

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
    // A DROP in a dump or an RDB may be an unrelated server's. This one can tell only if it knows how far the
    // generator has come.
    if matches!(origin, Origin::Client | Origin::Snapshot) && !cx.authority.knows_every_record() {
        record.tombstones.clear();
    }
    // In doubt, this server may have issued under its node ID from positions that another server had reserved. If
    // it took that server's release of them, it would issue those IDs again.
    let may_have_node_ids = cx.settings.has_own_node_id || !cx.authority.has_url();
    let has_release = |state: &&mut State| state.unused_from.is_some();
    for state in record.states.iter_mut().filter(has_release) {
        let may_be_used = may_have_node_ids
            && state.definition.limits().max_node.is_some()
            && !is_own_release(name, state, names);
        if origin == Origin::Client || may_be_used && !origin.is_own_disk() {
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
