//! The commands that only read.

use std::io;

use chrono::DateTime;
use skep_types::Result;

use super::Dfs;
use crate::file_system::Doing;
use crate::{DataFile, Entry, Location, Lock, Snapshot, Warehouse};

/// How much of a file `-head` and `-tail` show.
const END_BYTES: u64 = 1024;

/// What the operands match, with the lock under which it stays so.
pub(super) fn matches<'w>(dfs: &Dfs<'_>, warehouse: &'w Warehouse) -> Result<(Vec<Entry>, Lock<'w>)> {
    let patterns = dfs.locations()?;
    let lock = warehouse.read_lock(&patterns.iter().map(Location::fixed_part).collect::<Vec<_>>())?;
    Ok((dfs.expand(&patterns)?, lock))
}

/// Prints what `describe` says of each match, once the lock is let go: the output may be a pipe that nobody reads.
fn report(dfs: &mut Dfs<'_>, describe: fn(&Dfs<'_>, Entry) -> Result<Vec<String>>) -> Result<()> {
    let (entries, lock) = matches(dfs, dfs.warehouse)?;
    let lines = entries.into_iter().map(|entry| describe(dfs, entry)).collect::<Result<Vec<_>>>()?;
    drop(lock);
    lines.into_iter().flatten().try_for_each(|line| dfs.print(line))
}

pub fn list(dfs: &mut Dfs<'_>) -> Result<()> {
    report(dfs, |dfs, entry| {
        let mut lines = Vec::new();
        let entries = if entry.metadata.is_file() || dfs.has("-d") {
            vec![entry]
        } else if dfs.has("-R") || dfs.name == "lsr" {
            dfs.warehouse.walk(&entry.location, true)?
        } else {
            let entries = dfs.warehouse.entries(&entry.location)?;
            lines.extend((!entries.is_empty() && !dfs.has("-C")).then(|| format!("Found {} items", entries.len())));
            entries
        };
        lines.extend(entries.iter().map(|entry| listing_line(dfs, entry)));
        Ok(lines)
    })
}

fn listing_line(dfs: &Dfs<'_>, Entry { location, metadata }: &Entry) -> String {
    if dfs.has("-C") {
        return location.short().to_owned();
    }
    let (kind, copies, bytes) = if metadata.is_dir() { ('d', '-', 0) } else { ('-', '1', metadata.size()) };
    let allowed =
        |(place, letter): (usize, char)| if metadata.permissions & (0o400 >> place) == 0 { '-' } else { letter };
    let mode: String = "rwxrwxrwx".chars().enumerate().map(allowed).collect();
    let time = DateTime::from_timestamp_millis(metadata.modified_millis).unwrap_or_default().format("%Y-%m-%d %H:%M");
    format!("{kind}{mode}   {copies} hive supergroup {:>10} {time} {}", size(dfs, bytes), location.short())
}

pub fn usage(dfs: &mut Dfs<'_>) -> Result<()> {
    report(dfs, |dfs, entry| {
        let whole = dfs.has("-s") || entry.metadata.is_file();
        let entries = if whole { vec![entry] } else { dfs.warehouse.entries(&entry.location)? };
        let line = |entry: &Entry| {
            let bytes = size(dfs, dfs.warehouse.totals(entry)?.2);
            Ok(format!("{bytes}  {bytes}  {}", entry.location.short()))
        };
        entries.iter().map(line).collect()
    })
}

pub fn count(dfs: &mut Dfs<'_>) -> Result<()> {
    report(dfs, |dfs, entry| {
        let (folders, files, bytes) = dfs.warehouse.totals(&entry)?;
        Ok(vec![format!("{folders:>12} {files:>12} {:>18} {}", size(dfs, bytes), entry.location.short())])
    })
}

pub fn test(dfs: &mut Dfs<'_>) -> Result<()> {
    report(dfs, |dfs, Entry { location, metadata }| match metadata.is_dir() {
        true if dfs.has("-f") => Err(dfs.refuse(&location, "Is a directory")),
        false if dfs.has("-d") => Err(dfs.refuse(&location, "Is not a directory")),
        _ => Ok(vec![]),
    })
}

fn size(dfs: &Dfs<'_>, bytes: u64) -> String {
    match bytes.max(1).ilog2() / 10 {
        power @ 1.. if dfs.has("-h") => {
            format!("{:.1} {}", bytes as f64 / (1u64 << (10 * power)) as f64, char::from(b"KMGTPE"[power as usize - 1]))
        }
        _ => bytes.to_string(),
    }
}

pub fn cat(dfs: &mut Dfs<'_>) -> Result<()> {
    show(dfs, |size| 0..size)
}

pub fn head(dfs: &mut Dfs<'_>) -> Result<()> {
    show(dfs, |size| 0..size.min(END_BYTES))
}

pub fn tail(dfs: &mut Dfs<'_>) -> Result<()> {
    show(dfs, |size| size.saturating_sub(END_BYTES)..size)
}

fn show(dfs: &mut Dfs<'_>, part: fn(u64) -> std::ops::Range<u64>) -> Result<()> {
    let snapshot = Snapshot::new(dfs.warehouse);
    let (entries, lock) = matches(dfs, dfs.warehouse)?;
    if let Some(folder) = entries.iter().find(|entry| entry.metadata.is_dir()) {
        return Err(dfs.refuse(&folder.location, "Is a directory"));
    }
    let files = entries.iter().map(|entry| snapshot.file(entry)).collect::<Result<Vec<DataFile>>>()?;
    drop(lock);
    for file in files {
        let part = part(file.identity.size);
        let opened = file.open().and_then(|opened| opened.into_range(part));
        opened.and_then(|mut part| io::copy(&mut part, dfs.out)).doing("show", &file.location)?;
    }
    Ok(())
}
