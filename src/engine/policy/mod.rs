//! When a position counts as confirmed. There is one policy for each kind of ledger.

mod database;
mod file;

use std::time::Duration;

pub use database::DatabasePolicy;
pub use file::FilePolicy;

use super::call::CallId;
use super::core::Core;
use super::driver::Driver;
use super::replicas::Replication;
use crate::stored::name::Name;

/// What a script needs to know to get past a refusal.
pub const SCRIPT_ADVICE: &str = "A script that stops at this error gets past only some new names in each try, so \
    one with many cannot succeed soon: use redis.pcall for each, or use them once outside of it";

pub trait LedgerPolicy: Send {
    /// The core has just taken in how the ledgers and the replicas stand.
    fn observe(&mut self, core: &mut Core);

    /// Answers the name's waiting calls as far as it can, and starts what the rest need.
    fn serve(&mut self, core: &mut Core, name: &Name, driver: &mut dyn Driver);

    /// Whether a call that has to wait can hope for an answer.
    fn is_usable(&self, core: &Core) -> bool;

    /// Stops the server until the ledger has come further with the name; `false` if it has not.
    fn wait(
        &mut self,
        core: &mut Core,
        name: &Name,
        patience: Duration,
        driver: &mut dyn Driver,
    ) -> bool;

    /// Refuses a waiting call with the reason why it is not confirmed, and then `advice`.
    fn give_up(&mut self, core: &mut Core, id: CallId, name: &Name, advice: &str);

    /// Does what is due while the server may replicate, and says when to come again.
    fn turn(&mut self, core: &mut Core, driver: &mut dyn Driver) -> Option<Duration>;

    /// Every waiting call has been refused.
    fn change_role(&mut self, core: &mut Core);

    /// IDGEN.RESUME.
    fn resume(&mut self, _: &mut dyn Driver) {}

    /// The server stops cleanly.
    fn stop(&mut self, _: &mut Core, _: &mut dyn Driver) {}

    /// Whether names are still coming in from the ledger.
    fn is_reading(&self, _: &Core) -> bool {
        false
    }

    /// Whether the ledger that counts still lacks records that this server has.
    fn is_refilling(&self, core: &Core) -> bool;

    /// Whether a primary's failover now could repeat IDs, as a word for INFO.
    fn failover_cover(&self, core: &Core, replication: &Replication) -> &'static str;

    /// Whether all that lies between a cursor and its ceiling is this server's, also after a restart.
    fn owns_reserves(&self) -> bool;
}
