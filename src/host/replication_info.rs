//! What the server's INFO says of its replication. WAIT is no use, since it reports success falsely when
//! a module calls it.

use crate::engine::{Link, Replication, Resyncs};
use crate::ffi::{Lock, ServerInfo};

pub fn replication(lock: Lock) -> Replication {
    let info = ServerInfo::read(lock, c"replication");
    let link = |line: &str| {
        let value = |name| line.split(',').find_map(|pair| pair.strip_prefix(name));
        // Valkey lists the target of a slot migration here too, under another type.
        let is_replica = value("type=").is_none_or(|kind| kind == "replica");
        (is_replica && value("state=")? == "online").then_some(Link {
            ip: value("ip=")?.into(),
            port: value("port=")?.parse().ok()?,
            offset: value("offset=")?.parse().ok()?,
        })
    };
    let lines = (0..).map_while(|index| info.field(&format!("slave{index}")));
    Replication {
        offset: number(&info, "master_repl_offset").unwrap_or(u64::MAX),
        links: lines.filter_map(link).collect(),
        has_backlog: info.field("repl_backlog_active") != Some("0"),
    }
}

pub fn resyncs(lock: Lock) -> Resyncs {
    let info = ServerInfo::read(lock, c"stats");
    Resyncs {
        full: number(&info, "sync_full").unwrap_or(0),
        partial: number(&info, "sync_partial_ok").unwrap_or(0),
    }
}

/// A replica that has refused a command may have dropped one of ours before the module was loaded.
pub fn is_link_whole(lock: Lock) -> bool {
    ServerInfo::read(lock, c"replication").field("master_link_status") == Some("up")
        && ServerInfo::read(lock, c"stats").field("unexpected_error_replies") == Some("0")
}

fn number(info: &ServerInfo, name: &str) -> Option<u64> {
    info.field(name)?.parse().ok()
}
