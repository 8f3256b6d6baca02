//! In place of `connection` where the drivers are left out, which halves the time to build `make demo`.

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::{Shared, TableName};
use crate::ledger::Signals;

/// None can be made.
#[derive(Clone, PartialEq)]
pub struct Address {
    pub password_file: Option<PathBuf>,
    never: Infallible,
}

impl Address {
    pub fn parse(_: &[u8]) -> Result<Self, String> {
        Err("ledger-url needs the database drivers, and this library was built without them: build it with `make`".into())
    }

    pub fn backend(&self) -> &'static str {
        match self.never {}
    }
}

pub(super) fn spawn(
    address: Address,
    _: TableName,
    _: String,
    _: Arc<Shared>,
    _: Signals,
) -> io::Result<JoinHandle<()>> {
    match address.never {}
}
