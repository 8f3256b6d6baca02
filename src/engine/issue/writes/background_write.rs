//! Ledger writes that no call waits for.

use super::attempt::{Draft, Purpose};
use crate::engine::authority::Doubt;
use crate::engine::catalog::records::Records;
use crate::engine::context::Context;
use crate::stored::name::Name;

/// A generator's background writes are done in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BackgroundWrite {
    /// Reserves the next range, because the reserve is running low.
    Range,
    /// Gives the SQL ledger what it lacks of the record, as when it is first filled or has lost commits.
    Refill,
    /// Like `Refill`, for a record that has just changed outside a ledger write, as when a number is remembered.
    Update,
    /// Releases the unused IDs, and writes the daily counts.
    Release,
    /// Writes only the daily counts.
    Counts,
}

impl BackgroundWrite {
    /// `None` if there is nothing to do.
    pub(super) fn draft(
        self,
        name: &Name,
        records: &mut Records,
        cx: &Context,
    ) -> Option<Box<Draft>> {
        let mut draft = records.draft(name, cx);
        let doubt = cx.authority.doubt();
        let purpose = match self {
            // In `Doubt::Promoted`, any range may be reserved here, although another server may hold its positions.
            // `Authority::may_use_range` gives the range only to calls with this server's own node ID, and the range is
            // given up when that doubt ends.
            Self::Range if matches!(doubt, None | Some(Doubt::Promoted)) => Purpose::Range(
                draft
                    .draft_range(&[], &cx.settings.horizon, cx.clock())
                    .ok()?,
            ),
            Self::Refill | Self::Update
                if cx.authority.uses_table() && !draft.record().is_empty() =>
            {
                Purpose::Refill
            }
            Self::Release if doubt.is_none() && draft.can_release() => {
                records.find(name, cx)?.give_up_ranges();
                Purpose::Release(draft.draft_release())
            }
            Self::Counts if !draft.uncounted().is_empty() && draft.record().is_live() => {
                Purpose::Counts
            }
            _ => return None,
        };
        Draft::checked(purpose, draft).ok()
    }
}
