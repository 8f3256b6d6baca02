//! `INFO idgen`.

use super::Host;
use super::ledger_watch::status;
use crate::ffi::InfoSection;
use crate::id::error::Cause;
use crate::id::zone;

pub fn report(host: &mut Host, info: InfoSection) {
    let (ledger, file) = (&host.surroundings.ledger, &host.surroundings.ledger.file);
    // Read first, so that the engine has seen whatever loss they have had.
    let (health, file_health, backend) = (ledger.health(), file.health(), ledger.backend());
    let table = ledger.table();
    let (engine, mut driver) = host.in_callback(info.1);
    let (report, config) = (engine.report(&mut driver), &host.surroundings.config);
    info.field("generators", report.generators);
    info.field("dropped_names", report.dropped_names);
    info.field("ids_issued", report.stats.ids_issued);
    info.field("reservations", report.stats.reservations);
    info.field("held_replies", report.stats.held_replies);
    info.field("held_replies_now", report.waiting_calls);
    info.field("inline_waits", report.stats.inline_waits);
    info.field("timeouts", report.stats.timeouts);
    for (cause, name) in Cause::ALL {
        info.field(&format!("refused_{name}"), host.refusals[cause as usize]);
    }
    info.field(
        "ledger_status",
        status(&health, report.is_refilling, config),
    );
    info.field("ledger_bytes", health.bytes);
    info.field("ledger_commits", health.commits);
    info.field("ledger_queued_writes", health.queued - health.done);
    info.field("ledger_last_sync_unix_ms", health.last_sync_unix_ms);
    info.field("ledger_last_sync_us", health.last_sync_took.as_micros());
    info.field("max_clock_lead_ms", report.max_clock_lead_ms);
    info.field("failover", report.failover_cover);
    info.field("in_doubt", u8::from(report.is_in_doubt));
    info.field("ledger_backend", backend);
    // A comma or an equals sign would make clients take the value apart.
    let failure = health.failure.as_deref().unwrap_or_default();
    info.field("ledger_error", failure.replace([',', '='], " "));
    info.field("generators_near_end", report.generators_near_end);
    info.field("zone_data", zone::data_version());
    info.field(
        "ledger_file_status",
        status(&file_health, report.is_refilling_file, config),
    );
    info.field("counters_lowered", report.stats.counters_lowered);
    info.field("ledger_table", table.replace([',', '='], " "));
}
