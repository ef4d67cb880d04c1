//! MySQL and MariaDB. Rows are read by the binary protocol, since the text one rounds a FLOAT to six digits.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use bytes::Bytes;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, OptsBuilder, Row, SslOpts};
use skep_types::{Error, HiveType, Result};

use super::mysql_values::{field_of, push_row, text_of};
use super::{Database, Field, KEEPALIVE, Verdict, tls};
use crate::address::{Address, Tls};
use crate::rows::{Notation, Rows};
use crate::{Outlet, failure};

/// A lock that was not granted, a deadlock, a killed query and a killed connection.
const NO_FAULT_OF_A_ROW: [u16; 4] = [1205, 1213, 1317, 1927];

pub struct MySql {
    pub(super) connection: Conn,
    zero_dates_are_null: bool,
    /// Until the server refuses it.
    pub(super) loads_data: bool,
}

impl MySql {
    pub async fn connect(address: &Address) -> Result<Self> {
        let options = OptsBuilder::default()
            .ip_or_hostname(&address.host)
            .tcp_port(address.port)
            .db_name(address.database.clone())
            .user(address.user.clone())
            .pass(address.password.clone())
            // The driver would otherwise leave TCP for whichever local socket the server names.
            .prefer_socket(false)
            .client_found_rows(true)
            .tcp_keepalive(Some(KEEPALIVE))
            .init(vec!["SET NAMES utf8mb4"]);
        let secure = match address.tls {
            Tls::Off => None,
            Tls::IfOffered | Tls::Required => Some(SslOpts::default().with_danger_accept_invalid_certs(true)),
            Tls::Verified => {
                let roots = tls::trusted(address)?.iter().map(|root| root.to_vec().into()).collect();
                Some(SslOpts::default().with_disable_built_in_roots(true).with_root_certs(roots))
            }
        };
        let connection = match Conn::new(options.clone().ssl_opts(secure)).await {
            Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer)) => match address.tls {
                Tls::IfOffered => Conn::new(options).await,
                _ => return Err(failure("the server does not support TLS")),
            },
            other => other,
        };
        let zero_dates_are_null = address.zero_dates_are_null;
        Ok(Self { connection: connection.map_err(explain)?, zero_dates_are_null, loads_data: true })
    }

    /// The first column of a query about one table of the current database.
    async fn about_table(&mut self, sql: &str, table: &str) -> Result<Vec<String>> {
        let rows: Vec<Row> = self.connection.exec(sql, (table,)).await.map_err(explain)?;
        Ok(rows.iter().filter_map(|row| text_of(row.as_ref(0)?)).collect())
    }
}

#[async_trait]
impl Database for MySql {
    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    async fn execute(&mut self, sql: &str) -> Result<u64> {
        self.connection.query_drop(sql).await.map_err(explain)?;
        Ok(self.connection.affected_rows())
    }

    async fn first_row(&mut self, sql: &str) -> Result<Vec<Option<String>>> {
        let row: Option<Row> = self.connection.exec_first(sql, ()).await.map_err(explain)?;
        Ok(row.into_iter().flat_map(Row::unwrap).map(|value| text_of(&value)).collect())
    }

    async fn describe(&mut self, sql: &str) -> Result<Vec<Field>> {
        Ok(self.connection.prep(sql).await.map_err(explain)?.columns().iter().map(field_of).collect())
    }

    async fn databases(&mut self) -> Result<Vec<String>> {
        self.connection.query("SHOW DATABASES").await.map_err(explain)
    }

    async fn tables(&mut self) -> Result<Vec<String>> {
        self.connection.query("SHOW TABLES").await.map_err(explain)
    }

    async fn primary_key(&mut self, table: &str) -> Result<Vec<String>> {
        let sql = "SELECT column_name FROM information_schema.statistics \
                   WHERE table_schema = database() AND table_name = ? AND index_name = 'PRIMARY' ORDER BY seq_in_index";
        self.about_table(sql, table).await
    }

    async fn estimated_rows(&mut self, table: &str) -> Result<u64> {
        let sql = "SELECT table_rows FROM information_schema.tables WHERE table_schema = database() AND table_name = ?";
        Ok(self.about_table(sql, table).await?.concat().parse().unwrap_or(0))
    }

    async fn begin_reading(&mut self, _: Option<&str>) -> Result<()> {
        // The server gives up on a reader that pauses for longer than this.
        self.execute("SET net_write_timeout = 3600").await?;
        self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        self.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY").await.map(drop)
    }

    async fn share_snapshot(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    fn select(&self, field: &Field, wanted: &HiveType) -> (String, Notation) {
        let name = self.quote(&field.name);
        match (&field.ty, wanted) {
            _ if field.needs_cast => (format!("CAST({name} AS UNSIGNED)"), Notation::Plain),
            // The session's wall clock shows one hour of each year twice.
            (HiveType::TimestampLocalTz, HiveType::TimestampLocalTz) => {
                let zero = if self.zero_dates_are_null { "NULL" } else { "0" };
                (format!("IF({name} = 0, {zero}, UNIX_TIMESTAMP({name}))"), Notation::EpochSeconds)
            }
            _ => (name, Notation::Plain),
        }
    }

    async fn read(&mut self, sql: &str, rows: &mut Rows, full: &Outlet<RecordBatch>) -> Result<()> {
        let mut result = self.connection.exec_iter(sql, ()).await.map_err(explain)?;
        if result.columns_ref().len() != rows.columns.len() {
            return Err(failure("the server sent other columns than it had described"));
        }
        while let Some(row) = result.next().await.map_err(explain)? {
            let bytes = push_row(&row.unwrap_raw(), &mut rows.columns, self.zero_dates_are_null)?;
            if rows.end_row(bytes) {
                full.send(rows.take_batch()?).await?;
            }
        }
        Ok(())
    }

    async fn begin_writing(&mut self, table: &str) -> Result<()> {
        let sql = "SELECT transactions FROM information_schema.tables JOIN information_schema.engines USING (engine) \
                   WHERE table_schema = database() AND table_name = ?";
        if self.about_table(sql, table).await? != ["YES"] {
            return Err(failure(format!(
                "{table} could not undo an export that failed halfway: export to a table with ENGINE=InnoDB"
            )));
        }
        // Rounding to a column's scale is only a note, and is allowed, as it is by INSERT.
        let settings = "SET autocommit = 0, sql_notes = 0, @skep_zone = @@time_zone, \
                        sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')";
        self.execute(settings).await?;
        self.execute("START TRANSACTION").await.map(drop)
    }

    fn hex_prefix(&self) -> &'static str {
        ""
    }

    async fn load(&mut self, table: &str, fields: &[Field], lines: Bytes) -> Result<Verdict> {
        self.load_lines(table, fields, lines).await
    }

    async fn change(&mut self, sql: &str) -> Result<Verdict> {
        verdict(self.connection.query_drop(sql).await.map(|()| Ok(self.connection.affected_rows())))
    }

    fn serial_type(&self) -> &'static str {
        "BIGINT AUTO_INCREMENT PRIMARY KEY"
    }

    fn update(&self, target: &str, source: &str, on: &str, changed: &[Field]) -> String {
        let assignments: Vec<_> = changed.iter().map(|it| format!("t.{0} = s.{0}", self.quote(&it.name))).collect();
        format!("UPDATE {target} t, {source} s SET {} WHERE {on}", assignments.join(", "))
    }
}

pub fn verdict(outcome: mysql_async::Result<Verdict>) -> Result<Verdict> {
    let verdict = match outcome {
        Err(mysql_async::Error::Server(said))
            if !NO_FAULT_OF_A_ROW.contains(&said.code) && !["42000", "08S01"].contains(&&*said.state) =>
        {
            Err(said.message)
        }
        other => other.map_err(explain)?,
    };
    Ok(verdict.map_err(|reason| reason.trim_end_matches(" at row 1").to_owned()))
}

pub fn explain(error: mysql_async::Error) -> Error {
    match error {
        mysql_async::Error::Server(said) => failure(said.message),
        other => {
            let causes = std::iter::successors(Some(&other as &dyn std::error::Error), |error| error.source());
            failure(causes.last().map(ToString::to_string).unwrap_or_default())
        }
    }
}
