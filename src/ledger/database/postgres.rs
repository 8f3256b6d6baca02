//! The shared ledger in PostgreSQL. No statement is prepared, so it works behind PgBouncer.

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use super::address::{TableName, take_parameter};
use super::row::{Backend, Failure, NewRow, RowId, StoredRow, Written};

#[derive(Clone)]
pub struct Options {
    config: Config,
    root_certificate: Option<String>,
}

impl Options {
    pub fn parse(mut url: Url) -> Result<Self, Failure> {
        let root_certificate = take_parameter(&mut url, "sslrootcert").filter(|at| at != "system");
        // Whenever TLS is used, the certificate and the host's name are verified.
        let mode = match take_parameter(&mut url, "sslmode").as_deref() {
            None if root_certificate.is_some() => SslMode::Require,
            None | Some("disable") => SslMode::Disable,
            Some("prefer") => SslMode::Prefer,
            Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => {
                return Err(
                    "sslmode must be disable, prefer, require, verify-ca or verify-full".into(),
                );
            }
        };
        let mut config: Config = url.as_str().parse()?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("it names no host".into());
        }
        if config.get_application_name().is_none() {
            config.application_name("idgen");
        }
        config.ssl_mode(mode);
        Ok(Self {
            config,
            root_certificate,
        })
    }

    /// Read at each connection, so that a renewed file needs no restart.
    fn roots(&self) -> Result<RootCertStore, Failure> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.root_certificate {
            _ if self.config.get_ssl_mode() == SslMode::Disable => Vec::new(),
            Some(path) => (CertificateDer::pem_file_iter(path).and_then(Iterator::collect))
                .map_err(|error| format!("cannot read sslrootcert: {error}"))?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        Ok(roots)
    }
}

pub struct Postgres {
    client: Client,
    socket: JoinHandle<Result<(), tokio_postgres::Error>>,
    table: String,
}

impl Postgres {
    pub async fn connect(options: &Options, table: &TableName) -> Result<Self, Failure> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but it cross-compiles with no more than cc"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(options.roots()?);
        let tls = MakeRustlsConnect::new(tls.with_no_client_auth());
        let (client, connection) = options.config.connect(tls).await?;
        Ok(Self {
            client,
            socket: tokio::spawn(connection),
            table: table.quoted_with('"'),
        })
    }
}

impl Drop for Postgres {
    /// The socket's task would otherwise wait for a silent server.
    fn drop(&mut self) {
        self.socket.abort();
    }
}

impl Backend for Postgres {
    async fn probe(&mut self) -> Result<bool, Failure> {
        let table = &self.table;
        let statement = format!(
            "INSERT INTO {table} SELECT * FROM {table} WHERE false ON CONFLICT (id) DO UPDATE SET token = 0"
        );
        match self.client.batch_execute(&statement).await {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    async fn create_table(&mut self) -> Result<(), Failure> {
        let statement = format!(
            "CREATE TABLE IF NOT EXISTS {} (id bytea PRIMARY KEY, token bigint NOT NULL, previous bigint NOT NULL, \
             record bytea NOT NULL, db bigint NOT NULL, name bytea NOT NULL, definition text NOT NULL, \
             reserved text NOT NULL, written_by text NOT NULL, written_at timestamptz NOT NULL)",
            self.table
        );
        Ok(self.client.batch_execute(&statement).await?)
    }

    async fn unsynced_by(&mut self) -> Result<Option<String>, Failure> {
        let statement = "SELECT name || ' = off' FROM pg_settings \
                         WHERE name IN ('synchronous_commit', 'fsync') AND setting = 'off'";
        let rows = self.client.query_typed(statement, &[]).await?;
        Ok(rows.first().map(|row| row.try_get(0)).transpose()?)
    }

    async fn write(&mut self, rows: &[NewRow<'_>], writer: &str) -> Result<Written, Failure> {
        fn column<'a, T>(rows: &'a [NewRow], field: fn(&'a NewRow) -> T) -> Vec<T> {
            rows.iter().map(field).collect()
        }
        let statement = format!(
            "INSERT INTO {} AS old (id, token, previous, record, db, name, definition, reserved, written_by, written_at) \
             SELECT *, $9, now() FROM unnest($1, $2, $3, $4, $5, $6, $7, $8) \
             ON CONFLICT (id) DO UPDATE SET token = excluded.token, previous = excluded.previous, \
             record = excluded.record, definition = excluded.definition, reserved = excluded.reserved, \
             written_by = excluded.written_by, written_at = excluded.written_at \
             WHERE old.token = excluded.previous AND old.token <> 0 RETURNING token",
            self.table
        );
        let written = (self.client)
            .query_typed(
                &statement,
                &[
                    (&column(rows, |row| &row.id[..]), Type::BYTEA_ARRAY),
                    (&column(rows, |row| row.token), Type::INT8_ARRAY),
                    (&column(rows, |row| row.previous), Type::INT8_ARRAY),
                    (&column(rows, |row| row.record), Type::BYTEA_ARRAY),
                    (&column(rows, |row| row.db), Type::INT8_ARRAY),
                    (&column(rows, |row| row.name), Type::BYTEA_ARRAY),
                    (&column(rows, |row| &row.definition), Type::TEXT_ARRAY),
                    (&column(rows, |row| &row.reserved), Type::TEXT_ARRAY),
                    (&writer, Type::TEXT),
                ],
            )
            .await?;
        let tokens = written.iter().map(|row| row.try_get(0));
        Ok(Written {
            tokens: tokens.collect::<Result<_, _>>()?,
            is_complete: true,
        })
    }

    async fn read(&mut self, ids: &[RowId]) -> Result<Vec<StoredRow>, Failure> {
        let table = &self.table;
        let statement =
            format!("SELECT id, token, previous, record FROM {table} WHERE id = ANY($1)");
        let ids: Vec<_> = ids.iter().map(|id| &id[..]).collect();
        let rows = (self.client)
            .query_typed(&statement, &[(&ids, Type::BYTEA_ARRAY)])
            .await?;
        let convert = |row: &tokio_postgres::Row| {
            Ok(StoredRow {
                id: row.try_get(0)?,
                token: row.try_get(1)?,
                previous: row.try_get(2)?,
                record: row.try_get(3)?,
            })
        };
        rows.iter().map(convert).collect()
    }
}
