//! What the server's INFO says of its replication.

use crate::engine::ports::driver::Replication;
use crate::ffi::{Lock, ServerInfo};

/// What a line `slaveN` of INFO stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StreamReader {
    /// It has attached, and is not online yet.
    Syncing,
    OnlineReplica,
    /// It is online, and cannot be promoted. Valkey lists the target of a slot migration with another `type`. A tool
    /// such as `redis-cli --replica` has port 0.
    NoReplica,
}

impl StreamReader {
    fn of(line: &str) -> Self {
        let value = |name| line.split(',').find_map(|pair| pair.strip_prefix(name));
        let is_replica = value("type=").is_none_or(|kind| kind == "replica");
        if value("state=") != Some("online") {
            Self::Syncing
        } else if is_replica && value("port=") != Some("0") {
            Self::OnlineReplica
        } else {
            Self::NoReplica
        }
    }
}

pub fn replication(lock: Lock) -> Replication {
    let info = ServerInfo::read(lock, c"replication");
    let readers = (0..)
        .map_while(|index| info.field(&format!("slave{index}")))
        .map(StreamReader::of);
    let offset = info.field("master_repl_offset");
    Replication {
        id: info.field("master_replid").unwrap_or_default().into(),
        offset: offset.and_then(|it| it.parse().ok()).unwrap_or(0),
        has_syncing_replica: readers.clone().any(|it| it == StreamReader::Syncing),
        replicas: readers
            .filter(|&it| it == StreamReader::OnlineReplica)
            .count(),
    }
}
