//! The settings, from load arguments, redis.conf and CONFIG SET.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::ffi::{Arg, Flag, Number, Setup};
use crate::core::definition::MAX_EXACT;
use crate::core::error::quoted;
use crate::core::template::parse_number;

pub static MIN_REPLICAS: Number = Number::new(c"min-replicas", 0..=1000, 0);
pub static TIMEOUT_MS: Number = Number::new(c"timeout-ms", 1..=3_600_000, 1000);
pub static NODE_ID: Number = Number::new(c"node-id", 0..=MAX_EXACT, 0);
pub static AUTO_CREATE: Flag = Flag {
    name: c"auto-create",
    value: AtomicBool::new(true),
};
static NUMBERS: [&Number; 3] = [&MIN_REPLICAS, &TIMEOUT_MS, &NODE_ID];

pub fn timeout() -> Duration {
    Duration::from_millis(TIMEOUT_MS.get())
}

/// Load arguments become the defaults, which redis.conf overrides. Gives the ledger's path.
pub fn load(setup: &Setup, args: &[Arg]) -> Result<PathBuf, String> {
    // A load that failed earlier may have left its arguments here.
    NUMBERS
        .iter()
        .for_each(|number| number.value.store(number.default, Relaxed));
    AUTO_CREATE.value.store(true, Relaxed);
    let mut ledger_file = c"idgen.ledger".to_owned();
    for pair in args.chunks(2) {
        let [name, value] = pair else {
            return Err(format!(
                "the setting {} needs a value",
                quoted(pair[0].bytes())
            ));
        };
        set(name.bytes(), value.bytes(), &mut ledger_file)?;
    }
    NUMBERS.iter().for_each(|number| setup.add_number(number));
    setup.add_flag(&AUTO_CREATE);
    match setup.add_text_and_load(c"ledger-file", &ledger_file) {
        None => Err("a setting in the configuration is invalid: see the line above".into()),
        Some(path) if path.is_empty() => Err("ledger-file must not be empty".into()),
        Some(path) => Ok(OsString::from_vec(path).into()),
    }
}

fn set(name: &[u8], value: &[u8], ledger_file: &mut CString) -> Result<(), String> {
    let lowercase = name.to_ascii_lowercase();
    let short_name = lowercase.strip_prefix(b"idgen.").unwrap_or(&lowercase);
    let refusal =
        |accepted: &str| format!("{} must be {accepted}, not {}", quoted(name), quoted(value));
    if let Some(number) = NUMBERS
        .iter()
        .find(|each| each.name.to_bytes() == short_name)
    {
        let parsed = (parse_number(value).filter(|parsed| number.range.contains(parsed)))
            .ok_or_else(|| {
                refusal(&format!(
                    "{} to {}",
                    number.range.start(),
                    number.range.end()
                ))
            })?;
        number.value.store(parsed, Relaxed);
        return Ok(());
    }
    match (short_name, value.to_ascii_lowercase().as_slice()) {
        (b"auto-create", answer @ (b"yes" | b"no")) => {
            AUTO_CREATE.value.store(answer == b"yes", Relaxed)
        }
        (b"auto-create", _) => return Err(refusal("yes or no")),
        (b"ledger-file", _) => *ledger_file = CString::new(value).map_err(|_| refusal("a path"))?,
        _ => {
            return Err(format!(
                "unknown setting {}: use ledger-file, min-replicas, timeout-ms, node-id or auto-create",
                quoted(name)
            ));
        }
    }
    Ok(())
}
