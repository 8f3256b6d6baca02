//! The settings, from load arguments, redis.conf and CONFIG SET.

mod arguments;
mod lists;

use std::ffi::CStr;
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::lifecycle::apply_settings;
use crate::engine::Settings;
use crate::engine::spelling::CURLY_QUOTES;
use crate::ffi::{self, Arg, Configuration, Ctx, Lock, Setup};
use crate::id::MAX_ID;
use crate::id::alphabet::parse_number;
use crate::id::definition::MAX_EXACT;
use crate::id::error::quoted;
use crate::ledger::database::{Address, TableName};
use crate::stored::persistent_state::ListedKeys;
use arguments::{names_and_values, set_argument};
use lists::{read_patterns, read_prefixes};

type ModuleSetting = ffi::Setting<Config>;

const LISTS: [&CStr; 2] = [c"incr-prefixes", c"incr-keys"];
const FILE_RESERVE_SECONDS: u64 = 10;
const SHARED_RESERVE_SECONDS: u64 = 300;
const SECONDS: RangeInclusive<u64> = 1..=86_400;

/// Each with its default, and how its value goes into a [`Config`]. The URL comes first, because the
/// next one depends on it.
#[rustfmt::skip]
static SETTINGS: [ModuleSetting; 14] = [
    ModuleSetting::text(c"ledger-url", "", read_url).sensitive(),
    ModuleSetting::text(c"reserve-seconds", "auto", read_reserve_seconds),
    ModuleSetting::text(c"ledger-password-file", "", read_password_file).fixed_at_load(),
    ModuleSetting::text(c"ledger-table", "idgen_ledger", read_table).fixed_at_load(),
    ModuleSetting::text(c"ledger-file", "idgen.ledger", read_file).fixed_at_load(),
    ModuleSetting::text(c"node-id", "0", read_node_id),
    ModuleSetting::text(c"on-lost-ledger", "serve", read_on_lost_ledger),
    ModuleSetting::text(c"incr-prefixes", "", read_prefixes),
    ModuleSetting::text(c"incr-keys", "", read_patterns),
    ModuleSetting::number(c"failover-skip", "0", 0..=MAX_ID, |to, it| to.engine.failover_skip = it),
    ModuleSetting::number(c"timeout-ms", "1000", 1..=3_600_000, |to, it| to.engine.timeout = Duration::from_millis(it)),
    ModuleSetting::number(c"snowflake-reserve-seconds", "6", SECONDS, |to, it| to.engine.horizon.snowflake_ms = it as i64 * 1000),
    ModuleSetting::number(c"idle-seconds", "300", 0..=31_536_000, |to, it| to.engine.idle = (it > 0).then(|| Duration::from_secs(it))),
    ModuleSetting::flag(c"auto-create", "yes", |to, it| to.engine.auto_create = it),
];

#[derive(Default)]
pub struct Config {
    pub engine: Settings,
    pub address: Option<Address>,
    pub ledger_file: PathBuf,
    password_file: Option<OsString>,
    table: TableName,
}

impl Configuration for Config {
    fn apply(ctx: Ctx) -> Result<(), String> {
        apply_settings(ctx)
    }
}

impl Config {
    pub fn read(ctx: Ctx) -> Result<Self, String> {
        let mut config = Self::default();
        for setting in &SETTINGS {
            setting.read_into(&mut config, ctx.lock())?;
        }
        config.address = config.address.take().map(|it| config.completed(it));
        if ctx.is_cluster() && config.address.is_none() {
            return Err("a cluster needs idgen.ledger-url, because a slot that moves cannot take a file with it. If it \
                        has run an earlier idgen without one, give it the URL on that release first".into());
        }
        Ok(config)
    }

    /// For a URL that the ledger file has noted. That has no password, so the settings' own URL is used if it is the same.
    pub fn address_of(&self, noted_url: &str) -> Result<Address, String> {
        match &self.address {
            Some(own) if own.url_without_password() == noted_url => Ok(own.clone()),
            _ => Address::parse(noted_url.as_bytes()).map(|it| self.completed(it)),
        }
    }

    fn completed(&self, mut address: Address) -> Address {
        address.set_password_file(self.password_file.as_deref());
        address.set_table(self.table.clone());
        address
    }

    /// Load arguments become the defaults, which redis.conf overrides.
    pub fn load(setup: &Setup, args: &[Arg]) -> Result<Self, String> {
        let lock = setup.ctx().lock();
        let [url, ..] = &SETTINGS;
        // A load that failed earlier may have left its arguments here.
        for setting in &SETTINGS {
            setting.set(lock, setting.default.as_bytes())?;
        }
        for (name, value) in names_and_values(args)? {
            set_argument(lock, name.bytes(), &value)?;
        }
        if Address::parse(&url.get(lock)).is_ok_and(|address| address.has_password()) {
            return Err(
                "ledger-url has a password, and HELLO shows load arguments to every user: use \
                        ledger-password-file, or put idgen.ledger-url on a line of its own"
                    .into(),
            );
        }
        setup.add_settings(&SETTINGS)?;
        Self::read(setup.ctx())
    }
}

fn find(name: &[u8]) -> Option<&'static ModuleSetting> {
    let lowercase = name.to_ascii_lowercase();
    let short_name = lowercase.strip_prefix(b"idgen.").unwrap_or(&lowercase);
    SETTINGS.iter().find(|it| it.name.to_bytes() == short_name)
}

/// An argument for the log, unless it may be a URL that has slipped into another place.
fn shown(argument: &[u8]) -> String {
    if argument.windows(3).any(|part| part == b"://") {
        return "(a URL)".into();
    }
    quoted(argument)
}

/// For patterns that have come with the data.
pub fn show_patterns(listed: &ListedKeys, lock: Lock) {
    for (name, words) in LISTS.iter().zip([&listed.prefixes, &listed.patterns]) {
        let setting = find(name.to_bytes()).expect("each list is a setting");
        if let Err(why) = setting.set(lock, &words.join(&b' ')) {
            ffi::warn(&why);
        }
    }
}

/// After CONFIG SET dir, a relative path would name another file at the next start, and the server would begin a new
/// ledger there. So each path becomes absolute, and CONFIG REWRITE writes it beside the new `dir`.
pub fn keep_paths(first_directory: &Path, lock: Lock) {
    if std::env::current_dir().is_ok_and(|present| present == first_directory) {
        return;
    }
    for name in ["ledger-file", "ledger-password-file"] {
        let setting = find(name.as_bytes()).expect("each path is a setting");
        let path = setting.get(lock);
        if !path.is_empty() && !path.starts_with(b"/") {
            let path = first_directory.join(OsStr::from_bytes(&path));
            let path = path.as_os_str().as_bytes();
            let advice = format!(
                "the server's dir has changed, and {name} stays at {}. If you change dir in redis.conf by hand, \
                 set idgen.{name} to that path too",
                quoted(path)
            );
            ffi::warn(
                &setting
                    .set(lock, path)
                    .err()
                    .map_or(advice.clone(), |why| format!("{advice}: {why}")),
            );
        }
    }
}

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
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

/// Nearly any text is a valid path, so a mistake in one would make a new, empty ledger without an error.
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

fn read_url(config: &mut Config, url: &[u8]) -> Result<(), String> {
    check_has_no_comment("ledger-url", url)?;
    config.address = (!url.is_empty()).then(|| Address::parse(url)).transpose()?;
    Ok(())
}

/// The default is a word of its own, because the server does not tell a module of a CONFIG SET that repeats the present
/// value. So a 10 that was meant to stay could not be told from the default, which follows the kind of ledger.
fn read_reserve_seconds(config: &mut Config, text: &[u8]) -> Result<(), String> {
    let seconds = match config.address {
        _ if !text.eq_ignore_ascii_case(b"auto") => {
            parse_number(text).filter(|it| SECONDS.contains(it))
        }
        Some(_) => Some(SHARED_RESERVE_SECONDS),
        None => Some(FILE_RESERVE_SECONDS),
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

fn read_password_file(config: &mut Config, path: &[u8]) -> Result<(), String> {
    check_path("ledger-password-file", path)?;
    config.password_file = (!path.is_empty()).then(|| OsStr::from_bytes(path).into());
    Ok(())
}

fn read_file(config: &mut Config, path: &[u8]) -> Result<(), String> {
    if path.is_empty() {
        return Err("ledger-file must not be empty".into());
    }
    let file = Path::new(OsStr::from_bytes(path));
    check_path("ledger-file", path).map_err(|refusal| {
        if !file.exists() {
            return refusal;
        }
        format!(
            "{refusal}. The file {} exists and is the ledger in use. So first give that file and its .stamp file \
             the corrected name, or IDs will repeat",
            quoted(path)
        )
    })?;
    config.ledger_file = file.into();
    Ok(())
}

fn read_table(config: &mut Config, name: &[u8]) -> Result<(), String> {
    check_has_no_comment("ledger-table", name)?;
    config.table = TableName::parse(name)?;
    Ok(())
}

fn read_node_id(config: &mut Config, value: &[u8]) -> Result<(), String> {
    let node = |digits: &[u8]| parse_number(digits).filter(|&node| node <= MAX_EXACT);
    let is_hostname = value.eq_ignore_ascii_case(b"hostname");
    config.engine.node_id = if is_hostname {
        let name = hostname();
        let host = name.split('.').next().unwrap_or_default();
        let digits = host.rsplit(|each: char| !each.is_ascii_digit()).next();
        node(digits.unwrap_or_default().as_bytes()).ok_or_else(|| {
            format!(
                "node-id is hostname, but {} does not end in a number",
                quoted(host)
            )
        })?
    } else {
        node(value).ok_or_else(|| {
            format!(
                "node-id must be between 0 and {MAX_EXACT}, or hostname, not {}",
                shown(value)
            )
        })?
    };
    config.engine.has_own_node_id = is_hostname || config.engine.node_id != 0;
    Ok(())
}

fn read_on_lost_ledger(config: &mut Config, value: &[u8]) -> Result<(), String> {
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
