//! `ledger-url` and `ledger-password-file`, checked before anything is connected.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use super::row::Failure;
use super::tls::Tls;
use super::worker::describe;
use super::{mysql, postgres};
use crate::id::error::quoted;

const MAX_PASSWORD_BYTES: u64 = 64 << 10;

/// The parameters of other tools, and what to write in their place.
const FOREIGN_PARAMETERS: [(&[&str], &str); 3] = [
    (
        &["schema", "currentschema", "search_path"],
        "leave it out, and set idgen.ledger-table to schema.table",
    ),
    (
        &["ssl", "usessl", "requiressl", "tls", "sslaccept"],
        "write sslmode=verify-full, or sslmode=no-verify",
    ),
    (
        &["username", "uid", "pwd"],
        "put the user and the password before the @",
    ),
];

/// How to reach one host.
#[derive(Clone)]
pub enum Options {
    Postgres(Box<postgres::Options>),
    Mysql(mysql::Options),
}

#[derive(Clone)]
pub struct Address {
    pub(super) hosts: Vec<Options>,
    pub password_file: Option<PathBuf>,
    text: String,
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.password_file) == (&other.text, &other.password_file)
    }
}

impl Address {
    /// The error never holds the password.
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        let parse = || {
            let text = str::from_utf8(text).map_err(|_| "it is not UTF-8")?;
            Ok(Self {
                hosts: parse_hosts(text.trim())?,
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
        Ok(match is_postgres {
            true => Options::Postgres(postgres::Options::parse(&start, query, tls)?.into()),
            false => Options::Mysql(mysql::Options::parse(&start, query, tls)?),
        })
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

/// A URL's parameters, each still as `name=value`.
pub(super) struct Query<'a>(Vec<&'a str>);

impl<'a> Query<'a> {
    fn parse(text: &'a str) -> Result<Self, Failure> {
        let pairs: Vec<_> = text.split('&').filter(|pair| !pair.is_empty()).collect();
        for name in pairs.iter().map(|pair| name_in(pair).to_ascii_lowercase()) {
            if let Some((_, advice)) = FOREIGN_PARAMETERS.iter().find(|it| it.0.contains(&&*name)) {
                return Err(
                    format!("{} is another tool's parameter: {advice}", quoted(name)).into(),
                );
            }
        }
        Ok(Self(pairs))
    }

    /// Removes a parameter under any of its `names`, and gives its last value.
    pub fn take(&mut self, names: &[&str]) -> Option<String> {
        let is_it = |pair: &mut &str| {
            names
                .iter()
                .any(|it| it.eq_ignore_ascii_case(name_in(pair)))
        };
        let value = self.0.extract_if(.., is_it).last()?.split_once('=')?.1;
        Some(percent_decode_str(value).decode_utf8_lossy().into())
    }

    /// Parses a URL with the driver's own parser, and says which parameter it does not take.
    pub fn parse_after<T, E: Into<Failure>>(
        &self,
        start: &str,
        parse: fn(&str) -> Result<T, E>,
    ) -> Result<T, Failure> {
        parse(start).map_err(Into::into)?;
        for pair in &self.0 {
            if parse(&format!("{start}?{pair}")).is_err() {
                let name = quoted(name_in(pair));
                return Err(format!(
                    "the parameter {name} is unknown, or its value is: leave it out"
                )
                .into());
            }
        }
        match self.0.is_empty() {
            true => parse(start),
            false => parse(&format!("{start}?{}", self.0.join("&"))),
        }
        .map_err(Into::into)
    }
}

fn name_in(pair: &str) -> &str {
    pair.split('=').next().unwrap_or_default()
}
