//! Seeded property tests, tables of known answers, and the simulation. None needs a server.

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
