//! The state of the engine and of the ledgers at one moment.

use crate::engine::{Access, Report};
use crate::ffi::Lock;
use crate::host::driver::ledger_watch::LedgerStatus;
use crate::host::state::Host;
use crate::ledger::Health;
use crate::ledger::database::Database;

/// What INFO and IDGEN.DOCTOR go by.
pub struct ServerReport {
    pub report: Report,
    /// Of the ledger, and of the file, which may be the same.
    pub health: Health,
    pub status: LedgerStatus,
    pub file_health: Health,
    pub file_status: LedgerStatus,
}

impl ServerReport {
    pub fn of(host: &mut Host, lock: Lock) -> Self {
        let (engine, mut driver) = host.in_callback(lock);
        let report = engine.report(&mut driver);
        let settings = &host.config.engine;
        let file_health = host.state.file.health();
        let mut health = database(host).map_or_else(|| file_health.clone(), Database::health);
        health.is_connecting |= report.access == Access::Pending;
        if let Some(doubt) = report.access.doubt().filter(|it| it.is_about_table()) {
            health.failure.get_or_insert(doubt.to_string().into());
        }
        Self {
            status: LedgerStatus::of(&health, report.is_refilling, settings),
            file_status: LedgerStatus::of(&file_health, report.is_refilling_file, settings),
            report,
            health,
            file_health,
        }
    }
}

pub fn database(host: &Host) -> Option<&Database> {
    // During a move to the file, the settings have no URL, and the table is still in use.
    host.state
        .database
        .as_ref()
        .filter(|_| host.engine.authority().has_url())
}
