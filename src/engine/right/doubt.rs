//! Why a server cannot show its ledger, and what its operator can do about it.

use std::fmt;

use crate::id::error::{Cause, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    NothingFound,
    Promoted,
    OtherData,
    UnknownGenerators,
    CopiedFile,
    LostFile,
    BeforeUpgrade,
    UrlRemoved,
    TableMissing,
    TableEmptied,
    TableRetired,
    TableFilling,
    OtherTable,
}

impl Doubt {
    pub fn error(self) -> Error {
        Cause::Doubt.error(self.to_string())
    }

    /// Whether it ends by itself once the right table is at the URL.
    pub fn is_about_table(self) -> bool {
        use Doubt::*;
        matches!(
            self,
            TableMissing | TableEmptied | TableRetired | TableFilling | OtherTable
        )
    }

    fn cause_and_mend(self) -> (&'static str, &'static str) {
        match self {
            Self::NothingFound => (
                "it found no ledger at its start, and on-lost-ledger is hold",
                "If this is its first start, send IDGEN.RESUME",
            ),
            Self::Promoted => (
                "it was promoted, and its ledger may lack IDs that its last primary has issued",
                "Make it a replica of that primary and use FAILOVER. Or stop that primary, and send IDGEN.RESUME \
                 SKIP n with an n above what this server can have missed of any name",
            ),
            Self::OtherData => (
                "its RDB or AOF comes from another ledger, or from a later state of its own",
                "Bring back the ledger that the data comes from",
            ),
            Self::UnknownGenerators => (
                "its data from before 2.0 has generators that its ledger has never known",
                "Check that it has the right ledger-file or ledger-url",
            ),
            Self::CopiedFile => (
                "its ledger file is a copy or was restored, and the original may have issued since",
                "If the original was shut down before the copy and will never run again, send IDGEN.RESUME",
            ),
            Self::LostFile => (
                "its ledger file was deleted, and it stopped before the new one was whole",
                "Make it a replica of a server that is not in doubt",
            ),
            Self::BeforeUpgrade => (
                "it was in doubt before its upgrade",
                "Make it a replica of a server that is not in doubt",
            ),
            Self::UrlRemoved => (
                "it last ran with a ledger-url, whose table may know IDs that its file does not",
                "Put the URL back. To leave the table, empty the URL with CONFIG SET",
            ),
            Self::TableMissing => (
                "its table is missing",
                "Check ledger-url, or restore the table, and it goes on by itself",
            ),
            Self::TableEmptied => (
                "its table has been emptied, or was made by hand",
                "Restore the table, and it goes on by itself. If the table is new, send IDGEN.RESUME",
            ),
            Self::TableRetired => (
                "its table has been retired by a change of ledger",
                "Give it the ledger-url of the primary that has moved",
            ),
            Self::TableFilling => (
                "another server is still copying its records into the table",
                "It goes on by itself once that server has finished",
            ),
            Self::OtherTable => (
                "the table at its ledger-url is not the one that it has issued from",
                "Check ledger-url and ledger-table, or restore the table, and it goes on by itself",
            ),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (cause, mend) = self.cause_and_mend();
        write!(
            f,
            "this server is in doubt, because {cause}. {mend}. Otherwise IDGEN.ADVANCE each generator past the \
             highest ID in use, and then send IDGEN.RESUME"
        )
    }
}
