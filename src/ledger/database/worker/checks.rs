//! The worker's regular checks: it looks at the table, and tells the other primaries whether this server has written
//! back.

use std::time::Duration;

use super::Worker;
use crate::engine::ports::store::{Presence, StoreEvent};
use crate::ledger::database::backend::Backend;
use crate::ledger::database::failure::Failure;
use crate::ledger::database::own_rows::PrimariesRow;
use crate::ledger::database::system::{System, check_keeps_commits};
use crate::ledger::database::watch::Changes;

const CHECK_PAUSE: Duration = Duration::from_millis(500);
/// The pause while this primary waits for another primary, or another may be waiting for this one.
const SHORT_CHECK_PAUSE: Duration = Duration::from_millis(50);

impl<S: System> Worker<S> {
    pub(super) fn check_pause(&self) -> Duration {
        let presence = self.mail().requests.presence;
        let is_waiting = self.primaries.awaited() > 0 && presence != Presence::Replica;
        match self.watch.table() {
            Some(table) if is_waiting || self.primaries.has_entry_to_publish(presence, table) => {
                SHORT_CHECK_PAUSE
            }
            _ => CHECK_PAUSE,
        }
    }

    pub(super) async fn check(
        &mut self,
        backend: &mut dyn Backend,
        address: &S::Address,
    ) -> Result<(), Failure> {
        if self.watch.table().is_none() {
            self.primaries.stop_waiting();
            self.watch.look(backend).await?;
            self.end_step([]);
            return Ok(());
        }
        if !backend.probe().await? {
            return Err(Failure::OtherTable);
        }
        check_keeps_commits::<S>(backend, address).await?;
        self.check_has_room(backend, address).await;
        let (changes, primaries) = self.watch.check(backend).await?;
        match changes {
            Changes::Rows(rows) => {
                self.end_step(rows.into_iter().filter_map(|row| row.into_event()))
            }
            Changes::TooMany => self.end_step([StoreEvent::MissedChanges]),
        }
        self.begin_step();
        self.meet_other_primaries(backend, &primaries).await?;
        self.end_step([]);
        Ok(())
    }

    /// Reads the other primaries' entries, and renews this server's entry.
    ///
    /// `row` was read together with the canaries. A lost canary has therefore been counted as a break already, and the
    /// new entry cannot wrongly say that the table has all of this server's records.
    async fn meet_other_primaries(
        &mut self,
        backend: &mut dyn Backend,
        row: &PrimariesRow,
    ) -> Result<(), Failure> {
        let presence = self.mail().requests.presence;
        self.primaries.note_entries(&row.entries, S::now());
        let missing = self.primaries.time_out(S::now());
        if missing > 0 && presence != Presence::Replica {
            (self.signals.warn)(&format!(
                "this server has waited in vain for {missing} other primaries to write their reservations back to \
                 the SQL ledger, and now reserves IDs again. If the database has lost commits, as in a failover \
                 or a restore, the last IDs of those primaries can repeat. In that case, raise every generator \
                 above its highest ID in use with IDGEN.ADVANCE. See docs/moving-the-ledger.md"
            ));
        }
        if let Some(table) = self.watch.table()
            && let Some(entries) =
                self.primaries
                    .renewed(&row.entries, presence, table, S::random(), S::now())
            && self.watch.write_primaries(backend, row, &entries).await?
        {
            self.primaries.note_written(&entries, S::now());
        }
        Ok(())
    }

    /// After a failed write, tests whether the table still takes new rows, and shows the result in the health. Ledger
    /// writes go on either way, because a full disk may still let existing rows change.
    pub(super) async fn check_has_room(&mut self, backend: &mut dyn Backend, address: &S::Address) {
        if self.may_be_full && self.watch.table().is_some() {
            let failure = backend.try_to_add_row().await.err();
            self.may_be_full = failure.is_some();
            let cause = failure.map(|failure| S::describe(address, &failure));
            self.mail().health.no_room =
                cause.map(|it| format!("the SQL ledger's database takes no new rows, so generators cannot be created: {it}. Check \
                     whether the database's disk is full").into());
        }
    }
}
