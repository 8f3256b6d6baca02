//! The SQL ledger in PostgreSQL: its URL options and its statements. Only this folder calls `tokio_postgres`.
//!
//! No statement is prepared, so that idgen works behind PgBouncer.

mod cancel;
mod certificates;

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use async_trait::async_trait;
use tokio::task::JoinHandle;
use tokio_postgres::config::{Host, SslMode, SslNegotiation, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{AsyncMessage, Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::ledger::database::backend::{Backend, NewTable, WriteGuard, Written};
use crate::ledger::database::connection::query::Query;
use crate::ledger::database::connection::tls::{Mode, Tls};
use crate::ledger::database::failure::Failure;
use crate::ledger::database::row::{IDENTITY_ROW, NewRow, RowId, STORED_COLUMNS, StoredRow};
use crate::ledger::database::system::DatabaseServer;
use crate::ledger::database::table_name::TableName;

const DEFAULT_PORT: u16 = 5432;
const FUNCTION_IS_WITHHELD: [SqlState; 3] = [
    SqlState::INSUFFICIENT_PRIVILEGE,
    SqlState::UNDEFINED_FUNCTION,
    SqlState::FEATURE_NOT_SUPPORTED,
];
/// Makes the present transaction wait for the disk and any synchronous standby, whatever the server's own setting.
const MAKE_DURABLE: &str = "set_config('synchronous_commit', CASE current_setting('synchronous_commit') \
                            WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)";

#[derive(Clone)]
pub struct PostgresOptions {
    config: Config,
    tls: Tls,
}

impl PostgresOptions {
    /// Returns the options for each host. `start` is the URL between its scheme and its parameters, without the
    /// `hosts`.
    pub fn parse(
        start: &str,
        hosts: &str,
        mut query: Query,
        tls: &Tls,
    ) -> Result<Vec<Self>, Failure> {
        let endpoints = endpoints(hosts, &mut query)?;
        let target = query.take(&["target_session_attrs"]);
        // The driver always speaks UTF-8.
        query.take(&["client_encoding"]);
        if query
            .take(&["gssencmode"])
            .is_some_and(|it| it == "require")
        {
            return Err("GSSAPI is not supported: leave out gssencmode, and use sslmode".into());
        }
        let keepalives = query.take(&["keepalives_count"]);
        let mut config: Config = query.parse_after(&format!("postgres://{start}"), str::parse)?;
        if let Some(count) = keepalives {
            config.keepalives_retries(
                count
                    .parse()
                    .map_err(|_| "keepalives_count must be a number")?,
            );
        }
        match target.as_deref() {
            None | Some("any") => {}
            Some("read-write" | "primary") => {
                _ = config.target_session_attrs(TargetSessionAttrs::ReadWrite)
            }
            Some(_) => {
                return Err("idgen has to write: use target_session_attrs=read-write".into());
            }
        }
        if endpoints[0].0.is_empty() && config.get_hostaddrs().is_empty() {
            return Err("it names no host".into());
        }
        if config.get_ssl_negotiation() == SslNegotiation::Direct && tls.mode != Mode::Require {
            return Err("sslnegotiation=direct needs sslmode=require".into());
        }
        if config.get_application_name().is_none() {
            config.application_name("idgen");
        }
        let for_endpoint = |(host, port): (String, u16)| {
            let mut config = config.clone();
            if !host.is_empty() {
                config.host(host);
            }
            config.port(port).ssl_mode(match tls.mode {
                Mode::Disable => SslMode::Disable,
                Mode::Prefer => SslMode::Prefer,
                Mode::Require => SslMode::Require,
            });
            if let [Host::Unix(_)] = config.get_hosts() {
                config.ssl_mode(SslMode::Disable);
            }
            Self {
                config,
                tls: tls.clone(),
            }
        };
        Ok(endpoints.into_iter().map(for_endpoint).collect())
    }

    pub fn has_password(&self) -> bool {
        self.config.get_password().is_some()
    }

    pub fn host_name(&self) -> String {
        let name = self.config.get_hosts().first().map(host_name);
        let address = self.config.get_hostaddrs().first().map(ToString::to_string);
        format!(
            "{}:{}",
            address.or(name).unwrap_or_default(),
            self.config.get_ports()[0]
        )
    }

    /// PostgreSQL uses the user's name if the URL names no database.
    pub fn database_name(&self) -> &str {
        self.config
            .get_dbname()
            .or(self.config.get_user())
            .unwrap_or_default()
    }

    /// The same options, but a read-only host is accepted too.
    pub fn for_any_role(&self) -> Self {
        let mut options = self.clone();
        options.config.target_session_attrs(TargetSessionAttrs::Any);
        options
    }
}

fn host_name(host: &Host) -> String {
    match host {
        Host::Tcp(name) => name.clone(),
        Host::Unix(path) => path.display().to_string(),
    }
}

/// Each host with its port. As in libpq, the parameters `host` and `port` replace those before the path.
fn endpoints(hosts: &str, query: &mut Query) -> Result<Vec<(String, u16)>, Failure> {
    let given: Config = format!("postgres://{hosts}").parse()?;
    let mut names: Vec<_> = match query.take(&["host"]) {
        Some(list) => list.split(',').map(String::from).collect(),
        None => given.get_hosts().iter().map(host_name).collect(),
    };
    let mut ports = match query.take(&["port"]) {
        Some(list) => list.split(',').map(str::parse).collect::<Result<_, _>>()?,
        None => given.get_ports().to_vec(),
    };
    names.resize(names.len().max(1), String::new());
    if ports.len() <= 1 {
        ports.resize(names.len(), ports.first().copied().unwrap_or(DEFAULT_PORT));
    }
    if ports.len() != names.len() {
        return Err("it needs one port, or one for each host".into());
    }
    Ok(names.into_iter().zip(ports).collect())
}

pub struct Postgres {
    client: Client,
    socket: JoinHandle<()>,
    /// Whether somebody has cancelled a commit's wait for the synchronous standby. PostgreSQL then reports success with
    /// only a warning, although a failover could lose that commit.
    has_skipped_standby: Arc<AtomicBool>,
    config: Config,
    tls: MakeRustlsConnect,
    name: TableName,
    table: String,
}

impl Postgres {
    pub async fn connect(
        options: &PostgresOptions,
        password: Option<&str>,
        table: &TableName,
    ) -> Result<Self, Failure> {
        let mut config = options.config.clone();
        let tls = certificates::client_config(&options.tls)?;
        let tls = MakeRustlsConnect::new(tls);
        if let Some(password) = password {
            config.password(password);
        }
        let (client, mut connection) = match config.connect(tls.clone()).await {
            // As in libpq, `prefer` also covers a handshake that fails, and a server that turns TLS away.
            Err(error)
                if config.get_ssl_mode() == SslMode::Prefer
                    && error
                        .code()
                        .is_none_or(|it| *it == SqlState::INVALID_AUTHORIZATION_SPECIFICATION) =>
            {
                config
                    .ssl_mode(SslMode::Disable)
                    .connect(tls.clone())
                    .await
                    .map_err(|_| error)?
            }
            connected => connected?,
        };
        let has_skipped_standby = Arc::new(AtomicBool::new(false));
        let flag = has_skipped_standby.clone();
        let socket = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await
            {
                if matches!(message, AsyncMessage::Notice(it) if it.routine() == Some("SyncRepWaitForLSN"))
                {
                    flag.store(true, SeqCst);
                }
            }
        });
        Ok(Self {
            client,
            socket,
            has_skipped_standby,
            name: table.clone(),
            config,
            tls,
            table: table.quoted_with('"'),
        })
    }

    /// Tells servers apart by their start time. The system identifier would not do, because a standby has the same one
    /// as its primary, even after a promotion.
    pub async fn describe_server(&self) -> Result<DatabaseServer, Failure> {
        let statement = "SELECT extract(epoch FROM pg_postmaster_start_time())::text, \
                         NOT current_setting('transaction_read_only')::bool";
        let row = self.client.query_typed_one(statement, &[]).await?;
        Ok(DatabaseServer {
            instance: row.try_get(0)?,
            is_writable: row.try_get(1)?,
        })
    }

    /// A query for the schemas that have a table of this name. It finds nothing if `ledger-table` names a schema.
    ///
    /// By default PostgreSQL looks first in the user's own schema. Without this query, two database users could each
    /// create a table of their own, and their servers would issue the same IDs.
    fn other_schemas(&self) -> String {
        format!(
            "SELECT relnamespace::regnamespace::text FROM pg_class \
             WHERE relname = '{}' AND relkind IN ('r', 'p') AND relpersistence <> 't'",
            self.name.unless_qualified().unwrap_or_default()
        )
    }
}

impl Drop for Postgres {
    /// The socket's task would otherwise keep waiting for a database that does not answer.
    fn drop(&mut self) {
        self.socket.abort();
    }
}

#[async_trait(?Send)]
impl Backend for Postgres {
    async fn probe(&mut self) -> Result<bool, Failure> {
        let table = &self.table;
        let statement = format!(
            "INSERT INTO {table} SELECT * FROM {table} WHERE false ON CONFLICT (id) DO UPDATE SET token = 0"
        );
        match self.client.batch_execute(&statement).await {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {}
            result => return Ok(result.map(|()| true)?),
        }
        // The table may exist on the primary, and not have reached this standby yet.
        if !self.describe_server().await?.is_writable {
            return Err("the database host is read-only".into());
        }
        // A visible table does not count: another server has just created it, and the next probe finds it.
        let statement = format!("{} AND NOT pg_table_is_visible(oid)", self.other_schemas());
        let Some(row) = self.client.query_typed(&statement, &[]).await?.pop() else {
            return Ok(false);
        };
        let name = self.name.within(row.try_get(0)?);
        Err(format!("the table {name} exists, but is not in this database user's search path. To share that table, set \
             idgen.ledger-table to {name}. For a separate ledger, set it to a table in another schema").into())
    }

    async fn try_to_add_row(&mut self) -> Result<(), Failure> {
        let statement = format!(
            "BEGIN; INSERT INTO {} VALUES (uuid_send(md5(random()::text)::uuid), 1, 0, '', -1, '', \
             repeat('x', 1000), '', '', now()); ROLLBACK",
            self.table
        );
        let result = self.client.batch_execute(&statement).await;
        if result.is_err() {
            self.client.batch_execute("ROLLBACK").await?;
        }
        Ok(result?)
    }

    /// The statements of one simple query are one transaction.
    async fn create_table(&mut self, content: NewTable<'_>) -> Result<(), Failure> {
        let table = &self.table;
        let insert = content.identity().map_or(String::new(), |identity| {
            format!(
                "INSERT INTO {table} VALUES (decode(repeat('ff', 32), 'hex'), {}, 0, decode('{}', 'hex'), -1, \
                 '(identity)', 'no generator', '', '', now())",
                identity.row_version,
                hex::encode(&identity.record)
            )
        });
        let statements = format!(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; \
             SELECT pg_advisory_xact_lock(hashtext('idgen')), {MAKE_DURABLE}; \
             DO $$ BEGIN IF EXISTS ({}) THEN RAISE duplicate_table; END IF; END $$; \
             CREATE TABLE {table} (id bytea PRIMARY KEY, token bigint NOT NULL, previous bigint NOT NULL, \
             record bytea NOT NULL, db bigint NOT NULL, name bytea NOT NULL, definition text NOT NULL, \
             reserved text NOT NULL, written_by text NOT NULL, written_at timestamptz NOT NULL); \
             {insert}",
            self.other_schemas()
        );
        let lost_races = [
            SqlState::DUPLICATE_TABLE,
            SqlState::DUPLICATE_OBJECT,
            SqlState::UNIQUE_VIOLATION,
        ];
        match self.client.batch_execute(&statements).await {
            Err(error) if error.code().is_some_and(|code| lost_races.contains(code)) => Ok(()),
            result => Ok(result?),
        }
    }

    async fn full_name(&mut self) -> Result<String, Failure> {
        let statement = "SELECT concat_ws('.', current_database(), relnamespace::regnamespace, relname) \
                         FROM pg_class WHERE oid = $1::regclass";
        let row = self
            .client
            .query_typed_one(statement, &[(&self.table, Type::TEXT)])
            .await?;
        Ok(row.try_get(0)?)
    }

    async fn fingerprint(&mut self) -> Result<String, Failure> {
        let statement = "SELECT concat_ws(' ', oid, $1::regclass::oid) FROM pg_database WHERE datname = current_database()";
        let row = self
            .client
            .query_typed_one(statement, &[(&self.table, Type::TEXT)])
            .await?;
        let oids: String = row.try_get(0)?;
        let system = match self
            .client
            .query_typed_one("SELECT system_identifier FROM pg_control_system()", &[])
            .await
        {
            Ok(row) => row.try_get(0)?,
            // A hosted service may withhold that function from its users, and idgen has to work there too.
            Err(error)
                if error
                    .code()
                    .is_some_and(|it| FUNCTION_IS_WITHHELD.contains(it)) =>
            {
                0_i64
            }
            Err(error) => return Err(error.into()),
        };
        Ok(format!("{system} {oids}"))
    }

    /// Neon has `fsync` off, because its commits wait for a quorum of safekeepers instead of the local disk.
    async fn cause_of_lost_commits(&mut self) -> Result<Option<String>, Failure> {
        let statement = "SELECT 'fsync = off' WHERE NOT current_setting('fsync')::bool \
                         AND coalesce(current_setting('neon.safekeepers', true), '') = '' UNION ALL \
                         SELECT 'an UNLOGGED table' FROM pg_class WHERE oid = to_regclass($1) AND relpersistence <> 'p'";
        let rows = self
            .client
            .query_typed(statement, &[(&self.table, Type::TEXT)])
            .await?;
        Ok(rows.first().map(|row| row.try_get(0)).transpose()?)
    }

    async fn write(&mut self, rows: &[NewRow], guard: WriteGuard) -> Result<Written, Failure> {
        fn column<'a, T>(rows: &'a [NewRow], field: fn(&'a NewRow) -> T) -> Vec<T> {
            rows.iter().map(field).collect()
        }
        let statement = write_statement(&self.table, rows);
        let written = self
            .client
            .query_typed(
                &statement,
                &[
                    (&column(rows, |row| &row.id[..]), Type::BYTEA_ARRAY),
                    (&column(rows, |row| row.row_version), Type::INT8_ARRAY),
                    (&column(rows, |row| row.previous), Type::INT8_ARRAY),
                    (&column(rows, |row| &row.record[..]), Type::BYTEA_ARRAY),
                    (&column(rows, |row| row.db), Type::INT8_ARRAY),
                    (&column(rows, |row| &row.name[..]), Type::BYTEA_ARRAY),
                    (&column(rows, |row| &row.definition), Type::TEXT_ARRAY),
                    (&column(rows, |row| &row.reserved), Type::TEXT_ARRAY),
                    (&column(rows, |row| &row.written_by), Type::TEXT_ARRAY),
                    (&&IDENTITY_ROW[..], Type::BYTEA),
                    (&guard.identity_version(), Type::INT8),
                ],
            )
            .await;
        let written = unless_race_is_lost(written)?;
        if self.has_skipped_standby.load(SeqCst) {
            return Err("a commit's wait for the synchronous standby was cancelled".into());
        }
        let row_versions = written.iter().map(|row| row.try_get(0));
        Ok(Written {
            row_versions: row_versions.collect::<Result<_, _>>()?,
            is_complete: true,
        })
    }

    async fn take_priority(&mut self, id: RowId, row_version: i64) -> Result<(), Failure> {
        let statement = format!(
            "UPDATE {} SET previous = token, token = $2 WHERE id = $1 AND token & 1 = 1",
            self.table
        );
        let result = self
            .client
            .query_typed(
                &statement,
                &[(&&id[..], Type::BYTEA), (&row_version, Type::INT8)],
            )
            .await;
        unless_race_is_lost(result).map(drop)
    }

    async fn read(&mut self, ids: &[RowId]) -> Result<Vec<StoredRow>, Failure> {
        let statement = format!(
            "SELECT {STORED_COLUMNS} FROM {} WHERE id = ANY($1)",
            self.table
        );
        let ids: Vec<_> = ids.iter().map(|id| &id[..]).collect();
        let rows = self
            .client
            .query_typed(&statement, &[(&ids, Type::BYTEA_ARRAY)])
            .await?;
        rows.iter().map(stored_row).collect()
    }

    async fn read_after(&mut self, id: &[u8], limit: usize) -> Result<Vec<StoredRow>, Failure> {
        let statement = format!(
            "SELECT {STORED_COLUMNS} FROM {} WHERE id > $1 ORDER BY id LIMIT {limit}",
            self.table
        );
        let rows = self
            .client
            .query_typed(&statement, &[(&id, Type::BYTEA)])
            .await?;
        rows.iter().map(stored_row).collect()
    }

    async fn cancel(&self) -> Result<(), Failure> {
        cancel::cancel(self.client.cancel_token(), &self.config, self.tls.clone()).await
    }
}

/// Planning this statement takes longer than running it, so it has only the parts that `rows` need.
fn write_statement(table: &str, rows: &[NewRow]) -> String {
    let columns = "id, token, previous, record, db, name, definition, reserved, written_by";
    let mut statement = format!(
        "WITH idgen_proposed ({columns}) AS (SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9) \
           WHERE {MAKE_DURABLE} <> '' AND ($11 IS NULL OR \
             EXISTS (SELECT FROM {table} WHERE id = $10 AND token = $11 FOR SHARE SKIP LOCKED)))"
    );
    let mut results = Vec::new();
    // An insertion may have to wait for another server's insertion, so the insertions come before any row is locked.
    if rows.iter().any(|row| row.previous == 0) {
        statement += &format!(
            ", idgen_added AS (INSERT INTO {table} ({columns}, written_at) SELECT *, now() FROM idgen_proposed p \
               WHERE previous = 0 AND NOT EXISTS (SELECT FROM {table} t WHERE t.id = p.id) \
               ON CONFLICT (id) DO NOTHING RETURNING token)"
        );
        results.push("SELECT token FROM idgen_added");
    }
    if rows.iter().any(|row| row.previous != 0) {
        statement += &format!(
            ", idgen_free AS (SELECT p.* FROM idgen_proposed p JOIN {table} t USING (id) \
               WHERE t.id = ANY($1) AND t.token = p.previous AND t.token <> 0 FOR NO KEY UPDATE OF t SKIP LOCKED), \
             idgen_changed AS (UPDATE {table} t SET token = p.token, previous = p.previous, record = p.record, \
               db = p.db, name = p.name, definition = p.definition, reserved = p.reserved, \
               written_by = p.written_by, written_at = now() \
               FROM idgen_free p WHERE t.id = p.id AND t.token = p.previous RETURNING t.token)"
        );
        results.push("SELECT token FROM idgen_changed");
    }
    format!("{statement} {}", results.join(" UNION ALL "))
}

/// Under `repeatable read` a lost race is an error, after which nothing has been written.
fn unless_race_is_lost(
    result: Result<Vec<Row>, tokio_postgres::Error>,
) -> Result<Vec<Row>, Failure> {
    let races = [
        SqlState::T_R_SERIALIZATION_FAILURE,
        SqlState::T_R_DEADLOCK_DETECTED,
    ];
    match result {
        Err(error) if error.code().is_some_and(|code| races.contains(code)) => Ok(Vec::new()),
        result => Ok(result?),
    }
}

fn stored_row(row: &Row) -> Result<StoredRow, Failure> {
    Ok(StoredRow {
        id: row.try_get(0)?,
        row_version: row.try_get(1)?,
        previous: row.try_get(2)?,
        record: row.try_get(3)?,
        db: row.try_get(4)?,
        name: row.try_get(5)?,
        written_by: row.try_get(6)?,
    })
}
