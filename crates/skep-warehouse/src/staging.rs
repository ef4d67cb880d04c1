//! Where new files wait for their commit.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, CWD};
use skep_types::Result;

use crate::file_system::{Doing, nearest_existing, side_by_side};
use crate::warehouse::{locked_folder, unique_name};
use crate::{DataFile, Entry, Location, Warehouse, store};

/// Starts the name of a staging folder that has to stand among a user's files. No listing shows it.
pub(crate) const STAGING_PREFIX: &str = ".skep-staging-";

/// Where a store's staging folders stand, under its root. No statement can move or remove this folder.
const STAGING_IN_STORE: &str = "/user/hive";

/// A private folder from which a rename can reach the target. It is removed when dropped, or after a crash.
///
/// For a target in a store it is on the disk all the same, and its contents are uploaded as the commit begins.
pub struct Staging {
    warehouse: Arc<Warehouse>,
    /// In the process's folder: the staging folder itself, or a link to it where the target is on another device.
    note: PathBuf,
    path: PathBuf,
    /// For a target in a store: the folder there to which the contents go.
    pub(crate) upload: Option<Box<Staging>>,
    /// Set while a journal entry refers to the contents.
    pub(crate) keep: bool,
}

impl Warehouse {
    pub fn stage(self: &Arc<Self>, target: &Location) -> Result<Staging> {
        let near = self.stage_near(target)?;
        if !target.is_remote() {
            return Ok(near);
        }
        let path = self.process_folder().join(unique_name());
        self.file_system.create_folder(&path).doing("create", path.display())?;
        Ok(Staging { warehouse: self.clone(), note: path.clone(), path, upload: Some(Box::new(near)), keep: false })
    }

    /// A staging folder on the target's device, or in its store.
    pub(crate) fn stage_near(self: &Arc<Self>, target: &Location) -> Result<Staging> {
        let name = unique_name();
        let note = self.process_folder().join(&name);
        let mut path = note.clone();
        if !same_device(target.path(), &note) {
            let in_store = self.fixed_folder_for(target, STAGING_IN_STORE);
            let folder = match target.on_disk() {
                Some(target) => target.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(target),
                None => in_store.path(),
            };
            path = folder.join(format!("{STAGING_PREFIX}{name}"));
            write_note(&note, &path)?;
            self.file_system.sync(&self.process_folder()).doing("sync", note.display())?;
        }
        let staging = Staging { warehouse: self.clone(), note, path, upload: None, keep: false };
        if !store::lacks_rename(&staging.path) {
            self.file_system.create_folder(&staging.path).doing("write to", target)?;
        }
        Ok(staging)
    }

    /// Removes one entry of a process's folder, with the staging folder elsewhere that it may stand for.
    pub(crate) fn remove_staged(&self, note: &Path) -> Result<()> {
        self.give_up(note)?.iter().try_for_each(|path| self.file_system.remove(path).doing("remove", path.display()))
    }

    /// The same for several, without waiting long.
    pub(crate) fn discard_staged(&self, notes: &[PathBuf]) -> Result<()> {
        self.discard(notes.iter().map(|note| self.give_up(note)).collect::<Result<Vec<_>>>()?.concat());
        Ok(())
    }

    /// What must be removed to be rid of a note, in that order. Its folder goes with the last of its names.
    fn give_up(&self, note: &Path) -> Result<Vec<PathBuf>> {
        let Ok(elsewhere) = fs::read_link(note) else { return Ok(vec![note.to_owned()]) };
        let _turn = locked_folder(&self.data_folder.join("retired"))?;
        if note.symlink_metadata().is_ok_and(|found| found.nlink() > 1) {
            return self.file_system.remove(note).doing("remove", note.display()).map(|()| vec![]);
        }
        Ok(vec![elsewhere, note.to_owned()])
    }

    /// Copies a file, or a folder with all in it. Returns the files and folders made.
    pub(crate) fn copy_tree(&self, source: &Entry, to: &Path) -> Result<Vec<PathBuf>> {
        let under = if source.metadata.is_dir() { self.walk(&source.location, true)? } else { vec![] };
        let entries = std::iter::once(source).chain(&under);
        let copies: Vec<_> = entries.map(|entry| (entry, entry.location.moved(&source.location, to))).collect();
        let (folders, files): (Vec<_>, Vec<_>) = copies.iter().partition(|(entry, _)| entry.metadata.is_dir());
        folders.iter().try_for_each(|(entry, to)| self.file_system.create_folder(to).doing("copy", &entry.location))?;
        side_by_side(&files, |(entry, to)| {
            self.file_system.copy(entry.location.path(), to).doing("copy", &entry.location)
        })?;
        Ok(copies.into_iter().map(|(_, copy)| copy).collect())
    }

    pub(crate) fn link_or_copy(&self, from: &Location, to: &Path) -> Result<()> {
        if from.is_remote() || store::is_remote(to) {
            return self.file_system.copy(from.path(), to).doing("copy", from);
        }
        let real = from.path().canonicalize().doing("read", from)?;
        let copy = |_| {
            // Half a copy must never stand under the name.
            let part = to.with_file_name(unique_name());
            self.file_system.copy(&real, &part).and_then(|()| self.file_system.rename(&part, to))
        };
        self.file_system.hard_link(&real, to).or_else(copy).doing("copy", from)
    }
}

impl Staging {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A path in the folder that nothing uses yet.
    pub fn new_path(&self) -> PathBuf {
        self.path.join(unique_name())
    }

    pub fn copy(&self, file: &DataFile) -> Result<PathBuf> {
        let path = self.new_path();
        let copied = file.open().and_then(|mut from| from.copy_to(&mut fs::File::create(&path)?));
        copied.doing("copy", &file.location)?;
        Ok(path)
    }

    /// A second name for a file that the commit will remove, which on the disk moves it without copying. The path is
    /// good only for the commit, since it may be in a store.
    pub fn link(&self, file: &DataFile) -> Result<PathBuf> {
        let path = self.upload.as_deref().unwrap_or(self).new_path();
        self.warehouse.link_or_copy(&self.warehouse.locate(&file.location)?, &path)?;
        Ok(path)
    }

    pub fn write(&self, contents: &[u8]) -> Result<PathBuf> {
        let path = self.new_path();
        fs::write(&path, contents).doing("write", path.display())?;
        Ok(path)
    }

    pub(crate) fn note(&self) -> &Path {
        &self.note
    }

    /// Keeps it until that generation of readers has ended.
    pub(crate) fn hold_from(&self, generation: &Path) -> Result<()> {
        let name = generation.join(self.path.file_name().unwrap_or_default());
        let link = || rustix::fs::linkat(CWD, &self.note, CWD, &name, AtFlags::empty()).map_err(Into::into);
        if name.is_symlink() { Ok(()) } else { link().doing("create", name.display()) }
    }

    /// Copies the contents to another staging folder.
    pub(crate) fn copy_to(&self, other: &Staging) -> Result<()> {
        let ((files, folders), file_system) = (self.contents()?, &self.warehouse.file_system);
        let there = |path: &Path| other.path.join(path.strip_prefix(&self.path).unwrap_or(path));
        side_by_side(&folders[1..], |folder| file_system.create_folder(&there(folder)))
            .and_then(|_| side_by_side(&files, |file| file_system.copy(file, &there(file))))
            .map(drop)
            .doing("write to", other.path.display())
    }

    /// The files in it, and the folders: this one first.
    pub(crate) fn contents(&self) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let (mut files, mut folders) = (Vec::new(), vec![self.path.clone()]);
        let mut next = 0;
        while let Some(folder) = folders.get(next).cloned() {
            for entry in fs::read_dir(&folder).doing("list", folder.display())? {
                let entry = entry.doing("list", folder.display())?;
                let is_folder = entry.file_type().doing("list", folder.display())?.is_dir();
                if is_folder { &mut folders } else { &mut files }.push(entry.path());
            }
            next += 1;
        }
        Ok((files, folders))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.keep
            && let Err(error) = self.warehouse.remove_staged(&self.note)
        {
            tracing::warn!("{}", error.message);
        }
    }
}

/// A note is a symbolic link, to a path on the disk or to a URI.
pub(crate) fn write_note(note: &Path, target: &Path) -> Result<()> {
    std::os::unix::fs::symlink(target, note).doing("create", note.display())
}

/// Whether a rename can go from one path to the other. Two mounts of one device count as different.
pub(crate) fn same_device(a: &Path, b: &Path) -> bool {
    if store::is_remote(a) || store::is_remote(b) {
        return store::is_same_store(a, b);
    }
    let device = |path: &Path| {
        let path = nearest_existing(path);
        (path.metadata().map(|metadata| metadata.dev()).ok(), mount(path))
    };
    device(a) == device(b)
}

#[cfg(target_os = "linux")]
fn mount(path: &Path) -> Option<u64> {
    use rustix::fs::{StatxFlags, statx};
    statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok().map(|status| status.stx_mnt_id)
}

#[cfg(not(target_os = "linux"))]
fn mount(_: &Path) -> Option<u64> {
    None
}
