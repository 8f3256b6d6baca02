//! Claims that no call waits for.

use super::attempt::{Draft, Purpose};
use crate::engine::authority::Doubt;
use crate::engine::catalog::records::Records;
use crate::engine::context::Context;
use crate::stored::name::Name;

/// A name's background writes are done in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BackgroundWrite {
    /// The reserve is running low.
    Range,
    /// Gives the table what it lacks of the record.
    Copy,
    /// The same for one record that has just changed outside of a claim, as when a number is remembered.
    Update,
    /// Gives the ledger the counts, and what is left of the reserve.
    Release,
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
            // After a promotion, only a call with this server's own node ID can have asked for it.
            Self::Range if matches!(doubt, None | Some(Doubt::Promoted)) => Purpose::Range(
                draft
                    .draft_range(&[], &cx.settings.horizon, cx.clock())
                    .ok()?,
            ),
            Self::Copy | Self::Update
                if cx.authority.uses_table() && !draft.record().is_empty() =>
            {
                Purpose::Copy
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
