//! Reads and checks the settings, which come from load arguments, redis.conf and CONFIG SET.
//!
//! This folder calls no other part of the host. `callbacks/reconfigure.rs` applies a change to the running engine.

mod arguments;
mod config;
mod lists;
mod table;
mod text;
mod values;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use config::Config;
pub use values::hostname;

use crate::ffi::{self, Arg, Ctx, Lock, Setup};
use crate::id::error::quoted;
use crate::ledger::database::Address;
use crate::stored::persistent_state::ListedKeys;
use arguments::{names_and_values, set_argument};
use table::{LISTS, SETTINGS, find};

impl Config {
    pub fn read(ctx: Ctx) -> Result<Self, String> {
        let mut config = Self::default();
        for setting in &SETTINGS {
            setting.read_into(&mut config, ctx.lock())?;
        }
        config.address = config.address.take().map(|it| config.completed(it));
        if ctx.is_cluster() && config.address.is_none() {
            return Err("a cluster needs idgen.ledger-url, because a slot that moves to another node cannot take a ledger \
                 file with it. See docs/setting-up.md. If this cluster has run an earlier release of idgen without a \
                 URL, set the URL on that release before you upgrade".into());
        }
        Ok(config)
    }

    /// Registers the settings with the server, and reads them. A load argument becomes its setting's default, so a line
    /// in redis.conf overrides it.
    pub fn load(setup: &Setup, args: &[Arg]) -> Result<Self, String> {
        let lock = setup.ctx().lock();
        let [url, ..] = &SETTINGS;
        // The values are static, so an earlier MODULE LOAD that failed may have left its arguments in them.
        for setting in &SETTINGS {
            setting.set(lock, setting.default.as_bytes())?;
        }
        for (name, value) in names_and_values(args)? {
            set_argument(lock, name.bytes(), &value)?;
        }
        if Address::parse(&url.get(lock)).is_ok_and(|address| address.has_password()) {
            return Err(
                "ledger-url has a password, and HELLO shows load arguments to every user. Put the password into a \
                 file that ledger-password-file names, or put idgen.ledger-url on a line of its own in redis.conf"
                    .into(),
            );
        }
        setup.add_settings(&SETTINGS)?;
        Self::read(setup.ctx())
    }
}

/// Makes CONFIG GET and CONFIG REWRITE show the prefixes and patterns that have come from the saved data or from the
/// primary.
pub fn show_patterns(listed: &ListedKeys, lock: Lock) {
    for (name, words) in LISTS.iter().zip([&listed.prefixes, &listed.patterns]) {
        let setting = find(name.to_bytes()).expect("each list is a setting");
        if let Err(why) = setting.set(lock, &words.join(&b' ')) {
            ffi::warn(&why);
        }
    }
}

/// Makes relative paths absolute once CONFIG SET has changed the server's `dir`. Otherwise, after a CONFIG REWRITE, the
/// next start would look for the ledger file in the new directory, and begin an empty ledger there.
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
