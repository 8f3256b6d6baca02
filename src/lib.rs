//! idgen: a Redis module that hands out unique IDs in one round trip and never repeats one.
//!
//! Imports run downward: `commands`, `host`, `ledger`, `engine`, `stored`, `id`, `ffi`.
//! docs/architecture.md has the picture.
#![cfg_attr(not(feature = "shared-ledger"), allow(dead_code, unused_imports))]

mod commands;
mod engine;
mod ffi;
mod host;
mod id;
mod ledger;
mod stored;
#[cfg(test)]
mod tests;

use std::ffi::CStr;

use ffi::{Arg, Lock, Setup};

struct Idgen;

impl ffi::Module for Idgen {
    const NAME: &CStr = c"idgen";

    fn start(setup: &Setup, args: &[Arg]) -> Result<(), String> {
        let config = host::Config::load(setup, args)?;
        commands::register(setup)?;
        host::start(setup, config)
    }

    fn stop(lock: Lock) {
        host::stop(lock);
    }
}

ffi::export!(Idgen);
