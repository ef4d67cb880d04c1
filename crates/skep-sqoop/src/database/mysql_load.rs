//! Sends lines to MySQL by LOAD DATA LOCAL, or as the bound values of INSERTs if the server forbids that.

use bytes::Bytes;
use futures::StreamExt;
use mysql_async::prelude::Queryable;
use mysql_async::{Row, Value};
use skep_types::{HiveType, Result};

use super::mysql::{MySql, verdict};
use super::mysql_values::text_of;
use super::{Database, Field, Verdict};
use crate::dialect::Dialect;
use crate::failure;

/// The errors by which old servers, MySQL 8 and MariaDB say that `local_infile` is off.
const LOCAL_IS_OFF: [u16; 3] = [1148, 3948, 4166];
/// Well under the smallest `max_allowed_packet` in use.
const PACKET_BYTES: usize = 256 << 10;
const INSERT_VALUES: usize = 8192;

impl MySql {
    pub(super) async fn load_lines(&mut self, table: &str, fields: &[Field], lines: Bytes) -> Result<Verdict> {
        // Only a session in UTC can name every instant, but its zone also sets the defaults of DATETIME columns.
        let has_instants = fields.iter().any(|field| field.ty == HiveType::TimestampLocalTz)
            && memchr::memmem::find(&lines, b" UTC").is_some();
        if has_instants {
            self.execute("SET time_zone = '+00:00'").await?;
        }
        let values: Vec<_> = fields.iter().map(|field| value_for(field, has_instants)).collect();
        let mut outcome = Ok(Ok(0));
        if self.loads_data {
            outcome = self.load_data(table, fields, &values, lines.clone()).await;
            self.loads_data =
                !matches!(&outcome, Err(mysql_async::Error::Server(it)) if LOCAL_IS_OFF.contains(&it.code));
        }
        if !self.loads_data {
            outcome = self.insert(table, fields, &values, &lines).await;
        }
        let verdict = verdict(outcome)?;
        if has_instants {
            self.execute("SET time_zone = @skep_zone").await?;
        }
        Ok(verdict)
    }

    async fn load_data(
        &mut self,
        table: &str,
        fields: &[Field],
        values: &[&str],
        lines: Bytes,
    ) -> mysql_async::Result<Verdict> {
        let (mut targets, mut assignments) = (Vec::new(), Vec::new());
        for (number, (field, value)) in fields.iter().zip(values).enumerate() {
            let (name, variable) = (self.quote(&field.name), format!("@v{number}"));
            assignments.extend((*value != "?").then(|| format!("{name} = {}", value.replace('?', &variable))));
            targets.push(if *value == "?" { name } else { variable });
        }
        let (targets, set) = (targets.join(", "), if assignments.is_empty() { "" } else { "SET" });
        let sql = format!(
            "LOAD DATA LOCAL INFILE 'rows' INTO TABLE {table} CHARACTER SET utf8mb4 \
             FIELDS TERMINATED BY 0x09 ESCAPED BY 0x5C LINES TERMINATED BY 0x0A ({targets}) {set} {}",
            assignments.join(", ")
        );
        let rows = memchr::memchr_iter(b'\n', &lines).count() as u64;
        let packets: Vec<_> = lines.chunks(PACKET_BYTES).map(|piece| Ok(lines.slice_ref(piece))).collect();
        // Whichever file the server asks for, it gets these lines. At any other time it gets nothing.
        self.connection.set_infile_handler(async move { Ok(futures::stream::iter(packets).boxed()) });
        self.connection.query_drop(sql).await?;
        self.complaint(rows).await
    }

    async fn insert(
        &mut self,
        table: &str,
        fields: &[Field],
        values: &[&str],
        lines: &[u8],
    ) -> mysql_async::Result<Verdict> {
        let start = format!("INSERT INTO {table} ({}) VALUES ", self.names(fields));
        let row = format!("({})", values.join(", "));
        let (dialect, mut found, mut scratch) = (Dialect::bulk(), Vec::new(), Vec::new());
        let (mut rest, mut inserted) = (lines, 0);
        while !rest.is_empty() {
            let (mut bound, mut rows, before) = (Vec::new(), 0, rest.len());
            while !rest.is_empty() && bound.len() < INSERT_VALUES && before - rest.len() < PACKET_BYTES {
                let length = dialect.split(rest, &mut found).ok().flatten();
                let length = length.ok_or_else(|| mysql_async::Error::Other(failure("a line has no end").into()))?;
                for (field, value) in found.iter().zip(values) {
                    let text = Value::from(dialect.value(rest, field, true, &mut scratch));
                    bound.extend(std::iter::repeat_n(text, value.matches('?').count()));
                }
                (rest, rows) = (&rest[length..], rows + 1);
            }
            self.connection.exec_drop(start.clone() + &vec![&*row; rows].join(","), bound).await?;
            match self.complaint(rows as u64).await? {
                Ok(rows) => inserted += rows,
                complaint => return Ok(complaint),
            }
        }
        Ok(Ok(inserted))
    }

    /// LOCAL turns errors into warnings: the server skips a row, or stores some other value, and goes on.
    async fn complaint(&mut self, rows: u64) -> mysql_async::Result<Verdict> {
        if self.connection.get_warnings() == 0 && self.connection.affected_rows() == rows {
            return Ok(Ok(rows));
        }
        let first: Option<Row> = self.connection.query_first("SHOW WARNINGS LIMIT 1").await?;
        let message = first.and_then(|warning| text_of(warning.as_ref(2)?));
        Ok(Err(message.unwrap_or_else(|| "the server did not store it as it is".into())))
    }
}

/// The expression that makes a field's value from its text, for which each `?` stands.
fn value_for(field: &Field, is_in_utc: bool) -> &'static str {
    match field.ty {
        _ if field.needs_cast => "CAST(? AS UNSIGNED)",
        HiveType::Binary => "UNHEX(?)",
        HiveType::TimestampLocalTz if is_in_utc => {
            "IF(? LIKE '% UTC', REPLACE(?, ' UTC', ''), CONVERT_TZ(?, @skep_zone, '+00:00'))"
        }
        _ => "?",
    }
}
