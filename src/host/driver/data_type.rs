//! The module's data type, which the driver has to name whenever it opens a key.

/// The type of a key that holds a generator. Its `DataType` callbacks are in `callbacks/persistence.rs`.
pub struct Generators;
