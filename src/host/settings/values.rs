//! Reads each setting whose value is text, apart from the two lists.

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::config::Config;
use super::text::{shown, words};
use crate::engine::spelling::CURLY_QUOTES;
use crate::id::alphabet::parse_number;
use crate::id::definition::MAX_EXACT;
use crate::id::error::quoted;
use crate::ledger::database::{Address, TableName};

const LOCAL_LEDGER_RESERVE_SECONDS: u64 = 10;
const SQL_LEDGER_RESERVE_SECONDS: u64 = 300;
pub const SECONDS: RangeInclusive<u64> = 1..=86_400;

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// redis.conf has no comments at the end of a line. The server passes such a comment on as part of the value.
fn check_has_no_comment(setting: &str, value: &[u8]) -> Result<(), String> {
    if words(value).any(|word| word.starts_with(b"#")) {
        return Err(format!(
            "{setting} has a comment after its value, and redis.conf takes that as part of the value. Put the \
             comment on a line of its own"
        ));
    }
    Ok(())
}

/// Nearly any text is a valid path. Without this check, a mistake in `ledger-file` would start a new, empty ledger with
/// no error.
fn check_path(setting: &str, path: &[u8]) -> Result<(), String> {
    check_has_no_comment(setting, path)?;
    if CURLY_QUOTES
        .iter()
        .any(|it| path.starts_with(it.as_bytes()))
    {
        return Err(format!(
            "{setting} begins with a curly quote, which would be part of the file's name. Use straight quotes, or none"
        ));
    }
    Ok(())
}

pub fn read_url(config: &mut Config, url: &[u8]) -> Result<(), String> {
    check_has_no_comment("ledger-url", url)?;
    config.address = (!url.is_empty()).then(|| Address::parse(url)).transpose()?;
    Ok(())
}

/// The default is the word `auto`, and not a number, because it depends on the kind of ledger. Suppose the default were
/// 10, and an operator sent `CONFIG SET idgen.reserve-seconds 10` to keep that value after a move to the SQL ledger.
/// The server does not tell a module of a CONFIG SET that repeats the present value, so idgen would go to 300 anyway.
pub fn read_reserve_seconds(config: &mut Config, text: &[u8]) -> Result<(), String> {
    let seconds = match config.address {
        _ if !text.eq_ignore_ascii_case(b"auto") => {
            parse_number(text).filter(|it| SECONDS.contains(it))
        }
        Some(_) => Some(SQL_LEDGER_RESERVE_SECONDS),
        None => Some(LOCAL_LEDGER_RESERVE_SECONDS),
    };
    let refusal = || {
        format!(
            "reserve-seconds must be auto, or a number between 1 and 86400, not {}",
            shown(text)
        )
    };
    config.engine.horizon.traffic_ms = seconds.ok_or_else(refusal)? * 1000;
    Ok(())
}

pub fn read_password_file(config: &mut Config, path: &[u8]) -> Result<(), String> {
    check_path("ledger-password-file", path)?;
    config.password_file = (!path.is_empty()).then(|| OsStr::from_bytes(path).into());
    Ok(())
}

pub fn read_file(config: &mut Config, path: &[u8]) -> Result<(), String> {
    if path.is_empty() {
        return Err(
            "ledger-file must not be empty. Leave the setting out to use the file idgen.ledger"
                .into(),
        );
    }
    let file = Path::new(OsStr::from_bytes(path));
    check_path("ledger-file", path).map_err(|refusal| {
        if !file.exists() {
            return refusal;
        }
        format!(
            "{refusal}. The file {} exists and is the ledger in use. So before you correct the setting, rename that \
             file and its .stamp file to match. Otherwise IDs will repeat",
            quoted(path)
        )
    })?;
    config.ledger_file = file.into();
    Ok(())
}

pub fn read_table(config: &mut Config, name: &[u8]) -> Result<(), String> {
    check_has_no_comment("ledger-table", name)?;
    config.table = TableName::parse(name)?;
    Ok(())
}

pub fn read_node_id(config: &mut Config, value: &[u8]) -> Result<(), String> {
    let node = |digits: &[u8]| parse_number(digits).filter(|&node| node <= MAX_EXACT);
    let is_hostname = value.eq_ignore_ascii_case(b"hostname");
    config.engine.node_id = if is_hostname {
        let name = hostname();
        let host = name.split('.').next().unwrap_or_default();
        let digits = host.rsplit(|each: char| !each.is_ascii_digit()).next();
        node(digits.unwrap_or_default().as_bytes()).ok_or_else(|| {
            format!(
                "node-id is set to hostname, but the host's name {} does not end in a number. Set node-id to a \
                 number, or use a host name such as redis-2",
                quoted(host)
            )
        })?
    } else {
        node(value).ok_or_else(|| {
            format!(
                "node-id must be between 0 and {MAX_EXACT}, or the word hostname, not {}",
                shown(value)
            )
        })?
    };
    config.engine.has_own_node_id = is_hostname || config.engine.node_id != 0;
    Ok(())
}

pub fn read_on_lost_ledger(config: &mut Config, value: &[u8]) -> Result<(), String> {
    config.engine.holds_first_start = match &value.to_ascii_lowercase()[..] {
        b"serve" => false,
        b"hold" => true,
        _ => {
            return Err(format!(
                "on-lost-ledger must be serve or hold, not {}",
                shown(value)
            ));
        }
    };
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_default_reserve_follows_the_kind_of_ledger() {
        for (url, given, seconds) in [
            ("", "auto", 10),
            ("mysql://h/ids", "AUTO", 300),
            ("mysql://h/ids", "10", 10),
        ] {
            let mut config = Config::default();
            read_url(&mut config, url.as_bytes()).unwrap();
            read_reserve_seconds(&mut config, given.as_bytes()).unwrap();
            assert_eq!(config.engine.horizon.traffic_ms, seconds * 1000);
        }
        for bad in ["0", "86401", "ten", ""] {
            assert!(read_reserve_seconds(&mut Config::default(), bad.as_bytes()).is_err());
        }
    }
}
