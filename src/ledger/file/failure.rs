//! Why the ledger file cannot be used, in words for the operator.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::id::error::quoted;

pub enum FileFailure {
    Locked,
    Io(io::Error),
    Damaged(String),
    LaterFormat,
    Moved,
}

impl FileFailure {
    pub fn describe(&self, path: &Path) -> String {
        let problem = match self {
            Self::Locked => {
                "is in use by another server. Give each server its own dir or ledger-file".into()
            }
            Self::Io(error) => format!(
                "cannot be written: {error}. Check the disk's space and health, and that the server's user may write the file and its directory"
            ),
            Self::Damaged(detail) => format!(
                "is damaged ({detail}). Move it away, and leave the .stamp file beside it in place. A running \
                 server then writes a new ledger file by itself. A server that has stopped starts in doubt, and \
                 IDGEN.DOCTOR says what to do. See docs/repairs.md"
            ),
            Self::LaterFormat => {
                "was written by a later release of idgen. Install that release again".into()
            }
            Self::Moved => "was deleted, replaced or truncated while in use. Keep the server running until IDGEN.DOCTOR says \
                 OK".into(),
        };
        format!("the ledger file {} {problem}", shown(path))
    }

    pub fn damaged(detail: impl ToString) -> Self {
        Self::Damaged(detail.to_string())
    }
}

impl<E: Into<redb::Error>> From<E> for FileFailure {
    fn from(error: E) -> Self {
        use ErrorKind::{InvalidData, UnexpectedEof};
        match error.into() {
            redb::Error::Io(error) if !matches!(error.kind(), InvalidData | UnexpectedEof) => {
                Self::Io(error)
            }
            error => Self::damaged(error),
        }
    }
}

pub type FileResult<T> = std::result::Result<T, FileFailure>;

pub fn shown(path: &Path) -> String {
    quoted(path.as_os_str().as_encoded_bytes())
}
