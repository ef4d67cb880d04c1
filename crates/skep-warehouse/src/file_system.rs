//! The operations by which the warehouse changes the disk.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use skep_types::{Error, Result};

use crate::store;

/// Every change goes through here, so that tests can make each one fail. Nothing is durable until `sync`.
pub trait FileSystem: Send + Sync {
    /// With any missing parents. Succeeds if it exists.
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    /// Atomic, within one file system.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn copy(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// A file, or a folder with all in it. Succeeds if there is none.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes a file's contents durable, or a folder's entries.
    fn sync(&self, path: &Path) -> io::Result<()>;
}

pub struct Disk;

impl FileSystem for Disk {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        io::copy(&mut File::open(from)?, &mut File::create(to)?).map(drop)
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        match path.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
            Ok(_) => fs::remove_file(path),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }
}

const THREADS: usize = 16;

/// Many paths are synced side by side, so that the disk can serve them with one flush.
pub fn sync_all(file_system: &dyn FileSystem, paths: &[impl AsRef<Path> + Sync]) -> Result<()> {
    let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).filter(|path| !store::is_remote(path)).collect();
    let sync = |path: &&Path| file_system.sync(path).doing("sync", path.display());
    if paths.len() < THREADS { paths.iter().try_for_each(sync) } else { side_by_side(&paths, sync).map(drop) }
}

/// For work that mostly waits. No item is started after one has failed.
pub fn side_by_side<I: Sync, T: Send, E: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let (next, done) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let take_turns = || {
        while let at = next.fetch_add(1, Relaxed)
            && let Some(item) = items.get(at)
        {
            let outcome = work(item).inspect_err(|_| next.store(items.len(), Relaxed));
            done.lock().insert(at, outcome);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..items.len().min(THREADS) {
            // Short of threads, the others do its share.
            drop(std::thread::Builder::new().spawn_scoped(scope, take_turns));
        }
        take_turns();
    });
    done.into_inner().into_values().collect()
}

/// Without following a symbolic link.
pub fn exists(path: &Path) -> io::Result<bool> {
    match store::is_remote(path) {
        true => Ok(store::metadata(path)?.is_some()),
        false => Ok(unless_missing(path.symlink_metadata())?.is_some()),
    }
}

pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// On the disk: `path`, or the nearest folder above it that exists.
pub fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(path)
}

pub trait Doing<T> {
    /// Names what an I/O error interrupted.
    fn doing(self, verb: &str, object: impl Display) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, verb: &str, object: impl Display) -> Result<T> {
        self.map_err(|error| Error::execution(format!("Cannot {verb} {object}: {error}")))
    }
}
