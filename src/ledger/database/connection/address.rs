//! Parses `ledger-url`, and reads `ledger-password-file`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use super::query::Query;
use super::tls::Tls;
use super::{mysql, postgres};
use crate::ledger::database::failure::Failure;
use crate::ledger::database::table_name::TableName;

const MAX_PASSWORD_BYTES: u64 = 64 << 10;

/// How to reach one host.
#[derive(Clone)]
pub enum HostOptions {
    Postgres(Box<postgres::PostgresOptions>),
    Mysql(mysql::MysqlOptions),
}

impl HostOptions {
    pub fn host_name(&self) -> String {
        match self {
            Self::Postgres(options) => options.host_name(),
            Self::Mysql(options) => options.host_name(),
        }
    }

    fn database_name(&self) -> &str {
        match self {
            Self::Postgres(options) => options.database_name(),
            Self::Mysql(options) => options.database_name(),
        }
    }
}

#[derive(Clone)]
pub struct Address {
    pub(super) hosts: Vec<HostOptions>,
    pub(super) table: TableName,
    /// Whether the user takes the risk of a database that can lose commits.
    accepts_lost_commits: bool,
    /// Whether the hosts are a cluster that keeps the writes to all of them in one order.
    pub(super) accepts_several_writers: bool,
    password_file: Option<PathBuf>,
    text: String,
    text_without_password: String,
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
        let parse = || parse_url(str::from_utf8(text).map_err(|_| "it is not UTF-8")?);
        parse().map_err(|error: Failure| {
            format!(
                "ledger-url is not valid ({error}): write postgres://user:password@host/database or \
                 mysql://user:password@host/database, with %XX for any of / ? # @ % in the password"
            )
        })
    }

    pub fn set_password_file(&mut self, path: Option<&OsStr>) {
        // CONFIG SET dir changes the working directory.
        self.password_file = path.map(|path| std::path::absolute(path).unwrap_or(path.into()));
    }

    pub fn set_table(&mut self, table: TableName) {
        self.table = table;
    }

    pub fn url_without_password(&self) -> &str {
        &self.text_without_password
    }

    /// The hosts, the database and the table. A hash of this text is stored, so its spelling must not change.
    pub(super) fn location(&self) -> String {
        let mut hosts: Vec<_> = self.hosts.iter().map(HostOptions::host_name).collect();
        hosts.sort();
        format!(
            "{}/{}/{}",
            hosts.join(","),
            self.hosts[0].database_name(),
            self.table.quoted_with('"')
        )
    }

    pub fn has_password(&self) -> bool {
        match &self.hosts[0] {
            HostOptions::Postgres(options) => options.has_password(),
            HostOptions::Mysql(options) => options.has_password(),
        }
    }

    pub fn accepts_lost_commits(&self) -> bool {
        self.accepts_lost_commits
    }

    pub fn backend_name(&self) -> &'static str {
        match self.hosts[0] {
            HostOptions::Postgres(_) => "postgres",
            HostOptions::Mysql(_) => "mysql",
        }
    }

    /// Called for each connection, so that an operator can rotate the password by changing the file.
    pub(super) fn read_password(&self) -> Result<Option<String>, Failure> {
        let Some(path) = &self.password_file else {
            return Ok(None);
        };
        let read = || {
            // Opening a named pipe could block forever.
            if !fs::metadata(path)?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            io::read_to_string(File::open(path)?.take(MAX_PASSWORD_BYTES))
        };
        let text = read().map_err(|error| format!("cannot read ledger-password-file: {error}"))?;
        let line = text
            .trim_start_matches('\u{feff}')
            .trim_end_matches(['\r', '\n']);
        if line.contains(['\r', '\n']) {
            return Err(
                "ledger-password-file has several lines. Leave only the password in that file"
                    .into(),
            );
        }
        Ok(Some(line.into()))
    }

    /// Adds advice to the text of a failure, if the failure is about a certificate.
    pub(super) fn advise(&self, cause: String) -> String {
        let advice = match self.hosts[0] {
            _ if !cause.contains("invalid peer certificate") => return cause,
            _ if cause.contains("UnsupportedCertVersion") => {
                return format!(
                    "{cause}. Give the database a certificate of version 3, as `openssl req -x509` makes"
                );
            }
            HostOptions::Postgres(_) => {
                "set sslrootcert to the file of the certificate's authority. Or use sslmode=verify-ca with that \
                 file to skip the check of the host name, or sslmode=no-verify to skip all checks"
            }
            HostOptions::Mysql(_) => {
                "set ssl-ca or sslrootcert to the file of the certificate's authority. Or use ssl-mode=VERIFY_CA \
                 with that file to skip the check of the host name, or ssl-mode=REQUIRED (sslmode=no-verify) to \
                 skip all checks"
            }
        };
        format!("{cause}. In ledger-url, {advice}")
    }
}

/// Splits the URL by hand, because the crate `url` refuses a list of hosts, and a user with no host.
fn parse_url(text: &str) -> Result<Address, Failure> {
    let url = text.trim();
    let (scheme, rest) = url.split_once("://").ok_or("it has no scheme")?;
    let kind = DatabaseKind::of_scheme(&scheme.to_ascii_lowercase())?;
    let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    // If a password has an unescaped `/`, `?` or `#`, the rest of it looks like a path or a parameter. A later error
    // could show that part, so such a URL is refused here.
    if url.contains('#') || rest.contains('@') {
        return Err("it has a # or an @ after the host".into());
    }
    let (user, hosts) = match authority.rsplit_once('@') {
        Some((user, hosts)) => (format!("{}@", user.replace('@', "%40")), hosts),
        None => (String::new(), authority),
    };
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut query = Query::parse(query)?;
    let user_name = user
        .split_once(':')
        .map_or(user.clone(), |it| format!("{}@", it.0));
    let text_without_password = format!(
        "{scheme}://{user_name}{hosts}{path}?{}",
        query.without("password")
    );
    let tls = Tls::take_from(&mut query)?;
    let accepts_lost_commits = query.take_flag("accept_lost_commits")?;
    let accepts_several_writers = query.take_flag("accept_several_writers")?;
    let hosts = match kind {
        DatabaseKind::Postgres => {
            let each =
                postgres::PostgresOptions::parse(&format!("{user}{path}"), hosts, query, &tls)?;
            each.into_iter()
                .map(|it| HostOptions::Postgres(it.into()))
                .collect()
        }
        DatabaseKind::Mysql => {
            let parse = |host| {
                mysql::MysqlOptions::parse(&format!("{user}{host}{path}"), &query, &tls)
                    .map(HostOptions::Mysql)
            };
            hosts.split(',').map(parse).collect::<Result<_, _>>()?
        }
    };
    Ok(Address {
        hosts,
        accepts_lost_commits,
        accepts_several_writers,
        table: TableName::default(),
        password_file: None,
        text: text.into(),
        text_without_password,
    })
}

enum DatabaseKind {
    Postgres,
    Mysql,
}

impl DatabaseKind {
    fn of_scheme(scheme: &str) -> Result<Self, Failure> {
        let rewrite = |to| {
            Err(
                format!("it has another scheme: begin it with {to}://, with no jdbc: or +driver")
                    .into(),
            )
        };
        match scheme {
            "postgres" | "postgresql" => Ok(Self::Postgres),
            "mysql" => Ok(Self::Mysql),
            _ if scheme.contains("postg") || scheme.contains("pg") => rewrite("postgres"),
            _ if scheme.contains("mysql") || scheme.contains("maria") => rewrite("mysql"),
            _ => Err("it has another scheme".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_without_its_password_leads_to_the_same_place() {
        for url in [
            "postgres://me:se:cr@et@h1:1,h2:2/ids?sslmode=disable",
            "postgres://me@/ids?host=/run&password=secret",
            "mysql://me:secret@h/ids",
        ] {
            let address = Address::parse(url.as_bytes()).unwrap();
            let noted = Address::parse(address.url_without_password().as_bytes()).unwrap();
            assert!(address.has_password() && !noted.has_password(), "{url}");
            assert_eq!(noted.location(), address.location());
            assert_eq!(noted.url_without_password(), address.url_without_password());
        }
    }
}
