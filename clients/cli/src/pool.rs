//! Sends a command for each of many generators, to the primary that has its key.
//!
//! A change gets its reply only when the ledger has it, and its connection waits meanwhile. So this uses many
//! connections, whose changes share one write to the ledger.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{Stream, StreamExt, future, stream};
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{Cmd, FromRedisValue, RedisResult, Value, cmd};

use crate::servers::{CONNECT_TIMEOUT, Deployment, Primaries, REPLY_TIMEOUT};
use crate::terminal::progress;

const MAX_CONNECTIONS: usize = 64;
/// The commands that each connection has under way. More would make the server's other clients wait.
const PIPELINE: usize = 4;
const SCAN_PAGE: usize = 1000;
const TRIES: usize = 5;
const PAUSE: Duration = Duration::from_millis(200);

pub struct Pool {
    connections: Vec<Connection>,
}

#[derive(Clone)]
pub enum Connection {
    One(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Pool {
    /// With enough connections for so many `generators`.
    pub async fn open(
        deployment: &Deployment,
        primaries: &Primaries,
        generators: usize,
    ) -> Result<Self> {
        let size = generators.div_ceil(4 * PIPELINE).min(MAX_CONNECTIONS);
        let connections = (0..size).map(|_| Connection::open(deployment, primaries));
        Ok(Self {
            connections: future::try_join_all(connections).await?,
        })
    }

    /// Does the `work` for each item, many at a time, and gives the results in the order of the items.
    pub fn for_each<Item, Work: Future>(
        &self,
        action: &'static str,
        items: impl ExactSizeIterator<Item = Item>,
        work: impl Fn(Connection, Item) -> Work,
    ) -> impl Stream<Item = Work::Output> {
        let bar = progress(action, items.len());
        // Neighbours share a connection, so that their commands leave in one packet.
        let connection =
            |index: usize| self.connections[index / PIPELINE % self.connections.len()].clone();
        stream::iter(items.enumerate())
            .map(move |(index, item)| work(connection(index), item))
            .buffered(self.connections.len().max(1) * PIPELINE)
            .inspect(move |_| bar.inc(1))
    }
}

impl Connection {
    async fn open(deployment: &Deployment, primaries: &Primaries) -> Result<Self> {
        let nodes = match primaries {
            Primaries::One(primary) => return Ok(Self::One(primary.connect().await?)),
            Primaries::Cluster(nodes) => nodes,
        };
        let mut client = ClusterClient::builder(nodes.iter().map(|node| node.0.clone()))
            .connection_timeout(CONNECT_TIMEOUT)
            .response_timeout(REPLY_TIMEOUT)
            .retries(TRIES as u32);
        if let Some(mode) = nodes.first().and_then(|node| node.tls_mode()) {
            client = client.certs(deployment.certificates.clone()).tls(mode);
        }
        let connection = client.build()?.get_async_connection().await;
        Ok(Self::Cluster(
            connection.context("cannot connect to the cluster")?,
        ))
    }

    /// Repeats the command a few times after TRYAGAIN, so it has to be safe to repeat.
    pub async fn send<Reply: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<Reply> {
        let mut tries = 1;
        loop {
            let reply = match self {
                Self::One(connection) => command.query_async(connection).await,
                // The cluster's client repeats commands by itself.
                Self::Cluster(connection) => return command.query_async(connection).await,
            };
            match reply {
                Err(error) if error.code() == Some("TRYAGAIN") && tries < TRIES => {
                    tokio::time::sleep(PAUSE).await
                }
                reply => return reply,
            }
            tries += 1;
        }
    }

    /// The number behind a scrambled code.
    pub async fn decode_seq(&mut self, name: &[u8], code: &str) -> RedisResult<u64> {
        let mut parts: HashMap<String, Value> =
            self.send(cmd("IDGEN.DECODE").arg(name).arg(code)).await?;
        Ok(u64::from_redis_value(
            parts.remove("seq").unwrap_or(Value::Nil),
        )?)
    }
}

/// The generators that match `pattern`, in the order of their bytes. In a cluster several nodes may list the same one.
pub async fn matching_names(primaries: &Primaries, pattern: &OsStr) -> Result<BTreeSet<Vec<u8>>> {
    let primaries = match primaries {
        Primaries::One(primary) => std::slice::from_ref(&**primary),
        Primaries::Cluster(nodes) => nodes,
    };
    let bar = progress("Searching", 0);
    let mut names = BTreeSet::new();
    for primary in primaries {
        let mut connection = primary.connect().await?;
        let mut cursor = 0;
        loop {
            let mut scan = cmd("IDGEN.SCAN");
            scan.arg(cursor)
                .arg("MATCH")
                .arg(pattern.as_encoded_bytes())
                .arg("COUNT")
                .arg(SCAN_PAGE);
            let (next, page): (u64, Vec<Vec<u8>>) = scan
                .query_async(&mut connection)
                .await
                .map_err(|error| primary.failed(&error))?;
            names.extend(page);
            bar.set_length(names.len() as u64);
            if next == 0 {
                break;
            }
            // The server is still reading its SQL ledger, or looking for listed keys.
            if std::mem::replace(&mut cursor, next) == next {
                tokio::time::sleep(PAUSE).await;
            }
        }
    }
    Ok(names)
}

pub fn is_unknown_generator(error: &redis::RedisError) -> bool {
    error
        .detail()
        .is_some_and(|detail| detail.starts_with("no such generator"))
}
