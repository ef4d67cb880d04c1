//! `--update-key`: the rows go into a temporary table, and from there into the user's by one UPDATE and one INSERT.

use futures::stream::BoxStream;
use skep_types::{Error, Result};

use super::chunks::Chunk;
use super::{Writer, settle};
use crate::database::{Database, Field, Verdict, find_field};
use crate::{failure, with_row};

const CHANGES: &str = "skep_sqoop_changes";
/// The column of that table that keeps the order in which its rows came.
const SERIAL: &str = "skep_sqoop_serial";

pub async fn create_changes(database: &mut dyn Database, table: &str, fields: &[Field]) -> Result<()> {
    let (names, table) = (database.names(fields), database.table(table));
    database.execute(&format!("CREATE TEMPORARY TABLE {CHANGES} AS SELECT {names} FROM {table} LIMIT 0")).await?;
    database.execute(&format!("ALTER TABLE {CHANGES} ADD {SERIAL} {}", database.serial_type())).await.map(drop)
}

impl Writer<'_> {
    pub async fn update(&mut self, keys: &[Field], inserts: bool, chunks: BoxStream<'_, Result<Chunk>>) -> Result<u64> {
        let mut changed = self.fields.clone();
        changed.retain(|field| find_field(keys, &field.name).is_none());
        if changed.is_empty() && !inserts {
            return Err(failure("every column is in --update-key, so there is nothing to update"));
        }
        let (table, names, key_names) =
            (self.table.clone(), self.database.names(&self.fields), self.database.names(keys));
        let quoted: Vec<_> = keys.iter().map(|key| self.database.quote(&key.name)).collect();
        let all = |test: fn(&String) -> String| quoted.iter().map(test).collect::<Vec<_>>().join(" AND ");
        let (on, has_key) = (all(|key| format!("t.{key} = s.{key}")), all(|key| format!("{key} IS NOT NULL")));

        let rows = self.load_all(CHANGES, chunks).await?;
        self.database.analyze(CHANGES).await?;
        let sql = format!(
            "SELECT {key_names} FROM {CHANGES} WHERE {has_key} GROUP BY {key_names} HAVING count(*) > 1 LIMIT 1"
        );
        let repeated: Vec<_> = self.database.first_row(&sql).await?.into_iter().flatten().collect();
        if !repeated.is_empty() {
            return Err(failure(format!("more than one row has the --update-key ({})", repeated.join(", "))));
        }
        let update = self.database.update(&table, CHANGES, &on, &changed);
        let updated = if changed.is_empty() { 0 } else { self.apply(&update).await? };
        let unmatched = format!("FROM {CHANGES} s WHERE NOT EXISTS (SELECT 1 FROM {table} t WHERE {on})");
        let insert = format!("INSERT INTO {table} ({names}) SELECT {names} {unmatched}");
        let inserted = if inserts { self.apply(&insert).await? } else { 0 };
        self.meter.remark(format!("{updated} updated and {inserted} inserted"));
        Ok(rows)
    }

    /// `sql` ends in a condition on the changes, whose alias is `s`.
    async fn apply(&mut self, sql: &str) -> Result<u64> {
        match self.try_to_apply(sql).await? {
            Ok(rows) => Ok(rows),
            Err(reason) => Err(self.blame_change(sql).await.ok().flatten().unwrap_or_else(|| failure(reason))),
        }
    }

    async fn try_to_apply(&mut self, sql: &str) -> Result<Verdict> {
        self.database.execute("SAVEPOINT attempt").await?;
        let verdict = self.database.change(sql).await?;
        settle(&mut *self.database, verdict).await
    }

    /// Finds the first row that `sql` cannot apply, by halving.
    async fn blame_change(&mut self, sql: &str) -> Result<Option<Error>> {
        let (mut first, mut last) = (1, self.number(&format!("SELECT max({SERIAL}) FROM {CHANGES}")).await?);
        while first <= last {
            let middle = first.midpoint(last);
            match self.try_to_apply(&format!("{sql} AND s.{SERIAL} BETWEEN {first} AND {middle}")).await? {
                Ok(_) => first = middle + 1,
                Err(_) if first < middle => last = middle,
                Err(reason) => return self.failure_of(first, &reason).await,
            }
        }
        Ok(None)
    }

    async fn failure_of(&mut self, serial: u64, reason: &str) -> Result<Option<Error>> {
        let before = self.number(&format!("SELECT count(*) FROM {CHANGES} WHERE {SERIAL} < {serial}")).await?;
        let sql = format!("SELECT {} FROM {CHANGES} WHERE {SERIAL} = {serial}", self.database.names(&self.fields));
        let values = self.database.first_row(&sql).await?;
        let line = values.iter().map(|value| value.as_deref().unwrap_or(r"\N")).collect::<Vec<_>>().join("\t");
        let row = self.loaded.iter().flat_map(|place| place.each_row()).nth(before as usize);
        Ok(row.filter(|_| !values.is_empty()).map(|row| with_row(&row.failed(reason).message, line.as_bytes())))
    }

    /// NULL is 0.
    async fn number(&mut self, sql: &str) -> Result<u64> {
        Ok(self.database.first_row(sql).await?.into_iter().flatten().find_map(|text| text.parse().ok()).unwrap_or(0))
    }
}
