//! The tests that need no server: property tests with fixed seeds, tables of known answers, and the simulation.
//!
//! They may call any folder of the crate. The tests on real servers and databases are in tests/ at the repository's
//! root.

mod altering;
mod arbitrary;
mod arguments;
mod calendars;
mod codes;
mod hot_entries;
mod layers;
mod layouts;
mod records;
mod reserving;
mod simulation;
mod standard_fields;
mod wait_budget;
