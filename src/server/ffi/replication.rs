//! Writing to the replication stream, and reading how far the replicas have come.

use std::ffi::{CStr, CString};
use std::ptr;

use super::{Arg, Ctx};
use crate::server::{BARRIER_COMMAND, MERGE_COMMAND};

/// What a primary knows of its replicas.
pub struct Replication {
    pub offset: u64,
    /// The acknowledged offset of each replica that is online.
    pub replica_offsets: Vec<u64>,
}

impl Replication {
    /// Read from INFO, since WAIT reports success falsely when a module calls it.
    pub fn read() -> Self {
        let none = ptr::null_mut();
        // SAFETY: no context is needed.
        let info = unsafe { api!(RedisModule_GetServerInfo)(none, c"replication".as_ptr()) };
        let field = |name: &str| {
            let name = CString::new(name).ok()?;
            // SAFETY: the result is null, or a C string that lives until `info` is freed below.
            unsafe {
                let text = api!(RedisModule_ServerInfoGetFieldC)(info, name.as_ptr());
                (!text.is_null()).then(|| CStr::from_ptr(text).to_str().unwrap_or_default())
            }
        };
        let acknowledged = |replica: &str| {
            let value = |name| replica.split(',').find_map(|pair| pair.strip_prefix(name));
            // Valkey lists the target of a slot migration here too, under another type.
            let is_replica = value("type=").is_none_or(|kind| kind == "replica");
            (is_replica && value("state=")? == "online").then(|| value("offset=")?.parse().ok())?
        };
        let replication = Self {
            offset: (field("master_repl_offset").and_then(|offset| offset.parse().ok()))
                .unwrap_or(u64::MAX),
            replica_offsets: (0..)
                .map_while(|index| field(&format!("slave{index}")))
                .filter_map(acknowledged)
                .collect(),
        };
        // SAFETY: nothing borrows from `info` any more.
        unsafe { api!(RedisModule_FreeServerInfo)(none, info) };
        replication
    }
}

/// Whether writes are paused, as FAILOVER does. Replicating from a timer then aborts the server.
pub fn is_paused() -> bool {
    // SAFETY: the function takes no pointer.
    unsafe { api!(RedisModule_AvoidReplicaTraffic)() != 0 }
}

impl Ctx<'_> {
    pub fn replicate_merge(self, key: Arg, record: &[u8]) {
        let (name, start) = (MERGE_COMMAND.as_ptr(), record.as_ptr());
        // SAFETY: the format takes a string, then a buffer and its length.
        unsafe {
            api!(RedisModule_Replicate)(self.0, name, c"sb".as_ptr(), key.0, start, record.len())
        };
    }

    pub fn replicate_delete(self, key: Arg) {
        // SAFETY: the format takes one string.
        unsafe { api!(RedisModule_Replicate)(self.0, c"DEL".as_ptr(), c"s".as_ptr(), key.0) };
    }

    pub fn replicate_this_command(self) {
        // SAFETY: the context is valid, and belongs to a command.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.0) };
    }

    /// The barrier names a key that it does not use, because Valkey 9.1 can fail a slot migration
    /// when a module replicates a command that has none.
    pub fn replicate_barrier(self) {
        let name = BARRIER_COMMAND.as_ptr();
        // SAFETY: the format takes one C string; `A` keeps the command out of the AOF.
        unsafe { api!(RedisModule_Replicate)(self.0, name, c"Ac".as_ptr(), name) };
    }

    /// Makes this replica acknowledge what came before the present command, which it otherwise does
    /// once a second. Only speed depends on this undocumented use.
    pub fn acknowledge_now(self) {
        let [name, format, getack, all] = [c"REPLCONF", c"cc", c"GETACK", c"*"].map(CStr::as_ptr);
        // SAFETY: the format takes two C strings, and a reply is ours to free.
        unsafe {
            let reply = api!(RedisModule_Call)(self.0, name, format, getack, all);
            if !reply.is_null() {
                api!(RedisModule_FreeCallReply)(reply);
            }
        }
    }
}
