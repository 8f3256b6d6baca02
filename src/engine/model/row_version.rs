//! How a server can tell that a row of the SQL ledger has been written since the server last read that row.

use std::num::NonZeroU64;

/// A random number that a row gets with each write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowVersion(pub NonZeroU64);
