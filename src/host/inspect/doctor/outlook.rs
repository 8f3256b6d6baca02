//! The first line of IDGEN.DOCTOR: what a crash and a failover would do now. The engine makes the forecast, and this
//! file only puts it into words.

use crate::engine::{Access, Failover, Prediction};
use crate::host::inspect::report::ServerReport;
use crate::host::state::Host;

pub fn after_crash(host: &Host, facts: &ServerReport) -> &'static str {
    let report = &facts.report;
    if report.access.doubt().is_some() {
        "This server is in doubt, and refuses every ID that it cannot be sure of"
    } else if host.config.address.is_none() && host.state.file.temporary_disk.is_some() {
        "A crash can repeat IDs, because the ledger file may be lost with it"
    } else if report.failover == Failover::Unprotected {
        "The counters of this replica's primary are not protected yet"
    } else if report.is_finding_keys || !report.patterns_over_limit.is_empty() {
        "If this server crashed now, a listed key that idgen has not remembered could repeat its numbers"
    } else {
        "If this server crashed now, no ID would repeat"
    }
}

pub fn after_failover(host: &Host, facts: &ServerReport) -> String {
    let report = &facts.report;
    let is_database_away = host.config.address.is_some() && facts.status.is_in_trouble();
    let [planned, unplanned] =
        [report.forecast.planned, report.forecast.unplanned].map(|prediction| match prediction {
            Prediction::Issues if is_database_away => Prediction::WaitsForTable,
            prediction => prediction,
        });
    let who = match report.access {
        Access::Replica => "this replica",
        _ if host.config.address.is_some() => "a replica with the same ledger-url",
        _ => "a replica of this server with the same settings",
    };
    match report.failover {
        Failover::Unprotected => {
            "If promoted, this replica could repeat the numbers that it has missed".into()
        }
        Failover::NoReplicas if host.config.address.is_none() => {
            "There is no replica to fail over to".into()
        }
        _ if planned == unplanned => format!("If promoted, {who} would {}", words(unplanned)),
        _ if report.access == Access::Replica => {
            format!(
                "If promoted by Sentinel, this replica would {}. The command FAILOVER would hand over to it safely",
                words(unplanned)
            )
        }
        _ => format!(
            "If promoted by Sentinel, {who} would {}. A planned switch by the command FAILOVER avoids that, if the \
             replica's own IDGEN.DOCTOR says so",
            words(unplanned)
        ),
    }
}

fn words(prediction: Prediction) -> &'static str {
    match prediction {
        Prediction::Issues => "issue IDs at once",
        Prediction::WaitsForTable => "issue no IDs until it has reached the database",
        Prediction::SkipsAhead => {
            "skip ahead by idgen.failover-skip and go on, which can repeat IDs"
        }
        Prediction::IssuesWithOwnNode => {
            "be in doubt, and issue only IDs that have its node ID in them"
        }
        Prediction::InDoubt(_) => "be in doubt, and issue no IDs",
    }
}
