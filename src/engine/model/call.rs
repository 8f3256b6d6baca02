//! A command that may need the ledger, and its answer.

use std::sync::Arc;

use super::generator::Issued;
use super::key::KeyEvent;
use super::name_index::NameIndex;
use super::operation::Operation;
use crate::id::definition::Definition;
use crate::stored::incarnation::Incarnation;
use crate::stored::name::Name;

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub operation: Operation,
    pub wait_mode: WaitMode,
}

/// Who waits, if a command needs the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitMode {
    /// Only the client waits.
    BlockClient,
    /// The whole server waits, because Redis cannot block the client, as in MULTI and scripts.
    Inline,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(pub(in crate::engine) u64);

#[derive(Clone, Debug)]
pub enum Answer {
    Ok,
    Integer(i64),
    Ids(PendingIds),
}

impl Answer {
    /// The answer to an operation that takes no IDs. DROP and REWIND reply 1 if they have caused an `event`, and
    /// otherwise 0.
    pub(in crate::engine) fn to(operation: &Operation, event: Option<KeyEvent>) -> Self {
        match operation {
            Operation::Drop | Operation::Rewind { .. } => Self::Integer(event.is_some().into()),
            _ => Self::Ok,
        }
    }
}

/// IDs on their way to a client. They carry their definition, because the generator may be dropped before the reply is
/// sent.
#[derive(Clone, Debug)]
pub struct PendingIds {
    pub(in crate::engine) index: NameIndex,
    pub incarnation: Option<Incarnation>,
    pub definition: Arc<Definition>,
    pub issued: Issued,
}
