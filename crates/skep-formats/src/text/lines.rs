//! Reads a stream in blocks of whole lines. As in Hadoop, a line ends at LF, CRLF or CR.

use std::io::{self, Read};

use memchr::{memchr2, memrchr2};
use skep_warehouse::OpenFile;

use super::Span;

/// Small enough that a block and its index stay in the processor's cache while each column is parsed.
const BLOCK_BYTES: usize = 512 << 10;
const FIRST_BLOCK_BYTES: usize = 32 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();
const MAX_LINE_BYTES: usize = 512 << 20;

pub struct LineBlocks {
    input: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    /// The current block is `buffer[start..end]`, and `buffer[end..filled]` begins the next.
    start: usize,
    end: usize,
    filled: usize,
    /// Of the buffer's first byte.
    offset: u64,
    exhausted: bool,
    header_lines: usize,
    footer_lines: usize,
}

impl LineBlocks {
    pub fn new(input: Box<dyn Read + Send>) -> Self {
        let buffer = Vec::new();
        Self {
            input,
            buffer,
            start: 0,
            end: 0,
            filled: 0,
            offset: 0,
            exhausted: false,
            header_lines: 0,
            footer_lines: 0,
        }
    }

    pub fn starting_at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    pub fn skipping(self, header_lines: usize, footer_lines: usize) -> Self {
        Self { header_lines, footer_lines, ..self }
    }

    /// Whole lines, each with its line end.
    pub fn block(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn offset(&self) -> u64 {
        self.offset + self.start as u64
    }

    /// Leaves all but the block's first bytes to the next block. False if there will be none.
    pub fn use_only(&mut self, bytes: usize) -> bool {
        let is_all = self.start + bytes == std::mem::replace(&mut self.end, self.start + bytes);
        is_all || !self.exhausted
    }

    /// Moves to the next block. False at the end of the input.
    pub fn advance(&mut self) -> io::Result<bool> {
        while !self.exhausted {
            self.buffer.copy_within(self.end..self.filled, 0);
            self.offset += self.end as u64;
            self.filled -= self.end;
            self.fill()?;
            let text = &self.buffer[..self.filled];
            // A last CR may be half of a CRLF.
            let settled = if self.exhausted { text } else { text.strip_suffix(b"\r").unwrap_or(text) };
            (self.start, self.end) = (0, start_of_last_line(settled));
            if self.offset == 0 && text[..self.end].starts_with(BYTE_ORDER_MARK) {
                self.start = BYTE_ORDER_MARK.len();
            }
            while self.header_lines > 0 && self.start < self.end {
                self.start += length_of_line(&text[self.start..self.end]);
                self.header_lines -= 1;
            }
            // Any block may be the last, so each leaves its last lines to the next.
            for _ in 0..self.footer_lines.min(self.end - self.start) {
                self.end = self.start + start_of_last_line(without_line_end(&text[self.start..self.end]));
            }
            if self.start < self.end {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn fill(&mut self) -> io::Result<()> {
        if self.filled > MAX_LINE_BYTES {
            return Err(io::Error::other(format!("a line is longer than {} MB", MAX_LINE_BYTES >> 20)));
        }
        let usual = if self.buffer.is_empty() { FIRST_BLOCK_BYTES } else { BLOCK_BYTES };
        self.buffer.resize(self.buffer.len().max(usual).max(2 * self.filled), 0);
        while self.filled < self.buffer.len() && !self.exhausted {
            let count = self.input.read(&mut self.buffer[self.filled..])?;
            self.filled += count;
            self.exhausted = count == 0;
        }
        if self.exhausted && !matches!(self.buffer[..self.filled].last(), None | Some(b'\n' | b'\r')) {
            self.buffer[self.filled] = b'\n';
            self.filled += 1;
        }
        Ok(())
    }
}

/// The lines of a block, without their line ends.
pub fn lines_of(block: &[u8]) -> impl Iterator<Item = Span> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (next, block.get(next..).filter(|rest| !rest.is_empty())?);
        next += length_of_line(rest);
        Some(Span { start: start as u32, end: (start + without_line_end(&block[start..next]).len()) as u32 })
    })
}

fn start_of_last_line(text: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1)
}

/// Of the first line, with its line end.
fn length_of_line(text: &[u8]) -> usize {
    memchr2(b'\n', b'\r', text).map_or(text.len(), |end| end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 })
}

fn without_line_end(text: &[u8]) -> &[u8] {
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    text.strip_suffix(b"\r").unwrap_or(text)
}

/// The first place at or after `offset` where a line starts, or the end of the file.
pub fn next_line_start(file: &OpenFile, size: u64, offset: u64) -> io::Result<u64> {
    let Some(mut at) = offset.checked_sub(1).filter(|_| offset < size) else { return Ok(offset.min(size)) };
    let mut window = [0; 4096];
    loop {
        let wanted = (size - at).min(window.len() as u64) as usize;
        file.read_exact_at(&mut window[..wanted], at)?;
        let length = length_of_line(&window[..wanted]);
        if length < wanted || at + wanted as u64 == size {
            return Ok(at + length as u64);
        }
        // The windows overlap, so that a CRLF lies whole in one of them.
        at += wanted as u64 - 2;
    }
}
