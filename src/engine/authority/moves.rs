//! The engine's side of a move, which takes a primary from its table to another ledger:
//!
//! 1. The file notes the move. The old table stays in service while the database's thread prepares the new table.
//! 2. Once the note is synced, that thread retires the old table, and reads all its rows.
//! 3. The file becomes the ledger, and the note is removed. If there is a new URL, the server then fills the table
//!    there from the file.
//!
//! Every step can be repeated safely, so after a failure or a crash the move starts over.

use super::Authority;
use super::state::Link;
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::{Move, MoveProgress, StoreKind, Urgency};
use crate::stored::persistent_state::{PersistentState, UnfinishedMove};

pub fn plan_move(persistent: &PersistentState) -> Option<Move> {
    let note = persistent.unfinished_move.as_ref()?;
    Some(Move {
        table: note.table,
        row_version: note.row_version,
        site: persistent.site,
        file: persistent.file,
        is_filling: persistent.is_marked_as_ledger,
        taken_over: persistent.taken_over.clone(),
    })
}

impl Authority {
    /// CONFIG SET has changed the URL. Returns the move that has to come first, if any: only a primary whose IDs come
    /// from one table has records to move.
    pub fn change_url(
        &mut self,
        old_url: Option<&str>,
        configured: StoreKind,
        driver: &mut dyn Driver,
    ) -> Option<Move> {
        self.configured = configured;
        let table = self.state.table_to_move();
        let note = &mut self.state.persistent.unfinished_move;
        // If a move is under way, its old table is still the one in use.
        if note.is_none() {
            *note = table.zip(old_url).map(|(table, url)| UnfinishedMove {
                table,
                url: url.into(),
                row_version: (driver.random() | 1) as i64,
            });
        }
        if note.is_none() {
            self.state.link = Link::new(configured);
        }
        plan_move(&self.state.persistent)
    }

    pub fn is_moving(&self) -> bool {
        self.state.persistent.unfinished_move.is_some()
    }

    pub fn note_move(&mut self, progress: MoveProgress, driver: &mut dyn Driver) {
        match progress {
            MoveProgress::Retiring => self.state.link = Link::Connecting,
            MoveProgress::Stranded => self.state.link = Link::Stranded,
            MoveProgress::NothingToCopy => self.end_move(driver),
            MoveProgress::Copied => {
                // Making the file the ledger takes over every used ledger. If evidence of another one has come since
                // the last decision, that would hide a reason for doubt.
                if !self.is_move_outdated() {
                    self.state.make_file_the_ledger();
                }
                self.end_move(driver);
            }
        }
    }

    /// Runs before each decision.
    pub(super) fn end_outdated_move(&mut self, driver: &mut dyn Driver) {
        if self.is_move_outdated() {
            self.end_move(driver);
        }
    }

    /// Runs after each decision has been saved. The old table may be retired only once the note of the move is on disk,
    /// so that the server can finish the move after a crash.
    pub(super) fn allow_move_once_noted(&self, driver: &mut dyn Driver) {
        if !self.is_moving() {
            return;
        }
        if driver.file().progress().synced < self.saved_ticket {
            driver.file().submit(Urgency::Awaited);
        } else if let Some(table) = driver.table() {
            table.allow_retiring();
        }
    }

    /// After a demotion or an IDGEN.RESUME, the old table's records are no longer this server's to move.
    fn is_move_outdated(&self) -> bool {
        let note = self.state.persistent.unfinished_move.as_ref();
        note.is_some_and(|note| Some(note.table) != self.state.table_to_move())
    }

    fn end_move(&mut self, driver: &mut dyn Driver) {
        self.state.persistent.unfinished_move = None;
        self.state.link = Link::new(self.configured);
        driver
            .table()
            .expect("a server that moves has a table")
            .end_move();
    }
}
