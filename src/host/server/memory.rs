//! How close the server is to `maxmemory`, and what it does at that limit.

use crate::ffi::{self, Lock, ServerInfo};

/// From this share of `maxmemory` on, the server is about to evict keys or to refuse writes.
const NEARLY_FULL: f32 = 0.8;
/// A module can ask for INFO's fields only by name, so [`refuses_writes`] tries `db0` to `db1023`. It misses the keys
/// in later databases.
const MAX_DATABASES: u32 = 1024;

pub fn limit(lock: Lock) -> Option<usize> {
    let has_limit = ffi::used_memory_share(lock) > 0.0;
    has_limit.then(|| ServerInfo::read(lock, c"memory").number("maxmemory") as usize)
}

/// Whether the server may evict keys, or has evicted some.
pub fn evicts_keys(lock: Lock) -> bool {
    let may_evict = ffi::used_memory_share(lock) > 0.0 && policy(lock) != "noeviction";
    may_evict || ServerInfo::read(lock, c"stats").number("evicted_keys") > 0
}

pub fn is_nearly_full(lock: Lock) -> bool {
    ffi::used_memory_share(lock) >= NEARLY_FULL
}

/// Whether the server is over `maxmemory` and has nothing to evict, so that it refuses writes with OOM.
pub fn refuses_writes(lock: Lock) -> bool {
    if ffi::used_memory_share(lock) <= 1.0 {
        return false;
    }
    let evictable = match policy(lock).split('-').next() {
        Some("allkeys") => "keys=",
        Some("volatile") => "expires=",
        _ => return true,
    };
    let keyspace = ServerInfo::read(lock, c"keyspace");
    let mut databases = (0..MAX_DATABASES).filter_map(|db| keyspace.field(&format!("db{db}")));
    let has_some = |line: &str| {
        line.split(',')
            .any(|pair| pair.strip_prefix(evictable).is_some_and(|it| it != "0"))
    };
    !databases.any(has_some)
}

fn policy(lock: Lock) -> String {
    let info = ServerInfo::read(lock, c"memory");
    info.field("maxmemory_policy").unwrap_or_default().into()
}
