//! `ledger-url` and `ledger-table`, checked before anything is connected.

use std::error::Error;

use percent_encoding::percent_decode_str;
use url::Url;

use super::{mysql, postgres};
use crate::id::error::quoted;

#[derive(Clone)]
pub enum Options {
    Postgres(Box<postgres::Options>),
    Mysql(mysql::Options),
}

#[derive(Clone)]
pub struct Address {
    pub(super) options: Options,
    /// The password in each spelling that a driver could repeat.
    secrets: Vec<String>,
    text: String,
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Address {
    /// The error never holds the password.
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        let refusal = |cause: &str| {
            format!(
                "ledger-url is not valid ({cause}): write postgres://user:password@host/database or \
                 mysql://user:password@host/database, with %XX for any of / ? # @ % in the password"
            )
        };
        let text = str::from_utf8(text).map_err(|_| refusal("it is not UTF-8"))?;
        let url = Url::parse(text).map_err(|error| refusal(&error.to_string()))?;
        // What looks like a path or a parameter may be the end of a password, and must not be shown.
        if url.fragment().is_some() || url[url::Position::BeforePath..].contains('@') {
            return Err(refusal("it has a # or an @ after the host"));
        }
        let mut secrets: Vec<_> = (url.query_pairs())
            .filter_map(|(name, value)| (name == "password").then(|| value.into_owned()))
            .collect();
        if let Some(password) = url.password() {
            let decoded = percent_decode_str(password).decode_utf8_lossy();
            secrets.extend([password.into(), decoded.into()]);
        }
        secrets.retain(|secret| !secret.is_empty());
        let options = match url.scheme() {
            "postgres" | "postgresql" => {
                postgres::Options::parse(url).map(|o| Options::Postgres(o.into()))
            }
            "mysql" => mysql::Options::parse(url).map(Options::Mysql),
            _ => return Err(refusal("it has another scheme")),
        };
        match options {
            Ok(options) => Ok(Self {
                options,
                secrets,
                text: text.into(),
            }),
            Err(error) => Err(refusal(&describe(&*error, &secrets))),
        }
    }

    pub fn backend(&self) -> &'static str {
        match self.options {
            Options::Postgres(_) => "postgres",
            Options::Mysql(_) => "mysql",
        }
    }

    pub(super) fn describe(&self, error: &dyn Error) -> String {
        describe(error, &self.secrets)
    }
}

/// An error with its causes, and without any of `secrets`.
fn describe(error: &dyn Error, secrets: &[String]) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()) {
        if !text.contains(&cause.to_string()) {
            text = format!("{text}: {cause}");
        }
    }
    (secrets.iter()).fold(text, |text, secret| text.replace(secret, "***"))
}

/// Removes a parameter that the driver does not know from `url`, and gives its value.
pub(super) fn take_parameter(url: &mut Url, wanted: &str) -> Option<String> {
    let query = url.query()?.to_owned();
    let value_in = |pair: &str| Some(pair.strip_prefix(wanted)?.strip_prefix('=')?.to_owned());
    let value = query.rsplit('&').find_map(value_in)?;
    let others: Vec<_> = (query.split('&').filter(|pair| value_in(pair).is_none())).collect();
    url.set_query(
        Some(others.join("&"))
            .filter(|rest| !rest.is_empty())
            .as_deref(),
    );
    Some(percent_decode_str(&value).decode_utf8_lossy().into())
}

/// A table, perhaps after its schema. It is the only setting that becomes a part of a statement.
#[derive(Clone, Default)]
pub struct TableName(String);

impl TableName {
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        let is_plain = |part: &str| {
            (1..=63).contains(&part.len())
                && !part.starts_with(|first: char| first.is_ascii_digit())
                && (part.bytes()).all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        };
        match str::from_utf8(text) {
            Ok(name) if name.splitn(2, '.').all(is_plain) => Ok(Self(name.into())),
            _ => Err(format!(
                "ledger-table must be a name such as idgen_ledger or schema.table, of up to 63 small letters, digits \
                 and underscores, not {}",
                quoted(text)
            )),
        }
    }

    pub(super) fn quoted_with(&self, quote: char) -> String {
        let parts = self
            .0
            .split('.')
            .map(|part| format!("{quote}{part}{quote}"));
        parts.collect::<Vec<_>>().join(".")
    }
}
