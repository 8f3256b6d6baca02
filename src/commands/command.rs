//! What each of idgen's commands declares.

use crate::engine::Interest;
use crate::ffi::{Arg, Ctx, Spec};
use crate::host::{Effect, Host};
use crate::id::error::Result;

pub trait ModuleCommand {
    const SPEC: Spec;
    const EFFECT: Effect;
    /// What a reading command wants to know about its generator. If this server's copy may be out of date for that, the
    /// generator is looked up in the SQL ledger before `run`.
    const INTEREST: Option<Interest> = None;

    /// Replies, blocks the client, or returns an error. `args` are the words after the command's name, and fit its
    /// arity.
    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()>;
}
