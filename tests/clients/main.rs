//! Tests the client packages, unedited libraries, monitoring and the upgrade against real servers.
//!
//! Run them with `make test-clients`, which first installs what they need.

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
