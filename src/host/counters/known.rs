//! Every command of Redis and Valkey that can write a string and is not renamed, sorted by what it can do to a counter.

/// These commands hand out numbers that can repeat, so the log warns when they are used on a listed key.
pub const UNPROTECTED: [&str; 2] = ["incrbyfloat", "hincrby"];

/// Which of a command's words name the keys that it writes. The command's name is word 0.
#[derive(Clone, Copy, PartialEq)]
pub enum Targets {
    Word(i32),
    /// The key gets another key's value, which may be a generator.
    Moved(i32),
    /// Keys and values alternate from this word on, as in MSET.
    Pairs(i32),
}

/// These commands hand out no number. But they can leave a higher number in a key, or take a number's expiry away, so
/// the engine has to look at the key afterwards.
const WRITING: [(&str, Targets); 17] = [
    ("append", Targets::Word(1)),
    ("bitfield", Targets::Word(1)),
    ("bitop", Targets::Word(2)),
    ("copy", Targets::Moved(2)),
    ("getex", Targets::Word(1)),
    ("incrbyfloat", Targets::Word(1)),
    ("move", Targets::Moved(1)),
    ("mset", Targets::Pairs(1)),
    ("msetex", Targets::Pairs(2)),
    ("msetnx", Targets::Pairs(1)),
    ("persist", Targets::Word(1)),
    ("rename", Targets::Moved(2)),
    ("renamenx", Targets::Moved(2)),
    ("restore", Targets::Word(1)),
    ("restore-asking", Targets::Word(1)),
    ("setbit", Targets::Word(1)),
    ("setrange", Targets::Word(1)),
];

/// These commands need no note. A HyperLogLog is not a number, and the server has an event for SWAPDB.
const OTHER_WRITING: [&str; 4] = ["pfadd", "pfdebug", "pfmerge", "swapdb"];

/// These commands need no note either. They only lower a number, remove it, or change when it expires.
const LOWERING: [&str; 15] = [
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
    "migrate",
    "pexpire",
    "pexpireat",
    "trimslots",
    "unlink",
];

/// What the filter has to note of a command that is not renamed.
#[derive(Clone, Copy, PartialEq)]
pub enum Notable {
    Writes(Targets),
    Multi,
    Exec,
    Discard,
    Watch,
    Script,
}

const OF_TRANSACTIONS: [(&str, Notable); 10] = [
    ("multi", Notable::Multi),
    ("exec", Notable::Exec),
    ("discard", Notable::Discard),
    ("watch", Notable::Watch),
    ("eval", Notable::Script),
    ("evalsha", Notable::Script),
    ("eval_ro", Notable::Script),
    ("evalsha_ro", Notable::Script),
    ("fcall", Notable::Script),
    ("fcall_ro", Notable::Script),
];

/// For each first letter, one bit for each length that a notable command's name has. The filter looks up every command
/// of the server, and this table rules out most of them without a comparison of strings.
const LENGTHS_BY_LETTER: [u32; 32] = {
    const fn add(lengths: &mut [u32; 32], name: &str) {
        lengths[name.as_bytes()[0] as usize % 32] |= 1 << name.len();
    }
    let mut lengths = [0; 32];
    let mut index = 0;
    while index < WRITING.len() {
        add(&mut lengths, WRITING[index].0);
        add(
            &mut lengths,
            OF_TRANSACTIONS[index % OF_TRANSACTIONS.len()].0,
        );
        index += 1;
    }
    lengths
};

#[inline(always)]
pub fn notable(name: &[u8]) -> Option<Notable> {
    // Both cases of a letter have the same lowest five bits.
    let lengths = LENGTHS_BY_LETTER[usize::from(*name.first()?) % 32];
    if lengths >> name.len().min(31) & 1 == 0 {
        return None;
    }
    find_notable(name)
}

fn find_notable(name: &[u8]) -> Option<Notable> {
    let writing = WRITING
        .iter()
        .map(|&(name, targets)| (name, Notable::Writes(targets)));
    let mut all = OF_TRANSACTIONS.into_iter().chain(writing);
    all.find(|it| name.eq_ignore_ascii_case(it.0.as_bytes()))
        .map(|it| it.1)
}

pub fn is_classified(name: &[u8]) -> bool {
    let mut others = UNPROTECTED.iter().chain(&OTHER_WRITING).chain(&LOWERING);
    notable(name).is_some() || others.any(|it| name.eq_ignore_ascii_case(it.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notable_command_is_found_in_either_case() {
        let writing = WRITING.map(|it| it.0);
        for name in OF_TRANSACTIONS.map(|it| it.0).iter().chain(&writing) {
            assert!(notable(name.as_bytes()).is_some(), "{name}");
            assert!(notable(name.to_uppercase().as_bytes()).is_some(), "{name}");
        }
        for name in ["get", "mget", "", &"m".repeat(40)] {
            assert!(notable(name.as_bytes()).is_none(), "{name}");
        }
    }
}
