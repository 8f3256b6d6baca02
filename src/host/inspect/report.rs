//! The state of the engine and of the ledgers at one moment.

use crate::engine::{Access, Report};
use crate::ffi::Lock;
use crate::host::driver::ledger_watch::LedgerStatus;
use crate::host::state::Host;
use crate::ledger::Health;
use crate::ledger::database::Database;

pub struct ServerReport {
    pub report: Report,
    /// The health of the ledger in use: the SQL ledger if there is one, and otherwise the local ledger.
    pub health: Health,
    pub status: LedgerStatus,
    /// The health of the ledger file, which a server with the SQL ledger has too.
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
    // Only if the settings name it. `state.database` stays after the URL has been removed, and a move to the local
    // ledger still uses it.
    host.state
        .database
        .as_ref()
        .filter(|_| host.engine.authority().has_url())
}
