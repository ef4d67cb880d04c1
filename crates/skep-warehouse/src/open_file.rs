//! Reading one version of a file, from the disk or by ranges from a store.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Take, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::data_file::{changed, retired_paths};
use crate::{FileIdentity, store};

/// Fetching less from a store would be no quicker.
const MIN_FETCH_BYTES: u64 = 256 << 10;
const MAX_READ_AHEAD_BYTES: u64 = 16 << 20;

#[derive(Debug)]
pub struct OpenFile {
    source: Source,
    size: u64,
}

#[derive(Debug)]
enum Source {
    Disk(File),
    Store(Box<StoredFile>),
}

#[derive(Debug)]
struct StoredFile {
    path: PathBuf,
    identity: FileIdentity,
    retired_folder: Option<Arc<Path>>,
    /// Where the reader will stop.
    end: u64,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    position: u64,
    /// The bytes that were last fetched, and their offset.
    window: (u64, Bytes),
    /// Where the version was found after a commit had moved it.
    moved_to: Option<PathBuf>,
}

impl OpenFile {
    pub(crate) fn on_disk(file: File, size: u64) -> Self {
        Self { source: Source::Disk(file), size }
    }

    /// Asks the store nothing yet.
    pub(crate) fn in_store(path: &Path, identity: FileIdentity, retired_folder: Option<Arc<Path>>) -> Self {
        let (path, size) = (path.to_owned(), identity.size);
        let file = StoredFile { path, identity, retired_folder, end: size, state: Mutex::default() };
        Self { source: Source::Store(Box::new(file)), size }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// `None` where each read is a request, so that a few large ones are better than many.
    pub fn as_disk_file(&self) -> Option<&File> {
        match &self.source {
            Source::Disk(file) => Some(file),
            Source::Store(_) => None,
        }
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match &self.source {
            Source::Disk(file) => file.read_exact_at(buffer, offset),
            Source::Store(_) => self.bytes_at(offset, buffer.len()).map(|bytes| buffer.copy_from_slice(&bytes)),
        }
    }

    pub fn bytes_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let end =
            offset.checked_add(length as u64).filter(|end| *end <= self.size).ok_or(io::ErrorKind::UnexpectedEof)?;
        match &self.source {
            Source::Disk(file) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset).map(|()| bytes.into())
            }
            Source::Store(_) if length == 0 => Ok(Bytes::new()),
            Source::Store(file) => Ok(file.bytes_from(&mut file.state.lock(), offset..end, 0)?.slice(..length)),
        }
    }

    /// A reader of just these bytes.
    pub fn into_range(mut self, range: Range<u64>) -> io::Result<Take<Self>> {
        self.stop_at(range.end);
        self.seek(SeekFrom::Start(range.start))?;
        Ok(self.take(range.end - range.start))
    }

    /// Tells it not to read ahead past this offset.
    pub fn stop_at(&mut self, end: u64) {
        if let Source::Store(file) = &mut self.source {
            file.end = end;
        }
    }

    /// Between two files on the disk, the kernel does the work.
    pub fn copy_to(&mut self, out: &mut impl Write) -> io::Result<u64> {
        match &mut self.source {
            Source::Disk(file) => io::copy(file, out),
            Source::Store(_) => io::copy(&mut io::BufReader::with_capacity(1 << 20, self), out),
        }
    }
}

impl StoredFile {
    /// The bytes of a range and perhaps more after them. If they must be fetched, at least `ahead` are.
    fn bytes_from(&self, state: &mut State, range: Range<u64>, ahead: u64) -> io::Result<Bytes> {
        let (offset, held) = &state.window;
        if range.start < *offset || range.end > offset + held.len() as u64 {
            let size = self.identity.size;
            // Footers are read from the end backwards.
            let start = range.start.min(size.saturating_sub(MIN_FETCH_BYTES));
            let end = range.end.max((start + ahead).min(self.end)).max(start + MIN_FETCH_BYTES).min(size);
            state.window = (start, self.fetch(state, start..end)?);
        }
        Ok(state.window.1.slice((range.start - state.window.0) as usize..))
    }

    fn fetch(&self, state: &mut State, range: Range<u64>) -> io::Result<Bytes> {
        let read = |path: &Path| {
            let (store, inside) = store::of(path)?.ok_or(io::ErrorKind::InvalidFilename)?;
            let (bytes, found) = store.read(inside, range.clone())?;
            // A copy can have another ETag. Its place is one that nothing else is ever written to.
            let is_copy = path != self.path && !store.has_atomic_rename() && found.size == self.identity.size;
            let is_right = (found == self.identity || is_copy) && bytes.len() as u64 == range.end - range.start;
            if is_right { Ok(bytes) } else { Err(changed()) }
        };
        read(state.moved_to.as_ref().unwrap_or(&self.path)).or_else(|error| {
            let Some(folder) = &self.retired_folder else { return Err(error) };
            for note in retired_paths(folder, &self.identity.retired_name(&self.path))? {
                if let Ok(place) = fs::read_link(note)
                    && let Ok(bytes) = read(&place)
                {
                    state.moved_to = Some(place);
                    return Ok(bytes);
                }
            }
            Err(error)
        })
    }
}

impl Read for &OpenFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = match &self.source {
            Source::Disk(file) => return (&*file).read(buffer),
            Source::Store(file) => file,
        };
        let mut state = file.state.lock();
        let (at, (offset, held)) = (state.position, &state.window);
        if at >= self.size {
            return Ok(0);
        }
        // Many readers want only the first rows, so the stride grows as they go on.
        let goes_on = at == offset + held.len() as u64;
        let ahead = if goes_on { MAX_READ_AHEAD_BYTES.min(8 * held.len() as u64) } else { 0 };
        let count = (&*file.bytes_from(&mut state, at..at + 1, ahead)?).read(buffer)?;
        state.position += count as u64;
        Ok(count)
    }
}

impl Read for OpenFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}

impl Seek for OpenFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match &mut self.source {
            Source::Disk(file) => return file.seek(to),
            Source::Store(file) => &mut file.state.get_mut().position,
        };
        let new = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => position.checked_add_signed(offset),
        };
        *position = new.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(*position)
    }
}
