//! What the engine asks of its server. A real one and the simulation each implement [`Driver`], whose
//! methods report or do one thing and decide nothing.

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
    /// Asks for a turn of the engine before the server's loop sleeps.
    fn ask_for_turn(&mut self);

    fn file(&mut self) -> &mut dyn File;
    /// `None` if this process has never had a URL.
    fn table(&mut self) -> Option<&mut dyn Table>;

    /// Blocks the present client until [`Self::unblock`]; `false` if the server will not.
    fn block(&mut self, call: CallId) -> bool;
    /// Does nothing for a call that is not held.
    fn unblock(&mut self, call: CallId, reply: Result<Answer>);
    /// Whether the present command's reply can leave before the next turn ends.
    fn may_reply_at_once(&self) -> bool;

    fn key(&mut self, name: &Name) -> KeyValue;
    /// Whether it is missing from a slot of this server's. To ask does not keep the key from eviction.
    fn is_key_gone(&mut self, name: &Name) -> bool;
    /// It leaves the key's idle time alone, so it does not keep the key from eviction.
    fn key_summary(&mut self, name: &Name) -> KeySummary;
    /// Begins a walk over the keys of all databases, in place of any earlier walk.
    fn restart_key_walk(&mut self);
    /// Walks over a few more keys, and gives the `listed` numbers and the moved generators among them.
    fn walk_keys(&mut self, listed: &ListedKeys) -> KeyPage;
    /// The server's `maxmemory`, if it has one.
    fn memory_limit(&self) -> Option<usize>;
    /// Whether the server evicts keys, or has evicted some.
    fn evicts_keys(&self) -> bool;
    /// Tells nobody else of it. Panics if the server refuses.
    fn change_key(&mut self, name: &Name, change: KeyChange);
    /// Raises a listed key as INCRBY would, for the replicas too. It also replaces a generator, and keeps its TTL.
    /// Panics if the server refuses.
    fn raise_string(&mut self, name: &Name, to: i64);
    /// The same downward, which only IDGEN.REWIND may cause.
    fn lower_string(&mut self, name: &Name, to: i64);
    fn notify(&mut self, name: &Name, event: KeyEvent);

    /// While writes are paused, nothing may be replicated.
    fn is_paused(&self) -> bool;
    /// Sends an encoded message to the replicas, about one name or about the server. Panics if the server refuses.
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
    /// A clock that never steps, for timeouts.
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
    /// Those that are online. A tool that only reads the stream is none.
    pub replicas: usize,
    /// Whether some replica has attached, and is not online yet.
    pub has_syncing_replica: bool,
}
