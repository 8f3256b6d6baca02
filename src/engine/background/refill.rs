//! Gives a ledger every record again when it may lack some, as after a database failover or the loss of the ledger
//! file.

use std::time::Duration;

use crate::engine::authority::Access;
use crate::engine::catalog::hashed_tombstones::HashedTombstoneReader;
use crate::engine::catalog::names::{NameIndex, Names, Walk};
use crate::engine::catalog::records::Records;
use crate::engine::context::Context;
use crate::engine::issue::writes::{BackgroundWrite, LedgerWrites};
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::{
    BreakNumber, LedgerWrite, Presence, Proposal, ReadingNumber, Urgency,
};
use crate::stored::identity::LedgerId;

/// How many generators one step looks at. This also limits the copies that a client's ledger write has to wait behind.
const TABLE_STEP: usize = 250;
const FILE_STEP: usize = 1000;
/// How long the old primary gets after a FAILOVER to release its unused IDs.
const RELEASE_TIME: Duration = Duration::from_secs(1);

/// Brings this server and the table up to date with each other: reads every row, and then writes what the rows lack.
#[derive(Default)]
pub struct TableRefill {
    stage: RefillStage,
    /// No reading begins before this time.
    waits_until: Option<Duration>,
    reading: ReadingNumber,
    /// For each generator's index, whether the current reading has found a row that lacks nothing.
    has_all_records: Vec<bool>,
    copying: Walk,
    /// A new table also gets the hashed tombstones, after the records.
    hashed_tombstones: HashedTombstoneReader,
    hashed_tombstones_under_way: usize,
    /// The table's last break, and the last break after which this server has given the table all that it lacked.
    last_break: BreakNumber,
    written_back: BreakNumber,
    /// What the database's thread has last been told.
    presence: Presence,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum RefillStage {
    #[default]
    Due,
    Reading,
    Read,
}

impl TableRefill {
    pub fn restart(&mut self) {
        self.stage = RefillStage::Due;
    }

    pub fn note_break(&mut self, number: BreakNumber) {
        self.last_break = number;
        self.restart();
    }

    /// Tells the other primaries whether this server has written its records back. After a break, they reserve no IDs
    /// until it has.
    pub fn update_presence(&mut self, writes: &LedgerWrites, cx: &mut Context) {
        let presence = match cx.authority.access() {
            Access::Table(table) => {
                if self.is_done(writes) {
                    self.written_back = self.last_break;
                }
                let written_back = self.written_back;
                Presence::Primary {
                    table,
                    written_back,
                }
            }
            Access::Replica => Presence::Replica,
            _ => Presence::Silent,
        };
        if presence != self.presence
            && let Some(table) = cx.driver.table()
        {
            table.set_presence(presence);
            self.presence = presence;
        }
    }

    /// Delays the reading after a FAILOVER. A reading raises each counter's string to the number in its row, and a
    /// string never goes back. So a reading that came before the old primary had released its unused IDs would leave a
    /// gap in every counter.
    pub fn wait_for_old_primary(&mut self, now: Duration) {
        self.waits_until = Some(now + RELEASE_TIME);
    }

    pub fn next_step(&self) -> Option<Duration> {
        self.waits_until
    }

    pub fn has_read(&self) -> bool {
        self.stage == RefillStage::Read
    }

    pub fn is_done(&self, writes: &LedgerWrites) -> bool {
        self.has_copied_records(writes)
            && !self.hashed_tombstones.is_running()
            && self.hashed_tombstones_under_way == 0
    }

    fn has_copied_records(&self, writes: &LedgerWrites) -> bool {
        self.has_read() && !self.copying.is_running() && writes.copies_left() == 0
    }

    pub fn note_complete(&mut self, reading: ReadingNumber, index: NameIndex) {
        if reading == self.reading && self.stage == RefillStage::Reading {
            self.has_all_records
                .resize(self.has_all_records.len().max(index.number() + 1), false);
            self.has_all_records[index.number()] = true;
        }
    }

    pub fn note_end(&mut self, reading: ReadingNumber) {
        if reading == self.reading && self.stage == RefillStage::Reading {
            self.stage = RefillStage::Read;
            self.copying.start();
        }
    }

    pub fn note_hashed_tombstone_copied(&mut self) {
        self.hashed_tombstones_under_way -= 1;
    }

    /// Returns whether there is more to do at once.
    pub fn step(&mut self, names: &Names, writes: &mut LedgerWrites, cx: &mut Context) -> bool {
        self.waits_until.take_if(|time| *time <= cx.now.steady);
        // Ledger writes that are under way in the file have to finish first, because the table needs their records too.
        if writes.has_any_in_file() || !cx.authority.may_replicate() || self.waits_until.is_some() {
            return false;
        }
        let access = cx.authority.access();
        if self.stage == RefillStage::Due && matches!(access, Access::Table(_) | Access::Checking) {
            self.begin(cx);
        }
        let Access::Table(table) = access else {
            return false;
        };
        self.copy_some(names, writes) || self.copy_hashed_tombstones(table, writes, cx.driver)
    }

    fn begin(&mut self, cx: &mut Context) {
        if cx.authority.is_filling_table() {
            self.hashed_tombstones.start();
        }
        self.stage = RefillStage::Reading;
        self.reading += 1;
        self.has_all_records = Vec::new();
        let table = cx.driver.table().expect("a server with a URL has a table");
        table.read_all(self.reading);
    }

    /// Gives the table the hashed tombstones that it has no row for. Returns whether there is more to do at once.
    fn copy_hashed_tombstones(
        &mut self,
        table: LedgerId,
        writes: &LedgerWrites,
        driver: &mut dyn Driver,
    ) -> bool {
        if !self.has_copied_records(writes) || self.hashed_tombstones_under_way > 0 {
            return false;
        }
        for (name, record) in self.hashed_tombstones.next_page(driver).unwrap_or_default() {
            let proposal = Proposal {
                expected: None,
                record,
                is_change: false,
                needs_every_commit: false,
            };
            let store = driver.table().expect("a server with a URL has a table");
            store.queue_write(LedgerWrite {
                number: 0,
                name,
                table: Some(table),
                proposal: Some(proposal),
            });
            store.submit(Urgency::Background);
            self.hashed_tombstones_under_way += 1;
        }
        self.hashed_tombstones_under_way == 0 && self.hashed_tombstones.is_running()
    }

    /// Returns whether there is more to do at once.
    fn copy_some(&mut self, names: &Names, writes: &mut LedgerWrites) -> bool {
        if !self.has_read() || writes.copies_left() >= TABLE_STEP {
            return false;
        }
        for index in self.copying.step(names.len(), TABLE_STEP) {
            if self.has_all_records.get(index.number()) != Some(&true) {
                writes.add_background_write(&names.name(index).into(), BackgroundWrite::Refill);
            }
        }
        self.copying.is_running()
    }
}

/// Writes every record to a file that has replaced a lost one.
#[derive(Default)]
pub struct FileRefill {
    losses_seen: u64,
    losses_fixed: u64,
    walk: Walk,
}

impl FileRefill {
    pub fn losses_fixed(&self) -> u64 {
        self.losses_fixed
    }

    /// Needs no timer: the file's thread wakes the event loop after each sync, so this goes as fast as the disk allows.
    pub fn step(&mut self, records: &mut Records, driver: &mut dyn Driver) {
        let progress = driver.file().progress();
        if std::mem::replace(&mut self.losses_seen, progress.losses) != progress.losses {
            self.walk.start();
        }
        if self.walk.is_running() && progress.queued - progress.synced < FILE_STEP as u64 {
            for index in self.walk.step(records.names().len(), FILE_STEP) {
                records.save(index, driver);
            }
        }
        if !self.walk.is_running() {
            self.losses_fixed = self.losses_seen;
        }
    }
}
