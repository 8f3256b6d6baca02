//! What a URL asks of TLS, in the spellings of libpq and of MySQL's client.

use super::query::Query;
use crate::ledger::database::row::Failure;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Disable,
    /// If the server has it.
    Prefer,
    Require,
}

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Nothing,
    Authority,
    AuthorityAndName,
}

#[derive(Clone)]
pub struct Tls {
    pub mode: Mode,
    pub check: Check,
    /// A file of authorities. Without one they are the public ones.
    pub roots: Option<String>,
    /// The files of a client certificate and of its key.
    pub identity: Option<(String, String)>,
}

impl Tls {
    pub fn take_from(query: &mut Query) -> Result<Self, Failure> {
        let mut roots = query.take(&["sslrootcert", "ssl-ca"]);
        let is_system = roots.take_if(|roots| roots == "system").is_some();
        let identity = match (
            query.take(&["sslcert", "ssl-cert"]),
            query.take(&["sslkey", "ssl-key"]),
        ) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => return Err("a client certificate needs both sslcert and sslkey".into()),
        };
        let is_required = take_flag(query, "require_ssl")?;
        let word = query.take(&["sslmode", "ssl-mode", "ssl_mode"]);
        let (mode, mut check) = match word
            .map(|it| it.to_ascii_lowercase().replace('_', "-"))
            .as_deref()
        {
            Some("disable" | "disabled") if is_system => {
                return Err("sslrootcert=system needs TLS: leave out sslmode".into());
            }
            Some("disable" | "disabled") => (Mode::Disable, Check::Nothing),
            _ if is_system => (Mode::Require, Check::AuthorityAndName),
            None if roots.is_some() || is_required == Some(true) => {
                (Mode::Require, Check::AuthorityAndName)
            }
            None if is_required == Some(false) => (Mode::Disable, Check::Nothing),
            None | Some("allow" | "prefer" | "preferred") => (Mode::Prefer, Check::Nothing),
            Some("no-verify" | "required") => (Mode::Require, Check::Nothing),
            // A public authority signs for anybody, so there only the name tells.
            Some("verify-ca") if roots.is_some() => (Mode::Require, Check::Authority),
            Some("require" | "verify-ca" | "verify-full" | "verify-identity") => {
                (Mode::Require, Check::AuthorityAndName)
            }
            Some(_) => {
                return Err("sslmode must be disable, allow, prefer, no-verify, require, verify-ca or verify-full, and \
                            ssl-mode DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY".into());
            }
        };
        // The spellings of the crate `mysql_async`.
        if take_flag(query, "verify_identity")? == Some(false)
            && roots.is_some()
            && check == Check::AuthorityAndName
        {
            check = Check::Authority;
        }
        if take_flag(query, "verify_ca")? == Some(false) {
            check = Check::Nothing;
        }
        Ok(Self {
            mode,
            check,
            roots,
            identity,
        })
    }
}

pub fn take_flag(query: &mut Query, name: &str) -> Result<Option<bool>, Failure> {
    let parse = |value: String| {
        value
            .parse()
            .map_err(|_| format!("{name} must be true or false").into())
    };
    query.take(&[name]).map(parse).transpose()
}
