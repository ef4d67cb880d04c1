//! TextInputFormat: what surrounds the lines of a file, namely its codec, encoding, header and footer.

use std::io::{Read, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use skep_metastore::Properties;
use skep_types::{Error, Result};
use skep_warehouse::DataFile;

use super::check::Sample;
use super::delimited::DelimitedReader;
use super::lines::{LineBlocks, next_line_start};
use crate::Options;
use crate::codec::Codec;
use crate::format::{Format, Reader, Sink, Writer, failed, head, open};
use crate::serde::{FieldReader, SerDe};

/// A SerDe property for a table that had one column, whose empty strings must stay rows now that it has more.
pub const BLANK_LINES_ARE_ROWS: &str = "skep.blank.lines.are.rows";

/// How the files of other formats begin.
const SIGNATURES: &[(&[u8], &str)] = &[
    (b"ORC\x00", "ORC"),
    (b"ORC\x0a\x06", "ORC"),
    (b"PAR1\x15", "PARQUET"),
    (b"Obj\x01", "AVRO"),
    (b"RCF\x01", "RCFILE"),
    (b"SEQ\x06", "SEQUENCEFILE"),
];

#[derive(Clone, Debug)]
pub struct TextFile {
    serde: Arc<dyn SerDe>,
    blank_lines_are_rows: bool,
    encoding: &'static Encoding,
    header_lines: usize,
    footer_lines: usize,
}

impl TextFile {
    pub fn new(serde: Arc<dyn SerDe>, properties: &Properties) -> Result<Self> {
        let invalid = |key: &str, value: &str| Error::semantic(format!("'{value}' is not a valid value for {key}"));
        let count = |key: &str| properties.get(key).map_or(Ok(0), |it| it.trim().parse().map_err(|_| invalid(key, it)));
        let key = "serialization.encoding";
        // Java also spells ISO8859-1 as ISO8859_1.
        let spellings = |label: &String| [label.clone(), label.replace('_', "-")];
        let named = |label| {
            spellings(label)
                .iter()
                .find_map(|it| Encoding::for_label_no_replacement(it.as_bytes()))
                .ok_or(invalid(key, label))
        };
        Ok(Self {
            // In a table of one column, a blank line is an empty string.
            blank_lines_are_rows: serde.columns().len() == 1 || properties.contains_key(BLANK_LINES_ARE_ROWS),
            serde,
            encoding: properties.get(key).map_or(Ok(UTF_8), named)?,
            header_lines: count("skip.header.line.count")?,
            footer_lines: count("skip.footer.line.count")?,
        })
    }

    /// The lines that begin in `split`, in UTF-8.
    fn lines(&self, file: &DataFile, split: Range<u64>) -> std::io::Result<LineBlocks> {
        let (opened, size) = (file.open()?, file.identity.size);
        // The end first, so that what a store sends for the start is not fetched twice.
        let end = next_line_start(&opened, size, split.end)?;
        let mut start = next_line_start(&opened, size, split.start)?;
        let mut header_lines = self.header_lines;
        // A header may reach past the first split, so each split finds its end.
        if split != (0..size) {
            let mut header_end = 0;
            while header_lines > 0 && header_end < end {
                header_end = next_line_start(&opened, size, header_end + 1)?;
                header_lines -= 1;
            }
            start = start.max(header_end).min(end);
        }
        let mut input: Box<dyn Read + Send> = Box::new(opened.into_range(start..end)?);
        if let Some(codec) = Codec::of_file(&file.location) {
            input = codec.decompress(input)?;
        }
        if self.encoding != UTF_8 {
            let mut decoder = DecodeReaderBytesBuilder::new();
            decoder.encoding(Some(self.encoding)).bom_override(!self.encoding.is_ascii_compatible());
            input = Box::new(decoder.build(input));
        }
        Ok(LineBlocks::new(input).starting_at(start).skipping(header_lines, self.footer_lines))
    }
}

impl Format for TextFile {
    fn can_split(&self, file: &DataFile) -> bool {
        Codec::of_file(&file.location).is_none()
            && self.footer_lines == 0
            && self.encoding.is_ascii_compatible()
            && !self.serde.spans_lines()
    }

    fn reader(&self, file: &DataFile, split: Range<u64>, options: &Options) -> Result<Box<dyn Reader>> {
        let mut lines = self.lines(file, split).map_err(failed)?;
        let skips_blank_lines = options.checks_text() && !self.blank_lines_are_rows;
        if let Some(format) = self.serde.clone().as_delimited() {
            return Ok(Box::new(DelimitedReader::new(format, lines, skips_blank_lines, options)));
        }
        let (serde, for_parsing) = (self.serde.clone(), options.clone());
        let next = move || {
            if !lines.advance().map_err(failed)? {
                return Ok(None);
            }
            let (fields, used) = serde.parse_lines(lines.block(), skips_blank_lines, &for_parsing)?;
            if !lines.use_only(used) {
                return Err(Error::execution(format!(
                    "a quote after byte {} is never closed",
                    lines.offset() + used as u64
                )));
            }
            Ok(Some((fields, lines.offset())))
        };
        Ok(FieldReader::boxed(&self.serde, options, Box::new(next)))
    }

    fn writer(&self, sink: Sink, options: &Options) -> Result<Box<dyn Writer>> {
        if self.encoding.output_encoding() != self.encoding {
            return Err(Error::unsupported(format!("skep reads {} but cannot write it", self.encoding.name())));
        }
        let codec = Codec::for_output(options)?;
        Ok(Box::new(TextWriter { file: self.clone(), options: options.clone(), codec, sink, has_rows: false }))
    }

    fn extension(&self, options: &Options) -> Result<&'static str> {
        Ok(Codec::for_output(options)?.map_or("", Codec::extension))
    }

    fn check_file(&self, file: &DataFile) -> Result<()> {
        let head = head(&open(file)?, 8)?;
        match SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
            Some((_, format)) => Err(Error::semantic(format!(
                "Wrong file format: the table is stored as text, but this file is {format}; load it into a table \
                 that is STORED AS {format}"
            ))),
            None => Ok(()),
        }
    }

    fn check_rows(&self, file: &DataFile, options: &Options) -> Result<()> {
        let Some(format) = self.serde.clone().without_quoting().filter(|_| options.checks_text()) else {
            return Ok(());
        };
        let mut lines = self.lines(file, 0..file.identity.size).map_err(failed)?;
        if !lines.advance().map_err(failed)? {
            return Ok(());
        }
        let reads_quotes = self.serde.spans_lines();
        Sample::new(&format, reads_quotes, lines.block(), self.header_lines, &options.uncounted())?.check(self.encoding)
    }
}

struct TextWriter {
    file: TextFile,
    options: Options,
    codec: Option<Codec>,
    sink: Sink,
    has_rows: bool,
}

impl TextWriter {
    /// Readers will skip this many lines, so they must not be rows.
    fn write_column_names(&mut self, lines: usize) -> Result<()> {
        let delimiter = self.file.serde.clone().without_quoting().map_or(b',', |format| format.separators[0]);
        let names: Vec<_> = self.file.serde.columns().iter().map(|column| column.name.as_bytes()).collect();
        let line = [&names.join(&delimiter)[..], b"\n"].concat();
        (0..if self.options.checks_text() { lines } else { 0 }).try_for_each(|_| self.write_text(&line))
    }

    fn write_text(&mut self, text: &[u8]) -> Result<()> {
        let encoding = self.file.encoding;
        let decoded = (encoding != UTF_8).then(|| String::from_utf8_lossy(text));
        let (bytes, _, lost_some) =
            decoded.as_ref().map_or((text.into(), encoding, false), |text| encoding.encode(text));
        if lost_some {
            return Err(Error::execution(format!("a value has a character that {} cannot hold", encoding.name())));
        }
        match self.codec {
            Some(codec) => codec.compress(&bytes).and_then(|packed| self.sink.write_all(&packed)),
            None => self.sink.write_all(&bytes),
        }
        .map_err(failed)
    }
}

impl Writer for TextWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if !std::mem::replace(&mut self.has_rows, true) {
            self.write_column_names(self.file.header_lines)?;
        }
        let mut text = Vec::with_capacity(batch.num_rows() * batch.num_columns() * 12);
        self.file.serde.encode(batch, &self.options, &mut text, &mut |text| text.push(b'\n'))?;
        if self.file.serde.is_binary() && memchr::memchr2_iter(b'\n', b'\r', &text).count() > batch.num_rows() {
            let problem = "a row of a binary SerDe has a byte that would end its line in a text file";
            return Err(Error::execution(format!("{problem}; store the table as SEQUENCEFILE or RCFILE")));
        }
        self.write_text(&text)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.has_rows {
            self.write_column_names(self.file.footer_lines)?;
        }
        self.sink.flush().map_err(failed)
    }
}
