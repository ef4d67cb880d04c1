//! The one way in which files and metadata change: all at once, or not at all.
//!
//! 1. New files are written to a [`Staging`] folder, and synced or uploaded.
//! 2. The locations are locked, and the caller lists its changes. Nothing has changed yet.
//! 3. One synced transaction stores the metadata and the list of moves. This decides the commit.
//! 4. The files move, their folders are synced, and the list is dropped.
//!
//! A commit that is a single move, such as a small INSERT, is atomic by itself and skips the journal.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::Access;
use skep_metastore::{Change, Durability, JournalEntry};
use skep_types::{Error, Result};

use crate::file_system::{Doing, side_by_side, sync_all};
use crate::journal::{Step, encode};
use crate::location::TRASH_FOLDER;
use crate::lock::domain;
use crate::snapshot::Readers;
use crate::staging::{STAGING_PREFIX, same_device};
use crate::survey::Survey;
use crate::warehouse::unique_name;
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

    /// Moves a file or folder to where nothing is.
    pub fn rename(&mut self, from: &Location, to: &Location) -> Result<()> {
        if from.contains(to) {
            return Err(Error::execution(format!("Cannot move {from} into itself")));
        }
        let readers = self.release(from)?;
        self.add(from.path(), to)?;
        if !store::lacks_rename(from.path()) || readers.is_empty() {
            return self.retire(from, &readers, to.path(), false);
        }
        // Its readers could not tell the copy at `to` from a later file there, so they get one of their own.
        let aside = self.place_aside(from)?;
        self.entry(from)?.map(|entry| self.warehouse.copy_tree(&entry, &aside)).transpose()?;
        self.retire(from, &readers, &aside, true)
    }

    /// Removes a file, or a folder with all in it. Does nothing if there is none.
    pub fn remove(&mut self, location: &Location, removal: Removal) -> Result<()> {
        if !self.exists(location)? {
            return Ok(());
        }
        let readers = self.release(location)?;
        let trash = self.warehouse.fixed_folder_for(location, TRASH_FOLDER);
        if removal == Removal::Trash && !trash.contains(location) {
            let to = self.place_in_trash(&trash, location)?;
            if same_device(location.path(), trash.path()) {
                if trash.is_remote() && self.trash_entries.insert(trash.join(&self.id)) {
                    self.check_writable(&trash.join(&self.id))?;
                }
                if !store::lacks_rename(&to) {
                    self.create_missing(to.parent().unwrap_or(&to)).doing("create", &trash)?;
                }
                self.push_move(location.path(), &to);
                return self.retire(location, &readers, &to, false);
            }
            if let Some(entry) = self.warehouse.entry(location)?.filter(|_| self.lock.is_complete()) {
                self.warehouse.file_system.create_folder(to.parent().unwrap_or(&to)).doing("create", &trash)?;
                sync_all(&*self.warehouse.file_system, &self.warehouse.copy_tree(&entry, &to)?)?;
                let above = to.ancestors().skip(1).take_while(|folder| folder.starts_with(trash.path()));
                self.staged_folders.extend(above.map(Path::to_owned));
            }
        }
        if store::lacks_rename(location.path()) && readers.is_empty() {
            self.steps.push(Step::Remove(location.path().to_owned()));
            return Ok(());
        }
        let aside = self.place_aside(location)?;
        self.push_move(location.path(), &aside);
        self.retire(location, &readers, &aside, true)
    }

    /// Removes what is in a folder, and creates the folder if there is none.
    pub fn empty(&mut self, folder: &Location, removal: Removal) -> Result<()> {
        self.warehouse.check_removable(folder)?;
        self.create_folder(folder)?;
        for name in self.survey.names(folder.path()).doing("list", folder)?.into_iter().flatten() {
            let child = folder.join(&name.to_string_lossy());
            if !child.name().starts_with(STAGING_PREFIX) && !self.is_removed(child.path()) {
                self.remove(&child, removal)?;
            }
        }
        Ok(())
    }

    /// Makes the changes, durably. An error means that nothing changed, unless it says otherwise.
    pub fn finish(self) -> Result<()> {
        let warehouse = self.warehouse;
        self.apply()?;
        warehouse.tidy_if_due();
        Ok(())
    }

    fn apply(self) -> Result<()> {
        match self.steps.len() {
            _ if !self.lock.is_complete() => Err(Error::internal("a commit lacks one of its locks")),
            0 if self.changes.is_empty() => Ok(()),
            0 => self.warehouse.metastore.apply(&self.changes, Durability::Synced),
            1 if !self.needs_journal && self.removed.is_empty() => self.finish_directly(),
            _ => self.finish_through_journal(),
        }
    }

    fn finish_directly(self) -> Result<()> {
        if let Err(error) = self.warehouse.perform(&self.steps, None) {
            // The move may have happened without being durable. No reader has seen it, since the lock is still ours.
            for path in &self.added {
                self.warehouse.file_system.remove(path).doing("undo the addition of", path.display())?;
            }
            return Err(error);
        }
        if let Err(error) = self.warehouse.metastore.apply(&self.changes, Durability::Deferred) {
            tracing::warn!("statistics were not stored: {}", error.message);
        }
        Ok(())
    }

    fn finish_through_journal(mut self) -> Result<()> {
        let Warehouse { metastore, file_system, process, .. } = &**self.warehouse;
        self.staged_folders.sort();
        self.staged_folders.dedup();
        sync_all(&**file_system, &self.staged_folders)?;
        side_by_side(&Vec::from_iter(BTreeSet::from_iter(self.to_check.values())), |folder| {
            let found = store::of(folder);
            found
                .and_then(|found| found.map_or(Ok(()), |(store, inside)| store.check_writable(inside)))
                .doing("write to", folder.display())
        })?;
        self.trash_entries.iter().try_for_each(|entry| self.warehouse.note_trash(entry))?;
        let (id, owner, scope) = (self.id.clone(), process.clone(), self.lock.scope.iter().cloned().collect());
        let entry = JournalEntry { id, owner, scope, steps: encode(&self.steps)? };
        self.changes.push(Change::PutJournalEntry(entry.clone()));

        // A transaction that reports failure may yet have reached the disk, so the files stay until that is known. One
        // that found no room has not, and the room that they take is needed.
        self.keep_staged(true);
        if let Err(error) = metastore.apply(&self.changes, Durability::Synced) {
            self.keep_staged(!skep_metastore::found_disk_full(&error));
            return Err(error);
        }

        // Repeating the steps is harmless only while the names that removals moved to exist, and purged ones will not.
        // A round could undo a later commit.
        let may_repeat = self.purged.is_empty() && !self.steps.iter().any(Step::needs_rounds);
        let durability = if may_repeat { Durability::Deferred } else { Durability::Synced };
        let performed = self.warehouse.perform(&self.steps, Some(&entry));
        performed.and_then(|()| metastore.apply(&[Change::DropJournalEntry(self.id.clone())], durability)).map_err(|error| {
            Error::execution(format!(
                "The change is committed, so do not repeat it; it will be finished when its files are next used. {}",
                error.message
            ))
        })?;
        self.staged.iter_mut().for_each(|staging| staging.keep = false);
        drop(self.lock);
        let purged: Vec<_> = self.purged.iter().map(|staging| staging.note().to_owned()).collect();
        if let Err(error) = self.warehouse.discard_staged(&purged) {
            tracing::warn!("{}", error.message);
        }
        Ok(())
    }

    fn keep_staged(&mut self, keep: bool) {
        self.staged.iter_mut().chain(&mut self.purged).for_each(|staging| staging.keep = keep);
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

    /// A new path in the last of `purged`, to which the location can move.
    fn place_aside(&mut self, location: &Location) -> Result<PathBuf> {
        if !self.purged.last().is_some_and(|staging| same_device(staging.path(), location.path())) {
            let staging = self.warehouse.stage_near(&location.parent().unwrap_or_else(|| location.clone()))?;
            self.staged_folders.extend(staging.path().parent().map(Path::to_owned));
            self.purged.push(staging);
        }
        Ok(self.purged.last().map(Staging::new_path).unwrap_or_default())
    }

    /// As it is before any of the changes.
    pub fn entry(&self, location: &Location) -> Result<Option<Entry>> {
        if !location.is_remote() {
            return Ok(self.warehouse.entry(location).ok().flatten());
        }
        let metadata = self.survey.metadata(location.path()).doing("read", location)?;
        Ok(metadata.map(|metadata| Entry { location: location.clone(), metadata }))
    }

    fn retire(&self, location: &Location, readers: &Readers, at: &Path, is_aside: bool) -> Result<()> {
        let entry = if readers.is_empty() { None } else { self.entry(location)? };
        entry.map_or(Ok(()), |entry| self.warehouse.retire(entry, readers, at, self.purged.last().filter(|_| is_aside)))
    }

    /// `<commit>/t` for a folder `t`, and `<commit>/t/f` for a file in it.
    fn place_in_trash(&mut self, trash: &Location, location: &Location) -> Result<PathBuf> {
        let names: Vec<_> = location.names().collect();
        let own = if self.survey.is_folder(location.path()).doing("read", location)? { 1 } else { 2 };
        let levels = own + names.iter().rev().skip(own - 1).take_while(|name| name.contains('=')).count();
        let relative: PathBuf = names[names.len().saturating_sub(levels)..].iter().collect();
        let mut place = trash.path().join(&self.id).join(&relative);
        if self.added.contains(&place) || place.ancestors().any(|above| self.removed.contains(above)) {
            place = trash.path().join(&self.id).join(unique_name()).join(&relative);
        }
        // Nothing else may go to this place or under it, which `removed` records as it does for any other.
        self.removed.insert(place.clone());
        Ok(place)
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

    /// Returns the queries for which its files must be kept.
    fn release(&mut self, location: &Location) -> Result<Readers> {
        self.warehouse.check_removable(location)?;
        self.lock.require(location);
        self.check_writable(location)?;
        let folder = location.parent().unwrap_or_else(|| location.clone());
        if let Some(path) = location.on_disk() {
            if path.is_dir() {
                rustix::fs::access(path, Access::WRITE_OK).map_err(Into::into).doing("move", location)?;
            }
            if !same_device(folder.path(), path) && !path.is_symlink() {
                return Err(Error::execution(format!("Cannot move {location}: it is a mount point")));
            }
        } else if store::lacks_rename(location.path()) && self.marked.insert(folder.clone()) {
            // Without a mark of its own, the folder would go with the last thing in it.
            self.steps.push(Step::CreateFolder(folder.path().to_owned()));
        }
        self.removed.insert(location.path().to_owned());
        // A commit that lacks a lock will be listed again.
        if self.lock.is_complete() { self.warehouse.readers_of(location) } else { Ok(Readers::new()) }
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
