//! May this server issue, and from which ledger?
//!
//! `decision` has the rule. [`Authority`] gathers the evidence for it, keeps that in the file so that a doubt outlasts a
//! restart, and carries out what the rule asks for.
//!
//! This folder owns the role, the doubt and the state that the file keeps of them. It may call `ports` and `model`.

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
mod settling;
mod state;

pub use decision::Access;
#[cfg(test)]
pub use doubt::Advice;
pub use doubt::Doubt;
pub use forecast::{Forecast, Prediction};
pub use hand_over::FailoverRequest;
pub use moves::plan_move;

use crate::engine::model::generator::ReserveGeneration;
use crate::engine::ports::driver::{Driver, Now};
use crate::engine::ports::store::Ticket;
use crate::stored::identity::LedgerId;
use crate::stored::persistent_state::{Evidence, PersistentState, Role};
use hand_over::HandOver;
use state::{AuthorityState, Link, Promotion};

/// What a decision needs to know of the other parts.
#[derive(Clone, Copy)]
pub struct AuthorityInputs {
    pub is_loading: bool,
    pub has_names: bool,
    pub has_generators: bool,
    /// The file can be deleted while in use. This counts the times that its replacement has been sent every record.
    pub losses_fixed: u64,
    /// Whether the table has every record of this server's.
    pub is_table_complete: bool,
}

pub struct Authority {
    state: AuthorityState,
    access: Access,
    /// Whether the settings have a URL. During a move, the state's link still leads to the old table.
    is_url_set: bool,
    /// The standing and the `losses_fixed` that were last queued for the file, and the ticket of that write.
    saved: PersistentState,
    saved_losses: u64,
    saved_ticket: Ticket,
    /// The write that notes a new table in the file. No ID comes from that table before it is synced.
    new_table_ticket: Ticket,
    hand_over: HandOver,
    announcements: u64,
    is_stopping: bool,
    reserve_generation: ReserveGeneration,
    /// The second after this server started or changed its role.
    fresh_second_ms: i64,
}

impl Authority {
    /// `is_copy` if the file is not the one that has saved `persistent`.
    pub fn start(
        mut persistent: PersistentState,
        is_copy: bool,
        has_url: bool,
        driver: &mut dyn Driver,
    ) -> Self {
        let saved = persistent.clone();
        persistent.unfinished_move.take_if(|_| is_copy);
        let mut state = AuthorityState {
            link: Link::new(has_url || persistent.unfinished_move.is_some()),
            persistent,
            site: None,
            last_file_write: driver.file().progress().last_write,
        };
        if is_copy {
            // A copy that was only ever a table's client has nothing that the table lacks.
            let has_table = has_url || state.has_earlier_table();
            if state.persistent.is_ledger || !has_table {
                state
                    .persistent
                    .add_earlier_ledger(state.file_version(), Evidence::CopiedFile);
            }
            state.persistent.is_ledger = false;
            state.persistent.file = LedgerId(driver.random());
            state.persistent.lineage = state.persistent.file;
        }
        if state.persistent.role == Role::Replica {
            state.promote(Promotion::WithoutHandOver);
        }
        Self {
            state,
            access: Access::Pending,
            is_url_set: has_url,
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
