//! The changes by which something leaves its place, and where it goes.

use std::path::{Path, PathBuf};

use rustix::fs::Access;
use skep_types::{Error, Result};

use super::{Commit, Removal};
use crate::file_system::{Doing, sync_all};
use crate::journal::Step;
use crate::location::TRASH_FOLDER;
use crate::snapshot::Readers;
use crate::staging::{STAGING_PREFIX, same_device};
use crate::warehouse::unique_name;
use crate::{Location, Staging, store};

impl Commit<'_> {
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

    /// A new path in the last of `purged`, to which the location can move.
    fn place_aside(&mut self, location: &Location) -> Result<PathBuf> {
        if !self.purged.last().is_some_and(|staging| same_device(staging.path(), location.path())) {
            let staging = self.warehouse.stage_near(&location.parent().unwrap_or_else(|| location.clone()))?;
            self.staged_folders.extend(staging.path().parent().map(Path::to_owned));
            self.purged.push(staging);
        }
        Ok(self.purged.last().map(Staging::new_path).unwrap_or_default())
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
}
