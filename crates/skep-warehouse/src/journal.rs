//! Carrying out the steps of a decided commit, for the first time or after a crash.
//!
//! Where a rename is atomic, the files themselves tell which steps are done. In S3 they cannot, so there the steps go in
//! *rounds*. No step of a round touches another's paths, so a round can be repeated from any point, and the journal
//! entry is cut down to the rounds that remain before the next begins. An overwrite has two: out, and then in.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skep_metastore::{Change, Durability, JournalEntry};
use skep_types::{Error, Result};

use crate::file_system::{Doing, exists, side_by_side, sync_all};
use crate::{Warehouse, store};

/// Safe to repeat at any point of its commit. Paths in the data folder are relative, so that the folder can be moved.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    CreateFolder(PathBuf),
    /// Done already if `to` exists or `from` does not. A removal moves to a name that no other commit uses, so
    /// repeating it cannot take away the new file that has since arrived at `from`.
    Move {
        from: PathBuf,
        to: PathBuf,
    },
    /// Only in rounds. Elsewhere a purge is a move to a staging folder.
    Remove(PathBuf),
}

impl Step {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        match self {
            Self::CreateFolder(path) | Self::Remove(path) => [Some(path), None],
            Self::Move { from, to } => [Some(from), Some(to)],
        }
        .into_iter()
        .flatten()
    }

    pub(crate) fn needs_rounds(&self) -> bool {
        self.paths().any(|path| store::lacks_rename(path))
    }
}

/// Each step goes in the round after the last that has to come before it.
fn rounds<'s>(steps: impl Iterator<Item = &'s Step>) -> Vec<Vec<&'s Step>> {
    let mut rounds: Vec<Vec<&Step>> = Vec::new();
    // The first round that is free to touch a path: for what moves there or away, and for anything at or under it.
    let (mut at, mut within) = (HashMap::<&Path, usize>::new(), HashMap::<&Path, usize>::new());
    for step in steps {
        // A folder is only a mark there, which does not stand in the way of its contents.
        let is_mark = matches!(step, Step::CreateFolder(_));
        let above = step.paths().flat_map(|path| path.ancestors()).filter_map(|path| at.get(path));
        let below = step.paths().filter(|_| !is_mark).filter_map(|path| within.get(&**path));
        let round = above.chain(below).copied().max().unwrap_or(0);
        at.extend(step.paths().filter(|_| !is_mark).map(|path| (&**path, round + 1)));
        for path in step.paths().flat_map(|path| path.ancestors()) {
            within.entry(path).and_modify(|free| *free = (round + 1).max(*free)).or_insert(round + 1);
        }
        rounds.resize_with(rounds.len().max(round + 1), Vec::new);
        rounds[round].push(step);
    }
    rounds
}

pub(crate) fn encode(steps: &[impl Serialize]) -> Result<String> {
    serde_json::to_string(steps).map_err(|error| Error::execution(error.to_string()))
}

impl Warehouse {
    /// On success every step is durable. Only a single step may do without an entry in the journal.
    pub(crate) fn perform(&self, steps: &[Step], entry: Option<&JournalEntry>) -> Result<()> {
        self.perform_in_order(steps.iter().filter(|step| !step.needs_rounds()))?;
        let rounds = rounds(steps.iter().filter(|step| step.needs_rounds()));
        for (number, round) in rounds.iter().enumerate() {
            if let Some(entry) = entry.filter(|_| number > 0) {
                let rest = JournalEntry { steps: encode(&rounds[number..].concat())?, ..entry.clone() };
                let changes = [Change::DropJournalEntry(entry.id.clone()), Change::PutJournalEntry(rest)];
                self.metastore.apply(&changes, Durability::Synced)?;
            }
            side_by_side(round, |step| self.perform_one(step))?;
        }
        Ok(())
    }

    fn perform_in_order<'s>(&self, steps: impl Iterator<Item = &'s Step>) -> Result<()> {
        let mut changed = BTreeSet::new();
        for step in steps {
            self.perform_one(step)?;
            let on_disk = step.paths().filter(|path| !store::is_remote(path));
            changed.extend(on_disk.filter_map(|path| self.full_path(path).parent().map(Path::to_owned)));
        }
        let staging = self.data_folder.join("staging");
        let changed: Vec<_> =
            changed.iter().filter(|folder| !folder.starts_with(&staging) && folder.exists()).collect();
        sync_all(&*self.file_system, &changed)
    }

    fn perform_one(&self, step: &Step) -> Result<()> {
        match step {
            Step::CreateFolder(path) => {
                let path = self.full_path(path);
                self.file_system.create_folder(&path).doing("create", path.display())
            }
            Step::Move { from, to } => {
                let (from, to) = (self.full_path(from), self.full_path(to));
                let rename = || match step.needs_rounds() || (exists(&from)? && !exists(&to)?) {
                    true => self.file_system.rename(&from, &to),
                    false => Ok(()),
                };
                rename().doing("move a file to", to.display())
            }
            Step::Remove(path) => self.file_system.remove(path).doing("remove", path.display()),
        }
    }

    fn full_path(&self, path: &Path) -> PathBuf {
        if store::is_remote(path) { path.to_owned() } else { self.data_folder.join(path) }
    }

    /// Leaves out each move whose source a later step has already replaced. Its target cannot be relied on to say that
    /// it is done: someone may have emptied the trash, as is natural on a full disk.
    fn without_overtaken(&self, steps: Vec<Step>) -> Result<Vec<Step>> {
        let mut arrived = BTreeSet::<PathBuf>::new();
        let mut remaining = Vec::new();
        for step in steps.into_iter().rev() {
            if let Step::Move { from, to } = &step
                && !step.needs_rounds()
            {
                if arrived.range(from.clone()..).next().is_some_and(|new| new.starts_with(from)) {
                    continue;
                }
                if !exists(&self.full_path(from)).doing("read", from.display())? {
                    arrived.insert(to.clone());
                }
            }
            remaining.push(step);
        }
        remaining.reverse();
        Ok(remaining)
    }

    /// Finishes a commit that its owner did not. If this fails, the entry stays and goes on blocking its scope alone.
    pub(crate) fn recover(&self, (id, owner, scope): (String, String, Vec<String>)) -> Result<()> {
        let _files = self.lock_files(&scope.iter().cloned().collect(), true)?;
        let Some(steps) = self.metastore.journal_steps(&id)? else { return Ok(()) };
        let entry = JournalEntry { id: id.clone(), owner, scope, steps };
        let steps: Vec<Step> = serde_json::from_str(&entry.steps)
            .map_err(|error| Error::execution(format!("The journal entry {id} is damaged: {error}")))?;
        self.without_overtaken(steps).and_then(|steps| self.perform(&steps, Some(&entry))).map_err(|error| {
            Error::execution(format!("An earlier change to these files cannot be finished yet. {}", error.message))
        })?;
        self.metastore.apply(&[Change::DropJournalEntry(id)], Durability::Synced)
    }
}
