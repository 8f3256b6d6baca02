//! Writes a number into a protected counter's string, and replicates that write.

use crate::ffi::{self, Arg, Ctx};

/// Puts a number into a protected counter's key, here and on the replicas. The key keeps its expiry. Returns `false` if
/// the server refuses.
pub fn write_number(ctx: Ctx, key: Arg, to: i64) -> bool {
    // On Redis 7.0 a key can expire between two opens within one command. So the old number is read, and the new number
    // is written, through the same open key.
    let open = ctx.open(key);
    let digits = to.to_string();
    let from = if open.exists() {
        open.integer()
    } else {
        Some(0)
    };
    let is_written = match from {
        Some(_) => open.write_string(digits.as_bytes()),
        None => open.set_string(digits.as_bytes()),
    };
    drop(open);
    if from.is_some() {
        ctx.notify_increase(key);
    }
    is_written && replicate_number(ctx, key, from, to)
}

/// Replicates the write as INCRBY, so that a replica sends the same keyspace event as it would without idgen. Falls
/// back to SET if the key held no number, or if `rename-command` has taken INCRBY away.
pub fn replicate_number(ctx: Ctx, key: Arg, from: Option<i64>, to: i64) -> bool {
    let increase = |by: i64| {
        ffi::with_arg(by.to_string().as_bytes(), |by| {
            ctx.replicate(c"INCRBY", &[key, by])
        })
    };
    let set = |&[value, ttl]: &[Arg; 2]| ctx.replicate(c"SET", &[key, value, ttl]);
    from.and_then(|from| to.checked_sub(from))
        .is_some_and(increase)
        || ffi::with_args([to.to_string().as_bytes(), b"KEEPTTL"], set)
}
