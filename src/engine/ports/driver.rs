//! What the engine asks of its server. The host and the simulation each implement [`Driver`]. Each method reports or
//! does one thing and decides nothing, so that the simulation tests the same decisions that a real server makes.

use std::time::Duration;

use super::store::{File, Table};
use crate::engine::model::call::{Answer, CallId};
use crate::engine::model::key::{KeyChange, KeyEvent, KeyPage, KeySummary, KeyValue};
use crate::id::error::Result;
use crate::stored::name::Name;
use crate::stored::persistent_state::ListedKeys;

pub trait Driver {
    fn now(&self) -> Now;
    fn random(&mut self) -> u64;
    fn warn(&mut self, message: &str);
    fn notice(&mut self, message: &str);
    /// Asks for a call of `Engine::work` before the server's event loop sleeps.
    fn ask_for_turn(&mut self);

    /// The ledger file. Every server has one, even if it uses the SQL ledger.
    fn file(&mut self) -> &mut dyn File;
    /// The SQL ledger. `None` if this process has never had a `ledger-url`.
    fn table(&mut self) -> Option<&mut dyn Table>;

    /// Blocks the current client until [`Self::unblock`]. Returns `false` if the server cannot block this client.
    fn block(&mut self, call: CallId) -> bool;
    /// Sends the reply to a blocked client. Does nothing if the call's client is not blocked.
    fn unblock(&mut self, call: CallId, reply: Result<Answer>);
    /// Whether the current command's reply can reach its client before `Engine::work` next runs, as with I/O threads.
    fn may_reply_at_once(&self) -> bool;

    fn key(&mut self, name: &Name) -> KeyValue;
    /// Whether the key is missing, although this server owns its slot. Leaves the key's idle time alone.
    fn is_key_gone(&mut self, name: &Name) -> bool;
    /// Leaves the key's idle time alone, so that looking at a key does not keep it from eviction.
    fn key_summary(&mut self, name: &Name) -> KeySummary;
    /// Begins a walk over the keys of all databases, and abandons any earlier walk.
    fn restart_key_walk(&mut self);
    /// Visits a few more keys. Returns the `listed` keys that hold a number, and the keys to which a command such as
    /// RENAME has moved a generator.
    fn walk_keys(&mut self, listed: &ListedKeys) -> KeyPage;
    /// The server's `maxmemory`, if it has one.
    fn memory_limit(&self) -> Option<usize>;
    /// Whether the server evicts keys, or has evicted some.
    fn evicts_keys(&self) -> bool;
    /// Changes only this server's key: nothing is replicated and no notification is sent. Panics if the server refuses.
    fn change_key(&mut self, name: &Name, change: KeyChange);
    /// Raises the number in a listed key as INCRBY would, on the replicas too. If the key holds a generator, the string
    /// replaces that value and keeps the TTL. Panics if the server refuses.
    fn raise_string(&mut self, name: &Name, to: i64);
    /// Like [`Self::raise_string`], but lowers the number. Only IDGEN.REWIND may cause this.
    fn lower_string(&mut self, name: &Name, to: i64);
    fn notify(&mut self, name: &Name, event: KeyEvent);

    /// While writes are paused, nothing may be replicated.
    fn is_paused(&self) -> bool;
    /// Sends an encoded message, which is about the generator `name` or else about the server as a whole. Panics if the
    /// server refuses.
    fn replicate(&mut self, name: Option<&Name>, message: &[u8], audience: Audience);
    fn replication(&self) -> Replication;
    /// How many full syncs the server has begun.
    fn full_syncs(&self) -> u64;
    /// Ends a FAILOVER that is under way, before the replica is told to take over.
    fn abort_failover(&mut self);
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    pub wall_ms: i64,
    /// A monotonic clock, for timeouts.
    pub steady: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Replicas,
    ReplicasAndAof,
}

/// What the server says of its replication.
#[derive(Clone, Debug, Default)]
pub struct Replication {
    pub id: String,
    pub offset: u64,
    /// The number of replicas that are online. A tool that only reads the replication stream does not count.
    pub replicas: usize,
    /// Whether some replica has attached, and is not online yet.
    pub has_syncing_replica: bool,
}
