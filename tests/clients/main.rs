//! The client packages, unedited libraries and monitoring, against real servers. `make test-clients` installs them.

#[allow(dead_code, unused_imports)]
#[path = "../server/harness/mod.rs"]
mod harness;

mod calls;
mod entities;
mod examples;
mod failovers;
mod libraries;
mod monitoring;
mod php;
mod programs;
mod standard_fields;
mod unedited;
mod upgrade;
