//! Keeping the files that a query has listed readable, without making a writer wait.
//!
//! Each lock stripe has numbered *generations*, the folders `retired/STRIPE/N`. A reader keeps a shared lock on the
//! newest, and starts a new one if that holds files already. A commit that finds any of them locked first links the
//! files that it will move into the newest, under names made from their identities. So a reader needs only its own
//! generation and later ones, and the earlier ones go even if the stripe is never without a reader.
//!
//! A store has no links. For its files the generation holds symbolic links to where the commit moves them, and a second
//! name for the note of any staging folder that they move to, which keeps that folder from being removed.

use std::collections::{BTreeMap, btree_map};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use skep_types::Result;

use crate::file_system::{Doing, exists, unless_missing};
use crate::housekeeping::children;
use crate::lock::{domain, stripes};
use crate::staging::{STAGING_PREFIX, write_note};
use crate::warehouse::unique_name;
use crate::{DataFile, Entry, Location, Lock, Staging, Warehouse};

/// The files that one statement has seen. They can be opened for as long as this lives.
pub struct Snapshot {
    warehouse: Arc<Warehouse>,
    pins: Mutex<BTreeMap<u32, (Arc<Path>, File)>>,
}

impl Snapshot {
    pub fn new(warehouse: &Arc<Warehouse>) -> Self {
        Self { warehouse: warehouse.clone(), pins: Mutex::default() }
    }

    /// The data files in and under a folder, by name.
    pub fn files(&self, lock: &Lock<'_>, folder: &Location) -> Result<Vec<DataFile>> {
        lock.require(folder);
        self.warehouse.data_files(folder)?.iter().map(|entry| self.file(entry)).collect()
    }

    /// The same for each of many folders.
    pub fn files_of_each(&self, lock: &Lock<'_>, folders: &[Location]) -> Result<Vec<Vec<DataFile>>> {
        for folder in folders {
            lock.require(folder);
        }
        let listed = self.warehouse.data_files_of_each(folders)?;
        listed.iter().map(|entries| entries.iter().map(|entry| self.file(entry)).collect()).collect()
    }

    pub fn file(&self, entry: &Entry) -> Result<DataFile> {
        let stripe = stripe_of(&entry.location);
        let retired_folder = match self.pins.lock().entry(stripe) {
            btree_map::Entry::Occupied(pin) => pin.get().0.clone(),
            btree_map::Entry::Vacant(slot) => {
                let (_, pin) = self.warehouse.pin_generation(stripe, true)?;
                slot.insert((self.warehouse.retired_folder(stripe).into(), pin)).0.clone()
            }
        };
        Ok(DataFile {
            location: entry.location.uri().to_owned(),
            path: entry.location.path().to_owned(),
            identity: entry.metadata.identity,
            retired_folder,
        })
    }

    /// Lets go of the files seen so far, so that the statement's own commit need not keep them for it.
    pub fn release(&self) {
        let pins = std::mem::take(&mut *self.pins.lock());
        for (stripe, pin) in pins {
            drop(pin);
            if let Err(error) = self.warehouse.release_retired(stripe) {
                tracing::warn!("{}", error.message);
            }
        }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.release();
    }
}

/// The newest generation of each stripe in which a query may have listed a location, with a shared lock on it.
pub(crate) type Readers = BTreeMap<u32, (PathBuf, File)>;

impl Warehouse {
    /// The caller holds the location's lock.
    pub(crate) fn readers_of(&self, location: &Location) -> Result<Readers> {
        let mut read = BTreeMap::new();
        for stripe in stripes([&domain(location)]) {
            let is_held = |(_, path): &(u64, PathBuf)| File::open(path).is_ok_and(|folder| folder.try_lock().is_err());
            if self.generations(stripe)?.iter().any(is_held) {
                read.insert(stripe, self.pin_generation(stripe, false)?);
            }
        }
        Ok(read)
    }

    /// Keeps the files at and under an entry for its readers. In a store they will be `at` this path, which `within`
    /// holds if it is in a staging folder.
    pub(crate) fn retire(&self, entry: Entry, readers: &Readers, at: &Path, within: Option<&Staging>) -> Result<()> {
        let top = entry.location.clone();
        let files = match entry.metadata.is_dir() {
            // What cannot be listed on the disk, such as a link that leads out, no query can have listed either.
            true => self.data_files(&top).or_else(|error| if top.is_remote() { Err(error) } else { Ok(vec![]) })?,
            false => vec![entry],
        };
        for Entry { location, metadata } in files {
            let Some((folder, _)) = readers.get(&stripe_of(&location)) else { continue };
            let kept = folder.join(metadata.identity.retired_name(location.path()));
            if location.is_remote() {
                // A commit that was never made may have left one.
                self.file_system.remove(&kept).doing("remove", kept.display())?;
                write_note(&kept, &location.moved(&top, at))?;
            } else if !exists(&kept).doing("read", kept.display())? {
                self.link_or_copy(&location, &kept)?;
            }
        }
        let Some(staging) = within.filter(|_| top.is_remote()) else { return Ok(()) };
        readers.values().try_for_each(|(folder, _)| staging.hold_from(folder))
    }

    /// Removes the files of the generations before the first that a query holds.
    pub(crate) fn release_retired(&self, stripe: u32) -> Result<()> {
        let mut generations = self.generations(stripe)?.into_iter().peekable();
        let mut notes = Vec::new();
        while let Some((_, path)) = generations.next() {
            let Some(folder) = unless_missing(File::open(&path)).doing("open", path.display())? else { continue };
            if folder.try_lock().is_err() {
                break;
            }
            // Nobody should wait for this lock while a store deletes files.
            for (_, note) in children(&path)?.iter().filter(|(name, _)| name.starts_with(STAGING_PREFIX)) {
                let ours = self.process_folder().join(unique_name());
                self.file_system.rename(note, &ours).doing("remove", note.display())?;
                notes.push(ours);
            }
            // The newest folder stays, so that numbers only rise.
            let unneeded = if generations.peek().is_some() { vec![path] } else { contents(&path).collect() };
            unneeded.iter().try_for_each(|path| self.file_system.remove(path).doing("remove", path.display()))?;
        }
        self.discard_staged(&notes)
    }

    /// The newest generation, and a shared lock on it.
    fn pin_generation(&self, stripe: u32, must_be_empty: bool) -> Result<(PathBuf, File)> {
        loop {
            let path = match self.generations(stripe)?.pop() {
                Some((_, path)) if !must_be_empty || contents(&path).next().is_none() => path,
                newest => {
                    let path = self.retired_folder(stripe).join(newest.map_or(0, |(number, _)| number + 1).to_string());
                    self.file_system.create_folder(&path).doing("create", path.display())?;
                    path
                }
            };
            let pinned = File::open(&path).and_then(|folder| folder.lock_shared().map(|()| folder));
            // It may have been released while we waited for the lock.
            if let Some(pin) = unless_missing(pinned).doing("lock", path.display())?
                && path.exists()
            {
                return Ok((path, pin));
            }
        }
    }

    /// Oldest first.
    fn generations(&self, stripe: u32) -> Result<Vec<(u64, PathBuf)>> {
        let folders = children(&self.retired_folder(stripe))?.into_iter();
        let mut numbered: Vec<_> = folders.filter_map(|(name, path)| Some((name.parse().ok()?, path))).collect();
        numbered.sort();
        Ok(numbered)
    }

    fn retired_folder(&self, stripe: u32) -> PathBuf {
        self.data_folder.join(format!("retired/{stripe}"))
    }
}

fn contents(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A file above every domain, such as `/f`, counts as being in the first stripe.
fn stripe_of(file: &Location) -> u32 {
    stripes([&domain(file)]).first().copied().unwrap_or_default()
}
