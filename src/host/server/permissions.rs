//! Makes the ACL rules `-@write` and `-@dangerous` apply to idgen's commands on Redis 7.0.
//!
//! On 7.0 a module's commands belong to no ACL category, so a user with `+@all -@write` could run all of them. idgen
//! therefore also checks whether such a user may run a similar command of the server's own, such as INCR for
//! IDGEN.NEXT. A user who has been given idgen's commands by name needs nothing more, except for
//! [`Effect::EndangersAll`].

use crate::ffi::{self, AclCheck, Arg, Ctx};

/// What a command can do. On later servers, the command's ACL categories say the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    Writes,
    /// The command can make the IDs of one generator repeat.
    Endangers,
    /// The command concerns all generators, and names no key.
    EndangersAll,
}

#[derive(Default)]
pub struct Permissions {
    /// The last client in this turn that was found to have write permission, or 0. To ask the server costs more than to
    /// issue an ID, so a pipeline asks only once in a turn.
    writer: u64,
}

impl Permissions {
    #[inline(always)]
    pub fn begin_turn(&mut self) {
        self.writer = 0;
    }

    /// Returns whether the client's user may run the command. If not, this has replied with NOPERM.
    #[inline(always)]
    pub fn admit(&mut self, ctx: Ctx, effect: Effect, words: &[Arg]) -> bool {
        effect == Effect::Reads
            || ffi::has_acl_categories()
            || effect == Effect::Writes && self.writer == ctx.client_id()
            || self.ask_server(ctx, effect, words)
    }

    #[inline(never)]
    fn ask_server(&mut self, ctx: Ctx, effect: Effect, words: &[Arg]) -> bool {
        let Some(lacking) = lacking_command(ctx, effect, words) else {
            // The scripts of all users run under one client ID, so the answer for one script says nothing about the
            // next.
            if effect == Effect::Writes && !ctx.is_script() {
                self.writer = ctx.client_id();
            }
            return true;
        };
        ctx.reply_error(&format!(
            "NOPERM this user has no permissions to run the '{}' command. Redis 7.0 has no ACL categories for \
             modules, so idgen also requires the permission to run {lacking}",
            words[0].bytes().to_ascii_lowercase().escape_ascii()
        ));
        false
    }
}

/// The server's own command that the user needs, and may not run.
fn lacking_command(ctx: Ctx, effect: Effect, words: &[Arg]) -> Option<&'static str> {
    let is_denied = |command: &str, first: Arg, arity: usize| {
        ffi::with_args([command.as_bytes(), b"0"], |&[name, zero]| {
            ctx.is_denied(&[name, first, zero, zero][..arity], AclCheck::Probe)
        })
    };
    let nearest: &[(&str, usize)] = match effect {
        Effect::Reads => &[],
        Effect::Writes => &[("INCR", 2)],
        Effect::Endangers => &[("DEL", 2), ("RESTORE", 4)],
        Effect::EndangersAll => return is_denied("SWAPDB", words[0], 3).then_some("SWAPDB"),
    };
    let key = words[1];
    let (lacking, _) = nearest
        .iter()
        .find(|(command, arity)| is_denied(command, key, *arity))?;
    // Nobody gives a user this internal command by name. So a user who may run it has `+@all`.
    let has_every_command = !is_denied("IDGEN.BARRIER", key, 2);
    has_every_command.then_some(lacking)
}
