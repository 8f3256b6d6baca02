//! Finds the servers of a deployment from any one of them, and connects to them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, ErrorKind,
    InfoDict, IntoConnectionInfo, RedisConnectionInfo, RedisError, TlsCertificates, TlsMode, cmd,
};

use crate::arguments::{ServerOptions, WrongUse};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// Replicas can follow each other in a circle.
const MAX_CHAIN: usize = 16;

pub struct Deployment {
    /// The server or Sentinel of `--url`.
    given: Server,
    sentinel_group: Option<String>,
    pub certificates: TlsCertificates,
    is_insecure: bool,
}

/// An address, with the user and the TLS settings to reach it.
#[derive(Clone)]
pub struct Server(pub ConnectionInfo);

pub enum Primaries {
    One(Box<Server>),
    Cluster(Vec<Server>),
}

impl Deployment {
    pub fn new(options: ServerOptions) -> Result<Self> {
        let read = |path: PathBuf| {
            fs::read(&path)
                .map_err(|error| WrongUse(format!("cannot read {}: {error}", path.display())))
        };
        let client_tls = match options.cert.zip(options.key) {
            Some((cert, key)) => Some(ClientTlsConfig {
                client_cert: read(cert)?,
                client_key: read(key)?,
            }),
            None => None,
        };
        let certificates = TlsCertificates {
            client_tls,
            root_cert: options.cacert.map(read).transpose()?,
        };
        let mut given = Server::parse("--url", &options.url, &certificates, options.insecure)?;
        if let (None, Ok(password)) = (given.login().password(), env::var("REDISCLI_AUTH")) {
            given = given.with_login(given.login().clone().set_password(password));
        }
        let has_tls_files = certificates.root_cert.is_some() || certificates.client_tls.is_some();
        if has_tls_files && given.tls_mode().is_none() {
            bail!(WrongUse(
                "--cacert and --cert are for TLS, so --url has to begin with rediss://".into()
            ));
        }
        Ok(Self {
            given,
            sentinel_group: options.master,
            certificates,
            is_insecure: options.insecure,
        })
    }

    /// Another server that the command line names. If its URL has no login, it gets the deployment's.
    pub fn server_at(&self, option: &str, url: &str) -> Result<Server> {
        let server = Server::parse(option, url, &self.certificates, self.is_insecure)?;
        Ok(
            match (
                server.login().username(),
                server.login().password(),
                self.given.login().password(),
            ) {
                (None, None, _) => server.with_login(self.given.login().clone()),
                (Some(_), None, Some(password)) => {
                    server.with_login(server.login().clone().set_password(password))
                }
                _ => server,
            },
        )
    }

    pub async fn primaries(&self) -> Result<Primaries> {
        let mut server = self.first_server().await?;
        for _ in 0..MAX_CHAIN {
            let mut connection = server.connect().await?;
            let info = server.info(&mut connection).await?;
            if is_cluster_node(&info) {
                let nodes = server.cluster_nodes(&mut connection).await?;
                let primaries = nodes.into_iter().filter(|node| node.has_slots);
                return Ok(Primaries::Cluster(
                    primaries.map(|node| node.server).collect(),
                ));
            }
            match server.followed(&info) {
                Some(followed) => server = followed,
                None => return Ok(Primaries::One(Box::new(server))),
            }
        }
        bail!("the replicas follow each other in a circle, and there is no primary")
    }

    /// The given server, or the primary that the given Sentinel names.
    pub async fn first_server(&self) -> Result<Server> {
        let Some(group) = &self.sentinel_group else {
            return Ok(self.given.clone());
        };
        let address: Option<(String, u16)> =
            self.ask_sentinel("GET-MASTER-ADDR-BY-NAME", group).await?;
        let (host, port) = address.with_context(|| {
            format!(
                "the Sentinel at {} knows no group named '{group}'",
                self.given
            )
        })?;
        Ok(self.given.neighbour(host, port))
    }

    /// The replicas that Sentinel knows, also those that are down. None without `--master`.
    pub async fn replicas_known_to_sentinel(&self) -> Result<Vec<Server>> {
        let Some(group) = &self.sentinel_group else {
            return Ok(Vec::new());
        };
        let replicas: Vec<HashMap<String, String>> = self.ask_sentinel("REPLICAS", group).await?;
        let server = |it: &HashMap<String, String>| {
            Some(
                self.given
                    .neighbour(it.get("ip")?.clone(), it.get("port")?.parse().ok()?),
            )
        };
        Ok(replicas.iter().filter_map(server).collect())
    }

    async fn ask_sentinel<Reply: redis::FromRedisValue>(
        &self,
        question: &str,
        group: &str,
    ) -> Result<Reply> {
        let no_login = RedisConnectionInfo::default();
        let login = match env::var("IDGEN_SENTINEL_AUTH") {
            Ok(password) => no_login.clone().set_password(password),
            Err(_) => self.given.login().clone().set_db(0),
        };
        // Many Sentinels have no password although their servers have one, and then refuse any login.
        let mut connection = match self.given.with_login(login).try_connect().await {
            Err(error) if error.kind() == ErrorKind::AuthenticationFailed => {
                self.given.with_login(no_login).connect().await?
            }
            connected => connected.map_err(|error| self.given.unreachable(&error))?,
        };
        let reply = cmd("SENTINEL")
            .arg(question)
            .arg(group)
            .query_async(&mut connection)
            .await;
        reply.map_err(|error| {
            let advice = match error.code() {
                Some("NOAUTH") => {
                    "If Sentinel has a password of its own, put it into IDGEN_SENTINEL_AUTH"
                }
                _ => "With --master, --url has to name a Sentinel",
            };
            anyhow!(
                "cannot ask {} for its group: {}. {advice}",
                self.given,
                explain(&error)
            )
        })
    }
}

pub struct ClusterNode {
    pub server: Server,
    has_slots: bool,
}

impl Server {
    fn parse(
        option: &str,
        url: &str,
        certificates: &TlsCertificates,
        is_insecure: bool,
    ) -> Result<Self> {
        // The URL is not repeated, because a malformed one may have its password anywhere.
        let info = url.into_connection_info().map_err(|_| {
            WrongUse(format!(
                "{option} is not a URL such as redis://user:password@host:6379/0. Write special characters of a \
                 password with %, or put the password into REDISCLI_AUTH"
            ))
        })?;
        let ConnectionAddr::TcpTls {
            host,
            port,
            insecure,
            ..
        } = info.addr().clone()
        else {
            return Ok(Self(info));
        };
        let address = ConnectionAddr::TcpTls {
            host,
            port,
            insecure: insecure || is_insecure,
            tls_params: None,
        };
        let client = Client::build_with_tls(info.set_addr(address), certificates.clone())
            .map_err(|error| WrongUse(format!("cannot use the TLS certificates: {error}")))?;
        Ok(Self(client.get_connection_info().clone()))
    }

    pub fn tls_mode(&self) -> Option<TlsMode> {
        match self.0.addr() {
            ConnectionAddr::TcpTls { insecure: true, .. } => Some(TlsMode::Insecure),
            ConnectionAddr::TcpTls { .. } => Some(TlsMode::Secure),
            _ => None,
        }
    }

    fn login(&self) -> &RedisConnectionInfo {
        self.0.redis_settings()
    }

    fn with_login(&self, login: RedisConnectionInfo) -> Self {
        Self(self.0.clone().set_redis_settings(login))
    }

    /// Another server of the same deployment, which is reached in the same way.
    fn neighbour(&self, host: String, port: u16) -> Self {
        let address = match self.0.addr().clone() {
            ConnectionAddr::TcpTls {
                insecure,
                tls_params,
                ..
            } => ConnectionAddr::TcpTls {
                host,
                port,
                insecure,
                tls_params,
            },
            _ => ConnectionAddr::Tcp(host, port),
        };
        Self(self.0.clone().set_addr(address))
    }

    pub async fn connect(&self) -> Result<MultiplexedConnection> {
        self.try_connect()
            .await
            .map_err(|error| self.unreachable(&error))
    }

    async fn try_connect(&self) -> Result<MultiplexedConnection, RedisError> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(REPLY_TIMEOUT));
        Client::open(self.0.clone())?
            .get_multiplexed_async_connection_with_config(&config)
            .await
    }

    fn unreachable(&self, error: &RedisError) -> anyhow::Error {
        anyhow!("cannot connect to {self}: {}", explain(error))
    }

    pub fn failed(&self, error: &RedisError) -> anyhow::Error {
        anyhow!("{self}: {}", explain(error))
    }

    pub async fn info(&self, connection: &mut MultiplexedConnection) -> Result<InfoDict> {
        let mut command = cmd("INFO");
        command.arg(&["server", "replication", "cluster", "modules", "sentinel"]);
        let info: InfoDict = command
            .query_async(connection)
            .await
            .map_err(|error| self.failed(&error))?;
        ensure!(
            !info.contains_key(&"sentinel_masters"),
            WrongUse(format!(
                "{self} is a Sentinel. Add --master with the name of the group"
            ))
        );
        Ok(info)
    }

    /// The server that this one replicates, according to its `info`.
    pub fn followed(&self, info: &InfoDict) -> Option<Self> {
        Some(self.neighbour(info.get("master_host")?, info.get("master_port")?))
    }

    /// Its replicas, according to its `info`. A tool that only reads the replication stream has the port 0.
    pub fn followers(&self, info: &InfoDict) -> Vec<Self> {
        let lines = (0..).map_while(|number| info.get::<String>(&format!("slave{number}")));
        let follower = |line: String| {
            let fields: HashMap<_, _> = line
                .split(',')
                .filter_map(|pair| pair.split_once('='))
                .collect();
            let port = fields.get("port")?.parse().ok().filter(|&port| port != 0)?;
            Some(self.neighbour(fields.get("ip")?.to_string(), port))
        };
        lines.filter_map(follower).collect()
    }

    pub async fn cluster_nodes(
        &self,
        connection: &mut MultiplexedConnection,
    ) -> Result<Vec<ClusterNode>> {
        let text: String = cmd("CLUSTER")
            .arg("NODES")
            .query_async(connection)
            .await
            .map_err(|error| self.failed(&error))?;
        // A line is: id ip:port@bus-port[,hostname] flags primary ping pong epoch link slots...
        let node = |line: &str| {
            let fields: Vec<_> = line.split(' ').collect();
            let (ip, port) = fields.get(1)?.split('@').next()?.rsplit_once(':')?;
            let hostname = fields[1].split(',').nth(1).filter(|name| !name.is_empty());
            let server = match hostname.unwrap_or(ip) {
                // A node that has met no other does not know its own address.
                "" if fields.get(2)?.contains("myself") => self.clone(),
                "" => return None,
                host => self.neighbour(host.into(), port.parse().ok()?),
            };
            Some(ClusterNode {
                server,
                has_slots: fields.len() > 8,
            })
        };
        Ok(text.lines().filter_map(node).collect())
    }
}

/// Only the address, and never the login.
impl std::fmt::Display for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.addr().fmt(f)
    }
}

pub fn is_cluster_node(info: &InfoDict) -> bool {
    info.get("cluster_enabled") == Some(1)
}

/// A server's error in the server's own words.
pub fn explain(error: &RedisError) -> String {
    match (error.code(), error.detail()) {
        // That reply repeats the command's arguments, which may have a secret in them.
        (_, Some(detail)) if detail.to_lowercase().starts_with("unknown command 'idgen.") => {
            "the server does not run idgen, or runs a release before 3.0".into()
        }
        (Some("ERR"), Some(detail)) => detail.into(),
        (Some(code), Some(detail)) => format!("{code} {detail}"),
        _ => error.to_string(),
    }
}
