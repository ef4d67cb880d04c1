//! What commits cost, and how they get on with readers and each other. `crashes/` interrupts them.
#![allow(clippy::unwrap_used)]

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use skep_metastore::{Change, Database, Durability, JournalEntry};
use skep_types::Result;
use skep_warehouse::*;

/// Fails every operation from the `limit`th on, which is what the disk sees of a process that dies there.
struct Dying {
    done: AtomicUsize,
    limit: AtomicUsize,
    syncs: AtomicUsize,
}

impl Dying {
    fn new() -> Arc<Self> {
        Arc::new(Self { done: 0.into(), limit: usize::MAX.into(), syncs: 0.into() })
    }

    fn die_after(&self, operations: usize) {
        self.limit.store(self.done.load(SeqCst) + operations, SeqCst);
    }

    fn step(&self) -> io::Result<Disk> {
        let alive = self.done.fetch_add(1, SeqCst) < self.limit.load(SeqCst);
        alive.then_some(Disk).ok_or_else(|| io::ErrorKind::StorageFull.into())
    }
}

impl FileSystem for Dying {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.step()?.create_folder(path)
    }
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step()?.rename(from, to)
    }
    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step()?.copy(from, to)
    }
    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step()?.hard_link(from, to)
    }
    fn remove(&self, path: &Path) -> io::Result<()> {
        self.step()?.remove(path)
    }
    fn sync(&self, _: &Path) -> io::Result<()> {
        self.syncs.fetch_add(1, SeqCst);
        self.step().map(drop)
    }
}

fn open(folder: &Path, file_system: Arc<Dying>) -> Arc<Warehouse> {
    Warehouse::open(folder, LocalAccess::Roots(vec![]), vec![], file_system).unwrap()
}

fn folder(warehouse: &Warehouse, table: &str) -> Location {
    warehouse.locate(&format!("{WAREHOUSE_FOLDER}/{table}")).unwrap()
}

/// Writes one file into each table. With `replace`, also empties them first and stores `text` in the metastore.
fn write(warehouse: &Arc<Warehouse>, tables: &[&str], text: &str, replace: Option<Removal>) -> Result<()> {
    let folders: Vec<_> = tables.iter().map(|table| folder(warehouse, table)).collect();
    let staging = warehouse.stage(&folders[0])?;
    let files: Vec<_> = tables.iter().map(|_| staging.write(text.as_bytes()).unwrap()).collect();
    let mut commit = warehouse.begin(&folders, vec![staging])?;
    for (folder, file) in folders.iter().zip(files) {
        if let Some(removal) = replace {
            commit.empty(folder, removal)?;
            commit.change(Change::PutDatabase(Database {
                name: "version".into(),
                comment: Some(text.into()),
                location: String::new(),
                managed_location: None,
                owner: String::new(),
                owner_type: String::new(),
                properties: Default::default(),
            }));
        }
        commit.add_file(&file, folder, "000000_0")?;
    }
    commit.finish()
}

fn list(warehouse: &Warehouse, snapshot: &Snapshot, table: &str) -> Result<Vec<DataFile>> {
    let folder = folder(warehouse, table);
    snapshot.files(&warehouse.read_lock([&folder])?, &folder)
}

fn text_of(files: &[DataFile]) -> String {
    let mut text = String::new();
    for file in files {
        file.open().unwrap().read_to_string(&mut text).unwrap();
    }
    text
}

fn read(warehouse: &Arc<Warehouse>, table: &str) -> String {
    let snapshot = Snapshot::new(warehouse);
    text_of(&list(warehouse, &snapshot, table).unwrap())
}

#[test]
fn a_commit_that_cannot_be_finished_blocks_its_own_table_alone() {
    let data = tempfile::tempdir().unwrap();
    let disk = Dying::new();
    let warehouse = open(data.path(), disk.clone());
    write(&warehouse, &["b"], "other", None).unwrap();
    assert_eq!(read(&warehouse, "b"), "other");
    disk.die_after(4);
    assert!(write(&warehouse, &["a"], "new", Some(Removal::Trash)).unwrap_err().message.contains("is committed"));
    assert!(list(&warehouse, &Snapshot::new(&warehouse), "a").unwrap_err().message.contains("cannot be finished yet"));
    assert_eq!(read(&warehouse, "b"), "other");
    disk.die_after(1000);
    assert_eq!(read(&warehouse, "a"), "new");
}

#[test]
fn a_journal_entry_of_the_first_release_is_finished() {
    let data = tempfile::tempdir().unwrap();
    let warehouse = open(data.path(), Dying::new());
    write(&warehouse, &["a"], "old", None).unwrap();
    std::fs::create_dir(data.path().join("staging/dead")).unwrap();
    std::fs::write(data.path().join("staging/dead/f"), "new").unwrap();
    let steps = r#"[{"CreateFolder":"fs/user/hive/.Trash/x"},
        {"Move":{"from":"fs/user/hive/warehouse/a/000000_0","to":"fs/user/hive/.Trash/x/000000_0"}},
        {"Move":{"from":"staging/dead/f","to":"fs/user/hive/warehouse/a/000000_0"}}]"#;
    let scope = vec!["hdfs://skep/user/hive/warehouse/a/".into()];
    let entry = JournalEntry { id: "x".into(), owner: "dead".into(), scope, steps: steps.into() };
    warehouse.metastore().apply(&[Change::PutJournalEntry(entry)], Durability::Synced).unwrap();
    assert_eq!(read(&warehouse, "a"), "new");
}

#[test]
fn an_append_costs_two_syncs() {
    let data = tempfile::tempdir().unwrap();
    let disk = Dying::new();
    let warehouse = open(data.path(), disk.clone());
    write(&warehouse, &["a"], "1", None).unwrap();
    disk.syncs.store(0, SeqCst);
    write(&warehouse, &["a"], "2", None).unwrap();
    assert_eq!((disk.syncs.load(SeqCst), read(&warehouse, "a")), (2, "12".to_owned()));
}

#[test]
fn a_reader_keeps_its_files_through_a_purge_by_another_process() {
    let data = tempfile::tempdir().unwrap();
    let (reader, writer) = (open(data.path(), Dying::new()), open(data.path(), Dying::new()));
    write(&writer, &["a"], "old", None).unwrap();
    let snapshot = Snapshot::new(&reader);
    let files = list(&reader, &snapshot, "a").unwrap();
    write(&writer, &["a"], "new", Some(Removal::Purge)).unwrap();
    assert_eq!((text_of(&files), read(&reader, "a")), ("old".to_owned(), "new".to_owned()));
    drop(snapshot);
    assert!(files[0].open().is_err());
}

#[test]
fn replaced_files_go_although_there_is_always_a_reader() {
    let data = tempfile::tempdir().unwrap();
    let warehouse = open(data.path(), Dying::new());
    write(&warehouse, &["a"], "0", None).unwrap();
    let mut readers = std::collections::VecDeque::new();
    for version in 0..10 {
        let snapshot = Snapshot::new(&warehouse);
        readers.push_back((list(&warehouse, &snapshot, "a").unwrap(), version, snapshot));
        write(&warehouse, &["a"], &(version + 1).to_string(), Some(Removal::Purge)).unwrap();
        if readers.len() == 3 {
            let (files, _, snapshot) = readers.pop_front().unwrap();
            drop(snapshot);
            assert!(files[0].open().is_err());
        }
        readers.iter().for_each(|(files, version, _)| assert_eq!(text_of(files), version.to_string()));
    }
}

#[test]
fn racing_appends_all_land() {
    let data = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| write(&open(data.path(), Dying::new()), &["a"], "x", None).unwrap());
        }
    });
    assert_eq!(read(&open(data.path(), Dying::new()), "a"), "x".repeat(16));
}

#[test]
fn no_path_leaves_the_namespace_or_the_local_roots() {
    let top = tempfile::tempdir().unwrap();
    let (root, outside) = (top.path().join("root"), top.path().join("outside"));
    [&root, &outside].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    let access = LocalAccess::Roots(vec![root.clone()]);
    let warehouse = Warehouse::open(&root.join("data"), access, vec!["nn:8020".into()], Arc::new(Disk)).unwrap();
    std::os::unix::fs::symlink(&outside, root.join("link")).unwrap();
    std::os::unix::fs::symlink(&outside, root.join("data/fs/link")).unwrap();

    let refusal = |path: &str| warehouse.resolve(path, "me").unwrap_err().message;
    let local = |path: &str| format!("file:{}/{path}", root.display());
    assert!(refusal("/../metastore.db").contains("climbs out"));
    assert!(refusal("/link/x").contains("leaves the namespace"));
    assert!(refusal("hdfs://other:1/x").contains("--fs-alias other:1"));
    assert!(refusal(&local("../outside")).contains("--local-root"));
    assert!(refusal(&local("link/x")).contains("--local-root"));
    assert!(refusal(&local("data/metastore.db")).contains("data folder"));
    assert!(warehouse.entries(&warehouse.locate("/").unwrap()).is_err());
    assert_eq!(warehouse.resolve("hdfs://nn:8020/a/./b/../c", "me").unwrap().uri(), "hdfs://skep/a/c");
    for folder in ["/", "/user/hive", WAREHOUSE_FOLDER, &local("")] {
        assert!(warehouse.check_removable(&warehouse.locate(folder).unwrap()).is_err(), "{folder}");
    }
}
