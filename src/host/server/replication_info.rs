//! What the server's INFO says of its replication.

use crate::engine::ports::driver::Replication;
use crate::ffi::{Lock, ServerInfo};

pub fn replication(lock: Lock) -> Replication {
    let info = ServerInfo::read(lock, c"replication");
    let is_replica = |line: &&str| {
        let value = |name| line.split(',').find_map(|pair| pair.strip_prefix(name));
        // Valkey lists the target of a slot migration here too, and a tool that reads the stream has no port.
        value("type=").is_none_or(|kind| kind == "replica")
            && value("state=") == Some("online")
            && value("port=") != Some("0")
    };
    let lines = (0..).map_while(|index| info.field(&format!("slave{index}")));
    let offset = info.field("master_repl_offset");
    Replication {
        id: info.field("master_replid").unwrap_or_default().into(),
        offset: offset.and_then(|it| it.parse().ok()).unwrap_or(0),
        has_syncing_replica: lines.clone().any(|line| !line.contains("state=online")),
        replicas: lines.filter(is_replica).count(),
    }
}
