//! IDGEN.DOCTOR and `idgen_health`: whether this server is safe, and how to mend what is not.

use super::Host;
use super::report::Facts;
use crate::engine::{Access, MAX_LEAD_MS, MAX_REMEMBERED};
use crate::ffi::Lock;
use crate::id::error::quoted;
use crate::ledger::Health;

#[derive(Default)]
struct Findings {
    /// Calls are being refused for these.
    problems: Vec<String>,
    warnings: Vec<String>,
}

pub(super) fn verdict(host: &Host, facts: &Facts) -> &'static str {
    Findings::of(host, facts).verdict()
}

pub fn text(host: &mut Host, lock: Lock) -> String {
    let facts = Facts::of(host, lock);
    let findings = Findings::of(host, &facts);
    let verdict = findings.verdict().to_uppercase();
    let mut text = format!(
        "{verdict}: {}. {}.\n",
        after_crash(host, &facts),
        after_failover(host, &facts)
    );
    for finding in findings.problems.iter().chain(&findings.warnings) {
        text += &format!("\n- {finding}.\n");
    }
    if facts.report.is_surveying {
        text +=
            "\nThe names are being looked through again. Ask in a minute for what that finds.\n";
    }
    text
}

fn after_crash(host: &Host, facts: &Facts) -> &'static str {
    if host.config.address.is_none() && host.state.file.fleeting_disk.is_some() {
        "A crash can repeat IDs if it takes the ledger file with it"
    } else if facts.report.failover == "unprotected" {
        "The counters of this replica's primary are not protected yet"
    } else if facts.report.is_finding_keys || !facts.report.patterns_over_limit.is_empty() {
        "A crash of this server could restart a listed key that idgen has not remembered"
    } else {
        "A crash of this server would leave a gap in busy names, and repeat no ID"
    }
}

fn after_failover(host: &Host, facts: &Facts) -> &'static str {
    let has_url = host.config.address.is_some();
    match facts.report.failover {
        "unprotected" => "If promoted, this replica could repeat the numbers that it has missed",
        "mismatch" => "If promoted, this replica would be in doubt, and issue nothing",
        "replica" if has_url => "If promoted, this replica would serve at once",
        _ if facts.report.access.doubt().is_some() => {
            "After a failover the new primary would be in doubt too"
        }
        "covered" => "After a failover a replica with the same ledger-url would serve at once",
        _ if has_url => "A failover would now end in doubt, until the table has every record",
        _ if host.config.engine.failover_skip > 0 => {
            "A failover other than by FAILOVER is a bet, which can repeat IDs"
        }
        "no_replicas" => "There is no replica to fail over to",
        "catching_up" => "Any failover would now end in doubt, until the replicas have caught up",
        _ => "FAILOVER would hand over, and any other promotion would end in doubt",
    }
}

impl Findings {
    fn of(host: &Host, facts: &Facts) -> Self {
        let mut findings = Self::default();
        findings.look_at_ledger(host, facts);
        findings.look_at_failover(host, facts);
        findings.look_at_patterns(host, facts);
        findings.look_at_generators(facts);
        findings
    }

    fn verdict(&self) -> &'static str {
        if !self.problems.is_empty() {
            "problem"
        } else if !self.warnings.is_empty() {
            "warning"
        } else {
            "ok"
        }
    }

    fn look_at_ledger(&mut self, host: &Host, facts: &Facts) {
        let doubt = facts.report.access.doubt();
        self.problems
            .extend(doubt.map(|doubt| format!("No new IDs are reserved: {doubt}")));
        if !doubt.is_some_and(|it| it.is_about_table()) {
            self.problems
                .extend(trouble("The ledger", facts.status, &facts.health));
        }
        if facts.status == "connecting" {
            self.warnings.push(
                "The ledger has not been reached yet: if that lasts, check idgen.ledger-url".into(),
            );
        }
        if let Some(address) = &host.config.address {
            self.warnings.extend(trouble(
                "The local file",
                facts.file_status,
                &facts.file_health,
            ));
            if address.accepts_lost_commits() {
                self.warnings.push(
                    "The URL has accept_lost_commits, so IDs can repeat after a crash of the database: make its commits \
                     durable, and take that out of idgen.ledger-url"
                        .into(),
                );
            }
        } else if let Some(kind) = host.state.file.fleeting_disk {
            self.warnings.push(format!(
                "The ledger file {} lies on {kind}, and is lost with this machine or container: put dir or \
                 idgen.ledger-file on a volume, or set idgen.ledger-url",
                host.state.file.shown_path()
            ));
        }
    }

    fn look_at_failover(&mut self, host: &Host, facts: &Facts) {
        let report = &facts.report;
        let has_url = host.config.address.is_some();
        let replicates = report.access == Access::Replica
            || matches!(report.failover, "uncovered" | "catching_up");
        if report.failover == "unprotected" {
            self.warnings.push(
                "The primary of this replica does not run idgen, or has yet to connect: no message has come from idgen \
                 there. Do not fail over in the usual way. Follow the runbook \"Moving a running Redis onto idgen\" in \
                 docs/moving-in.md"
                    .into(),
            );
        } else if report.failover == "mismatch" {
            self.warnings.push(
                "This replica has another ledger than its primary: give it the primary's idgen.ledger-url and \
                 idgen.ledger-table"
                    .into(),
            );
        } else if replicates && !has_url {
            self.warnings.push(
                "There are replicas and no URL, so one that Sentinel promotes waits for IDGEN.RESUME, except for IDs \
                 with its own idgen.node-id: set idgen.ledger-url on every server"
                    .into(),
            );
        }
        if host.config.engine.failover_skip > 0 {
            self.warnings.push(
                "idgen.failover-skip bets that a replica has missed fewer IDs than it skips: set idgen.ledger-url, and \
                 set it to 0"
                    .into(),
            );
        }
    }

    fn look_at_patterns(&mut self, host: &Host, facts: &Facts) {
        let added = &facts.report.patterns_added;
        let leaving = &host.engine.settings().leaving;
        if facts.report.is_finding_keys {
            self.warnings.push(
                "idgen is still finding the listed keys that exist, and writing their numbers to the ledger. Until it \
                 has finished, a key that nobody increments may not be protected. Wait, and ask again"
                    .into(),
            );
        }
        for pattern in &facts.report.patterns_over_limit {
            self.warnings.push(format!(
                "Some keys under {} are not remembered, so each is protected only from its next increment on. idgen \
                 remembers {MAX_REMEMBERED} keys at most, and uses a tenth of maxmemory at most for them. Raise \
                 maxmemory, or narrow idgen.incr-prefixes or idgen.incr-keys and IDGEN.DROP the keys that never held IDs",
                quoted(pattern)
            ));
        }
        if !added.is_empty() {
            self.warnings.push(format!(
                "{} came with the data, and was not in the settings: add it to redis.conf before the next start, or take \
                 it away with CONFIG SET on the primary",
                added.shown()
            ));
        }
        if !leaving.is_empty() {
            self.warnings.push(format!(
                "{} is being left, and is served until its strings are above every number given: wait, and mend any \
                 problem above",
                leaving.shown()
            ));
        }
        for suspect in &facts.report.suspects {
            self.warnings.push(format!(
                "Under {}, {} keys are gone and counters were lowered {} times, as with a rate limiter. A served counter \
                 never goes back, and stays in memory: IDGEN.DROP those names, and narrow idgen.incr-prefixes or \
                 idgen.incr-keys",
                quoted(&suspect.pattern),
                suspect.gone,
                suspect.lowered
            ));
        }
    }

    fn look_at_generators(&mut self, facts: &Facts) {
        let report = &facts.report;
        if report.generators_in_conflict > 0 {
            self.problems.push(format!(
                "Names with two definitions issue nothing, and there are {}: list them with IDGEN.SCAN 0 STATE conflict, \
                 and mend each with IDGEN.REPAIR",
                report.generators_in_conflict
            ));
        }
        if report.generators_near_end > 0 {
            self.warnings.push(format!(
                "Generators near their end: {}. List them with IDGEN.SCAN 0 STATE near-end, and widen each with IDGEN.ALTER",
                report.generators_near_end
            ));
        }
        if report.max_clock_lead_ms > MAX_LEAD_MS {
            self.warnings.push(format!(
                "A generator is {} seconds ahead of the clock: find it with IDGEN.SCAN 0 STATE ahead, and wait or use \
                 IDGEN.REPAIR",
                report.max_clock_lead_ms / 1000
            ));
        }
    }
}

fn trouble(what: &str, status: &str, health: &Health) -> Option<String> {
    let cause = health
        .error()
        .unwrap_or("it has work, and does not answer".into());
    matches!(status, "failing" | "stalled").then(|| {
        format!(
            "{what} is {status}: {cause}. It goes on by itself once its disk or database is mended"
        )
    })
}
