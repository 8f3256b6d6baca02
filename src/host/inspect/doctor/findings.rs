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
const DROP_WARNING: &str = "A dropped key can give the same IDs again, so do not drop a key whose IDs are in use. See docs/erasing.md";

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
            .extend(doubt.map(|doubt| capitalized(&doubt.to_string())));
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
            self.problems.push(format!(
                "The move to another ledger has a problem too: {trouble}"
            ));
        }
        if facts.health.awaited_primaries > 0 && facts.report.access.has_authority() {
            self.problems.push(format!(
                "The database may have lost writes in a failover or a restore. This server reserves no IDs until {} \
                 other primaries have written back what they know. Wait: that takes 10 seconds at most",
                facts.health.awaited_primaries
            ));
        }
        if facts.status == LedgerStatus::Connecting {
            self.warn(
                WarningKind::Connecting,
                "This server has not reached its ledger yet. That is normal just after a start, a promotion or a \
                 change of idgen.ledger-url. If it lasts, check that URL",
            );
        }
        if let Some(address) = &host.config.address {
            if let Some(text) = trouble(
                "The local ledger file",
                facts.file_status,
                &facts.file_health,
            ) {
                self.warn(WarningKind::LocalFile, text);
            }
            if address.accepts_lost_commits() {
                self.warn(
                    WarningKind::LostCommits,
                    "idgen.ledger-url has the parameter accept_lost_commits, so IDs can repeat after a crash of the \
                     database. Make the database's commits durable, and then remove that parameter. See \
                     docs/sql-ledger.md",
                );
            }
        } else if let Some(kind) = host.state.file.temporary_disk {
            let text = format!(
                "The ledger file {} is on {kind}, so it will be lost with this machine or container. Put the server's \
                 dir or idgen.ledger-file on a persistent volume, or keep the ledger in a database with \
                 idgen.ledger-url",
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
                "The primary of this replica does not run idgen, or this replica has yet to connect to it. No message \
                 has come from idgen on the primary. Do not fail over in the usual way, because numbers could repeat. \
                 Follow docs/moving-in.md",
            ),
            (Failover::Mismatch, _) => self.warn(
                WarningKind::OtherLedger,
                "This replica has another ledger than its primary, or the primary is in doubt or is still filling its \
                 table. Run IDGEN.DOCTOR on the primary. If the primary is healthy, give this replica the same \
                 idgen.ledger-url and idgen.ledger-table",
            ),
            (Failover::NoReplicas | Failover::Covered, _) | (_, Prediction::SkipsAhead) => {}
            _ if !has_url => self.warn(
                WarningKind::NoDatabase,
                "There are replicas and no database, so a replica that Sentinel promotes is in doubt, and waits for \
                 an operator. For automatic failover, set idgen.ledger-url on every server. See \
                 docs/moving-the-ledger.md, and docs/guarantees.md for the ways without a database",
            ),
            _ => {}
        }
        if report.failover == Failover::Replica
            && !has_url
            && report.forecast.planned != Prediction::Issues
        {
            self.warn(
                WarningKind::LacksRecords,
                "The primary has not confirmed that this replica has every generator, so even the command FAILOVER \
                 would leave this replica in doubt. If the primary is in doubt, end that doubt, and this warning goes \
                 away. The warning is also normal just after connecting, and on a replica of a replica. Only if it \
                 lasts under a healthy primary, restart this replica without its RDB, so that it takes a full sync",
            );
        }
        if report.is_node_id_used_elsewhere && !has_url {
            self.warn(
                WarningKind::NodeIdReused,
                "Another ledger file has issued IDs with this server's idgen.node-id. That happens when a disk has \
                 been replaced. So that node ID would not let this server issue IDs after a promotion. Set \
                 idgen.node-id to a number that no server has ever used",
            );
        }
        if host.config.engine.failover_skip > 0 {
            self.warn(
                WarningKind::FailoverSkip,
                "idgen.failover-skip is set, so a promoted replica skips ahead and goes on by itself. IDs repeat if \
                 that replica has missed more IDs than it skips. For a safe failover, set idgen.ledger-url on every \
                 server, and set idgen.failover-skip to 0",
            );
        }
    }

    fn look_at_patterns(&mut self, host: &Host, report: &Report) {
        if report.is_finding_keys {
            self.warn(
                WarningKind::FindingKeys,
                "idgen is still finding the listed keys that exist, and writing their numbers to the ledger. Until it \
                 has finished, a key that has not been incremented may be unprotected. Wait, and run IDGEN.DOCTOR \
                 again",
            );
        }
        for pattern in &report.patterns_over_limit {
            let text = format!(
                "Some keys under {} are not remembered, so each of them is protected only from its next increment on. \
                 idgen remembers at most {MAX_REMEMBERED} keys, in at most a tenth of maxmemory. Raise maxmemory. Or \
                 make idgen.incr-prefixes and idgen.incr-keys match only your ID counters, and remove the other keys \
                 with IDGEN.DROP. {DROP_WARNING}",
                quoted(pattern)
            );
            self.warn(WarningKind::TooManyKeys, text);
        }
        if !report.patterns_added.is_empty() {
            let text = format!(
                "{} came with the data, and was not in this server's idgen.incr-prefixes or idgen.incr-keys. The keys \
                 that match are protected. To keep that, add it to redis.conf before the next start. Otherwise take \
                 it away with CONFIG SET on the primary. See docs/listed-keys.md",
                report.patterns_added.shown()
            );
            self.warn(WarningKind::PatternAdded, text);
        }
        let leaving = &host.engine.settings().leaving;
        if !leaving.is_empty() {
            let text = format!(
                "{} has been taken out of the settings. Its keys stay protected until idgen has raised each of them \
                 above every number that it has given. Fix any problem above, and wait",
                leaving.shown()
            );
            self.warn(WarningKind::PatternLeaving, text);
        }
        for suspect in &report.suspects {
            let text = format!(
                "Under {}, {} keys are gone and counters were lowered {} times. That looks like a rate limiter, which \
                 should not be listed: a protected counter never goes back, and stays in memory. If these keys do not \
                 give out IDs, remove them with IDGEN.DROP, and change idgen.incr-prefixes or idgen.incr-keys so that \
                 they no longer match. {DROP_WARNING}",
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
                "Generators with two definitions: {}. They issue no IDs until you choose a definition. List them with \
                 IDGEN.SCAN 0 STATE conflict, and fix each with IDGEN.REPAIR. See docs/repairs.md",
                report.generators_in_conflict
            ));
        }
        match report.generators_near_end {
            None => self.warn(
                WarningKind::CheckingGenerators,
                "idgen is still checking whether any generator is about to run out of IDs, or is ahead of the clock. \
                 Run IDGEN.DOCTOR again in a moment",
            ),
            Some(0) => {}
            Some(count) => self.warn(
                WarningKind::NearEnd,
                format!(
                    "Generators near their end: {count}. Each has less than a tenth of its IDs, or less than a year, \
                     left. List them with IDGEN.SCAN 0 STATE near-end, and widen each with IDGEN.ALTER"
                ),
            ),
        }
        if report.max_clock_lead_ms > MAX_LEAD_MS {
            let text = format!(
                "A generator is {} seconds ahead of the clock. Its IDs stay unique, but they show a future time. Find \
                 it with IDGEN.SCAN 0 STATE ahead. The safe fix is to wait for the clock. If that takes too long, see \
                 docs/repairs.md",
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
                "The server is near maxmemory, and {} generators and remembered keys take about {} MB. Eviction \
                 cannot free that memory, so the server evicts your other keys, or refuses writes with OOM. Raise \
                 maxmemory. If calls have created generators by mistake, set idgen.auto-create no, remove those \
                 generators with IDGEN.DROP, and restart the server. {DROP_WARNING}",
                report.generators + report.remembered_keys,
                report.name_bytes.div_ceil(1 << 20)
            );
            self.warn(WarningKind::Memory, text);
        }
    }
}

fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().map(|it| it.to_ascii_uppercase());
    first.into_iter().chain(letters).collect()
}

fn trouble(what: &str, status: LedgerStatus, health: &Health) -> Option<String> {
    let cause = health
        .error()
        .unwrap_or("its disk or database has been given work, and has not answered".into());
    let cause = cause.trim_end_matches('.');
    status.is_in_trouble().then(|| {
        let status = status.word();
        format!("{what} is {status}: {cause}. Once that is fixed, idgen goes on by itself")
    })
}
