//! What is in a folder, and what a pattern matches.

use std::fs;

use skep_types::{Error, Result};

use crate::file_system::{Doing, side_by_side, unless_missing};
use crate::location::real_path;
use crate::staging::STAGING_PREFIX;
use crate::{Location, Metadata, Warehouse, store};

/// How many patterns the `{a,b}` groups of one glob may stand for.
const MAX_ALTERNATIVES: usize = 10_000;

#[derive(Clone, Debug)]
pub struct Entry {
    pub location: Location,
    /// Of what a symbolic link leads to.
    pub metadata: Metadata,
}

impl Entry {
    /// Hive reads nothing whose name starts with `_` or `.`.
    pub fn is_hidden(&self) -> bool {
        self.location.name().starts_with(['_', '.'])
    }
}

/// What listing a folder tells of an entry.
enum Listed {
    OnDisk { is_link: bool },
    InStore(Metadata),
}

impl Warehouse {
    pub fn entry(&self, location: &Location) -> Result<Option<Entry>> {
        let entry = |metadata| Entry { location: location.clone(), metadata };
        let Some(path) = location.on_disk() else {
            return Ok(store::metadata(location.path()).doing("read", location)?.map(entry));
        };
        let metadata = unless_missing(path.metadata()).doing("read", location)?;
        // Opening a pipe or a device could block for ever.
        if metadata.as_ref().is_some_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            return Err(Error::execution(format!("{location} is neither a file nor a folder")));
        }
        Ok(metadata.map(|metadata| entry(metadata.into())))
    }

    pub fn is_file(&self, location: &Location) -> Result<bool> {
        Ok(self.entry(location)?.is_some_and(|entry| entry.metadata.is_file()))
    }

    pub fn is_folder(&self, location: &Location) -> Result<bool> {
        Ok(self.entry(location)?.is_some_and(|entry| entry.metadata.is_dir()))
    }

    /// The entries of a folder, by name. A folder that does not exist has none.
    pub fn entries(&self, folder: &Location) -> Result<Vec<Entry>> {
        self.entries_named(folder, &|_| true)
    }

    /// Everything under a folder, each subfolder before its contents.
    pub fn walk(&self, folder: &Location, with_hidden: bool) -> Result<Vec<Entry>> {
        let wanted = |name: &str| with_hidden || !name.starts_with(['_', '.']);
        let mut found = Vec::new();
        let mut pending = self.entries_named(folder, &wanted)?;
        pending.reverse();
        while let Some(entry) = pending.pop() {
            if entry.metadata.is_dir() {
                pending.extend(self.entries_named(&entry.location, &wanted)?.into_iter().rev());
            }
            found.push(entry);
        }
        Ok(found)
    }

    /// The files that a table with this folder reads.
    pub fn data_files(&self, folder: &Location) -> Result<Vec<Entry>> {
        Ok(self.walk(folder, false)?.into_iter().filter(|entry| entry.metadata.is_file()).collect())
    }

    /// The same for each of many folders. A store is asked for several at once.
    pub fn data_files_of_each(&self, folders: &[Location]) -> Result<Vec<Vec<Entry>>> {
        let list = |folder: &Location| self.data_files(folder);
        if folders.iter().any(Location::is_remote) {
            side_by_side(folders, list)
        } else {
            folders.iter().map(list).collect()
        }
    }

    /// What matches a pattern with `*`, `?`, `[a-z]` or `{a,b}` in it. A path that exists as written is no pattern.
    pub fn glob(&self, pattern: &Location) -> Result<Vec<Entry>> {
        if let Some(entry) = self.entry(pattern)? {
            return Ok(vec![entry]);
        }
        let Some(parent) = pattern.parent() else { return Ok(vec![]) };
        let compile =
            |text: &String| glob::Pattern::new(text).or_else(|_| glob::Pattern::new(&glob::Pattern::escape(text)));
        let patterns: Vec<_> = alternatives(pattern.name())?.iter().flat_map(compile).collect();
        let mut found = Vec::new();
        for folder in self.glob(&parent)? {
            found.extend(self.entries_named(&folder.location, &|name| patterns.iter().any(|one| one.matches(name)))?);
        }
        Ok(found)
    }

    /// At most `limit` of the entries whose names sort after `after`, and how many more there are.
    pub fn entries_after(&self, folder: &Location, after: &str, limit: usize) -> Result<(Vec<Entry>, usize)> {
        let mut names = names_in(folder, &|name| name > after)?;
        let remaining = names.len().saturating_sub(limit);
        if remaining > 0 {
            names.select_nth_unstable_by(limit, |a, b| a.0.cmp(&b.0));
            names.truncate(limit);
        }
        Ok((self.look_up(folder, names)?, remaining))
    }

    /// The folders, files and bytes at and under an entry.
    pub fn totals(&self, entry: &Entry) -> Result<(usize, usize, u64)> {
        let under = self.walk(&entry.location, true)?;
        let (folders, files): (Vec<_>, Vec<_>) = under.iter().chain([entry]).partition(|entry| entry.metadata.is_dir());
        Ok((folders.len(), files.len(), files.iter().map(|file| file.metadata.size()).sum()))
    }

    fn entries_named(&self, folder: &Location, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        self.look_up(folder, names_in(folder, wanted)?)
    }

    fn look_up(&self, folder: &Location, mut names: Vec<(String, Listed)>) -> Result<Vec<Entry>> {
        names.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut entries = Vec::new();
        for (name, listed) in names {
            let location = folder.join(&name);
            let is_link = match listed {
                Listed::OnDisk { is_link } => is_link,
                Listed::InStore(metadata) => {
                    entries.push(Entry { location, metadata });
                    continue;
                }
            };
            if location.path() == self.data_folder {
                continue;
            }
            if is_link {
                let real = real_path(location.path())?;
                self.confine(&location, &real)?;
                if real_path(folder.path())?.starts_with(&real) {
                    return Err(Error::execution(format!("{location} is a link to a folder above itself")));
                }
            }
            entries.extend(self.entry(&location)?);
        }
        Ok(entries)
    }
}

fn names_in(folder: &Location, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<(String, Listed)>> {
    let wanted = |name: &str| wanted(name) && !name.starts_with(STAGING_PREFIX);
    if folder.is_remote() {
        let entries = store::list(folder.path()).doing("list", folder)?.into_iter().filter(|(name, _)| wanted(name));
        return Ok(entries.map(|(name, metadata)| (name, Listed::InStore(metadata))).collect());
    }
    let mut names = Vec::new();
    for child in unless_missing(fs::read_dir(folder.path())).doing("list", folder)?.into_iter().flatten() {
        let child = child.doing("list", folder)?;
        let name = child
            .file_name()
            .into_string()
            .map_err(|name| Error::execution(format!("The name of {folder}/{} is not valid UTF-8", name.display())))?;
        if wanted(&name) {
            names.push((name, Listed::OnDisk { is_link: child.file_type().doing("list", folder)?.is_symlink() }));
        }
    }
    Ok(names)
}

/// `a{b,c}` gives `ab` and `ac`.
fn alternatives(pattern: &str) -> Result<Vec<String>> {
    let mut pending = vec![pattern.replace("[^", "[!")];
    let mut done = Vec::new();
    while let Some(pattern) = pending.pop() {
        match pattern.split_once('}').and_then(|(head, after)| Some((head.rsplit_once('{')?, after))) {
            Some(((before, choices), after)) => {
                pending.extend(choices.split(',').map(|one| [before, one, after].concat()))
            }
            None => done.push(pattern),
        }
        if done.len() > MAX_ALTERNATIVES {
            return Err(Error::semantic(format!("A pattern may have at most {MAX_ALTERNATIVES} alternatives")));
        }
    }
    Ok(done)
}
