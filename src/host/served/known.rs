//! Every command of the servers that can write a string and is not served, by what it can do to a counter.

/// They give out numbers that can repeat, so the log warns of each use on a served key.
pub const UNPROTECTED: [&str; 2] = ["incrbyfloat", "hincrby"];

/// They can raise a string, and give out no number. The next served write covers what they have left.
const RAISING: [&str; 18] = [
    "append",
    "bitfield",
    "bitop",
    "copy",
    "move",
    "mset",
    "msetex",
    "msetnx",
    "pfadd",
    "pfdebug",
    "pfmerge",
    "rename",
    "renamenx",
    "restore",
    "restore-asking",
    "setbit",
    "setrange",
    "swapdb",
];

/// They only lower or remove it, or change when it expires.
const LOWERING: [&str; 17] = [
    "cluster|flushslot",
    "decr",
    "del",
    "delex",
    "delifeq",
    "expire",
    "expireat",
    "flushall",
    "flushdb",
    "getdel",
    "getex",
    "migrate",
    "persist",
    "pexpire",
    "pexpireat",
    "trimslots",
    "unlink",
];

pub fn is_classified(name: &[u8]) -> bool {
    let mut all = UNPROTECTED.iter().chain(&RAISING).chain(&LOWERING);
    all.any(|it| name.eq_ignore_ascii_case(it.as_bytes()))
}
