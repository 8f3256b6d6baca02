//! Which commands and options this server has. They differ between Redis and Valkey, between their versions, and with
//! `rename-command`.

use crate::ffi::Ctx;

pub struct Dialect {
    /// Whether the server has INCR and INCRBY under their own names.
    pub has_incr: bool,
    /// Every string in the reply to `COMMAND DOCS SET`. The names of SET's options are among them.
    pub set: Vec<Vec<u8>>,
    /// The same for INCREX.
    pub increx: Vec<Vec<u8>>,
}

impl Dialect {
    pub fn of_server(ctx: Ctx) -> Self {
        Self {
            has_incr: ctx.has_command(b"INCR", 2) && ctx.has_command(b"INCRBY", 3),
            set: ctx.ask(c"COMMAND", [b"DOCS", b"SET"]),
            increx: ctx.ask(c"COMMAND", [b"DOCS", b"INCREX"]),
        }
    }
}
