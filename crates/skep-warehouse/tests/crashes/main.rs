//! Stops each kind of commit at each of its operations, in each way. Only the old state or the new one is accepted.
#![allow(clippy::unwrap_used)]

mod disk;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use disk::FaultyDisk;
use skep_metastore::{Change, Database, Durability};
use skep_types::Result;
use skep_warehouse::{Commit, LocalAccess, Location, Removal, Snapshot, WAREHOUSE_FOLDER, Warehouse};
use tempfile::TempDir;

/// More operations than any test makes.
const ALL: usize = 1 << 20;
/// What opening a data folder takes before recovery starts.
const OPERATIONS_TO_OPEN: usize = 7;

/// What a commit does, to paths under the warehouse. Every statement is made of these.
#[derive(Clone, Copy)]
enum Action {
    Add(&'static str),
    AddFolder(&'static str),
    Create(&'static str),
    Empty(&'static str, Removal),
    Remove(&'static str, Removal),
    Rename(&'static str, &'static str),
    Define,
}
use Action::*;
use Removal::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// One operation fails, and the process goes on.
    IoError,
    /// Operations fail until room is made, and the process goes on.
    FullDisk,
    /// As `FullDisk`, where the room is made by emptying the trash.
    EmptiedTrash,
    Kill,
    PowerLoss,
}

struct Machine {
    warehouse: Arc<Warehouse>,
    disk: Arc<FaultyDisk>,
    data: TempDir,
}

impl Machine {
    fn new() -> Self {
        // Thousands of real syncs would take minutes, and the test does not rely on them.
        let data = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let disk = Arc::new(FaultyDisk::new(data.path()));
        let machine = Self { warehouse: open(data.path(), &disk), disk, data };
        machine.commit(&[Add("a"), Add("b/p=1"), Add("b/p=2"), Define], "old").unwrap();
        machine.disk.watch_journal();
        machine
    }

    fn at(&self, path: &str) -> Location {
        self.warehouse.locate(&format!("{WAREHOUSE_FOLDER}/{path}")).unwrap()
    }

    fn commit(&self, actions: &[Action], text: &str) -> Result<()> {
        let staging = self.warehouse.stage(&self.at(""))?;
        let stage = |action: &Action| match action {
            AddFolder(_) => {
                let folder = staging.new_path();
                fs::create_dir(&folder).and_then(|()| fs::write(folder.join("f"), text)).unwrap();
                folder
            }
            Add(_) => staging.write(text.as_bytes()).unwrap(),
            _ => staging.new_path(),
        };
        let staged: Vec<_> = actions.iter().map(stage).collect();
        let mut commit = self.warehouse.begin(&["a", "b", "c"].map(|table| self.at(table)), vec![staging])?;
        actions.iter().zip(staged).try_for_each(|(action, staged)| self.list(&mut commit, *action, &staged, text))?;
        commit.finish()
    }

    fn list(&self, commit: &mut Commit<'_>, action: Action, staged: &Path, text: &str) -> Result<()> {
        match action {
            Add(folder) => commit.add_file(staged, &self.at(folder), "000000_0"),
            AddFolder(folder) => commit.add(staged, &self.at(folder)),
            Create(folder) => commit.create_folder(&self.at(folder)),
            Empty(folder, removal) => commit.empty(&self.at(folder), removal),
            Remove(path, removal) => commit.remove(&self.at(path), removal),
            Rename(from, to) => commit.rename(&self.at(from), &self.at(to)),
            Define => {
                let (location, owner, owner_type, properties, managed_location) = Default::default();
                let (name, comment) = ("d".into(), Some(text.into()));
                let database = Database { name, comment, location, managed_location, owner, owner_type, properties };
                commit.change(Change::PutDatabase(database));
                Ok(())
            }
        }
    }

    /// Every folder, file and definition.
    fn state(&self) -> Vec<String> {
        let _lock = self.warehouse.read_lock(&["a", "b", "c"].map(|table| self.at(table))).unwrap();
        let entries = self.warehouse.walk(&self.at(""), true).unwrap().into_iter();
        let files =
            entries.map(|it| format!("{} {:?}", it.location, fs::read_to_string(it.location.on_disk().unwrap()).ok()));
        files.chain(self.warehouse.metastore().database("d").unwrap().unwrap().comment).collect()
    }

    /// Starts several times, and dies further into recovery each time. `phase` varies where.
    fn restart(self, fault: Fault, phase: usize) -> Self {
        let Self { mut warehouse, disk, data } = self;
        disk.fail(0, ALL);
        for operations in (OPERATIONS_TO_OPEN + phase % 3..24).step_by(3).chain([ALL]) {
            drop(warehouse);
            if fault == Fault::PowerLoss {
                disk.lose_power();
            }
            disk.fail(operations, ALL);
            warehouse = open(data.path(), &disk);
        }
        Self { warehouse, disk, data }
    }
}

fn open(data: &Path, disk: &Arc<FaultyDisk>) -> Arc<Warehouse> {
    Warehouse::open(data, LocalAccess::Roots(vec![]), vec![], disk.clone()).unwrap()
}

fn check(actions: &[Action]) {
    let machine = Machine::new();
    let old = machine.state();
    machine.commit(actions, "new").unwrap();
    let new = machine.state();
    assert_ne!(old, new);

    for fault in [Fault::IoError, Fault::FullDisk, Fault::EmptiedTrash, Fault::Kill, Fault::PowerLoss] {
        for operations in 0.. {
            let mut machine = Machine::new();
            let snapshot = Snapshot::new(&machine.warehouse);
            let table = machine.at("a");
            let read = snapshot.files(&machine.warehouse.read_lock([&table]).unwrap(), &table).unwrap();
            machine.disk.fail(operations, if fault == Fault::IoError { 1 } else { ALL });
            let outcome = machine.commit(actions, "new");
            let interrupted = machine.disk.has_failed();
            assert_eq!(std::io::read_to_string(read[0].open().unwrap()).unwrap(), "old");
            drop(snapshot);

            if fault == Fault::EmptiedTrash {
                let trash = fs::read_dir(machine.data.path().join("fs/user/hive/.Trash")).unwrap();
                trash.for_each(|entry| fs::remove_dir_all(entry.unwrap().path()).unwrap());
            }
            if fault == Fault::PowerLoss && outcome.is_ok() {
                undo_unsynced_transaction(&machine, actions);
            }
            if matches!(fault, Fault::Kill | Fault::PowerLoss) {
                machine = machine.restart(fault, operations);
                assert_eq!(fs::read_dir(machine.data.path().join("staging")).unwrap().count(), 1);
            }
            machine.disk.fail(0, 0);

            let accepted = match &outcome {
                Ok(()) => vec![&new],
                Err(error) if error.message.contains("is committed") => vec![&new],
                Err(error) if error.message.contains("Cannot undo") => vec![&old, &new],
                Err(_) => vec![&old],
            };
            let state = machine.state();
            assert!(accepted.contains(&&state), "{fault:?} after {operations} operations, {outcome:?}: {state:#?}");
            if !interrupted {
                break;
            }
        }
    }
}

/// Only a commit that purges syncs the removal of its journal entry.
fn undo_unsynced_transaction(machine: &Machine, actions: &[Action]) {
    let purges = actions.iter().any(|action| matches!(action, Empty(_, Purge) | Remove(_, Purge)));
    if let Some(entry) = machine.disk.last_journal_entry().filter(|_| !purges) {
        machine.warehouse.metastore().apply(&[Change::PutJournalEntry(entry)], Durability::Deferred).unwrap();
    }
}

#[test]
fn insert() {
    check(&[Add("a")]);
}

#[test]
fn multi_insert() {
    check(&[Add("a"), Empty("b/p=1", Trash), Add("b/p=1")]);
}

#[test]
fn dynamic_partitions() {
    check(&[Add("b/p=2"), Add("b/p=3/q=1"), Define]);
}

#[test]
fn overwrite_with_purge() {
    check(&[Empty("a", Purge), Add("a"), Empty("b/p=1", Purge), Add("b/p=1"), Define]);
}

#[test]
fn load() {
    check(&[Remove("a/000000_0", Purge), Add("b/p=1")]);
}

#[test]
fn create_as_select_or_import() {
    check(&[Create("c"), Add("c"), Define]);
}

#[test]
fn update_or_merge() {
    check(&[Remove("a/000000_0", Trash), Add("a"), Add("a")]);
}

#[test]
fn rename() {
    check(&[Rename("a", "c"), Define]);
}

#[test]
fn drop_table() {
    check(&[Remove("a", Trash), Remove("b", Purge), Define]);
}

#[test]
fn directory_export() {
    check(&[Empty("b", Trash), Add("b")]);
}

#[test]
fn make_folder() {
    check(&[Create("c")]);
}

#[test]
fn put_folder() {
    check(&[AddFolder("c")]);
}
