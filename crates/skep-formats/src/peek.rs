//! The start of a file that no table describes.

use std::io::Read;
use std::sync::Arc;

use arrow::array::ArrayRef;
use skep_metastore::{Column, Properties};
use skep_types::{Result, StructField, Tz};
use skep_warehouse::DataFile;

use crate::avro::Avro;
use crate::codec::Codec;
use crate::format::{Format, failed, head, open};
use crate::inference::parquet_fields;
use crate::orc::{Orc, open_orc};
use crate::parquet::Parquet;
use crate::{Cache, Options};

pub struct FirstRows {
    pub format: &'static str,
    pub columns: Vec<Column>,
    /// One for each column, or none if the file has no rows.
    pub arrays: Vec<ArrayRef>,
    pub rows_in_file: Option<u64>,
}

/// At most `limit` rows, if the file is of a format that names its own columns.
pub fn first_rows(file: &DataFile, limit: usize) -> Result<Option<FirstRows>> {
    let (opened, size, none) = (Arc::new(open(file)?), file.identity.size, Properties::new());
    let as_columns = |fields: &[StructField]| -> Vec<_> {
        fields.iter().map(|it| Column { name: it.name.to_lowercase(), ty: it.ty.clone(), comment: None }).collect()
    };
    let columns;
    let (name, format): (_, Box<dyn Format>) = match &head(&opened, 4)?[..] {
        [b'O', b'R', b'C', ..] => {
            columns = as_columns(open_orc(&opened, Tz::UTC)?.fields());
            ("ORC", Box::new(Orc::new(&columns, &none)))
        }
        b"PAR1" => {
            columns = as_columns(&parquet_fields(&opened)?);
            ("Parquet", Box::new(Parquet::new(&columns, &none)))
        }
        b"Obj\x01" => {
            columns = Avro::columns_in(&opened)?;
            ("Avro", Box::new(Avro::new(&columns, &none)))
        }
        _ => return Ok(None),
    };
    let mut reader = format.reader(file, 0..size, &Options::new(Arc::default(), Arc::new(Cache::new(0))))?;
    let arrays = match reader.advance()? {
        Some(rows) => (0..columns.len())
            .map(|at| Ok(reader.column(at, None)?.slice(0, rows.min(limit))))
            .collect::<Result<_>>()?,
        None => vec![],
    };
    Ok(Some(FirstRows { format: name, columns, arrays, rows_in_file: reader.rows_in_file() }))
}

/// At most `limit` bytes of [`decompressed`].
pub fn first_bytes(file: &DataFile, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    decompressed(file)?.take(limit).read_to_end(&mut bytes).map_err(failed)?;
    Ok(bytes)
}

/// A file's bytes, decompressed if its name says so.
pub fn decompressed(file: &DataFile) -> Result<Box<dyn Read + Send>> {
    let opened = open(file)?;
    match Codec::of_file(file.name()) {
        Some(codec) => codec.decompress(opened).map_err(failed),
        None => Ok(Box::new(opened)),
    }
}
