//! [`Host`], the one value that holds the module's state, and the way to borrow it.

use std::path::PathBuf;

use super::driver::ledger_watch::LedgerWatch;
use super::driver::{DriverState, ServerDriver};
use super::server::clock::CommandClock;
use super::server::dialect::Dialect;
use super::server::permissions::Permissions;
use super::settings::Config;
use super::wake::alarm::Alarm;
use crate::engine::Engine;
use crate::ffi::{self, Arg, Ctx, Lock, Locked, Unavailable};
use crate::id::error::Cause;
use crate::stored::name::Name;

pub static HOST: Locked<Host> = Locked::closed();

pub struct Host {
    pub engine: Engine,
    pub(super) state: DriverState,
    pub(super) config: Config,
    pub(super) ledger_watch: LedgerWatch,
    pub(super) alarm: Alarm,
    pub(super) command_clock: CommandClock,
    pub(super) is_cluster: bool,
    pub(super) dialect: Dialect,
    /// Whether writes were paused, as by CLIENT PAUSE or FAILOVER, in the last turn that had work.
    pub(super) was_paused: bool,
    /// The server's `dir` when the module was loaded. Relative paths in the settings start there.
    pub(super) first_directory: Option<PathBuf>,
    pub permissions: Permissions,
    /// How many calls have been refused, for each [`Cause`].
    pub(super) refusals: [u64; Cause::ALL.len()],
    /// A buffer for formatted IDs, which saves an allocation in each call.
    pub(super) scratch: Vec<u8>,
}

impl Host {
    /// The engine, and the driver to pass to its inputs.
    #[inline(always)]
    pub fn in_context<'call>(&mut self, ctx: Ctx<'call>) -> (&mut Engine, ServerDriver<'_, 'call>) {
        (&mut self.engine, self.state.driver(ctx.lock(), Some(ctx)))
    }

    /// The same for a callback that has no context. This driver cannot open keys or replicate.
    pub(super) fn in_callback<'call>(
        &mut self,
        lock: Lock<'call>,
    ) -> (&mut Engine, ServerDriver<'_, 'call>) {
        (&mut self.engine, self.state.driver(lock, None))
    }

    /// The same for an input about the present command's key. It also gives the generator's name.
    pub fn at_key<'host, 'call>(
        &'host mut self,
        ctx: Ctx<'call>,
        key: Arg<'call>,
    ) -> (&'host mut Engine, ServerDriver<'host, 'call>, Name) {
        let (engine, mut driver) = self.in_context(ctx);
        driver.key = Some(key);
        (engine, driver, Name::new(ctx.db(), key.bytes()))
    }

    #[inline]
    pub fn node_id(&self) -> u64 {
        self.engine.settings().node_id
    }

    #[inline]
    pub fn is_listed(&self, key: &[u8]) -> bool {
        self.engine.settings().listed.contains(key)
    }

    /// Whether a command can come from a primary's replication stream. A cluster's primary gets such a stream too,
    /// while it imports slots. This check is cheaper than to ask the server about each command.
    #[inline]
    pub fn may_get_primary_stream(&self) -> bool {
        self.is_cluster || self.engine.authority().is_replica()
    }
}

/// Lends the host to `work`. Returns `None`, and logs why, if `work` panics, the module is closed, or the host is lent
/// out already. The last happens if `work` makes the server call back into the module.
#[inline(always)]
pub fn with_host<R>(lock: Lock, work: impl FnOnce(&mut Host) -> R) -> Option<R> {
    HOST.with(lock, work).map_err(log_unavailable).ok()
}

#[cold]
pub fn log_unavailable(why: Unavailable) {
    ffi::warn(match why {
        Unavailable::Panicked => {
            "idgen has stopped a call because of the panic above. This is a fault in idgen: please report these lines"
        }
        Unavailable::Closed => {
            "the server has called idgen before its start or after its stop, and idgen has not handled that call"
        }
        Unavailable::Reentered => {
            "idgen was called from within one of its own calls, for example by another module, and has not handled \
             the inner call"
        }
    });
}
