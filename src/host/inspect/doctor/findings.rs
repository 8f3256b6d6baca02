//! The findings of IDGEN.DOCTOR. Each says what is wrong, and what to do about it.

use super::kinds::{Severity, WarningKind};
use crate::engine::{Access, Failover, MAX_LEAD_MS, MAX_REMEMBERED, Prediction, Report};
use crate::ffi::Lock;
use crate::host::driver::ledger_watch::LedgerStatus;
use crate::host::inspect::report::ServerReport;
use crate::host::server::memory;
use crate::host::state::Host;
use crate::id::error::quoted;
use crate::ledger::Health;

/// If generators take at least a quarter of `maxmemory`, DOCTOR names them as a cause of a full server.
const LARGE_MEMORY_SHARE: usize = 4;
const DROP_WARNING: &str =
    "The IDs of a dropped name can repeat, so drop none that has given IDs which are in use";

#[derive(Default)]
pub struct Findings {
    /// Calls are being refused for these reasons, or will be once the reserves are used up.
    problems: Vec<String>,
    warnings: Vec<(WarningKind, String)>,
}

impl Findings {
    pub fn of(host: &Host, facts: &ServerReport, lock: Lock) -> Self {
        let mut findings = Self::default();
        findings.look_at_ledger(host, facts);
        findings.look_at_failover(host, &facts.report);
        findings.look_at_patterns(host, &facts.report);
        findings.look_at_generators(&facts.report);
        findings.look_at_memory(&facts.report, lock);
        findings
    }

    pub fn severity(&self) -> Severity {
        if !self.problems.is_empty() {
            Severity::Problem
        } else if !self.warnings.is_empty() {
            Severity::Warning
        } else {
            Severity::Ok
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.problems
            .iter()
            .chain(self.warnings.iter().map(|it| &it.1))
    }

    /// The value of `warnings` in INFO: one word for each kind of warning, separated by spaces.
    pub fn warning_names(&self) -> String {
        let mut names: Vec<_> = self.warnings.iter().map(|it| it.0.word()).collect();
        names.dedup();
        names.join(" ")
    }

    fn warn(&mut self, kind: WarningKind, text: impl Into<String>) {
        self.warnings.push((kind, text.into()));
    }

    fn look_at_ledger(&mut self, host: &Host, facts: &ServerReport) {
        let doubt = facts.report.access.doubt();
        self.problems
            .extend(doubt.map(|doubt| format!("No new IDs are reserved: {doubt}")));
        if !doubt.is_some_and(|it| it.is_about_table()) {
            self.problems
                .extend(trouble("The ledger", facts.status, &facts.health));
        }
        if let Some(trouble) = facts
            .health
            .move_trouble
            .as_ref()
            .filter(|_| doubt.is_some())
        {
            self.problems.push(format!("Also, {trouble}"));
        }
        if facts.health.awaited_primaries > 0 && facts.report.access.has_authority() {
            self.problems.push(format!(
                "No new IDs are reserved until {} other primaries have written back what the database may have lost in a \
                 failover or a restore. That ends by itself within 10 seconds",
                facts.health.awaited_primaries
            ));
        }
        if facts.status == LedgerStatus::Connecting {
            self.warn(
                WarningKind::Connecting,
                "The ledger has not been reached yet: if that lasts, check idgen.ledger-url",
            );
        }
        if let Some(address) = &host.config.address {
            if let Some(text) = trouble("The local file", facts.file_status, &facts.file_health) {
                self.warn(WarningKind::LocalFile, text);
            }
            if address.accepts_lost_commits() {
                self.warn(
                    WarningKind::LostCommits,
                    "The URL has accept_lost_commits, so IDs can repeat after a crash of the database: make its commits \
                     durable, and take that out of idgen.ledger-url",
                );
            }
        } else if let Some(kind) = host.state.file.fleeting_disk {
            let text = format!(
                "The ledger file {} lies on {kind}, and is lost with this machine or container: put dir or \
                 idgen.ledger-file on a volume, or set idgen.ledger-url",
                host.state.file.shown_path()
            );
            self.warn(WarningKind::TemporaryDisk, text);
        }
    }

    fn look_at_failover(&mut self, host: &Host, report: &Report) {
        let has_url = host.config.address.is_some();
        match (report.failover, report.forecast.unplanned) {
            (Failover::Unprotected, _) => self.warn(
                WarningKind::UnprotectedPrimary,
                "The primary of this replica does not run idgen, or has yet to connect: no message has come from idgen \
                 there. Do not fail over in the usual way. Follow the runbook \"Moving a running Redis onto idgen\" in \
                 docs/moving-in.md",
            ),
            (Failover::Mismatch, _) => self.warn(
                WarningKind::OtherLedger,
                "This replica has another ledger than its primary, or that primary is in doubt or still fills its table. \
                 Ask the primary's DOCTOR, and give this replica the primary's idgen.ledger-url and idgen.ledger-table",
            ),
            (Failover::NoReplicas | Failover::Covered, _) | (_, Prediction::SkipsAhead) => {}
            _ if !has_url => self.warn(
                WarningKind::NoDatabase,
                "There are replicas and no URL, so one that Sentinel promotes waits for IDGEN.RESUME, except for IDs \
                 with its own idgen.node-id: set idgen.ledger-url on every server",
            ),
            _ => {}
        }
        if report.failover == Failover::Replica
            && !has_url
            && report.forecast.planned != Prediction::Issues
        {
            self.warn(
                WarningKind::LacksRecords,
                "Not even FAILOVER would hand over to this replica, because its primary has not confirmed that it has every \
                 record. That is normal for a moment after it connects, for a replica of a replica, and while the primary \
                 is in doubt. Otherwise restart this replica without its RDB",
            );
        }
        if report.is_node_id_used_elsewhere && !has_url {
            self.warn(
                WarningKind::NodeIdReused,
                "Another ledger file has issued under this server's idgen.node-id, as when a disk has been replaced. So \
                 that node ID does not let this server issue after a promotion. Give it one that has never been used",
            );
        }
        if host.config.engine.failover_skip > 0 {
            self.warn(
                WarningKind::FailoverSkip,
                "idgen.failover-skip is a bet that a replica has missed fewer IDs than it skips: set idgen.ledger-url, \
                 and set it to 0",
            );
        }
    }

    fn look_at_patterns(&mut self, host: &Host, report: &Report) {
        if report.is_finding_keys {
            self.warn(
                WarningKind::FindingKeys,
                "idgen is still finding the listed keys that exist, and writing their numbers to the ledger. Until it \
                 has finished, a key that nobody increments may not be protected. Wait, and ask again",
            );
        }
        for pattern in &report.patterns_over_limit {
            let text = format!(
                "Some keys under {} are not remembered, so each is protected only from its next increment on. idgen \
                 remembers {MAX_REMEMBERED} keys at most, and uses a tenth of maxmemory at most for them. Raise \
                 maxmemory, or narrow idgen.incr-prefixes or idgen.incr-keys and IDGEN.DROP the other keys. {DROP_WARNING}",
                quoted(pattern)
            );
            self.warn(WarningKind::TooManyKeys, text);
        }
        if !report.patterns_added.is_empty() {
            let text = format!(
                "{} came with the data, and was not in the settings: add it to redis.conf before the next start, or take \
                 it away with CONFIG SET on the primary",
                report.patterns_added.shown()
            );
            self.warn(WarningKind::PatternAdded, text);
        }
        let leaving = &host.engine.settings().leaving;
        if !leaving.is_empty() {
            let text = format!(
                "{} is being left, and is served until its strings are above every number given: wait, and fix any \
                 problem above",
                leaving.shown()
            );
            self.warn(WarningKind::PatternLeaving, text);
        }
        for suspect in &report.suspects {
            let text = format!(
                "Under {}, {} keys are gone and counters were lowered {} times, as with a rate limiter. A protected \
                 counter never goes back, and stays in memory. If these keys give no IDs, IDGEN.DROP them, and narrow \
                 idgen.incr-prefixes or idgen.incr-keys. {DROP_WARNING}",
                quoted(&suspect.pattern),
                suspect.gone,
                suspect.lowered
            );
            self.warn(WarningKind::RateLimiter, text);
        }
    }

    fn look_at_generators(&mut self, report: &Report) {
        if report.generators_in_conflict > 0 {
            self.problems.push(format!(
                "Names with two definitions issue nothing, and there are {}: list them with IDGEN.SCAN 0 STATE conflict, \
                 and fix each with IDGEN.REPAIR",
                report.generators_in_conflict
            ));
        }
        match report.generators_near_end {
            None => self.warn(
                WarningKind::CheckingGenerators,
                "idgen is still checking whether any generator is near its end or ahead of the clock. Ask again in a moment",
            ),
            Some(0) => {}
            Some(count) => self.warn(
                WarningKind::NearEnd,
                format!(
                    "Generators near their end: {count}. List them with IDGEN.SCAN 0 STATE near-end, and widen each with \
                     IDGEN.ALTER"
                ),
            ),
        }
        if report.max_clock_lead_ms > MAX_LEAD_MS {
            let text = format!(
                "A generator is {} seconds ahead of the clock: find it with IDGEN.SCAN 0 STATE ahead, and wait or use \
                 IDGEN.REPAIR",
                report.max_clock_lead_ms / 1000
            );
            self.warn(WarningKind::AheadOfClock, text);
        }
    }

    fn look_at_memory(&mut self, report: &Report, lock: Lock) {
        if !memory::is_nearly_full(lock) {
            return;
        }
        if report.access != Access::Replica && memory::refuses_writes(lock) {
            self.problems.push(
                "The server is over maxmemory and can evict nothing, so calls for IDs get OOM. Raise maxmemory, or free \
                 some memory"
                    .into(),
            );
        }
        if memory::limit(lock).is_some_and(|limit| report.name_bytes >= limit / LARGE_MEMORY_SHARE)
        {
            let text = format!(
                "The server is near maxmemory, and {} generators and remembered keys take about {} MB. Eviction cannot \
                 free that, so the server evicts your other keys, or refuses writes with OOM. Raise maxmemory. If calls \
                 create generators by mistake, set idgen.auto-create no, IDGEN.DROP those, and restart. {DROP_WARNING}",
                report.generators + report.remembered_keys,
                report.name_bytes.div_ceil(1 << 20)
            );
            self.warn(WarningKind::Memory, text);
        }
    }
}

fn trouble(what: &str, status: LedgerStatus, health: &Health) -> Option<String> {
    let cause = health
        .error()
        .unwrap_or("it has work, and does not answer".into());
    status.is_in_trouble().then(|| {
        let status = status.word();
        format!(
            "{what} is {status}: {cause}. It goes on by itself once its disk or database is mended"
        )
    })
}
