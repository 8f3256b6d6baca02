//! The values and rules that the rest of the engine is built from.
//!
//! This folder owns one generator with its cursor, the operations that change a generator, a call with its answer, what
//! a key can hold, and the settings. It calls no other part of the engine, and never the driver.

pub mod call;
pub mod definition_hash;
pub mod generator;
pub mod key;
pub mod name_index;
pub mod operation;
pub mod row_version;
pub mod settings;
