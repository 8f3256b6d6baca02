//! [`Engine`] and its methods, which are the only way into the engine.
//!
//! This folder owns one value of each part, and passes each input on to the parts. There is one file for each kind of
//! input. It may call every other folder, and no other folder calls it.

mod commands;
mod config;
mod events;
mod lifecycle;
mod listed_keys;
mod queries;
mod turn;

use std::time::Duration;

pub use lifecycle::StartRole;

use crate::engine::authority;
use crate::engine::authority::Authority;
use crate::engine::authority::FailoverRequest;
use crate::engine::background::adopted::AdoptedStrings;
use crate::engine::background::inline_waits::InlineWaits;
use crate::engine::background::ledger_work::LedgerWork;
use crate::engine::background::replicas::Replicas;
use crate::engine::background::survey::Survey;
use crate::engine::background::upkeep::Upkeep;
use crate::engine::catalog::hashed_tombstones::HashedTombstones;
use crate::engine::catalog::names::Names;
use crate::engine::catalog::records::LoadSource;
use crate::engine::catalog::recovery::Recovery;
use crate::engine::catalog::snapshot::Snapshot;
use crate::engine::counters::Patterns;
use crate::engine::dataset::Dataset;
use crate::engine::issue::fast_path::HotGenerations;
use crate::engine::model::settings::Settings;
use crate::engine::ports::store::Move;
use crate::stored::persistent_state::PersistentState;

/// How long a load or a shutdown waits for one commit of the file. It can be long, because no client's command runs
/// then.
const LONG_TIMEOUT: Duration = Duration::from_secs(30);

/// What the ledger file held at the start.
pub struct Saved {
    pub names: Names,
    pub hashed_tombstones: HashedTombstones,
    pub persistent: PersistentState,
    /// Whether the file is a copy, or was restored.
    pub is_copy: bool,
}

impl Saved {
    /// The move that a shutdown or a crash has interrupted, with the URL of its old table. A copy of the file may be
    /// from long ago, so its move is not continued.
    pub fn unfinished_move(&self) -> Option<(&str, Move)> {
        let note = self
            .persistent
            .unfinished_move
            .as_ref()
            .filter(|_| !self.is_copy)?;
        Some((&note.url, authority::plan_move(&self.persistent)?))
    }
}

pub enum ServerEvent {
    Demoted,
    /// The request is there if a FAILOVER has caused the promotion.
    Promoted(Option<FailoverRequest>),
    ReplicaOnline,
    LoadBegan(LoadSource),
    LoadEnded,
    LoadFailed,
    /// FLUSHALL or FLUSHDB.
    KeysFlushed,
    /// SWAPDB, or more writes to keys than the host could report one by one.
    KeysMoved,
}

/// The whole engine. The host or the simulation gives it inputs, in this order:
///
/// 1. [`Self::start`].
/// 2. Whatever the server does, as it happens. A client's command tries [`Self::fast_path`], and otherwise makes a
///    [`Self::call`]. When the IDs in a call's answer are sent to the client, they go to [`Self::note_sent`].
/// 3. Before the server's event loop sleeps, [`Self::begin_next_turn`]. [`Self::work`] and [`Self::time_out`] come
///    before that if the engine has asked for a turn, a store has an event, or the time that they returned has come.
///    Then step 2 again.
/// 4. [`Self::stop`].
pub struct Engine {
    settings: Settings,
    authority: Authority,
    patterns: Patterns,
    data: Dataset,
    ledger: LedgerWork,
    inline_waits: InlineWaits,
    adopted_strings: AdoptedStrings,
    upkeep: Upkeep,
    replicas: Replicas,
    recovery: Recovery,
    hot_generations: HotGenerations,
    snapshot: Snapshot,
    survey: Survey,
    blocked_calls: u64,
    timeouts: u64,
}
