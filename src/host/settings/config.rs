//! The values of all settings, after they have been checked.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::engine::Settings;
use crate::ledger::database::{Address, TableName};

#[derive(Default)]
pub struct Config {
    pub engine: Settings,
    pub address: Option<Address>,
    pub ledger_file: PathBuf,
    pub(super) password_file: Option<OsString>,
    pub(super) table: TableName,
}

impl Config {
    /// The address for a URL that the ledger file has recorded. The file records no password. So if the settings name
    /// the same database, their address is used, with its password.
    pub fn address_of(&self, noted_url: &str) -> Result<Address, String> {
        match &self.address {
            Some(own) if own.url_without_password() == noted_url => Ok(own.clone()),
            _ => Address::parse(noted_url.as_bytes()).map(|it| self.completed(it)),
        }
    }

    /// Adds the settings `ledger-password-file` and `ledger-table` to an address.
    pub(super) fn completed(&self, mut address: Address) -> Address {
        address.set_password_file(self.password_file.as_deref());
        address.set_table(self.table.clone());
        address
    }
}
