//! Keeps the secret of SCRAMBLE out of SLOWLOG and MONITOR.

use super::definition::secret_indexes;
use crate::ffi::{Arg, Ctx};

/// `args` begin with the key.
pub fn hide_secret(ctx: Ctx, args: &[Arg]) {
    // The command's name and the key come before the options.
    secret_indexes(&args[1..]).for_each(|index| ctx.redact(index + 2));
}
