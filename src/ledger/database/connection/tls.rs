//! What a URL asks of TLS, in the spellings of libpq and of MySQL's client.

use super::query::Query;
use crate::ledger::database::failure::Failure;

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
    /// A file of authorities. Without one they are the system's.
    pub roots: Option<String>,
    /// The files of a client certificate and of its key.
    pub client_certificate: Option<(String, String)>,
}

impl Tls {
    pub fn take_from(query: &mut Query) -> Result<Self, Failure> {
        let mut roots = query.take(&["sslrootcert", "ssl-ca"]);
        let is_system = roots.take_if(|roots| roots == "system").is_some();
        let client_certificate = match (
            query.take(&["sslcert", "ssl-cert"]),
            query.take(&["sslkey", "ssl-key"]),
        ) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => return Err("a client certificate needs both sslcert and sslkey".into()),
        };
        let word = match (query.take(&["sslmode"]), query.take(&["ssl-mode"])) {
            (Some(_), Some(_)) => return Err("it has both sslmode and ssl-mode: give one".into()),
            (None, Some(word)) => Some(in_libpqs_words(&word)?.to_owned()),
            (word, None) => word.map(|it| it.to_ascii_lowercase()),
        };
        let (mode, check) = match word.as_deref() {
            Some("disable") if is_system => {
                return Err("sslrootcert=system needs TLS: leave out sslmode".into());
            }
            Some("disable") => (Mode::Disable, Check::Nothing),
            None if roots.is_some() => (Mode::Require, Check::AuthorityAndName),
            None | Some("allow" | "prefer" | "no-verify") if is_system => {
                (Mode::Require, Check::AuthorityAndName)
            }
            None | Some("allow" | "prefer") => (Mode::Prefer, Check::Nothing),
            Some("no-verify") => (Mode::Require, Check::Nothing),
            // A public authority signs for anybody, so there only the name tells.
            Some("verify-ca") if roots.is_some() => (Mode::Require, Check::Authority),
            Some("require" | "verify-ca" | "verify-full") => {
                (Mode::Require, Check::AuthorityAndName)
            }
            Some(_) => {
                return Err("sslmode must be disable, allow, prefer, no-verify, require, verify-ca or verify-full".into());
            }
        };
        Ok(Self {
            mode,
            check,
            roots,
            client_certificate,
        })
    }
}

/// MySQL's REQUIRED checks nothing, and libpq's `require` does, so neither parameter takes the other's words.
fn in_libpqs_words(ssl_mode: &str) -> Result<&'static str, Failure> {
    Ok(match &*ssl_mode.to_ascii_uppercase() {
        "DISABLED" => "disable",
        "PREFERRED" => "prefer",
        "REQUIRED" => "no-verify",
        "VERIFY_CA" => "verify-ca",
        "VERIFY_IDENTITY" => "verify-full",
        _ => {
            return Err(
                "ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY"
                    .into(),
            );
        }
    })
}
