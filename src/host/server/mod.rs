//! Questions that the host asks of the server. The code here calls `ffi`, and no other part of the host.

pub mod clock;
pub mod dialect;
pub mod memory;
pub mod permissions;
pub mod replication_info;
