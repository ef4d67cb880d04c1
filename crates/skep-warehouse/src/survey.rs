//! What a commit finds at its locations. They are locked, so a store is asked each question only once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::file_system::{exists, unless_missing};
use crate::{Metadata, store};

/// After this many questions about one folder's entries, listing it is likely to be cheaper.
const QUESTIONS_BEFORE_LISTING: usize = 64;

#[derive(Default)]
pub(crate) struct Survey {
    known: RefCell<HashMap<PathBuf, Option<Metadata>>>,
    listed: RefCell<HashMap<PathBuf, Vec<OsString>>>,
    questions: RefCell<HashMap<PathBuf, usize>>,
}

impl Survey {
    /// Without following a symbolic link.
    pub fn exists(&self, path: &Path) -> io::Result<bool> {
        if store::is_remote(path) { Ok(self.in_store(path)?.is_some()) } else { exists(path) }
    }

    pub fn metadata(&self, path: &Path) -> io::Result<Option<Metadata>> {
        if store::is_remote(path) { self.in_store(path) } else { Ok(path.metadata().ok().map(Metadata::from)) }
    }

    pub fn is_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(self.metadata(path)?.is_some_and(|found| found.is_dir()))
    }

    /// `path`, or the nearest folder above it that exists.
    pub fn nearest_existing<'p>(&self, path: &'p Path) -> io::Result<&'p Path> {
        for ancestor in path.ancestors() {
            if self.exists(ancestor)? {
                return Ok(ancestor);
            }
        }
        Ok(path)
    }

    /// Of all that is in a folder, hidden or not. `None` if there is no such folder.
    pub fn names(&self, folder: &Path) -> io::Result<Option<Vec<OsString>>> {
        if !store::is_remote(folder) {
            let entries = unless_missing(std::fs::read_dir(folder))?;
            return entries.map(|entries| entries.map(|entry| Ok(entry?.file_name())).collect()).transpose();
        }
        if !self.is_folder(folder)? {
            return Ok(None);
        }
        if !self.listed.borrow().contains_key(folder) {
            let entries = store::list(folder)?;
            self.known.borrow_mut().extend(entries.iter().map(|(name, found)| (folder.join(name), Some(*found))));
            self.listed
                .borrow_mut()
                .insert(folder.to_owned(), entries.into_iter().map(|(name, _)| name.into()).collect());
        }
        Ok(self.listed.borrow().get(folder).cloned())
    }

    fn in_store(&self, path: &Path) -> io::Result<Option<Metadata>> {
        let folder = path.parent().unwrap_or(path);
        if let Some(found) = self.known.borrow().get(path) {
            return Ok(*found);
        }
        if self.listed.borrow().contains_key(folder) || matches!(self.known.borrow().get(folder), Some(None)) {
            self.known.borrow_mut().insert(path.to_owned(), None);
            return Ok(None);
        }
        let asked = *self.questions.borrow_mut().entry(folder.to_owned()).and_modify(|count| *count += 1).or_default();
        if asked == QUESTIONS_BEFORE_LISTING && self.names(folder)?.is_some() {
            return self.in_store(path);
        }
        let found = store::metadata(path)?;
        self.known.borrow_mut().insert(path.to_owned(), found);
        Ok(found)
    }
}
