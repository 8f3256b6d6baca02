//! The hash by which the fast path recognizes a definition that it has checked before.

use std::num::NonZeroU64;

/// The hash of a call's arguments after AS. It is never 0, so that an `Option` of it takes no more room.
pub type DefinitionHash = NonZeroU64;
