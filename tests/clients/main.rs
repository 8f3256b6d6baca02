//! The programs under docs, against real servers. `make test-clients` installs their libraries.

#[allow(dead_code, unused_imports)]
#[path = "../server/harness/mod.rs"]
mod harness;

mod examples;
mod failovers;
mod libraries;
mod monitoring;
mod programs;
mod unedited;
mod upgrade;
