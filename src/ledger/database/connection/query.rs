//! The parameters of `ledger-url`.

use percent_encoding::percent_decode_str;

use crate::id::error::quoted;
use crate::ledger::database::failure::Failure;

/// The parameters of other tools, and what to write in their place.
const FOREIGN_PARAMETERS: [(&[&str], &str); 3] = [
    (
        &["schema", "currentschema", "search_path"],
        "leave it out, and set idgen.ledger-table to schema.table",
    ),
    (
        &[
            "ssl",
            "usessl",
            "requiressl",
            "tls",
            "sslaccept",
            "ssl_mode",
            "require_ssl",
            "verify_ca",
            "verify_identity",
            "built_in_roots",
        ],
        "write sslmode=verify-full, or sslmode=no-verify",
    ),
    (
        &["username", "uid", "pwd"],
        "put the user and the password before the @",
    ),
];

/// A URL's parameters, each still as `name=value`.
pub struct Query<'a>(Vec<&'a str>);

impl<'a> Query<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Failure> {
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

    /// The query string without the parameter `name`.
    pub fn without(&self, name: &str) -> String {
        let is_kept = |pair: &&str| percent_decode_str(name_in(pair)).decode_utf8_lossy() != name;
        self.0
            .iter()
            .copied()
            .filter(is_kept)
            .collect::<Vec<_>>()
            .join("&")
    }

    /// Removes a parameter under any of its `names`, and returns its last value unless that is empty.
    pub fn take(&mut self, names: &[&str]) -> Option<String> {
        let is_it = |pair: &mut &str| {
            names
                .iter()
                .any(|it| it.eq_ignore_ascii_case(name_in(pair)))
        };
        let value = self.0.extract_if(.., is_it).last()?.split_once('=')?.1;
        (!value.is_empty()).then(|| percent_decode_str(value).decode_utf8_lossy().into())
    }

    /// Removes a parameter that is `true` or `false`. A missing one is false.
    pub fn take_flag(&mut self, name: &str) -> Result<bool, Failure> {
        match self.take(&[name]).as_deref() {
            None | Some("false") => Ok(false),
            Some("true") => Ok(true),
            Some(_) => Err(format!("{name} must be true or false").into()),
        }
    }

    /// Parses `start` and these parameters with the driver's own parser. Each parameter is first tried alone, so that
    /// an error can name the one that the driver refuses.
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
                    "the parameter {name} is unknown or has a wrong value: fix or remove it"
                )
                .into());
            }
        }
        if self.0.is_empty() {
            parse(start)
        } else {
            parse(&format!("{start}?{}", self.0.join("&")))
        }
        .map_err(Into::into)
    }
}

fn name_in(pair: &str) -> &str {
    pair.split('=').next().unwrap_or_default()
}
