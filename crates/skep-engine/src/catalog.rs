//! What one statement sees of the warehouse. It remembers what it has shown, to tell when that is out of date.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use skep_formats::Folder;
use skep_hiveql::ast::{Macro, ObjectName};
use skep_metastore::{Storage, Table, TableName, partition_name, partition_values};
use skep_planner::{Catalog, Feed, MADE_UP_DATABASE, PartitionFilter};
use skep_types::{Error, HiveType, Result};
use skep_warehouse::{Lock, Snapshot};

use crate::Session;
use crate::file_formats::schema_url;
use crate::session::Relation;

pub struct StatementCatalog {
    pub snapshot: Snapshot,
    tables: Mutex<HashMap<TableName, Relation>>,
    /// What was listed, by table and then by partition values.
    listed: Mutex<HashMap<TableName, BTreeMap<Vec<String>, Folder>>>,
    /// The partitions that were found, by table and then by the folder that was searched.
    found: Mutex<HashMap<TableName, HashMap<String, Vec<String>>>>,
    made_up: Mutex<HashMap<TableName, Vec<Folder>>>,
    feeds: Mutex<HashMap<TableName, Vec<Feed>>>,
    outdated: AtomicBool,
    session: Arc<Session>,
}

/// Whether files that have joined a folder since it was listed make the listing out of date.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum NewFiles {
    #[default]
    Conflict,
    Harmless,
}

impl StatementCatalog {
    pub fn new(session: Arc<Session>) -> Self {
        let snapshot = Snapshot::new(session.warehouse());
        let (tables, listed, found, made_up, feeds, outdated) = Default::default();
        Self { session, snapshot, tables, listed, found, made_up, feeds, outdated }
    }

    pub fn relation(&self, name: &TableName) -> Result<Option<Relation>> {
        let mut tables = self.tables.lock();
        if !tables.contains_key(name) {
            tables.extend(self.session.relation(name)?.map(|relation| (name.clone(), relation)));
        }
        Ok(tables.get(name).cloned())
    }

    /// Lets this statement's queries read exactly these files, as a table with the columns of `table`.
    pub fn make_up(&self, mut table: Table, folders: Vec<Folder>) -> ObjectName {
        let mut made_up = self.made_up.lock();
        let name =
            TableName { database: MADE_UP_DATABASE.into(), table: format!("{}#{}", table.name.table, made_up.len()) };
        table.name = name.clone();
        made_up.insert(name.clone(), folders);
        self.tables.lock().insert(name.clone(), Relation::new(table, true));
        crate::syntax::object_name(&name)
    }

    /// The same for rows that come from no file.
    pub fn make_up_fed(&self, table: Table, feeds: Vec<Feed>) -> ObjectName {
        let name = self.make_up(table, vec![]);
        self.feeds.lock().insert(TableName { database: MADE_UP_DATABASE.into(), table: name.name.clone() }, feeds);
        name
    }

    /// The folders of this table that the statement's queries have read.
    pub fn listed_folders(&self, table: &TableName) -> Vec<Folder> {
        self.listed.lock().get(table).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    /// The error that makes the statement start again.
    pub fn conflict(&self, what: &impl std::fmt::Display) -> Error {
        self.outdated.store(true, Ordering::Relaxed);
        Error::execution(format!("Other statements kept changing {what} while this one ran"))
    }

    pub fn is_outdated(&self) -> bool {
        self.outdated.load(Ordering::Relaxed)
    }

    /// Checks that the table is still defined as the statement saw it, and returns it as it is now.
    pub fn check_definition(&self, seen: &Relation) -> Result<Relation> {
        let current = self.session.store(seen.temporary)?.table(&seen.name)?.filter(|current| {
            (current.created, &current.storage, &current.partition_columns, &current.constraints, &current.view)
                == (seen.created, &seen.storage, &seen.partition_columns, &seen.constraints, &seen.view)
        });
        current.map(|table| Relation::new(table, seen.temporary)).ok_or_else(|| self.conflict(&seen.name))
    }

    /// Checks that the files that the statement listed of this table are still the table's.
    pub fn check_files(&self, lock: &Lock<'_>, table: &TableName, new_files: NewFiles) -> Result<()> {
        let warehouse = self.session.warehouse();
        let listed = self.listed.lock();
        let listed = || listed.get(table).into_iter().flat_map(BTreeMap::values);
        let folders = listed().map(|folder| warehouse.locate(&folder.storage.location)).collect::<Result<Vec<_>>>()?;
        for folder in &folders {
            lock.require(folder);
        }
        for (Folder { files, .. }, current) in listed().zip(warehouse.data_files_of_each(&folders)?) {
            let current: HashSet<_> =
                current.iter().map(|file| (file.location.uri(), file.metadata.identity)).collect();
            let all_there = files.iter().all(|file| current.contains(&(&file.location, file.identity)));
            if !all_there || (new_files == NewFiles::Conflict && current.len() > files.len()) {
                return Err(self.conflict(table));
            }
        }
        Ok(())
    }

    fn list_locked(&self, lock: &Lock<'_>, table: &Relation, filter: &PartitionFilter<'_>) -> Result<Vec<Folder>> {
        debug_assert!(!self.session.settings().is_on("skep.debug.panic"), "a test asked for this panic");
        self.check_definition(table)?;
        let mut folders = Vec::new();
        let (mut unlisted, mut locations) = (Vec::new(), Vec::new());
        for (storage, partition_values) in self.storages(table, filter)? {
            let known = self.listed.lock().get(&table.name).and_then(|listed| listed.get(&partition_values).cloned());
            if known.is_none() {
                unlisted.push(folders.len());
                locations.push(self.session.warehouse().locate(&storage.location)?);
            }
            folders.push(known.unwrap_or(Folder { storage, partition_values, files: vec![] }));
        }
        for (at, files) in unlisted.iter().zip(self.snapshot.files_of_each(lock, &locations)?) {
            folders[*at].files = files;
        }
        // A table that a query names twice must be one version in both places.
        if !unlisted.is_empty() {
            self.check_files(lock, &table.name, NewFiles::Conflict)?;
        }
        Ok(folders)
    }

    /// The statement starts again if a partition has come or gone where it has looked before.
    fn partition_names(&self, table: &Relation, folder: String) -> Result<Vec<String>> {
        let store = self.session.store(table.temporary)?;
        let mut found = self.found.lock();
        let found = found.entry(table.name.clone()).or_default();
        for (folder, names) in &*found {
            if store.partition_names(&table.name, folder)? != *names {
                return Err(self.conflict(&table.name));
            }
        }
        let names = store.partition_names(&table.name, &folder)?;
        found.insert(folder, names.clone());
        Ok(names)
    }

    fn storages(&self, table: &Relation, filter: &PartitionFilter<'_>) -> Result<Vec<(Storage, Vec<String>)>> {
        if !table.is_partitioned() {
            return Ok(vec![(table.storage.clone(), vec![])]);
        }
        // Only for these types does a value have one spelling.
        let exact = |ty: &HiveType| ty.is_integer() || matches!(ty, HiveType::String | HiveType::Date);
        let known = filter.known_values.iter().zip(&table.partition_columns);
        let leading: Vec<_> = known.map_while(|(value, column)| value.clone().filter(|_| exact(&column.ty))).collect();
        let store = self.session.store(table.temporary)?;
        let names = self.partition_names(table, partition_name(&table.partition_columns, &leading))?;
        let values: Vec<_> = names.iter().map(|name| partition_values(name)).collect();
        let mut storages = Vec::new();
        for (name, _) in names.iter().zip((filter.keep)(&values)?).filter(|(_, keep)| *keep) {
            storages.extend(store.partition(&table.name, name)?.map(|partition| (partition.storage, partition.values)));
        }
        Ok(storages)
    }
}

impl Catalog for StatementCatalog {
    fn table(&self, name: &TableName) -> Result<Option<Arc<Table>>> {
        Ok(match self.relation(name)? {
            Some(table) if schema_url(&table).is_some() => {
                Some(Arc::new(self.session.with_schema(Table::clone(&table))?))
            }
            found => found.map(|relation| relation.table),
        })
    }

    fn table_names(&self, database: &str) -> Result<Vec<String>> {
        self.session.table_names(database)
    }

    fn macro_named(&self, name: &str) -> Option<Arc<Macro>> {
        self.session.state.lock().macros.get(name).cloned()
    }

    fn list(&self, table: &Table, filter: &PartitionFilter<'_>) -> Result<Vec<Folder>> {
        if let Some(folders) = self.made_up.lock().get(&table.name) {
            let values: Vec<_> = folders.iter().map(|folder| folder.partition_values.clone()).collect();
            let keep =
                if table.partition_columns.is_empty() { vec![true; folders.len()] } else { (filter.keep)(&values)? };
            return Ok(folders.iter().zip(keep).filter(|(_, keep)| *keep).map(|(folder, _)| folder.clone()).collect());
        }
        let relation = self.relation(&table.name)?.ok_or_else(|| self.conflict(&table.name))?;
        let warehouse = self.session.warehouse();
        let mut lock =
            warehouse.read_lock(&[warehouse.table_folder(&table.name), warehouse.locate(&table.storage.location)?])?;
        let folders = loop {
            let folders = self.list_locked(&lock, &relation, filter);
            if !lock.widen()? {
                break folders?;
            }
        };
        let listed = folders.iter().map(|folder| (folder.partition_values.clone(), folder.clone()));
        self.listed.lock().entry(table.name.clone()).or_default().extend(listed);
        Ok(folders)
    }

    fn feeds(&self, table: &TableName) -> Option<Vec<Feed>> {
        self.feeds.lock().get(table).cloned()
    }

    fn transform_folder(&self) -> Result<PathBuf> {
        self.session.transform_folder()
    }
}
