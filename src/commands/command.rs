//! What each of idgen's commands declares.

use crate::engine::Interest;
use crate::ffi::{Arg, Ctx, Spec};
use crate::host::{Effect, Host};
use crate::id::error::Result;

pub trait ModuleCommand {
    const SPEC: Spec;
    const EFFECT: Effect;
    /// For a command that only reads a generator: what it wants to know.
    const INTEREST: Option<Interest> = None;

    /// Replies, holds the reply, or returns an error. `args` follow the name and fit the arity.
    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()>;
}
