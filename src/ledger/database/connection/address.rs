//! `ledger-url` and `ledger-password-file`, checked before anything is connected.

use std::error::Error;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use super::query::Query;
use super::tls::Tls;
use super::{mysql, postgres};
use crate::ledger::database::row::Failure;
use crate::ledger::database::table_name::TableName;

const MAX_PASSWORD_BYTES: u64 = 64 << 10;

/// How to reach one host.
#[derive(Clone)]
pub enum Options {
    Postgres(Box<postgres::Options>),
    Mysql(mysql::Options),
}

#[derive(Clone)]
pub struct Address {
    pub(super) hosts: Vec<Options>,
    pub(super) table: TableName,
    password_file: Option<PathBuf>,
    text: String,
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        // The table and the password file are fixed at load.
        self.text == other.text
    }
}

impl Address {
    /// The error never holds the password.
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        let parse = || {
            let text = str::from_utf8(text).map_err(|_| "it is not UTF-8")?;
            Ok(Self {
                hosts: parse_hosts(text.trim())?,
                table: TableName::default(),
                password_file: None,
                text: text.into(),
            })
        };
        parse().map_err(|error: Failure| {
            format!(
                "ledger-url is not valid ({}): write postgres://user:password@host/database or \
                 mysql://user:password@host/database, with %XX for any of / ? # @ % in the password",
                describe(&*error)
            )
        })
    }

    pub fn set_password_file(&mut self, path: Option<&OsStr>) {
        self.password_file = path.map(PathBuf::from);
    }

    pub fn set_table(&mut self, table: TableName) {
        self.table = table;
    }

    pub fn has_password(&self) -> bool {
        match &self.hosts[0] {
            Options::Postgres(options) => options.has_password(),
            Options::Mysql(options) => options.has_password(),
        }
    }

    pub fn backend(&self) -> &'static str {
        match self.hosts[0] {
            Options::Postgres(_) => "postgres",
            Options::Mysql(_) => "mysql",
        }
    }

    /// At each connection, so that a new password needs no command.
    pub(super) fn read_password(&self) -> Result<Option<String>, Failure> {
        let Some(path) = &self.password_file else {
            return Ok(None);
        };
        let mut text = String::new();
        (File::open(path).and_then(|file| file.take(MAX_PASSWORD_BYTES).read_to_string(&mut text)))
            .map_err(|error| format!("cannot read ledger-password-file: {error}"))?;
        let line = text.strip_suffix("\r\n").or(text.strip_suffix('\n'));
        Ok(Some(line.unwrap_or(&text).into()))
    }

    /// Adds the way out to the cause of a failure.
    pub(super) fn advise(&self, cause: String) -> String {
        let advice = match self.hosts[0] {
            _ if !cause.contains("invalid peer certificate") => return cause,
            Options::Postgres(_) => {
                "name the authority in sslrootcert; sslmode verify-ca leaves the name unchecked, and no-verify everything"
            }
            Options::Mysql(_) => {
                "name the authority in ssl-ca or sslrootcert; ssl-mode VERIFY_CA leaves the name unchecked, and REQUIRED or no-verify everything"
            }
        };
        format!("{cause}. In ledger-url, {advice}")
    }
}

/// The crate `url` refuses a list of hosts, and a user with no host.
fn parse_hosts(url: &str) -> Result<Vec<Options>, Failure> {
    let (scheme, rest) = url.split_once("://").ok_or("it has no scheme")?;
    let is_postgres = is_postgres(&scheme.to_ascii_lowercase())?;
    let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    // What looks like a path or a parameter may be the end of a password, and must not be shown.
    if url.contains('#') || rest.contains('@') {
        return Err("it has a # or an @ after the host".into());
    }
    let (user, hosts) = match authority.rsplit_once('@') {
        Some((user, hosts)) => (format!("{}@", user.replace('@', "%40")), hosts),
        None => (String::new(), authority),
    };
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let parse_host = |host| {
        let mut query = Query::parse(query)?;
        let (tls, start) = (Tls::take_from(&mut query)?, format!("{user}{host}{path}"));
        if is_postgres {
            Ok(Options::Postgres(
                postgres::Options::parse(&start, query, tls)?.into(),
            ))
        } else {
            Ok(Options::Mysql(mysql::Options::parse(&start, query, tls)?))
        }
    };
    hosts.split(',').map(parse_host).collect()
}

fn is_postgres(scheme: &str) -> Result<bool, Failure> {
    let rewrite = |to| {
        Err(
            format!("it has another scheme: begin it with {to}://, with no jdbc: or +driver")
                .into(),
        )
    };
    match scheme {
        "postgres" | "postgresql" => Ok(true),
        "mysql" => Ok(false),
        _ if scheme.contains("postg") || scheme.contains("pg") => rewrite("postgres"),
        _ if scheme.contains("mysql") || scheme.contains("maria") => rewrite("mysql"),
        _ => Err("it has another scheme".into()),
    }
}

/// An error with its causes. Neither driver puts a password into one.
pub fn describe(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()) {
        if !text.contains(&cause.to_string()) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
