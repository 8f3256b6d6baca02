//! The fields of `INFO idgen`. docs/monitoring.md says what each one means.

use super::doctor::Findings;
use super::report::{ServerReport, database};
use crate::ffi::InfoSection;
use crate::host::state::Host;
use crate::id::error::Cause;
use crate::id::zone;
use crate::ledger::database::{Address, Database};

pub fn write(host: &mut Host, info: InfoSection) {
    let facts = ServerReport::of(host, info.1);
    let ServerReport { report, health, .. } = &facts;
    let address = host.config.address.as_ref();
    let backend = address.map_or("file", Address::backend_name);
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
    info.field("ledger_status", facts.status.word());
    info.field("ledger_bytes", health.bytes);
    info.field("ledger_commits", health.commits);
    info.field("ledger_queued_writes", health.queued - health.done);
    info.field("ledger_last_sync_unix_ms", health.last_sync_unix_ms);
    info.field("ledger_last_sync_us", health.last_sync_took.as_micros());
    info.field("max_clock_lead_ms", report.max_clock_lead_ms);
    info.field("failover", report.failover.word());
    info.field("in_doubt", u8::from(report.access.doubt().is_some()));
    info.field("ledger_backend", backend);
    // Client libraries split an INFO value that has a comma or an equals sign.
    let failure = health.error().unwrap_or_default();
    info.field("ledger_error", failure.replace([',', '='], " "));
    info.field(
        "generators_near_end",
        report.generators_near_end.unwrap_or(0),
    );
    info.field("zone_data", zone::data_version());
    info.field("ledger_file_status", facts.file_status.word());
    info.field("counters_lowered", report.counters_lowered);
    info.field("ledger_table", table.replace([',', '='], " "));
    info.field("count_lag_ms", report.count_lag_ms);
    let findings = Findings::of(host, &facts, info.1);
    info.field("health", findings.severity().word());
    info.field("remembered_keys", report.remembered_keys);
    info.field("warnings", findings.warning_names());
    info.field("other_primaries", health.other_primaries);
    let table_id = host.engine.authority().table_found();
    info.field(
        "ledger_id",
        table_id.map_or(String::new(), |id| format!("table-{:016x}", id.0)),
    );
}
