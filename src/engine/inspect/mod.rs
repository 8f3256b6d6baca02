//! What reading commands and INFO can see.
//!
//! This folder owns no state, issues no ID and reserves none. It may use every other folder except `inputs`.

pub mod report;
pub mod views;
