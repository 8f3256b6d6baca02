//! The verbs, which are the server's commands that the filter renames, and their stand-ins.

use std::ffi::CStr;

use crate::ffi::{Argument, KeyUse, NewName, Spec};

#[derive(Clone, Copy, PartialEq)]
pub enum VerbKind {
    Get,
    Incr,
    IncrBy,
    DecrBy,
    IncrEx,
    Set,
    /// SETNX and GETSET, with the option of SET that means the same.
    SetWith(&'static str),
    /// SETEX and PSETEX, with the option of SET that means the same.
    SetEx(&'static str),
}

impl VerbKind {
    pub fn is_set(self) -> bool {
        matches!(self, Self::Set | Self::SetWith(_) | Self::SetEx(_))
    }
}

pub struct Verb {
    pub kind: VerbKind,
    pub own_name: NewName,
    /// Several verbs share one stand-in, as SETNX and SET do. But each verb has its own copy of the stand-in's name, so
    /// the stand-in can tell from that string's address which verb the client has sent.
    pub stand_in: NewName,
    /// The number of words, with the name. A negative arity is a minimum.
    pub arity: i32,
}

impl Verb {
    const fn new(kind: VerbKind, own_name: &'static CStr, stand_in: Spec, arity: i32) -> Self {
        Self {
            kind,
            own_name: NewName::of(own_name),
            stand_in: NewName::of(stand_in.name),
            arity,
        }
    }

    #[inline(always)]
    pub fn accepts(&self, words: i32) -> bool {
        words == self.arity || (1..=words).contains(&-self.arity)
    }
}

/// If a client calls a stand-in itself, as in `IDGEN.INCR id:a`, the verb is one of the first five.
pub static VERBS: [Verb; 10] = [
    Verb::new(VerbKind::Get, c"GET", GET, 2),
    Verb::new(VerbKind::Incr, c"INCR", INCR, 2),
    Verb::new(VerbKind::IncrBy, c"INCRBY", INCRBY, 3),
    Verb::new(VerbKind::IncrEx, c"INCREX", INCREX, -2),
    Verb::new(VerbKind::Set, c"SET", SET, -3),
    Verb::new(VerbKind::DecrBy, c"DECRBY", INCRBY, 3),
    Verb::new(VerbKind::SetWith("NX"), c"SETNX", SET, 3),
    Verb::new(VerbKind::SetEx("EX"), c"SETEX", SET, 4),
    Verb::new(VerbKind::SetEx("PX"), c"PSETEX", SET, 4),
    Verb::new(VerbKind::SetWith("GET"), c"GETSET", SET, 3),
];

/// In the order of the first five [`VERBS`].
pub const STAND_INS: [Spec; 5] = [GET, INCR, INCRBY, INCREX, SET];

const INCR: Spec = Spec {
    name: c"idgen.incr",
    summary: c"Returns the next number of a plain sequence, as INCR does. If the key is a string with an integer, it continues from there.",
    since: c"1.1.0",
    complexity: c"O(1)",
    arity: 2,
    flags: c"write deny-oom fast",
    acl_categories: c"write string fast",
    key: KeyUse::Write,
    arguments: &[Argument::KEY],
};
const INCRBY: Spec = Spec {
    name: c"idgen.incrby",
    summary: c"Takes several consecutive numbers of a plain sequence and returns the last, as INCRBY does.",
    arity: 3,
    arguments: &[Argument::KEY, Argument::integer(c"increment")],
    ..INCR
};
const INCREX: Spec = Spec {
    name: c"idgen.increx",
    summary: c"Runs INCREX. On a listed key, it first reserves the new number in the ledger.",
    since: c"2.0.0",
    arity: -2,
    arguments: &[Argument::KEY, Argument::string(c"options").optional()],
    ..INCR
};
const GET: Spec = Spec {
    name: c"idgen.get",
    summary:
        c"Returns the present number of a plain sequence or a protected counter. On any other key it is GET.",
    flags: c"readonly fast",
    acl_categories: c"read string fast",
    key: KeyUse::Read,
    ..INCR
};
const SET: Spec = Spec {
    name: c"idgen.set",
    summary: c"Runs SET. If that raises a protected counter, it first reserves the new number in the ledger.",
    since: c"1.2.0",
    arity: -3,
    flags: c"write deny-oom",
    acl_categories: c"write string slow",
    key: KeyUse::Overwrite,
    arguments: &[
        Argument::KEY,
        Argument::string(c"value"),
        Argument::string(c"options").optional(),
    ],
    ..INCR
};
