//! Avro container files. `arrow-avro` reads a file in its writer's schema, and columns are then matched by name.

mod schema;
mod write;

use std::io::{BufReader, Cursor, Read};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow_avro::reader::{ReaderBuilder, read_header_info};
use regex::bytes::Regex;
use skep_metastore::{Column, Properties};
use skep_types::time::Zone;
use skep_types::{Error, Result};
use skep_warehouse::{DataFile, OpenFile};

use crate::Options;
use crate::columnar::CHUNK_ROWS;
use crate::conform::{Origin, conform};
use crate::format::{Format, Reader, Sink, Writer, expect_signature, failed, head, next_marker, open};
use crate::serde::serde_named;
use crate::text::Span;
use write::AvroWriter;

#[derive(Clone, Debug)]
pub struct Avro {
    columns: Arc<[Column]>,
    /// The table's own schema, if it has one.
    literal: Option<String>,
}

impl Avro {
    pub fn new(columns: &[Column], properties: &Properties) -> Self {
        Self {
            columns: columns.into(),
            literal: properties.get("avro.schema.literal").filter(|it| *it != "none").cloned(),
        }
    }

    /// The columns that the table's schema stands for, if it has one.
    pub fn declared_columns(&self) -> Result<Option<Vec<Column>>> {
        self.literal.as_deref().map(columns_of).transpose()
    }

    /// The columns that a file's own schema stands for.
    pub fn columns_in(file: &OpenFile) -> Result<Vec<Column>> {
        let header = read_header_info(BufReader::new(file)).map_err(failed)?;
        columns_of(&header.writer_schema().map_err(failed)?.json_string)
    }

    /// The one value that a column has in files that lack it.
    fn default_of(&self, column: &Column, options: &Options) -> Result<ArrayRef> {
        let fields = self.literal.as_deref().map(schema::parse).transpose()?.unwrap_or_default();
        let default = fields.into_iter().find(|field| field.name == column.name).and_then(|field| field.default);
        let (Some(default), Some(json)) =
            (default, serde_named("JsonSerDe", std::slice::from_ref(column), &Properties::new())?)
        else {
            return Ok(new_null_array(&column.ty.to_arrow(), 1));
        };
        let mut bytes = Vec::new();
        let span = Span::appended(&mut bytes, default.to_string().as_bytes());
        json.decode(0, &bytes, &[span], options)
    }
}

impl Format for Avro {
    fn can_split(&self, _: &DataFile) -> bool {
        true
    }

    fn reader(&self, file: &DataFile, split: Range<u64>, options: &Options) -> Result<Box<dyn Reader>> {
        let (opened, size) = (open(file)?, file.identity.size);
        expect_signature(&opened, b"Obj\x01", "AVRO")?;
        let header = read_header_info(BufReader::new(&opened)).map_err(failed)?;
        let header_bytes = with_bare_numbers(head(&opened, header.header_len())?)?;
        // A block belongs to the split in which the marker before it starts.
        let boundary = |at: u64| Ok::<_, Error>(size.min(next_marker(&opened, size, at, &header.sync())? + 16));
        let (start, end) = (boundary(split.start)?, boundary(split.end)?);
        if split.end == size && end > start && next_marker(&opened, size, size - 16, &header.sync())? == size {
            return Err(Error::execution("the file is cut short"));
        }
        let input = BufReader::new(Cursor::new(header_bytes).chain(opened.into_range(start..end).map_err(failed)?));
        let batches = ReaderBuilder::new().with_batch_size(CHUNK_ROWS).build(input)?;
        let fact = |key: &str| batches.avro_header().get(key).and_then(|value| str::from_utf8(value).ok());
        let origin = Origin {
            zone: options.zone,
            writer_zone: fact("writer.time.zone").map_or(Some(Zone::Named(options.zone)), Zone::parse),
            is_julian: fact("writer.proleptic") != Some("true"),
            has_int96: false,
        };
        let rows = RecordBatch::new_empty(batches.schema());
        Ok(Box::new(AvroReader {
            format: self.clone(),
            options: options.clone(),
            origin,
            batches,
            rows,
            offset: start,
        }))
    }

    fn writer(&self, sink: Sink, options: &Options) -> Result<Box<dyn Writer>> {
        let made =
            || schema::record_for(self.columns.iter().map(|it| (&*it.name, &it.ty)), &mut 0).map(|it| it.to_string());
        let types = self.columns.iter().map(|column| column.ty.clone()).collect();
        Ok(Box::new(AvroWriter::new(sink, &self.literal.clone().map_or_else(made, Ok)?, types, options)?))
    }

    fn check_file(&self, file: &DataFile) -> Result<()> {
        expect_signature(&open(file)?, b"Obj\x01", "AVRO")
    }
}

fn columns_of(schema: &str) -> Result<Vec<Column>> {
    let column = |field: schema::Field| Column { ty: field.schema.hive_type(), name: field.name, comment: field.doc };
    Ok(schema::parse(schema)?.into_iter().map(column).collect())
}

/// Early versions of Hive put a decimal's precision and scale in quotes. Spaces in their place keep the header's length.
fn with_bare_numbers(header: Vec<u8>) -> Result<Vec<u8>> {
    static QUOTED: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r#"("(?:precision|scale)":)"([0-9]+)""#));
    Ok(QUOTED.as_ref().map_err(failed)?.replace_all(&header, b"$1 $2 ").into_owned())
}

type HeaderAndSplit = std::io::Chain<Cursor<Vec<u8>>, std::io::Take<OpenFile>>;

struct AvroReader {
    format: Avro,
    options: Options,
    origin: Origin,
    batches: arrow_avro::reader::Reader<BufReader<HeaderAndSplit>>,
    rows: RecordBatch,
    offset: u64,
}

impl Reader for AvroReader {
    fn advance(&mut self) -> Result<Option<usize>> {
        let Some(rows) = self.batches.next().transpose()? else { return Ok(None) };
        self.rows = rows;
        Ok(Some(self.rows.num_rows()))
    }

    fn column(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        let column = &self.format.columns[column];
        let fields = self.rows.schema_ref().fields();
        let values = match fields.iter().position(|field| field.name().to_lowercase() == column.name) {
            Some(at) => conform(self.rows.column(at), &column.ty, &self.origin)?,
            None => take(
                &self.format.default_of(column, &self.options)?,
                &UInt32Array::from_value(0, self.rows.num_rows()),
                None,
            )?,
        };
        Ok(rows.map(|rows| take(&values, rows, None)).transpose()?.unwrap_or(values))
    }

    fn offset(&self, _: usize) -> u64 {
        self.offset
    }
}
