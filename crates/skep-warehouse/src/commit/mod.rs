//! The one way in which files and metadata change: all at once, or not at all.
//!
//! 1. New files are written to a [`Staging`] folder, and synced or uploaded.
//! 2. The locations are locked, and the caller lists its changes. Nothing has changed yet.
//! 3. One synced transaction stores the metadata and the list of moves. This decides the commit.
//! 4. The files move, their folders are synced, and the list is dropped.
//!
//! A commit that is a single move, such as a small INSERT, is atomic by itself and skips the journal.

mod finish;
mod removal;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::Access;
use skep_metastore::Change;
use skep_types::{Error, Result};

use crate::file_system::{Doing, sync_all};
use crate::journal::Step;
use crate::lock::domain;
use crate::staging::same_device;
use crate::survey::Survey;
use crate::{Entry, Location, Lock, Staging, Warehouse, store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Trash,
    Purge,
}

/// Changes that are being listed under a lock. Dropping it changes nothing.
pub struct Commit<'a> {
    warehouse: &'a Arc<Warehouse>,
    pub lock: Lock<'a>,
    id: String,
    staged: Vec<Staging>,
    /// The folders that must be synced before the journal may refer to the staged files.
    staged_folders: Vec<PathBuf>,
    /// Each staging folder that was uploaded, and where to.
    uploads: Vec<(PathBuf, PathBuf)>,
    /// Where purged files wait until the commit is over.
    purged: Vec<Staging>,
    steps: Vec<Step>,
    added: BTreeSet<PathBuf>,
    removed: HashSet<PathBuf>,
    changes: Vec<Change>,
    needs_journal: bool,
    survey: Survey,
    /// The folders in stores that must be writable, by what one check stands for.
    to_check: BTreeMap<PathBuf, PathBuf>,
    /// The commit's folders in the trash of stores.
    trash_entries: BTreeSet<Location>,
    /// The folders in S3 that are kept although something leaves them.
    marked: HashSet<Location>,
}

impl Warehouse {
    /// Syncs or uploads the staged files, and then waits for the locations.
    pub fn begin<'l>(
        self: &Arc<Self>,
        locations: impl IntoIterator<Item = &'l Location>,
        mut staged: Vec<Staging>,
    ) -> Result<Commit<'_>> {
        let (mut staged_folders, mut uploads) = (Vec::new(), Vec::new());
        for staging in &mut staged {
            if let Some(upload) = staging.upload.take() {
                staging.copy_to(&upload)?;
                uploads.push((staging.path().to_owned(), upload.path().to_owned()));
                *staging = *upload;
                continue;
            }
            let (files, folders) = staging.contents()?;
            sync_all(&*self.file_system, &files)?;
            staged_folders.extend(folders.into_iter().chain(staging.path().parent().map(Path::to_owned)));
        }
        Ok(Commit {
            warehouse: self,
            lock: self.lock(locations.into_iter().map(domain).collect(), true)?,
            id: crate::housekeeping::trash_entry_name(),
            staged,
            staged_folders,
            uploads,
            purged: vec![],
            steps: vec![],
            added: BTreeSet::new(),
            removed: HashSet::new(),
            changes: vec![],
            needs_journal: false,
            survey: Survey::default(),
            to_check: BTreeMap::new(),
            trash_entries: BTreeSet::new(),
            marked: HashSet::new(),
        })
    }
}

impl Commit<'_> {
    /// If a change reached beyond the lock, widens it, forgets all changes and returns true: list them again.
    pub fn widen(&mut self) -> Result<bool> {
        let widened = self.lock.widen()?;
        if widened {
            (self.steps, self.changes, self.added, self.removed, self.needs_journal) = Default::default();
            (self.survey, self.to_check, self.trash_entries, self.marked) = Default::default();
        }
        Ok(widened)
    }

    pub fn change(&mut self, change: Change) {
        self.needs_journal = true;
        self.changes.push(change);
    }

    /// A change that only describes the files, such as a row count, and so is not worth a sync of its own.
    pub fn note(&mut self, change: Change) {
        self.changes.push(change);
    }

    /// Whether it will exist after the changes listed so far.
    pub fn exists(&self, location: &Location) -> Result<bool> {
        self.will_exist(location.path()).doing("read", location)
    }

    /// Whether a folder that exists will hold nothing after the changes listed so far.
    pub fn will_be_empty(&self, folder: &Location) -> Result<bool> {
        let Some(names) = self.survey.names(folder.path()).doing("list", folder)? else {
            return Ok(false);
        };
        Ok(names.iter().all(|name| self.is_removed(&folder.path().join(name)))
            && !self
                .added
                .range(folder.path().to_owned()..)
                .next()
                .is_some_and(|added| added.starts_with(folder.path())))
    }

    /// With any missing parents. Does nothing if it exists.
    pub fn create_folder(&mut self, folder: &Location) -> Result<()> {
        let existing = self.survey.nearest_existing(folder.path()).doing("read", folder)?;
        if !self.survey.is_folder(existing).doing("read", folder)? && !self.is_removed(existing) {
            return Err(Error::execution(format!("{folder} is not a directory or unable to create one")));
        }
        if !self.exists(folder)? {
            self.check_writable(folder)?;
            self.create_missing(folder.path()).doing("create", folder)?;
        }
        Ok(())
    }

    /// Puts a staged file or folder where nothing is.
    pub fn add(&mut self, staged: &Path, to: &Location) -> Result<()> {
        let staged = self.uploaded(staged);
        // The entries of a staged folder have to be synced too, or moved one by one.
        self.needs_journal |= self.survey.is_folder(&staged).doing("read", staged.display())?;
        self.move_in(&staged, to)
    }

    /// Puts a staged file in a folder, under another name if that one is taken.
    pub fn add_file(&mut self, staged: &Path, folder: &Location, name: &str) -> Result<()> {
        let target = self.warehouse.child(folder, &self.free_name(folder, name)?)?;
        let staged = self.uploaded(staged);
        if same_device(&staged, folder.path()) {
            return self.move_in(&staged, &target);
        }
        // One partition of a table may lie on a device of its own.
        let staging = self.warehouse.stage_near(folder)?;
        let near = staging.new_path();
        let file_system = &self.warehouse.file_system;
        file_system.copy(&staged, &near).and_then(|()| file_system.sync(&near)).doing("write to", folder)?;
        self.staged_folders.extend(staging.path().ancestors().take(2).map(Path::to_owned));
        self.staged.push(staging);
        self.move_in(&near, &target)
    }

    fn uploaded(&self, staged: &Path) -> PathBuf {
        let mut uploads = self.uploads.iter();
        uploads
            .find_map(|(from, to)| Some(to.join(staged.strip_prefix(from).ok()?)))
            .unwrap_or_else(|| staged.to_owned())
    }

    fn move_in(&mut self, from: &Path, to: &Location) -> Result<()> {
        self.claim(to)?;
        if !same_device(from, to.path()) {
            let other = if to.is_remote() || store::is_remote(from) { "file system" } else { "device" };
            return Err(Error::unsupported(format!("Cannot move files to {to} from another {other}")));
        }
        self.push_move(from, to.path());
        Ok(())
    }

    /// As it is before any of the changes.
    pub fn entry(&self, location: &Location) -> Result<Option<Entry>> {
        if !location.is_remote() {
            return Ok(self.warehouse.entry(location).ok().flatten());
        }
        let metadata = self.survey.metadata(location.path()).doing("read", location)?;
        Ok(metadata.map(|metadata| Entry { location: location.clone(), metadata }))
    }

    /// `a.txt`, or else `a_copy_1.txt` and so on, as in Hive. Bisects, since a table may have a copy for every INSERT.
    fn free_name(&self, folder: &Location, name: &str) -> Result<String> {
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        let copy = |number: u64| if number == 0 { name.to_owned() } else { format!("{stem}_copy_{number}{extension}") };
        let (mut taken, mut free) = (0, 0);
        while self.exists(&folder.join(&copy(free)))? {
            (taken, free) = (free, 2 * free + 1);
        }
        while free - taken > 1 {
            let middle = taken.midpoint(free);
            *if self.exists(&folder.join(&copy(middle)))? { &mut taken } else { &mut free } = middle;
        }
        Ok(copy(free))
    }

    fn claim(&mut self, to: &Location) -> Result<()> {
        if self.exists(to)? {
            return Err(Error::execution(format!("{to} already exists")));
        }
        self.lock.require(to);
        self.check_writable(to)?;
        if let Some(folder) = to.parent() {
            self.create_folder(&folder)?;
        }
        self.added.insert(to.path().to_owned());
        Ok(())
    }

    /// Finds out before the commit is decided what would stop it afterwards.
    fn check_writable(&mut self, location: &Location) -> Result<()> {
        let parent = location.path().parent().unwrap_or(location.path());
        let folder = self.survey.nearest_existing(parent).doing("read", location)?;
        if !location.is_remote() {
            return rustix::fs::access(folder, Access::WRITE_OK).map_err(Into::into).doing("write to", location);
        }
        // In S3 a check takes two requests, so one stands for a whole table.
        let checked = if store::lacks_rename(folder) { domain(location).into() } else { folder.to_owned() };
        self.to_check.entry(checked).or_insert_with(|| folder.to_owned());
        Ok(())
    }

    fn create_missing(&mut self, folder: &Path) -> std::io::Result<()> {
        if !self.will_exist(folder)? {
            folder.parent().map_or(Ok(()), |parent| self.create_missing(parent))?;
            self.added.insert(folder.to_owned());
            self.steps.push(Step::CreateFolder(self.portable(folder)));
        }
        Ok(())
    }

    fn will_exist(&self, path: &Path) -> std::io::Result<bool> {
        Ok(self.added.contains(path) || (!self.is_removed(path) && self.survey.exists(path)?))
    }

    fn is_removed(&self, path: &Path) -> bool {
        !self.removed.is_empty() && path.ancestors().any(|above| self.removed.contains(above))
    }

    fn push_move(&mut self, from: &Path, to: &Path) {
        self.steps.push(Step::Move { from: self.portable(from), to: self.portable(to) });
    }

    fn portable(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.warehouse.data_folder).unwrap_or(path).to_owned()
    }
}
