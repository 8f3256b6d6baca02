//! A primary with one replica, over a link that can be stalled.

use super::{Proxy, Server, create_every_kind};

pub struct Pair {
    pub primary: Server,
    pub replica: Server,
    pub link: Proxy,
}

impl Pair {
    pub fn start(config: &str) -> Self {
        Self::of(Server::start(config), Server::start(config))
    }

    /// Links two running servers, and creates a generator of every kind.
    pub fn of(primary: Server, replica: Server) -> Self {
        let link = Proxy::to(primary.port);
        replica.client().follow(link.port);
        create_every_kind(&mut primary.client());
        primary.client().wait_for_replica();
        Self {
            primary,
            replica,
            link,
        }
    }
}
