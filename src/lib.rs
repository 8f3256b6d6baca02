//! idgen: a Redis module that hands out unique IDs in one round trip and never repeats one.
//!
//! If you are new to this code, start with docs/code-tour.md. Each layer imports only layers below it:
//!
//! | Layer | Job |
//! | --- | --- |
//! | `commands` | the IDGEN commands and their arguments |
//! | `host` | runs the engine inside a real server |
//! | `ledger` | the local ledger and the SQL ledger, each with its own thread |
//! | `engine` | decides when an ID may leave the server |
//! | `stored` | the bytes that are saved and replicated |
//! | `id` | what an ID looks like |
//! | `ffi` | safe wrappers around the server's module API |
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
