//! The list of settings. docs/settings.md says what each one means.

use std::ffi::CStr;
use std::time::Duration;

use super::config::Config;
use super::lists::{read_patterns, read_prefixes};
use super::values::{
    SECONDS, read_file, read_node_id, read_on_lost_ledger, read_password_file,
    read_reserve_seconds, read_table, read_url,
};
use crate::ffi;
use crate::id::MAX_ID;

pub type ModuleSetting = ffi::Setting<Config>;

pub const LISTS: [&CStr; 2] = [c"incr-prefixes", c"incr-keys"];

/// Each setting with its default, and the function that puts its value into a [`Config`]. They are read in this order,
/// and `ledger-url` has to be first, because `reserve-seconds auto` depends on it.
#[rustfmt::skip]
pub static SETTINGS: [ModuleSetting; 14] = [
    ModuleSetting::text(c"ledger-url", "", read_url).sensitive(),
    ModuleSetting::text(c"reserve-seconds", "auto", read_reserve_seconds),
    ModuleSetting::text(c"ledger-password-file", "", read_password_file).fixed_at_load(),
    ModuleSetting::text(c"ledger-table", "idgen_ledger", read_table).fixed_at_load(),
    ModuleSetting::text(c"ledger-file", "idgen.ledger", read_file).fixed_at_load(),
    ModuleSetting::text(c"node-id", "0", read_node_id),
    ModuleSetting::text(c"on-lost-ledger", "serve", read_on_lost_ledger),
    ModuleSetting::text(c"incr-prefixes", "", read_prefixes),
    ModuleSetting::text(c"incr-keys", "", read_patterns),
    ModuleSetting::number(c"failover-skip", "0", 0..=MAX_ID, |to, it| to.engine.failover_skip = it),
    ModuleSetting::number(c"timeout-ms", "1000", 1..=3_600_000, |to, it| to.engine.timeout = Duration::from_millis(it)),
    ModuleSetting::number(c"snowflake-reserve-seconds", "6", SECONDS, |to, it| to.engine.horizon.snowflake_ms = it as i64 * 1000),
    ModuleSetting::number(c"idle-seconds", "300", 0..=31_536_000, |to, it| to.engine.idle = (it > 0).then(|| Duration::from_secs(it))),
    ModuleSetting::flag(c"auto-create", "yes", |to, it| to.engine.auto_create = it),
];

/// Takes the name in any letter case, with or without `idgen.` before it.
pub fn find(name: &[u8]) -> Option<&'static ModuleSetting> {
    let lowercase = name.to_ascii_lowercase();
    let short_name = lowercase.strip_prefix(b"idgen.").unwrap_or(&lowercase);
    SETTINGS.iter().find(|it| it.name.to_bytes() == short_name)
}
