//! The engine's driver inside a server: callbacks become inputs, and effects are carried out.
//!
//! All of it runs under the server's global lock. The other threads only set a flag and wake the
//! server's loop, and [`events`] then does what is due before that loop sleeps again.

mod alarm;
pub mod calls;
mod clock;
mod effects;
mod events;
pub mod incr;
pub mod keys;
mod ledger_watch;
mod lifecycle;
mod persistence;
pub mod replication;
pub mod replies;
mod report;
pub mod settings;
mod slowlog;

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::time::{Duration, Instant};

pub use lifecycle::{start, stop};

use crate::engine::effect::CallId;
use crate::engine::grant::Clock;
use crate::engine::{Engine, Now};
use crate::ffi::{self, Blocked, Ctx, Lock, Locked, Unavailable};
use crate::id::error::{Cause, Result};
use crate::ledger::Ledger;
use clock::{CommandClock, wall_ms};
use replies::{HeldAnswer, Style};

pub const MERGE_COMMAND: &CStr = c"idgen.merge";
pub const BARRIER_COMMAND: &CStr = c"idgen.barrier";

static HOST: Locked<Host> = Locked::closed();

pub struct Host {
    pub engine: Engine,
    ledger: Ledger,
    ledger_watch: ledger_watch::LedgerWatch,
    blocked: BTreeMap<CallId, (Blocked<HeldAnswer>, Style)>,
    alarm: alarm::Alarm,
    turn: Turn,
    command_clock: CommandClock,
    started: Instant,
    is_cluster: bool,
    counters: report::Counters,
    /// While an RDB is written: by slot, whether a key has carried the name.
    snapshot: Vec<bool>,
    /// Reused for formatted IDs.
    scratch: Vec<u8>,
}

/// The present turn of the server's loop.
#[derive(Default)]
struct Turn {
    /// Whether the engine has had an input since its last turn.
    has_work: bool,
    /// Whether the turn's work is done. The server still runs some commands before it sleeps.
    is_over: bool,
    /// How long the server has waited for the ledger, which `timeout-ms` bounds.
    waited: Duration,
}

impl Host {
    #[inline]
    pub fn clock(&self) -> Clock {
        self.engine.core.clock(wall_ms())
    }

    /// Whether a command may come from a primary's stream, which a cluster's primary also gets while it
    /// imports slots. Asking the server costs more.
    #[inline]
    pub fn may_get_history(&self) -> bool {
        self.is_cluster || self.engine.core.is_replica()
    }

    fn now(&self) -> Now {
        Now {
            wall_ms: wall_ms(),
            steady: self.started.elapsed(),
        }
    }

    /// Tells the engine how the ledgers and the replicas stand.
    fn observe(&mut self, lock: Lock) -> Now {
        let replication = (self.engine.watches_replicas()).then(|| replication::read(lock));
        let now = self.now();
        self.engine
            .observe(self.ledger.progress(), replication, now);
        now
    }

    fn ask_for_turn(&mut self) {
        self.turn.has_work = true;
        if self.turn.is_over {
            ffi::wake();
        }
    }
}

/// `None` if the module could not do `work`, which the log explains.
#[inline(always)]
fn with_host<R>(lock: Lock, work: impl FnOnce(&mut Host) -> R) -> Option<R> {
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

/// Runs a command, which replies, holds its reply, or returns an error.
#[inline(always)]
pub fn run_command(ctx: Ctx, command: impl FnOnce(&mut Host) -> Result<()>) {
    let ran = with_host(ctx.lock(), |host| {
        if let Err(error) = command(host) {
            replies::refuse(host, ctx, &error);
        }
    });
    if ran.is_none() {
        let error = Cause::Internal
            .error("idgen failed, or was called from within itself: see the server's log");
        if (HOST.with(ctx.lock(), |host| replies::refuse(host, ctx, &error))).is_err() {
            replies::send_error(ctx, &error);
        }
    }
}
