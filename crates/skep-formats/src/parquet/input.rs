//! An open file, as the `parquet` crate reads it.

use std::io::{Cursor, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use skep_warehouse::OpenFile;

/// Lets the decoders of many columns use one descriptor.
pub struct Input {
    file: Arc<OpenFile>,
    /// From a store: the column's chunks, by offset. Fetching them page by page would take a request for each.
    chunks: Vec<(u64, Bytes)>,
}

pub fn read_metadata(file: &Arc<OpenFile>) -> Result<ParquetMetaData> {
    ParquetMetaDataReader::new().parse_and_finish(&Input { file: file.clone(), chunks: vec![] })
}

impl Input {
    pub fn for_column(file: &Arc<OpenFile>, group: &RowGroupMetaData, column: usize) -> Result<Self> {
        let mut chunks = Vec::new();
        if file.as_disk_file().is_none() {
            for (leaf, chunk) in group.columns().iter().enumerate() {
                if group.schema_descr().get_column_root_idx(leaf) == column {
                    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).try_into()?;
                    chunks.push((start, file.bytes_at(start, chunk.compressed_size().try_into()?)?));
                }
            }
        }
        Ok(Self { file: file.clone(), chunks })
    }

    /// From there to the end of its chunk.
    fn fetched(&self, start: u64) -> Option<Bytes> {
        let (offset, bytes) = self.chunks.iter().find(|(at, bytes)| (*at..at + bytes.len() as u64).contains(&start))?;
        Some(bytes.slice((start - offset) as usize..))
    }
}

impl Length for Input {
    fn len(&self) -> u64 {
        self.file.size()
    }
}

impl ChunkReader for Input {
    type T = Box<dyn Read + Send>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        /// Only the end of the footer is read outside a chunk.
        const MAX_BYTES: u64 = 64 << 10;
        if let Some(file) = self.file.as_disk_file() {
            return Ok(Box::new(file.get_read(start)?));
        }
        let fetch = || self.file.bytes_at(start, self.len().saturating_sub(start).min(MAX_BYTES) as usize);
        Ok(Box::new(Cursor::new(self.fetched(start).map_or_else(fetch, Ok)?)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        match (self.file.as_disk_file(), self.fetched(start)) {
            (Some(file), _) => file.get_bytes(start, length),
            (_, Some(bytes)) if bytes.len() >= length => Ok(bytes.slice(..length)),
            _ => self.file.bytes_at(start, length).map_err(ParquetError::from),
        }
    }
}
