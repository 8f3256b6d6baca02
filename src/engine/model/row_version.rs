//! How a server can tell that a row of the table has been written since it last saw it.

use std::num::NonZeroU64;

/// A random number that a table's row gets with each write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowVersion(pub NonZeroU64);
