//! May this server issue IDs, and from which ledger?
//!
//! A server that may issue IDs has the *authority*. `decision` has the rule for that. Every server, even a replica, has
//! an [`Authority`], which gathers the evidence for the rule and carries out what the rule asks for. It saves the
//! evidence in the ledger file, so that a doubt outlasts a restart.
//!
//! This folder owns the server's role, its doubt and its persistent state. It may call `ports` and `model`.

mod announcing;
mod decision;
mod doubt;
mod evidence;
mod forecast;
mod hand_over;
mod listed_keys;
mod moves;
mod queries;
mod roles;
mod state;
mod updating;

pub use decision::Access;
#[cfg(test)]
pub use doubt::Advice;
pub use doubt::Doubt;
pub use forecast::{Forecast, Prediction};
pub use hand_over::FailoverRequest;
pub use moves::plan_move;

use crate::engine::model::generator::ReserveGeneration;
use crate::engine::ports::driver::{Driver, Now};
use crate::engine::ports::store::{StoreKind, Ticket};
use crate::stored::identity::LedgerId;
use crate::stored::persistent_state::{Evidence, PersistentState, Role};
use hand_over::HandOver;
use state::{AuthorityState, Link, Promotion};

/// What a decision needs to know from the other parts of the engine.
#[derive(Clone, Copy)]
pub struct AuthorityInputs {
    pub is_loading: bool,
    pub has_names: bool,
    pub has_generators: bool,
    /// The ledger file can be deleted while in use. This counts the losses after which the new file has been sent every
    /// record.
    pub losses_fixed: u64,
    /// Whether the table has every record that this server has.
    pub is_table_complete: bool,
}

pub struct Authority {
    state: AuthorityState,
    /// The result of the last decision.
    access: Access,
    /// The store that the settings name as the ledger. During a move this can differ from `state.link`, which leads to
    /// the old table.
    configured: StoreKind,
    /// The persistent state and the `losses_fixed` that were last queued for the file, and the ticket of that write.
    saved: PersistentState,
    saved_losses: u64,
    saved_ticket: Ticket,
    /// The write that notes a new table in the file. No ID may come from that table until this write is synced.
    /// Otherwise the server could crash, start without the URL, and trust a file that does not know those IDs.
    new_table_ticket: Ticket,
    hand_over: HandOver,
    announcements: u64,
    is_stopping: bool,
    reserve_generation: ReserveGeneration,
    /// The start of the first whole second after this server started or changed its role. Timestamp IDs begin there.
    fresh_second_ms: i64,
}

impl Authority {
    /// `is_copy` says that the ledger file is a copy or a restored backup, and not the file that saved `persistent`.
    pub fn start(
        mut persistent: PersistentState,
        is_copy: bool,
        configured: StoreKind,
        driver: &mut dyn Driver,
    ) -> Self {
        let saved = persistent.clone();
        persistent.unfinished_move.take_if(|_| is_copy);
        let mut state = AuthorityState {
            link: match persistent.unfinished_move {
                Some(_) => Link::Connecting,
                None => Link::new(configured),
            },
            persistent,
            site: None,
            last_file_write: driver.file().progress().last_write,
        };
        if is_copy {
            // The original file may have issued IDs since the copy was made, so it counts as a used ledger. But if
            // the file only mirrored a table, the table knows all those IDs.
            let has_table = configured == StoreKind::Table || state.lists_used_table();
            if state.persistent.is_marked_as_ledger || !has_table {
                state
                    .persistent
                    .add_used_ledger(state.file_version(), Evidence::CopiedFile);
            }
            state.persistent.is_marked_as_ledger = false;
            state.persistent.file = LedgerId(driver.random());
            state.persistent.lineage = state.persistent.file;
        }
        // A replica that is restarted without `replicaof` has in effect been promoted. If the server is still a
        // replica, `Engine::start` demotes it again.
        if state.persistent.role == Role::Replica {
            state.set_promoted_role(Promotion::WithoutHandOver);
        }
        Self {
            state,
            access: Access::Pending,
            configured,
            saved,
            saved_losses: 0,
            saved_ticket: 0,
            new_table_ticket: 0,
            hand_over: HandOver::default(),
            announcements: 0,
            is_stopping: false,
            reserve_generation: 1,
            fresh_second_ms: next_second_ms(driver.now()),
        }
    }
}

fn next_second_ms(now: Now) -> i64 {
    (now.wall_ms / 1000 + 1) * 1000
}
