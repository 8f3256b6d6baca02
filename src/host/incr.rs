//! `incr-prefixes`: the filter that turns INCR, INCRBY and GET on some keys into idgen's commands.

use std::ffi::{CStr, c_int};

use super::{Config, log_unavailable};
use crate::ffi::{Ctx, Filter, FilterSwitch, Lock, Locked};

pub const INCR_COMMAND: &CStr = c"idgen.incr";
pub const INCRBY_COMMAND: &CStr = c"idgen.incrby";
pub const GET_COMMAND: &CStr = c"idgen.get";

/// Apart from the host, because another module may run a command from within one of our calls.
static PREFIXES: Locked<Vec<Vec<u8>>> = Locked::closed();
static SWITCH: FilterSwitch = FilterSwitch::off();

struct Prefixed;

impl Filter for Prefixed {
    const RENAMES: [(&str, c_int, &CStr); 3] = [
        ("get", 2, GET_COMMAND),
        ("incr", 2, INCR_COMMAND),
        ("incrby", 3, INCRBY_COMMAND),
    ];

    #[inline]
    fn applies_to(lock: Lock, key: &[u8]) -> bool {
        let matches = |prefix: &Vec<u8>| key.first() == prefix.first() && key.starts_with(prefix);
        PREFIXES.with(lock, |prefixes| prefixes.iter().any(matches)) == Ok(true)
    }

    fn switch() -> &'static FilterSwitch {
        &SWITCH
    }
}

pub fn apply_prefixes(ctx: Ctx, config: &Config) {
    let prefixes = config.incr_prefixes.clone();
    ctx.set_filter::<Prefixed>(!prefixes.is_empty());
    if let Err(why) = PREFIXES.replace(ctx.lock(), Some(prefixes)) {
        log_unavailable(why);
    }
}
