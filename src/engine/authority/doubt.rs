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

const RAISE_AND_RESUME: &str = "make sure that no other primary issues, raise each generator above the highest ID in \
    use with idgen-cli import or IDGEN.ADVANCE, and then send IDGEN.RESUME";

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

    pub fn cause(self) -> &'static str {
        match self {
            Self::NothingFound => "it found no ledger at its start, and on-lost-ledger is hold",
            Self::Promoted => {
                "it was promoted, and its ledger may lack IDs that its last primary has issued"
            }
            Self::PromotedWithoutTable => {
                "it was promoted, and does not use the table that its IDs have come from"
            }
            Self::FailoverRejected => {
                "it had become a replica, and is a primary again without having heard from another primary. That happens \
                 when a replica rejects a FAILOVER, for example because masterauth is missing"
            }
            Self::OtherData => {
                "its RDB or AOF comes from another ledger, or from a later state of its own"
            }
            Self::UnknownGenerators => {
                "its data from before 2.0 has generators that its ledger has never known"
            }
            Self::CopiedFile => {
                "its ledger file is a copy or was restored, and the original may have issued since"
            }
            Self::LostFile => {
                "it found no ledger at its start, and a stamp file shows that there has been one"
            }
            Self::LostFileInUse => {
                "its ledger file was deleted, and it stopped before the new one was whole"
            }
            Self::BeforeUpgrade => "it was in doubt before its upgrade",
            Self::UrlRemoved => {
                "it last ran with a ledger-url, whose table may know IDs that its file does not"
            }
            Self::TableMissing => "its table is missing",
            Self::TableEmptied => "its table has been emptied, or was made by hand",
            Self::TableRetired => "its table has been retired by a change of ledger",
            Self::TableFilling => "another server is still copying its records into the table",
            Self::TableCopied => {
                "the table at its ledger-url is a copy of its table in another database, and other servers may still \
                 issue from the original"
            }
            Self::MoveUnfinished => {
                "its change of ledger has not finished, and the old table is retired or cannot be reached"
            }
            Self::OtherTable => {
                "the table at its ledger-url is not the one that it has issued from"
            }
        }
    }

    /// With the words that say it for this cause.
    pub fn first_advice(self) -> (Advice, &'static str) {
        use Advice::*;
        match self {
            Self::NothingFound => (
                CheckAndResume,
                "If this deployment has never issued an ID, send IDGEN.RESUME",
            ),
            Self::FailoverRejected => (
                CheckAndResume,
                "Check with ROLE, and in their logs, that no other server has become a primary since. If none has, send \
                 IDGEN.RESUME",
            ),
            Self::CopiedFile => (
                CheckAndResume,
                "If the original was shut down before the copy and will never run again, send IDGEN.RESUME",
            ),
            Self::Promoted => (
                Recover,
                "Start the former primary again on its own disk. Once it is a replica, run idgen-cli recover --from with \
                 its URL",
            ),
            Self::OtherData
            | Self::UnknownGenerators
            | Self::LostFile
            | Self::LostFileInUse
            | Self::BeforeUpgrade => (RaiseAndResume, RAISE_AND_RESUME),
            Self::PromotedWithoutTable => (
                UseTheTable,
                "Give it the ledger-url and ledger-table of its last primary",
            ),
            Self::UrlRemoved => (
                UseTheTable,
                "Put the URL back. To leave the table, empty the URL with CONFIG SET after that",
            ),
            Self::TableMissing | Self::OtherTable => (
                UseTheTable,
                "Check ledger-url and ledger-table, or restore the table, and it goes on by itself",
            ),
            Self::TableEmptied => (
                UseTheTable,
                "Restore the table, and it goes on by itself. If the table is new, send IDGEN.RESUME",
            ),
            Self::TableRetired => (
                UseTheTable,
                "Give it the ledger-url of the primary that has moved",
            ),
            Self::TableCopied => (
                UseTheTable,
                "Put the earlier URL back, and then set the new one with CONFIG SET, which retires the original",
            ),
            Self::MoveUnfinished => (
                Wait,
                "It goes on by itself once the old database answers: see idgen_ledger_error in INFO",
            ),
            Self::TableFilling => (Wait, "It goes on by itself once that server has finished"),
        }
    }

    /// A way that may be easier than to raise each generator.
    fn alternative(self) -> &'static str {
        match self {
            Self::Promoted => {
                ". IDGEN.RESUME SKIP n raises every generator that this server knows by n, so it can take the place of \
                 ADVANCE if no generator is new and none has issued n IDs that this server has missed"
            }
            Self::OtherData | Self::UnknownGenerators | Self::LostFile => {
                ". But first check dir, ledger-file and ledger-url, since the right ledger may only be elsewhere"
            }
            _ => "",
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "this server is in doubt, because {}. ", self.cause())?;
        match self.first_advice() {
            (Advice::RaiseAndResume, words) => write!(f, "To go on, {words}{}", self.alternative()),
            (_, words) => write!(
                f,
                "{words}. Otherwise {RAISE_AND_RESUME}{}",
                self.alternative()
            ),
        }
    }
}
