//! Why a step of the worker has failed.

use std::error::Error;
use std::time::Duration;
use std::{fmt, iter};

use super::row::StoredRow;
use crate::id::error::quoted;

/// Each failure that the worker treats in a special way has a variant of its own.
///
/// The type must not implement [`Error`], or the conversion from any error would overlap with `From<T> for T`.
pub enum Failure {
    /// The database has not answered in this time. It may still be running the statement, so the worker cancels that.
    Timeout(Duration),
    /// The table has been dropped, emptied, retired or replaced since the worker last looked. The database itself
    /// works, so the worker connects again at once and reports what it finds.
    OtherTable,
    /// A move has met a row of the old table that it cannot read. The worker puts that table back into service.
    DamagedRow(Box<StoredRow>),
    /// A driver's error, or a message of idgen's. The worker only reports it, and connects again.
    Other(Box<dyn Error + Send + Sync>),
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Other(error.into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Timeout(time) => {
                write!(
                    f,
                    "the database has not answered for {} seconds",
                    time.as_secs_f32()
                )
            }
            Self::OtherTable => f.write_str("the table has been emptied, retired or replaced"),
            Self::DamagedRow(row) => {
                let id: String = row.id.iter().map(|byte| format!("{byte:02x}")).collect();
                write!(
                    f,
                    "the row of {} in Redis database {} is damaged, or was written by a later release of idgen. \
                     The row's id is {id} in hex. Stop that generator's clients, delete the row, and raise the \
                     generator above its highest ID with IDGEN.ADVANCE",
                    quoted(&row.name),
                    row.db
                )
            }
            Self::Other(error) => f.write_str(&with_causes(&**error)),
        }
    }
}

/// The text of an error, followed by those of its causes. Neither driver puts a password into an error.
fn with_causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in iter::successors(error.source(), |cause| (*cause).source()) {
        if !text.contains(&cause.to_string()) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
