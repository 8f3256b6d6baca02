//! The words for DOCTOR's findings in INFO. Users' alert rules match these words, and docs/monitoring.md lists them.

/// The worst finding: `health` in INFO, and the first word of IDGEN.DOCTOR.
#[derive(Clone, Copy)]
pub enum Severity {
    Ok,
    Warning,
    Problem,
}

impl Severity {
    pub fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Problem => "problem",
        }
    }
}

/// Each kind of warning has a word of its own in INFO's `warnings`, so that an operator can silence just that alert.
#[derive(Clone, Copy)]
pub enum WarningKind {
    Connecting,
    LocalFile,
    LostCommits,
    TemporaryDisk,
    NoDatabase,
    OtherLedger,
    UnprotectedPrimary,
    LacksRecords,
    NodeIdReused,
    FailoverSkip,
    FindingKeys,
    TooManyKeys,
    PatternAdded,
    PatternLeaving,
    RateLimiter,
    CheckingGenerators,
    NearEnd,
    AheadOfClock,
    Memory,
}

impl WarningKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Connecting => "connecting",
            Self::LocalFile => "local_file",
            Self::LostCommits => "lost_commits",
            Self::TemporaryDisk => "temporary_disk",
            Self::NoDatabase => "no_database",
            Self::OtherLedger => "other_ledger",
            Self::UnprotectedPrimary => "unprotected_primary",
            Self::LacksRecords => "lacks_records",
            Self::NodeIdReused => "node_id_reused",
            Self::FailoverSkip => "failover_skip",
            Self::FindingKeys => "finding_keys",
            Self::TooManyKeys => "too_many_keys",
            Self::PatternAdded => "pattern_added",
            Self::PatternLeaving => "pattern_leaving",
            Self::RateLimiter => "rate_limiter",
            Self::CheckingGenerators => "checking_generators",
            Self::NearEnd => "near_end",
            Self::AheadOfClock => "ahead_of_clock",
            Self::Memory => "memory",
        }
    }
}
