//! From a record to a row of the shared ledger, and back.

use crate::engine::core::Core;
use crate::engine::driver::{Driver, Proposal, Row, Token};
use crate::engine::generator::MergeResult;
use crate::engine::keys::KeyState;
use crate::id::error::{Result, invalid};
use crate::stored::name::Name;
use crate::stored::record::Record;

pub fn proposal(record: &Record, expected: Option<Token>) -> Proposal {
    let state = record.sole().ok();
    let reserved = state.and_then(|it| it.id_below(it.ceiling, 0));
    Proposal {
        expected,
        record: record.encode(),
        must_run_once: false,
        is_change: false,
        unused_from: None,
        definition: state.map_or(String::new(), |it| it.definition.to_string()),
        reserved: String::from_utf8(reserved.unwrap_or_default()).unwrap_or_default(),
    }
}

/// Says whether the row has all that this server knows.
pub fn merge_row(core: &mut Core, name: &Name, row: Row, driver: &mut dyn Driver) -> Result<bool> {
    let record = Record::decode(&row.record).map_err(|error| {
        invalid!("this name's row in the shared ledger is refused, and left as it is: {error}")
    })?;
    let key = core.key_state(name, driver).unwrap_or(KeyState::Foreign);
    let mut draft = core.draft(name);
    let is_whole = record.includes(draft.record());
    let is_news = draft.receive_row(record, row.token, row.unused_from, core.now.wall_ms)
        != MergeResult::Unchanged;
    if is_news && key == KeyState::Generator {
        core.commit(name, draft, key, None, None, driver)?;
        return Ok(is_whole);
    }
    let index = core.update_in_memory(name, draft);
    if is_news {
        core.write_unsent(index, driver);
    }
    Ok(is_whole)
}
