//! Deciding a commit, and carrying it out.

use std::collections::BTreeSet;

use skep_metastore::{Change, Durability, JournalEntry};
use skep_types::{Error, Result};

use super::Commit;
use crate::file_system::{Doing, side_by_side, sync_all};
use crate::journal::{Step, encode};
use crate::{Warehouse, store};

impl Commit<'_> {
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
        self.check_stores()?;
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

    /// Finds out before the commit is decided what would stop it in a store afterwards.
    fn check_stores(&self) -> Result<()> {
        let folders = Vec::from_iter(BTreeSet::from_iter(self.to_check.values()));
        side_by_side(&folders, |folder| store::check_writable(folder).doing("write to", folder.display()))?;
        let mut moves = Vec::new();
        for step in self.steps.iter().filter(|step| step.needs_rounds()) {
            if let Step::Move { from, to } | Step::Remove(from @ to) = step
                && self.removed.contains(from)
                && self.survey.is_folder(from).doing("read", from.display())?
            {
                moves.push((from, to));
            }
        }
        side_by_side(&moves, |(from, to)| store::check_movable(from, to).doing("move", from.display())).map(drop)
    }
}
