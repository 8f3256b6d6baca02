//! What the server knows for all of its generators. Each takes it in when it is next used, so that a
//! role change costs the same for any number of names.

use crate::engine::driver::Ticket;

#[derive(Clone, Copy, Debug, Default)]
pub struct Term {
    /// With the file ledger: every ticket up to this one is confirmed.
    pub confirmed: Ticket,
    /// Counts the turns of the server's loop.
    pub turn: u32,
    pub(super) number: u32,
    /// The number with which the present role began.
    pub(super) role_number: u32,
}

impl Term {
    /// For a change of what "confirmed" means.
    pub fn forget_confirmations(&mut self) {
        self.number += 1;
    }

    /// For a role change, after which another server may have issued below any ceiling.
    pub fn forget_cursors(&mut self) {
        self.forget_confirmations();
        self.role_number = self.number;
    }
}
