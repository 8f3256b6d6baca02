//! A clean stop: the engine releases its unused IDs, and the module's threads end.

use crate::ffi::{self, Ctx, Lock};
use crate::host::counters;
use crate::host::state::{HOST, log_unavailable, with_host};

/// Handles the server's shutdown event. It comes with a context, so the listed keys can be read one last time.
pub fn shut_down(ctx: Ctx) {
    with_host(ctx.lock(), |host| {
        counters::report_written_keys(host, ctx);
        let (engine, mut driver) = host.in_context(ctx);
        engine.remember_last_numbers(&mut driver);
    });
    stop(ctx.lock());
}

pub fn stop(lock: Lock) {
    let Ok(Some(mut host)) = HOST.replace(lock, None).map_err(log_unavailable) else {
        return;
    };
    host.state.file.renew_stamp();
    let (engine, mut driver) = host.in_callback(lock);
    engine.stop(&mut driver);
    let alarm = host.alarm.stop();
    let ledgers = host.state.end_threads();
    if alarm.is_err() || ledgers.is_err() {
        ffi::warn(
            "one of idgen's threads had ended with a panic, which is logged above. This is a fault in idgen: please \
             report it",
        );
    }
}
