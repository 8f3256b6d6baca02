//! What a URL asks of TLS, in the spellings of libpq and of MySQL's client.

use super::query::Query;
use crate::ledger::database::failure::Failure;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Disable,
    /// TLS if the database offers it.
    Prefer,
    Require,
}

/// What is checked of the database's certificate.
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
    /// The file of trusted certificate authorities. `None` means the system's authorities.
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
            // Anybody can get a certificate from a public authority. So without a file of authorities, `verify-ca`
            // checks the host name too.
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

/// Translates `ssl-mode` to `sslmode`. `ssl-mode=REQUIRED` does not check the certificate, but `sslmode=require` does
/// here. The words are so alike that neither parameter accepts the other's.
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
