//! `INFO idgen`.

use super::Host;
use super::doctor::Findings;
use super::ledger_watch::status;
use crate::engine::{Access, Report};
use crate::ffi::{InfoSection, Lock};
use crate::id::error::Cause;
use crate::id::zone;
use crate::ledger::Health;
use crate::ledger::database::{Address, Database};

/// What INFO and IDGEN.DOCTOR go by.
pub struct ServerReport {
    pub report: Report,
    /// Of the ledger, and of the file, which may be the same.
    pub health: Health,
    pub status: &'static str,
    pub file_health: Health,
    pub file_status: &'static str,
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
            status: status(&health, report.is_refilling, settings),
            file_status: status(&file_health, report.is_refilling_file, settings),
            report,
            health,
            file_health,
        }
    }
}

fn database(host: &Host) -> Option<&Database> {
    // During a move to the file, the settings have no URL, and the table is still in use.
    host.state
        .database
        .as_ref()
        .filter(|_| host.engine.authority().has_url())
}

pub fn report(host: &mut Host, info: InfoSection) {
    let facts = ServerReport::of(host, info.1);
    let ServerReport { report, health, .. } = &facts;
    let address = host.config.address.as_ref();
    let backend = address.map_or("file", Address::backend);
    let table = database(host).map(Database::full_name).unwrap_or_default();
    info.field("generators", report.generators);
    info.field("dropped_names", report.dropped_names);
    info.field("ids_issued", report.ids_issued);
    info.field("reservations", report.reservations);
    info.field("held_replies", report.blocked_calls);
    info.field("held_replies_now", report.waiting_calls);
    info.field("inline_waits", report.inline_waits);
    info.field("timeouts", report.timeouts);
    for (cause, name) in Cause::ALL {
        info.field(&format!("refused_{name}"), host.refusals[cause as usize]);
    }
    info.field("ledger_status", facts.status);
    info.field("ledger_bytes", health.bytes);
    info.field("ledger_commits", health.commits);
    info.field("ledger_queued_writes", health.queued - health.done);
    info.field("ledger_last_sync_unix_ms", health.last_sync_unix_ms);
    info.field("ledger_last_sync_us", health.last_sync_took.as_micros());
    info.field("max_clock_lead_ms", report.max_clock_lead_ms);
    info.field("failover", report.failover.word());
    info.field("in_doubt", u8::from(report.access.doubt().is_some()));
    info.field("ledger_backend", backend);
    // A comma or an equals sign would make clients take the value apart.
    let failure = health.error().unwrap_or_default();
    info.field("ledger_error", failure.replace([',', '='], " "));
    info.field(
        "generators_near_end",
        report.generators_near_end.unwrap_or(0),
    );
    info.field("zone_data", zone::data_version());
    info.field("ledger_file_status", facts.file_status);
    info.field("counters_lowered", report.counters_lowered);
    info.field("ledger_table", table.replace([',', '='], " "));
    info.field("count_lag_ms", report.count_lag_ms);
    let findings = Findings::of(host, &facts, info.1);
    info.field("health", findings.summary());
    info.field("remembered_keys", report.remembered_keys);
    info.field("warnings", findings.warning_names());
    info.field("other_primaries", health.other_primaries);
    let table_id = host.engine.authority().table_found();
    info.field(
        "ledger_id",
        table_id.map_or(String::new(), |id| format!("table-{:016x}", id.0)),
    );
}
