//! Why a server cannot show that its ledger knows every ID, and what its operator can do about it.
//!
//! The causes and the advice follow docs/doubt.md, where an operator looks the cause up word for word.

use std::fmt;

use crate::id::error::{Cause, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    NothingFound,
    Promoted,
    PromotedWithoutTable,
    /// The server became a replica and then a primary again, and no other primary has announced itself in between.
    FailoverRejected,
    OtherData,
    UnknownGenerators,
    CopiedFile,
    /// The ledger file was lost while the server was down.
    LostFile,
    /// The ledger file was lost while the server was running, and the server stopped before it had written a new one.
    LostFileInUse,
    BeforeUpgrade,
    UrlRemoved,
    TableMissing,
    TableEmptied,
    TableRetired,
    TableFilling,
    TableCopied,
    OtherTable,
    MoveUnfinished,
}

/// The first way out that the error offers to an operator. The simulation follows it, and checks that the doubt ends
/// with no repeated ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    /// Check that no other server can have issued IDs since this file was last the ledger, and send IDGEN.RESUME.
    CheckAndResume,
    /// Raise every generator above the highest ID in use, and send IDGEN.RESUME.
    RaiseAndResume,
    /// Bring the former primary back as a replica, and run `idgen-cli recover`.
    Recover,
    /// Bring back the table that the IDs have come from, and name it in the URL.
    UseTheTable,
    Wait,
}

/// The way out of any doubt. Every error offers it last.
const RAISE_AND_RESUME: &str = "make sure that no other primary issues IDs, raise each generator above the highest ID \
    in use with idgen-cli import or IDGEN.ADVANCE, and then send IDGEN.RESUME";

impl Doubt {
    pub fn error(self) -> Error {
        Cause::Doubt.error(self.to_string())
    }

    /// Whether the doubt is about the SQL ledger's table. INFO then shows the ledger as failing.
    pub fn is_about_table(self) -> bool {
        use Doubt::*;
        matches!(
            self,
            UrlRemoved
                | TableMissing
                | TableEmptied
                | TableRetired
                | TableFilling
                | TableCopied
                | OtherTable
                | MoveUnfinished
        )
    }

    pub fn is_after_promotion(self) -> bool {
        matches!(self, Self::Promoted | Self::PromotedWithoutTable)
    }

    /// The words after "because".
    pub fn cause(self) -> &'static str {
        match self {
            Self::Promoted => {
                "it was promoted, and may have missed the last IDs of its former primary"
            }
            Self::PromotedWithoutTable => {
                "it was promoted, and does not use the SQL ledger of its former primary"
            }
            Self::FailoverRejected => {
                "it became a replica and then a primary again, without hearing from another primary"
            }
            Self::NothingFound => {
                "it found no ledger when it started, and on-lost-ledger is set to hold"
            }
            Self::OtherData => {
                "its RDB or AOF comes from another ledger, or is newer than its own ledger"
            }
            Self::UnknownGenerators => {
                "its data from before idgen 2.0 has generators that its ledger does not know"
            }
            Self::CopiedFile => "its ledger file is a copy or a restored backup",
            Self::LostFile => {
                "its ledger file is missing, although a stamp file shows that it had one"
            }
            Self::LostFileInUse => {
                "its ledger file was deleted, and it stopped before it had written a complete new one"
            }
            Self::BeforeUpgrade => "it was already in doubt before its upgrade",
            Self::UrlRemoved => "it last ran with a ledger-url, and has none now",
            Self::TableMissing => "its ledger table is missing",
            Self::TableEmptied => "its ledger table has been emptied, or was created by hand",
            Self::OtherTable => {
                "its ledger-url leads to another ledger table than the one that it has used"
            }
            Self::TableCopied => {
                "its ledger-url leads to a copy of its ledger table in another database"
            }
            Self::TableRetired => "its ledger table has been retired by a move to another ledger",
            Self::TableFilling => {
                "another server is still copying its generators into the ledger table"
            }
            Self::MoveUnfinished => "its move to another ledger has not finished",
        }
    }

    /// The first way out, and the sentences that the error has between the cause and [`RAISE_AND_RESUME`].
    pub fn first_advice(self) -> (Advice, &'static str) {
        use Advice::*;
        match self {
            Self::Promoted => (
                Recover,
                "Start the former primary again, on its own disk and as a replica of this server. Then run idgen-cli \
                 recover --from with the former primary's URL",
            ),
            Self::PromotedWithoutTable => (
                UseTheTable,
                "Give this server the former primary's ledger-url, with CONFIG SET and in redis.conf. If ledger-table \
                 or ledger-password-file differs, correct redis.conf and restart the server. The doubt ends when the \
                 server has reached the table",
            ),
            Self::FailoverRejected => (
                CheckAndResume,
                "That happens when a replica rejects a FAILOVER, for example because masterauth is missing. Check \
                 with ROLE, and in their logs, that none of the other servers has been a primary since. If none has, \
                 send IDGEN.RESUME",
            ),
            Self::NothingFound => (
                CheckAndResume,
                "If this deployment has never issued an ID, send IDGEN.RESUME. Otherwise check the settings dir, \
                 ledger-file, ledger-url and ledger-table, because the ledger may only be elsewhere",
            ),
            Self::OtherData | Self::UnknownGenerators => (
                RaiseAndResume,
                "First check the settings dir, ledger-file and ledger-url, because the right ledger may only be \
                 elsewhere",
            ),
            Self::CopiedFile => (
                CheckAndResume,
                "The original may have issued IDs after the copy was made. If you shut the original down before you \
                 copied it, and will never start it again, send IDGEN.RESUME",
            ),
            Self::LostFile | Self::LostFileInUse => (
                RaiseAndResume,
                "First check the settings dir and ledger-file, because the file may only be elsewhere",
            ),
            Self::BeforeUpgrade => (RaiseAndResume, "An upgrade does not end a doubt"),
            Self::UrlRemoved => (
                UseTheTable,
                "Other servers may have reserved higher IDs in that database since. Put the URL back, with CONFIG SET \
                 idgen.ledger-url and in redis.conf. The doubt then ends by itself",
            ),
            Self::TableMissing => (
                UseTheTable,
                "If ledger-url or ledger-table is wrong, correct it. If you have a backup of the table, restore it. \
                 The doubt then ends by itself",
            ),
            Self::TableEmptied => (
                UseTheTable,
                "If ledger-url or ledger-table is wrong, correct it. If you have a backup of the table, restore it. \
                 The doubt then ends by itself. If you have just created the table for a new deployment, send \
                 IDGEN.RESUME to one primary",
            ),
            Self::OtherTable => (
                UseTheTable,
                "Put the earlier ledger-url and ledger-table back. The doubt then ends by itself",
            ),
            Self::TableCopied => (
                UseTheTable,
                "Other servers may still be reserving IDs in the original. Put the earlier URL back, and then move \
                 the ledger with CONFIG SET idgen.ledger-url, which retires the original. Or, if every idgen server \
                 was stopped before the copy was made, and none will use the original again, send IDGEN.RESUME to one \
                 primary",
            ),
            Self::TableRetired => (
                UseTheTable,
                "Give this server the same ledger-url as the primary that has moved the ledger, with CONFIG SET and \
                 in redis.conf. The doubt then ends by itself",
            ),
            Self::TableFilling => (
                Wait,
                "The doubt ends by itself when that server has finished. If the doubt lasts, read idgen_ledger_error \
                 in that server's INFO idgen",
            ),
            Self::MoveUnfinished => (
                Wait,
                "The doubt ends by itself when the move has finished. If the doubt lasts, read idgen_ledger_error in \
                 INFO idgen",
            ),
        }
    }

    /// The start of the sentence that ends with [`RAISE_AND_RESUME`].
    fn when_to_raise(self) -> &'static str {
        match self {
            Self::Promoted => "If that disk is lost, or a third server has issued IDs since,",
            Self::NothingFound
            | Self::OtherData
            | Self::UnknownGenerators
            | Self::LostFile
            | Self::LostFileInUse => "If it is really lost,",
            Self::FailoverRejected | Self::CopiedFile => "Otherwise",
            Self::BeforeUpgrade => "To end it,",
            Self::TableMissing | Self::TableEmptied => "If the table's rows are gone for good,",
            Self::PromotedWithoutTable
            | Self::UrlRemoved
            | Self::OtherTable
            | Self::TableRetired => "If you cannot do that,",
            Self::TableCopied => "If you can do neither,",
            Self::TableFilling | Self::MoveUnfinished => "If the move can never finish,",
        }
    }

    /// The anchor of this cause's section in docs/doubt.md.
    fn section(self) -> &'static str {
        match self {
            Self::Promoted => "a-replica-was-promoted",
            Self::PromotedWithoutTable => "a-promoted-replica-has-the-wrong-ledger",
            Self::FailoverRejected => "a-failover-was-rejected",
            Self::NothingFound => "no-ledger-was-found",
            Self::OtherData | Self::UnknownGenerators => "the-data-comes-from-another-ledger",
            Self::CopiedFile => "the-ledger-file-is-a-copy",
            Self::LostFile | Self::LostFileInUse => "the-ledger-file-was-lost",
            Self::BeforeUpgrade => "the-doubt-is-older-than-the-upgrade",
            Self::UrlRemoved => "the-url-was-removed",
            Self::TableMissing | Self::TableEmptied => "the-table-is-missing-or-empty",
            Self::OtherTable => "the-url-leads-to-another-table",
            Self::TableCopied => "the-table-is-a-copy",
            Self::TableRetired => "the-table-was-retired",
            Self::TableFilling | Self::MoveUnfinished => "a-move-is-still-under-way",
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "this server is in doubt, because {}. {}. {} {RAISE_AND_RESUME}. See docs/doubt.md#{}",
            self.cause(),
            self.first_advice().1,
            self.when_to_raise(),
            self.section()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Doubt::{self, *};

    const PAGE: &str = include_str!("../../../docs/doubt.md");

    /// Lists the variants, and fails to compile if one is missing.
    macro_rules! every_doubt {
        ($($variant:ident),*) => {{
            let _ = |doubt: Doubt| match doubt { $($variant)|* => {} };
            [$($variant),*]
        }};
    }

    const ALL: [Doubt; 18] = every_doubt![
        Promoted,
        PromotedWithoutTable,
        FailoverRejected,
        NothingFound,
        OtherData,
        UnknownGenerators,
        CopiedFile,
        LostFile,
        LostFileInUse,
        BeforeUpgrade,
        UrlRemoved,
        TableMissing,
        TableEmptied,
        OtherTable,
        TableCopied,
        TableRetired,
        TableFilling,
        MoveUnfinished
    ];

    #[test]
    fn the_manual_lists_every_cause_with_the_section_that_the_error_names() {
        for doubt in ALL {
            let start = format!("| {} | [", doubt.cause());
            let end = format!("](#{}) |", doubt.section());
            let is_its_row = |line: &str| line.starts_with(&start) && line.ends_with(&end);
            assert!(
                PAGE.lines().any(is_its_row),
                "docs/doubt.md has no row {start}...{end}"
            );
        }
    }

    #[test]
    fn every_error_fits_into_a_log_line() {
        // Redis cuts a log message at 1024 bytes, which include the module's name.
        for doubt in ALL {
            assert!(doubt.to_string().len() < 1000, "{doubt}");
        }
    }
}
