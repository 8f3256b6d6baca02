//! Seeded property tests, tables of known answers, and the simulation. None needs a server.

mod allowance;
mod altering;
mod arbitrary;
mod arguments;
mod calendars;
mod codes;
mod layers;
mod layouts;
mod records;
mod reserving;
mod simulation;
mod standard_fields;
mod streaks;
