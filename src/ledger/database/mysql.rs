//! The shared ledger in MySQL and MariaDB.

use std::path::PathBuf;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, Value, from_row_opt};
use url::Url;

use super::address::{TableName, take_parameter};
use super::row::{Backend, Failure, NewRow, RowId, StoredRow, Written};

const NO_SUCH_TABLE: u16 = 1146;

#[derive(Clone)]
pub struct Options(Opts);

impl Options {
    pub fn parse(mut url: Url) -> Result<Self, Failure> {
        let root_certificate = take_parameter(&mut url, "ssl-ca");
        let options = Opts::from_url(url.as_str())?;
        if options.db_name().is_none() {
            return Err("it names no database".into());
        }
        let mut tls = options.ssl_opts().cloned();
        if let Some(path) = root_certificate {
            let roots = vec![PathBuf::from(path).into()];
            tls = Some(tls.unwrap_or_default().with_root_certs(roots));
        }
        let options = OptsBuilder::from_opts(options)
            .ssl_opts(tls)
            // The driver would otherwise leave the address that was given, for a socket that the server names.
            .prefer_socket(false)
            .client_found_rows(false)
            .setup(vec!["SET autocommit = 1"]);
        Ok(Self(options.into()))
    }
}

pub struct Mysql {
    connection: Conn,
    table: String,
}

impl Mysql {
    pub async fn connect(options: &Options, table: &TableName) -> Result<Self, Failure> {
        Ok(Self {
            connection: Conn::new(options.0.clone()).await?,
            table: table.quoted_with('`'),
        })
    }
}

impl Backend for Mysql {
    async fn probe(&mut self) -> Result<bool, Failure> {
        let statement = format!("UPDATE {} SET token = token WHERE false", self.table);
        match self.connection.query_drop(statement).await {
            Err(mysql_async::Error::Server(error)) if error.code == NO_SUCH_TABLE => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    async fn create_table(&mut self) -> Result<(), Failure> {
        let statement = format!(
            "CREATE TABLE IF NOT EXISTS {} (id binary(32) PRIMARY KEY, token bigint NOT NULL, previous bigint NOT NULL, \
             record mediumblob NOT NULL, db bigint NOT NULL, name longblob NOT NULL, definition text NOT NULL, \
             reserved text NOT NULL, written_by text NOT NULL, written_at datetime(3) NOT NULL) ENGINE = InnoDB",
            self.table
        );
        Ok(self.connection.query_drop(statement).await?)
    }

    async fn unsynced_by(&mut self) -> Result<Option<String>, Failure> {
        let statement = "SELECT CONCAT('innodb_flush_log_at_trx_commit = ', @@innodb_flush_log_at_trx_commit) \
                         FROM DUAL WHERE @@innodb_flush_log_at_trx_commit IN (0, 2)";
        let row = self.connection.query_first(statement).await?;
        Ok(row.map(from_row_opt).transpose()?)
    }

    async fn write(&mut self, rows: &[NewRow<'_>], writer: &str) -> Result<Written, Failure> {
        // The assignments run in order, so the token, which each of them tests, comes last.
        let changed = [
            "record",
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
        let statement = format!(
            "INSERT INTO {} (id, token, previous, record, db, name, definition, reserved, written_by, written_at) \
             VALUES {} ON DUPLICATE KEY UPDATE {}",
            self.table,
            vec!["(?, ?, ?, ?, ?, ?, ?, ?, ?, UTC_TIMESTAMP(3))"; rows.len()].join(", "),
            changed.join(", ")
        );
        let values = |row: &NewRow| -> [Value; 9] {
            [
                row.id.into(),
                row.token.into(),
                row.previous.into(),
                row.record.into(),
                row.db.into(),
                row.name.into(),
                row.definition.as_str().into(),
                row.reserved.as_str().into(),
                writer.into(),
            ]
        };
        let values: Vec<_> = rows.iter().flat_map(values).collect();
        self.connection.exec_drop(statement, values).await?;
        // A changed row counts as 2. The 1 of a new row can also mean an unchanged one, behind some proxies.
        Ok(match (rows, self.connection.affected_rows()) {
            ([row], 2) => Written {
                tokens: vec![row.token],
                is_complete: true,
            },
            (_, affected) => Written {
                tokens: Vec::new(),
                is_complete: affected == 0,
            },
        })
    }

    async fn read(&mut self, ids: &[RowId]) -> Result<Vec<StoredRow>, Failure> {
        let statement = format!(
            "SELECT id, token, previous, record FROM {} WHERE id IN ({})",
            self.table,
            vec!["?"; ids.len()].join(", ")
        );
        let rows: Vec<mysql_async::Row> = self.connection.exec(statement, ids.to_vec()).await?;
        let convert = |row| {
            let (id, token, previous, record) = from_row_opt(row)?;
            Ok(StoredRow {
                id,
                token,
                previous,
                record,
            })
        };
        rows.into_iter().map(convert).collect()
    }
}
