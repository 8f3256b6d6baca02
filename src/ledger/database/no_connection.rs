//! Takes the place of `connection` in a build without the database drivers. Leaving them out halves the build time of
//! `make demo`.

use std::convert::Infallible;
use std::ffi::OsStr;

use super::table_name::TableName;
use crate::engine::ports::store::{Move, Table};
use crate::ledger::health::{Health, Signals};

/// No value of this type can exist. The private field hides that from other modules, where the compiler would otherwise
/// warn that code which handles an address is unreachable.
#[derive(Clone, PartialEq)]
pub struct Address(Infallible);

impl Address {
    pub fn parse(_: &[u8]) -> Result<Self, String> {
        Err("ledger-url needs the database drivers, and this build of idgen does not have them. Build idgen with \
             `make`".into())
    }

    pub fn set_password_file(&mut self, _: Option<&OsStr>) {}

    pub fn set_table(&mut self, _: TableName) {}

    pub fn url_without_password(&self) -> &str {
        match self.0 {}
    }

    pub fn has_password(&self) -> bool {
        match self.0 {}
    }

    pub fn accepts_lost_commits(&self) -> bool {
        match self.0 {}
    }

    pub fn backend_name(&self) -> &'static str {
        match self.0 {}
    }
}

pub enum Database {}

impl Database {
    pub fn start(_: String, _: Signals) -> Result<Self, String> {
        unreachable!("only a server with a URL starts it")
    }

    pub fn table(&mut self) -> &mut dyn Table {
        match *self {}
    }

    pub fn health(&self) -> Health {
        match *self {}
    }

    pub fn full_name(&self) -> String {
        match *self {}
    }

    pub fn change_address(&self, _: Option<Address>) {}

    pub fn plan_move(&self, _: Option<Address>, _: Move) {}

    pub fn stop(self) -> std::thread::Result<()> {
        match self {}
    }
}
