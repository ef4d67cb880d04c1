//! Turns batches into the lines that a database loads, some megabytes at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use skep_engine::Batches;
use skep_types::{Error, HiveType, Result};

use crate::database::Field;
use crate::dialect::Dialect;
use crate::lines::{LineWriter, Spelling};
use crate::{failure, produced_by};

const CHUNK_BYTES: usize = 8 << 20;

/// The rows of one file or table, with a column for each field that is written.
pub struct Part {
    pub name: Arc<str>,
    pub types: Vec<HiveType>,
    pub batches: Batches,
}

pub type Parts = BoxStream<'static, Result<Part>>;

#[derive(Clone)]
pub struct Chunk {
    pub lines: Bytes,
    pub place: Place,
}

/// Some rows of one part.
#[derive(Clone)]
pub struct Place {
    pub rows: u64,
    part: Arc<str>,
    rows_before: u64,
}

impl Chunk {
    /// The first is the larger.
    pub fn halves(&self) -> (Self, Self) {
        let (all, rows) = (self.place.rows, self.place.rows.div_ceil(2));
        let middle = memchr::memchr_iter(b'\n', &self.lines).take(rows as usize).last().map_or(0, |end| end + 1);
        let first = Self { lines: self.lines.slice(..middle), place: self.place.slice(0, rows) };
        (first, Self { lines: self.lines.slice(middle..), place: self.place.slice(rows, all - rows) })
    }
}

impl Place {
    fn slice(&self, start: u64, rows: u64) -> Self {
        Self { rows, part: self.part.clone(), rows_before: self.rows_before + start }
    }

    pub fn each_row(&self) -> impl Iterator<Item = Self> {
        (0..self.rows).map(|row| self.slice(row, 1))
    }

    pub fn failed(&self, reason: &str) -> Error {
        let (first, last) = (self.rows_before + 1, self.rows_before + self.rows);
        let rows = if first == last { format!("row {first}") } else { format!("rows {first} to {last}") };
        failure(format!("{rows} of {} failed: {reason}", self.part))
    }
}

pub fn encode(mut parts: Parts, fields: Vec<Field>, hex_prefix: &'static str) -> BoxStream<'static, Result<Chunk>> {
    produced_by(|full| async move {
        while let Some(Part { name, types, mut batches }) = parts.try_next().await? {
            let (mut lines, mut rows, mut rows_before) = (Vec::new(), 0, 0);
            loop {
                let batch = batches.try_next().await?;
                if let Some(batch) = &batch {
                    write_lines(batch, &types, &fields, hex_prefix, &mut lines)?;
                    rows += batch.num_rows() as u64;
                }
                if lines.len() >= CHUNK_BYTES || (batch.is_none() && rows > 0) {
                    let lines = std::mem::take(&mut lines).into();
                    full.send(Chunk { lines, place: Place { rows, part: name.clone(), rows_before } }).await?;
                    rows_before += std::mem::take(&mut rows);
                }
                if batch.is_none() {
                    break;
                }
            }
        }
        Ok(())
    })
}

fn write_lines(
    batch: &RecordBatch,
    types: &[HiveType],
    fields: &[Field],
    hex_prefix: &'static str,
    out: &mut Vec<u8>,
) -> Result<()> {
    let columns = batch.columns().iter().zip(types).zip(fields);
    let columns = columns.map(|((values, ty), field)| as_printed(values, ty, &field.ty)).collect::<Result<Vec<_>>>()?;
    let dialect = Dialect::bulk();
    let mut writer = LineWriter::new(&dialect);
    for ((values, ty), field) in columns.iter().zip(fields) {
        let spelling = match (ty, &field.ty) {
            (_, HiveType::Binary) => Spelling::Hex(hex_prefix),
            (HiveType::Boolean, target) if !target.is_text() => Spelling::Digit,
            _ => Spelling::Plain,
        };
        writer.add(&field.name, values, ty, spelling)?;
    }
    (0..batch.num_rows()).try_for_each(|row| writer.write(row, out).map(|()| out.push(b'\n')))
}

/// The values as the type whose text a column of type `target` reads best.
fn as_printed(values: &ArrayRef, ty: &HiveType, target: &HiveType) -> Result<(ArrayRef, HiveType)> {
    Ok(match (ty, target) {
        // The shortest text of the greatest FLOAT is a little greater, which MySQL refuses.
        (HiveType::Float, HiveType::Float) => (arrow::compute::cast(values, &DataType::Float64)?, HiveType::Double),
        (HiveType::Char(_), _) => (values.clone(), HiveType::String),
        (HiveType::TimestampLocalTz, HiveType::Timestamp | HiveType::Date) => (values.clone(), HiveType::Timestamp),
        _ => (values.clone(), ty.clone()),
    })
}
