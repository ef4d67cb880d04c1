//! LazySimpleSerDe: its properties, and rows to and from a stream of lines.

use std::io::Read;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use skep_metastore::{Column, Properties};
use skep_types::{Error, Result};

use super::decode::{Decoder, Span};
use super::encode::Encoders;
use super::index::FieldIndex;
use super::lines::LineBlocks;
use crate::Options;
use crate::format::{Reader, failed};
use crate::serde::{EndRecord, Fields, SerDe};

/// A property that a layout adds for a file format that stores each record's length.
pub const NOT_IN_LINES: &str = "skep.records.have.lengths";

#[derive(Debug)]
pub struct Delimited {
    pub(crate) columns: Vec<Column>,
    /// Between fields, then between the parts of a field, and so on by depth.
    pub(crate) separators: Vec<u8>,
    /// Between fields. Only MultiDelimitSerDe's is longer than the first separator.
    pub(crate) delimiter: Vec<u8>,
    pub(crate) escape: Option<u8>,
    pub(crate) null: Vec<u8>,
    pub(crate) last_column_takes_rest: bool,
    pub(crate) binary_is_base64: bool,
    pub(crate) timestamp_formats: Vec<String>,
    /// Whether a record ends at a line break, so that no value may hold one.
    pub(crate) is_in_lines: bool,
}

impl Delimited {
    pub fn new(columns: &[Column], properties: &Properties) -> Arc<Self> {
        Arc::new(Self::read(columns, properties))
    }

    pub(crate) fn with_long_delimiter(columns: &[Column], properties: &Properties) -> Result<Arc<Self>> {
        let delimiter = properties.get("field.delim").filter(|delimiter| !delimiter.is_empty());
        let delimiter = delimiter.ok_or_else(|| Error::semantic("MultiDelimitSerDe needs the property field.delim"))?;
        let mut format = Self::read(columns, properties);
        (format.separators[0], format.delimiter) = (1, delimiter.as_bytes().to_vec());
        Ok(Arc::new(format))
    }

    /// To parse the values that another SerDe has cut out, in which no text is special.
    pub(crate) fn for_plain_values(columns: &[Column], properties: &Properties) -> Arc<Self> {
        Arc::new(Self { escape: None, null: vec![0xFF], ..Self::read(columns, properties) })
    }

    fn read(columns: &[Column], properties: &Properties) -> Self {
        let get = |keys: &[&str]| keys.iter().find_map(|key| properties.get(*key));
        let byte = |keys: &[&str]| get(keys).and_then(|value| delimiter_byte(value));
        let flag = |key: &str| get(&[key]).map(|value| value.eq_ignore_ascii_case("true"));
        let named = [
            byte(&["field.delim", "serialization.format"]).unwrap_or(1),
            // Hive 2 stored the key misspelled.
            byte(&["collection.delim", "colelction.delim"]).unwrap_or(2),
            byte(&["mapkey.delim"]).unwrap_or(3),
        ];
        let deeper = (4..=8).chain([11]).chain(14..=26).chain(28..=31).chain(128..=255);
        let formats = get(&["timestamp.formats"]).into_iter().flat_map(|formats| formats.split(','));
        Self {
            columns: columns.to_vec(),
            delimiter: vec![named[0]],
            separators: named.into_iter().chain(deeper).collect(),
            escape: get(&["escape.delim"]).map(|value| delimiter_byte(value).unwrap_or(b'\\')),
            null: get(&["serialization.null.format"]).map_or("\\N", String::as_str).into(),
            last_column_takes_rest: flag("serialization.last.column.takes.rest").unwrap_or(false),
            binary_is_base64: flag("hive.serialization.decode.binary.as.base64").unwrap_or(true),
            is_in_lines: !properties.contains_key(NOT_IN_LINES),
            timestamp_formats: formats.map(str::to_owned).collect(),
        }
    }

    pub(crate) fn separator(&self, depth: usize) -> Result<u8> {
        self.separators.get(depth).copied().ok_or_else(|| Error::unsupported("the type nests too deeply for text"))
    }

    fn encoders(&self, options: &Options) -> Encoders<'_> {
        Encoders { format: self, zone: options.zone, checked: options.checks_text(), fields_have_lengths: false }
    }

    /// Appends a line for each row, without checking that it will read back the same.
    pub fn write_lines(&self, batch: &RecordBatch, options: &Options, out: &mut Vec<u8>) -> Result<()> {
        Encoders { checked: false, ..self.encoders(options) }.rows(batch, out, &mut |out| out.push(b'\n'))
    }

    /// Reads a row from every line, blank or not. Each item holds all the columns of some rows.
    pub fn read_lines(
        self: Arc<Self>,
        input: Box<dyn Read + Send>,
        options: &Options,
    ) -> impl Iterator<Item = Result<Vec<ArrayRef>>> + use<> {
        let width = self.columns.len();
        let mut reader = DelimitedReader::new(self, LineBlocks::new(input), false, options);
        std::iter::from_fn(move || {
            let rows = reader.advance().transpose()?;
            Some(rows.and_then(|_| (0..width).map(|column| reader.column(column, None)).collect()))
        })
    }
}

impl SerDe for Delimited {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn parse(&self, block: &[u8], records: &[Span], options: &Options) -> Result<Fields> {
        if self.delimiter[..] == self.separators[..1] {
            let columns = Decoder::new(self, block, options).parts(
                records,
                self.columns.len(),
                self.last_column_takes_rest,
                0,
            )?;
            return Ok(Fields { bytes: block.to_vec(), columns, rows: records.len() });
        }
        let (mut fields, finder) = (Fields::new(self.columns.len()), memchr::memmem::Finder::new(&self.delimiter));
        for record in records.iter().filter_map(|record| record.of(block)) {
            let mut start = 0;
            let field = |end| Some(&record[std::mem::replace(&mut start, end + self.delimiter.len())..end]);
            fields.push_row(finder.find_iter(record).chain([record.len()]).map(field));
        }
        Ok(fields)
    }

    fn decode(&self, column: usize, bytes: &[u8], fields: &[Span], options: &Options) -> Result<ArrayRef> {
        let Column { name, ty, .. } = &self.columns[column];
        Decoder::new(self, bytes, options).column(name, ty, fields)
    }

    fn encode(&self, batch: &RecordBatch, options: &Options, out: &mut Vec<u8>, end_record: EndRecord) -> Result<()> {
        self.encoders(options).rows(batch, out, end_record)
    }

    fn encode_column(
        &self,
        column: usize,
        array: &ArrayRef,
        options: &Options,
        out: &mut Vec<u8>,
        end_field: EndRecord,
    ) -> Result<()> {
        Encoders { fields_have_lengths: true, ..self.encoders(options) }.column(column, array, out, end_field)
    }

    fn as_delimited(self: Arc<Self>) -> Option<Arc<Delimited>> {
        Some(self).filter(|format| format.delimiter[..] == format.separators[..1])
    }
}

/// Digits are a byte's value. Otherwise the first character counts, cut to a byte as Java does it.
fn delimiter_byte(value: &str) -> Option<u8> {
    value.parse::<i8>().map(|byte| byte as u8).ok().or_else(|| value.chars().next().map(|first| first as u8))
}

pub struct DelimitedReader {
    format: Arc<Delimited>,
    lines: LineBlocks,
    skips_blank_lines: bool,
    options: Options,
    index: FieldIndex,
    spans: Vec<Span>,
}

impl DelimitedReader {
    pub fn new(format: Arc<Delimited>, lines: LineBlocks, skips_blank_lines: bool, options: &Options) -> Self {
        Self { format, lines, skips_blank_lines, options: options.clone(), index: FieldIndex::default(), spans: vec![] }
    }
}

impl Reader for DelimitedReader {
    fn advance(&mut self) -> Result<Option<usize>> {
        if !self.lines.advance().map_err(failed)? {
            return Ok(None);
        }
        let Delimited { separators, escape, .. } = &*self.format;
        Ok(Some(self.index.build(self.lines.block(), separators[0], *escape, self.skips_blank_lines)))
    }

    fn column(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        let format = &*self.format;
        let takes_rest = format.last_column_takes_rest && column + 1 == format.columns.len();
        self.index.spans(column, takes_rest, rows.map(|rows| &rows.values()[..]), &mut self.spans);
        format.decode(column, self.lines.block(), &self.spans, &self.options)
    }

    fn offset(&self, row: usize) -> u64 {
        self.lines.offset() + self.index.line_start(row) as u64
    }
}
