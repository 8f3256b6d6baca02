//! Walks over the keyspace for the engine, a page at a time. The walk finds listed keys that hold a number, and
//! generators that RENAME or a similar command has moved to another key.

use super::data_type::Generators;
use crate::engine::key::{KeyPage, KeySummary, MAX_KEY_BYTES};
use crate::ffi::{self, Arg, Ctx, KeyCursor, Value};
use crate::stored::name::Name;
use crate::stored::persistent_state::ListedKeys;

/// A page ends after about this many keys. It also ends after this many steps of the cursor, because in a database that
/// has just been emptied most steps find no key.
const PAGE_KEYS: usize = 100;

pub struct KeyWalk {
    /// The databases that are left to walk, with the present one last. `None` before the first page.
    databases: Option<Vec<u32>>,
    cursor: KeyCursor,
}

impl KeyWalk {
    pub fn at_start() -> Self {
        Self {
            databases: None,
            cursor: KeyCursor::at_start(),
        }
    }

    pub fn next_page(&mut self, ctx: Ctx, listed: &ListedKeys) -> KeyPage {
        let databases = self.databases.get_or_insert_with(|| ctx.databases_in_use());
        let mut keys = Vec::new();
        let own_db = ctx.db();
        if let Some(&db) = databases.last()
            && ctx.select(db)
        {
            let (candidates, has_more) = next_candidates(&mut self.cursor, ctx, listed);
            for key in candidates {
                let found = ffi::with_arg(&key, |key| key_summary(ctx, key));
                let is_wanted = match found {
                    KeySummary::MovedGenerator => true,
                    KeySummary::Number { .. } => listed.contains(&key),
                    KeySummary::Other => false,
                };
                if is_wanted {
                    keys.push((Name::new(db, &key), found));
                }
            }
            if !has_more {
                databases.pop();
                self.cursor = KeyCursor::at_start();
            }
        }
        ctx.select(own_db);
        KeyPage {
            keys,
            is_last: databases.is_empty(),
        }
    }
}

/// The next keys that are listed or may hold a generator, and whether the database has more.
fn next_candidates(cursor: &mut KeyCursor, ctx: Ctx, listed: &ListedKeys) -> (Vec<Vec<u8>>, bool) {
    let mut candidates = Vec::new();
    let mut seen = 0;
    for _ in 0..PAGE_KEYS {
        let has_more = cursor.next_keys(ctx, |key, may_be_ours| {
            seen += 1;
            if key.len() <= MAX_KEY_BYTES && (may_be_ours || listed.contains(key)) {
                candidates.push(key.to_vec());
            }
        });
        if !has_more || seen >= PAGE_KEYS {
            return (candidates, has_more);
        }
    }
    (candidates, true)
}

/// Looks at a key of the selected database, and leaves its idle time alone.
pub fn key_summary(ctx: Ctx, key: Arg) -> KeySummary {
    let open = ctx.open_untouched(key);
    match open.value::<Generators>() {
        Value::Ours(value) if value.name() != (ctx.db(), key.bytes()) => KeySummary::MovedGenerator,
        Value::String(Some(number)) => KeySummary::Number {
            number,
            expires: open.expiry().is_some(),
        },
        _ => KeySummary::Other,
    }
}
