//! The engine's driver inside a server: callbacks become inputs, and `driver` does what the engine asks.
//!
//! All of it runs under the server's global lock. The other threads only set a flag and wake the
//! server's loop, and [`events`] then does what is due before that loop sleeps again.

mod alarm;
pub mod calls;
mod clock;
pub mod counters;
pub mod doctor;
mod driver;
mod events;
mod hand_over;
mod key_walk;
mod ledger_watch;
mod lifecycle;
mod memory;
pub mod permissions;
mod persistence;
mod replication_info;
pub mod replies;
mod report;
mod settings;

use std::ffi::CStr;
use std::path::PathBuf;

pub use clock::wall_ms;
pub use lifecycle::{start, stop};
pub use settings::Config;

use crate::engine::Engine;
use crate::ffi::{self, Ctx, Lock, Locked, Unavailable};
use crate::id::error::{Cause, Result};
use clock::CommandClock;
use driver::{DriverState, ServerDriver};

pub const SYNC_COMMAND: &CStr = c"idgen.sync";

static HOST: Locked<Host> = Locked::closed();

pub struct Host {
    pub engine: Engine,
    state: DriverState,
    config: Config,
    ledger_watch: ledger_watch::LedgerWatch,
    alarm: alarm::Alarm,
    command_clock: CommandClock,
    is_cluster: bool,
    /// Whether the server has INCR and INCRBY under their own names.
    has_incr: bool,
    dialect: counters::Dialect,
    /// Whether writes were paused in the last turn that had work.
    was_paused: bool,
    /// The server's `dir` when the module was loaded, which relative paths in the settings refer to.
    first_directory: Option<PathBuf>,
    pub permissions: permissions::Permissions,
    refusals: [u64; Cause::ALL.len()],
    /// Reused for formatted IDs.
    scratch: Vec<u8>,
}

impl Host {
    #[inline(always)]
    pub fn in_context<'call>(&mut self, ctx: Ctx<'call>) -> (&mut Engine, ServerDriver<'_, 'call>) {
        (&mut self.engine, self.state.driver(ctx.lock(), Some(ctx)))
    }

    fn in_callback<'call>(&mut self, lock: Lock<'call>) -> (&mut Engine, ServerDriver<'_, 'call>) {
        (&mut self.engine, self.state.driver(lock, None))
    }

    #[inline]
    pub fn node_id(&self) -> u64 {
        self.engine.settings().node_id
    }

    #[inline]
    pub fn is_listed(&self, key: &[u8]) -> bool {
        self.engine.settings().listed.contains(key)
    }

    /// Whether a command may come from a primary's stream, which a cluster's primary also gets while it
    /// imports slots. Asking the server costs more.
    #[inline]
    pub fn may_get_history(&self) -> bool {
        self.is_cluster || self.engine.authority().is_replica()
    }
}

/// `None` if the module could not do `work`, which the log explains.
#[inline(always)]
pub fn with_host<R>(lock: Lock, work: impl FnOnce(&mut Host) -> R) -> Option<R> {
    HOST.with(lock, work).map_err(log_unavailable).ok()
}

#[cold]
fn log_unavailable(why: Unavailable) {
    ffi::warn(match why {
        Unavailable::Panicked => "a call has failed with the panic above",
        Unavailable::Closed => "a call came while the module was closed",
        Unavailable::Reentered => "a call came from within another call of the module",
    });
}

/// Runs a command, which replies, holds its reply, or returns an error. `None` if it has been refused.
#[inline(always)]
pub fn run_command<R>(ctx: Ctx, command: impl FnOnce(&mut Host) -> Result<R>) -> Option<R> {
    let ran = with_host(ctx.lock(), |host| {
        command(host)
            .map_err(|error| replies::refuse(host, ctx, error.cause.code(), &error))
            .ok()
    });
    if ran.is_none() {
        let error = Cause::Internal
            .error("idgen failed, or was called from within itself: see the server's log");
        let code = error.cause.code();
        let refuse = |host: &mut Host| replies::refuse(host, ctx, code, &error);
        if HOST.with(ctx.lock(), refuse).is_err() {
            replies::send_error(ctx, code, &error);
        }
    }
    ran.flatten()
}
