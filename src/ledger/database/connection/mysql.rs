//! The SQL ledger in MySQL and MariaDB.
//!
//! Every read of the table contains `FOR UPDATE`, so that a read/write splitter such as ProxySQL sends it to the
//! primary. A replica could return old rows.

use std::collections::HashMap;
use std::path::PathBuf;

use async_trait::async_trait;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{
    ClientIdentity, Conn, Error, Opts, OptsBuilder, Params, SslOpts, Value, from_row_opt,
};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;

use super::query::Query;
use super::tls::{Check, Mode, Tls};
use crate::ledger::database::backend::{Backend, NewTable, WriteGuard, Written};
use crate::ledger::database::failure::Failure;
use crate::ledger::database::row::{IDENTITY_ROW, NewRow, RowId, STORED_COLUMNS, StoredRow};
use crate::ledger::database::system::DatabaseServer;
use crate::ledger::database::table_name::TableName;

const NO_SUCH_TABLE: u16 = 1146;
const TABLE_EXISTS: u16 = 1050;
/// With GTIDs, MySQL before 8.0.21 refuses `CREATE TABLE ... SELECT`.
const UNSAFE_WITH_GTIDS: u16 = 1786;
/// The errors after which nothing has been written, and the write can be tried again:
///
/// - 1205: the wait for a lock has timed out.
/// - 1213: a deadlock.
/// - 1020: the row has changed, under MariaDB's snapshot isolation.
/// - 1048: a column is NULL, which is how the guard in `try_write` fails.
/// - 3101: a conflict in Group Replication.
const LOST_RACES: [u16; 5] = [1205, 1213, 1020, 1048, 3101];
/// Group Replication also reports a conflict by this general error, with the number 149 of a deadlock in its text.
const ERROR_DURING_COMMIT: u16 = 1180;
const COLUMNS: &str = "id binary(32) PRIMARY KEY, token bigint NOT NULL, previous bigint NOT NULL, \
                       record mediumblob NOT NULL, db bigint NOT NULL, name longblob NOT NULL, definition text NOT NULL, \
                       reserved text NOT NULL, written_by text NOT NULL, written_at datetime(3) NOT NULL";
/// Tells one server from another. MariaDB has no `server_uuid`, and takes that part for a comment.
const INSTANCE: &str =
    "CONCAT_WS(' ', @@hostname, @@port, @@datadir, @@server_id /*!50700 , @@server_uuid */)";
/// idgen has to check this itself, because `read_only` does not stop a user with all privileges.
const IS_READ_ONLY: &str = "CAST(@@read_only AS CHAR) NOT IN ('0', 'OFF')";
const READ_ONLY: &str = "the database host is read-only";
/// Servers before MySQL 8.0 and MariaDB 10.6 take it for a comment.
const SKIP_LOCKED: &str = "/*!80001 SKIP LOCKED */ /*M!100600 SKIP LOCKED */";
/// Fixes `sql_mode`, so that the statements mean the same on every server. The lock timeouts are shorter than
/// `STEP_TIMEOUT`, so that the database gives up before the worker does.
const SESSION: &str = "SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', \
                       lock_wait_timeout = 4, innodb_lock_wait_timeout = 1";

#[derive(Clone)]
pub struct MysqlOptions {
    opts: Opts,
    may_go_without_tls: bool,
    trusts_system: bool,
}

impl MysqlOptions {
    /// `start` is the URL between its scheme and its parameters.
    pub fn parse(start: &str, query: &Query, tls: &Tls) -> Result<Self, Failure> {
        let opts = query.parse_after(&format!("mysql://{start}"), Opts::from_url)?;
        if opts.db_name().is_none() {
            return Err("it names no database".into());
        }
        let file = |path: &String| PathBuf::from(path).into();
        let skips_host_name = tls.check == Check::Authority;
        let ssl = SslOpts::default()
            .with_root_certs(tls.roots.iter().map(file).collect())
            // The driver needs at least one authority even when it checks nothing, so its built-in ones stay in that
            // case.
            .with_disable_built_in_roots(tls.check != Check::Nothing)
            .with_client_identity(
                tls.client_certificate
                    .as_ref()
                    .map(|it| ClientIdentity::new(file(&it.0), file(&it.1))),
            )
            .with_danger_accept_invalid_certs(tls.check == Check::Nothing)
            .with_danger_skip_domain_validation(skips_host_name)
            // The driver ignores a wrong host name only if the text of the error contains "NotValidForName". The text
            // from rustls does not, but it quotes the expected host name. So that word is given as the host name.
            .with_danger_tls_hostname_override(skips_host_name.then_some("NotValidForName"));
        let host = opts.ip_or_hostname().trim_matches(['[', ']']).to_owned();
        let has_tls = tls.mode != Mode::Disable && opts.socket().is_none();
        let opts = OptsBuilder::from_opts(opts)
            .ip_or_hostname(host)
            .ssl_opts(has_tls.then_some(ssl))
            // The driver would otherwise switch from the URL's host to a Unix socket that the server names.
            .prefer_socket(false)
            .client_found_rows(false)
            .setup(vec![SESSION]);
        Ok(Self {
            opts: opts.into(),
            may_go_without_tls: tls.mode == Mode::Prefer,
            trusts_system: tls.check != Check::Nothing && tls.roots.is_none(),
        })
    }

    pub fn has_password(&self) -> bool {
        self.opts.pass().is_some()
    }

    pub fn host_name(&self) -> String {
        match self.opts.socket() {
            Some(path) => path.into(),
            None => format!("{}:{}", self.opts.ip_or_hostname(), self.opts.tcp_port()),
        }
    }

    pub fn database_name(&self) -> &str {
        self.opts.db_name().unwrap_or_default()
    }
}

pub struct Mysql {
    connection: Conn,
    /// The result of [`describe_session`], by which `cancel` recognizes this connection.
    session: Option<String>,
    name: TableName,
    table: String,
}

impl Mysql {
    pub async fn connect(
        options: &MysqlOptions,
        password: Option<&str>,
        table: &TableName,
    ) -> Result<Self, Failure> {
        let mut opts =
            OptsBuilder::from_opts(options.opts.clone()).pass(password.or(options.opts.pass()));
        if let Some(ssl) = options.opts.ssl_opts().filter(|_| options.trusts_system) {
            let roots = rustls_native_certs::load_native_certs().certs;
            // The driver fails on an authority that it cannot read.
            let is_readable =
                |root: &&CertificateDer| RootCertStore::empty().add((*root).clone()).is_ok();
            let roots = roots
                .iter()
                .filter(is_readable)
                .map(|root| root.to_vec().into());
            opts = opts.ssl_opts(ssl.clone().with_root_certs(roots.collect()));
        }
        let mut connection = match Conn::new(opts.clone()).await {
            Err(Error::Driver(_) | Error::Io(_)) if options.may_go_without_tls => {
                Conn::new(opts.ssl_opts(None)).await?
            }
            connected => connected?,
        };
        let id = connection.id();
        Ok(Self {
            session: describe_session(&mut connection, id).await,
            connection,
            name: table.clone(),
            table: table.quoted_with('`'),
        })
    }

    pub async fn describe_server(mut self) -> Result<DatabaseServer, Failure> {
        let statement = format!("SELECT {INSTANCE}, {IS_READ_ONLY} FROM DUAL FOR UPDATE");
        let (instance, is_read_only): (_, bool) = self.select_one(&statement).await?;
        self.connection.disconnect().await?;
        Ok(DatabaseServer {
            instance,
            is_writable: !is_read_only,
        })
    }

    async fn select_one<T: FromRow>(&mut self, statement: &str) -> Result<T, Failure> {
        let row = self.connection.query_first(statement).await?;
        Ok(from_row_opt(row.ok_or(
            "the database has returned no row for a query about itself",
        )?)?)
    }

    /// From 12.3, MariaDB can keep its binary log in InnoDB, and then ignores `sync_binlog`.
    async fn has_binary_log_in_innodb(&mut self) -> Result<bool, Failure> {
        let statement = "SHOW GLOBAL VARIABLES WHERE variable_name = 'binlog_storage_engine' AND value = 'innodb'";
        let row: Option<mysql_async::Row> = self.connection.query_first(statement).await?;
        Ok(row.is_some())
    }

    /// Locks nothing. The `FOR UPDATE` is on a part that matches no row, and is only there for a read/write splitter.
    async fn select(
        &mut self,
        condition: &str,
        values: impl Into<Params> + Send,
    ) -> Result<Vec<StoredRow>, Failure> {
        let rows = format!("SELECT {STORED_COLUMNS} FROM {}", self.table);
        let statement =
            format!("({rows} WHERE {condition}) UNION ALL ({rows} WHERE false FOR UPDATE)");
        let convert = |row| {
            let (id, row_version, previous, record, db, name, written_by) = from_row_opt(row)?;
            Ok(StoredRow {
                id,
                row_version,
                previous,
                record,
                db,
                name,
                written_by,
            })
        };
        self.connection
            .exec(statement, values)
            .await?
            .into_iter()
            .map(convert)
            .collect()
    }

    /// The rows that are not locked, and that have the version which their write expects.
    ///
    /// The statement's first part lists the rows that exist, and its second part the versions of those that are not
    /// locked. Its third part adds the id `00` if the host has become read-only.
    async fn writable<'a>(&mut self, rows: &'a [NewRow]) -> Result<Vec<&'a NewRow>, Error> {
        let source = format!(
            "FROM {} FORCE INDEX (PRIMARY) WHERE id IN ({})",
            self.table,
            placeholders(rows.len(), "?")
        );
        let statement = format!(
            "(SELECT id, NULL {source}) UNION ALL (SELECT id, token {source} FOR UPDATE {SKIP_LOCKED}) \
             UNION ALL (SELECT x'00', NULL FROM DUAL WHERE {IS_READ_ONLY})"
        );
        let ids: Vec<_> = rows.iter().chain(rows).map(|row| row.id).collect();
        let mut row_versions = HashMap::<Vec<u8>, Option<i64>>::new();
        for row in self.connection.exec(statement, ids).await? {
            let (id, row_version): (_, Option<i64>) =
                from_row_opt(row).map_err(|error| Error::Other(error.into()))?;
            let known = row_versions.entry(id).or_default();
            *known = known.or(row_version);
        }
        if row_versions.contains_key(&[0][..]) {
            return Err(Error::Other(READ_ONLY.into()));
        }
        let is_as_expected = |row: &&NewRow| match row_versions.get(&row.id[..]) {
            Some(&row_version) => row.previous != 0 && row_version == Some(row.previous),
            None => row.previous == 0,
        };
        Ok(rows.iter().filter(is_as_expected).collect())
    }

    async fn try_write(&mut self, rows: &[NewRow], guard: WriteGuard) -> Result<Written, Error> {
        let rows = self.writable(rows).await?;
        if rows.is_empty() {
            return Ok(Written::NOTHING);
        }
        // MySQL runs the assignments in order. Each of them tests `token`, so `token` has to change last.
        let changed = [
            "record",
            "db",
            "name",
            "definition",
            "reserved",
            "written_by",
            "written_at",
            "previous",
            "token",
        ]
        .map(|it| {
            format!("{it} = IF(token = VALUES(previous) AND token <> 0, VALUES({it}), {it})")
        });
        // The guard is a subquery that is added to the first row's `db`. It gives 0 if the identity row has the
        // expected version. Otherwise it gives NULL, which fails the whole statement. It needs a derived table, because
        // MySQL does not let a statement read the table that it writes in any other way.
        let zero = match guard.identity_version() {
            Some(_) => format!(
                "(SELECT 0 FROM (SELECT 1 FROM {} WHERE id = ? AND token = ? LIMIT 1 LOCK IN SHARE MODE) AS own)",
                self.table
            ),
            None => "0".into(),
        };
        let statement = format!(
            "INSERT INTO {} (db, id, token, previous, record, name, definition, reserved, written_by, written_at) \
             VALUES ({zero} + {} ON DUPLICATE KEY UPDATE {}",
            self.table,
            vec!["?, ?, ?, ?, ?, ?, ?, ?, ?, UTC_TIMESTAMP(3))"; rows.len()].join(", ("),
            changed.join(", ")
        );
        let values = |row: &&NewRow| -> [Value; 9] {
            [
                row.db.into(),
                row.id.into(),
                row.row_version.into(),
                row.previous.into(),
                row.record.as_slice().into(),
                row.name.as_slice().into(),
                row.definition.as_str().into(),
                row.reserved.as_str().into(),
                row.written_by.as_str().into(),
            ]
        };
        let of_guard = guard
            .identity_version()
            .into_iter()
            .flat_map(|row_version| [IDENTITY_ROW.into(), row_version.into()]);
        let values: Vec<Value> = of_guard.chain(rows.iter().flat_map(values)).collect();
        self.connection.exec_drop(statement, values).await?;
        // MySQL counts 2 for a changed row and 1 for a new row. Behind some proxies an unchanged row counts 1 too, so
        // only the highest count and 0 are certain. After any other count, the caller reads the rows back.
        let affected = self.connection.affected_rows();
        let is_all = affected == 2 * rows.len() as u64;
        Ok(Written {
            row_versions: (rows.iter().map(|row| row.row_version).filter(|_| is_all)).collect(),
            is_complete: is_all || affected == 0,
        })
    }
}

fn placeholders(count: usize, placeholder: &str) -> String {
    vec![placeholder; count].join(", ")
}

fn is_lost_race(error: &Error) -> bool {
    let Error::Server(error) = error else {
        return false;
    };
    LOST_RACES.contains(&error.code)
        || error.code == ERROR_DURING_COMMIT && error.message.contains(" 149 ")
}

/// Identifies connection `id` by its database server, and by the address and port that it comes from. This uses SHOW
/// PROCESSLIST, because MySQL's `information_schema.processlist` fails while any statement contains binary values, as
/// idgen's do.
async fn describe_session(connection: &mut Conn, id: u32) -> Option<String> {
    let sessions: Vec<mysql_async::Row> = connection.query("SHOW PROCESSLIST").await.ok()?;
    let session = sessions.iter().find(|row| row.get_opt(0) == Some(Ok(id)))?;
    let host: String = session.get_opt(2)?.ok()?;
    let instance = connection.query_first(format!("SELECT {INSTANCE}")).await;
    let instance: String = from_row_opt(instance.ok()??).ok()?;
    Some(format!("{instance} {host}"))
}

#[async_trait(?Send)]
impl Backend for Mysql {
    async fn probe(&mut self) -> Result<bool, Failure> {
        let statement = format!("SELECT 1 FROM DUAL WHERE {IS_READ_ONLY} FOR UPDATE");
        if (self
            .connection
            .query_first::<mysql_async::Row, _>(statement)
            .await?)
            .is_some()
        {
            return Err(READ_ONLY.into());
        }
        let table = &self.table;
        let statement = format!(
            "INSERT INTO {table} SELECT * FROM {table} AS t WHERE false ON DUPLICATE KEY UPDATE token = 0"
        );
        match self.connection.query_drop(statement).await {
            Err(Error::Server(error)) if error.code == NO_SUCH_TABLE => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    async fn try_to_add_row(&mut self) -> Result<(), Failure> {
        let statement = format!(
            "INSERT INTO {} VALUES (UNHEX(SHA2(UUID(), 256)), 1, 0, '', -1, '', REPEAT('x', 1000), '', '', \
             UTC_TIMESTAMP(3))",
            self.table
        );
        self.connection.query_drop("BEGIN").await?;
        let result = self.connection.query_drop(statement).await;
        self.connection.query_drop("ROLLBACK").await?;
        Ok(result?)
    }

    async fn create_table(&mut self, content: NewTable<'_>) -> Result<(), Failure> {
        let table = &self.table;
        let create = format!("CREATE TABLE {table} ({COLUMNS}) ENGINE = InnoDB");
        let row = content.identity().map_or(String::new(), |identity| {
            format!(
                "SELECT UNHEX(REPEAT('ff', 32)) AS id, {} AS token, 0 AS previous, x'{}' AS record, -1 AS db, \
                 '(identity)' AS name, 'no generator' AS definition, '' AS reserved, '' AS written_by, \
                 UTC_TIMESTAMP(3) AS written_at",
                identity.row_version,
                hex::encode(&identity.record)
            )
        });
        let result = match self.connection.query_drop(format!("{create} {row}")).await {
            // Between these two statements, other servers find the table empty, and are in doubt for that moment.
            Err(Error::Server(error)) if error.code == UNSAFE_WITH_GTIDS => {
                self.connection
                    .query_drop(format!("{create}; INSERT INTO {table} {row}"))
                    .await
            }
            result => result,
        };
        match result {
            Err(Error::Server(error)) if error.code == TABLE_EXISTS => Ok(()),
            result => Ok(result?),
        }
    }

    async fn fingerprint(&mut self) -> Result<String, Failure> {
        let instance: String = self
            .select_one(&format!("SELECT {INSTANCE} FROM DUAL FOR UPDATE"))
            .await?;
        Ok(format!("{instance} {}", self.full_name().await?))
    }

    async fn full_name(&mut self) -> Result<String, Failure> {
        Ok(self
            .name
            .within(self.connection.opts().db_name().unwrap_or_default()))
    }

    /// With a binary log, InnoDB syncs only the first phase of a commit, and crash recovery relies on the binary log.
    /// So that log has to be synced too.
    async fn cause_of_lost_commits(&mut self) -> Result<Option<String>, Failure> {
        let name = self.full_name().await?;
        let (schema, table) = name.rsplit_once('.').expect("a full name has a schema");
        let statement = "SELECT @@innodb_flush_log_at_trx_commit, IF(@@log_bin, @@sync_binlog, 1), \
                         (SELECT MAX(engine) FROM information_schema.tables WHERE table_schema = ? AND table_name = ?) \
                         FROM DUAL FOR UPDATE";
        let row = self
            .connection
            .exec_first(statement, (schema, table))
            .await?;
        let settings: (u64, u64, Option<String>) =
            from_row_opt(row.ok_or("the database has not returned its settings")?)?;
        Ok(match settings {
            (flush @ (0 | 2), ..) => Some(format!("innodb_flush_log_at_trx_commit = {flush}")),
            // With MariaDB's value 3, InnoDB syncs the second phase too.
            (1, sync @ (0 | 2..), _) if !self.has_binary_log_in_innodb().await? => {
                Some(format!("a binary log with sync_binlog = {sync}"))
            }
            (.., Some(engine)) if engine != "InnoDB" => {
                Some(format!("a table in the engine {engine}"))
            }
            _ => None,
        })
    }

    async fn write(&mut self, rows: &[NewRow], guard: WriteGuard) -> Result<Written, Failure> {
        match self.try_write(rows, guard).await {
            Err(error) if is_lost_race(&error) => Ok(Written::NOTHING),
            result => Ok(result?),
        }
    }

    async fn take_priority(&mut self, id: RowId, row_version: i64) -> Result<(), Failure> {
        let statement = format!(
            "UPDATE {} SET previous = token, token = ? WHERE id = ? AND token & 1 = 1",
            self.table
        );
        match self
            .connection
            .exec_drop(statement, (row_version, id))
            .await
        {
            Err(error) if is_lost_race(&error) => Ok(()),
            result => Ok(result?),
        }
    }

    async fn read(&mut self, ids: &[RowId]) -> Result<Vec<StoredRow>, Failure> {
        self.select(
            &format!("id IN ({})", placeholders(ids.len(), "?")),
            ids.to_vec(),
        )
        .await
    }

    async fn read_after(&mut self, id: &[u8], limit: usize) -> Result<Vec<StoredRow>, Failure> {
        let mut rows = self
            .select(&format!("id > ? ORDER BY id LIMIT {limit}"), (id,))
            .await?;
        // A union keeps no order.
        rows.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        Ok(rows)
    }

    async fn cancel(&self) -> Result<(), Failure> {
        let mut other = Conn::new(self.connection.opts().clone()).await?;
        // After a failover the address may lead to another server, where this connection ID belongs to somebody else.
        let id = self.connection.id();
        if self.session.is_some() && describe_session(&mut other, id).await == self.session {
            other.query_drop(format!("KILL {id}")).await?;
        }
        Ok(other.disconnect().await?)
    }
}
