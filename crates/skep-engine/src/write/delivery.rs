//! Committing staged files to tables, partitions and directories.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use skep_formats::{BLANK_LINES_ARE_ROWS, Layout};
use skep_metastore::{Partition, Properties, Storage, TableKind, partition_name};
use skep_types::{Error, HiveType, Result};
use skep_warehouse::{DataFile, Location, Removal, Staging};

use crate::catalog::NewFiles;
use crate::ddl::{keep_blank_rows, may_become};
use crate::job::Job;
use crate::properties::{is_true, removal};
use crate::session::Relation;
use crate::statistics::Totals;
use crate::transaction::Transaction;

pub enum Target {
    Table(Relation),
    /// The same commit creates it.
    NewTable(Relation),
    Directory(Location),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Append,
    /// Replaces the contents of the folders that are written.
    Overwrite,
    /// Also drops the partitions that are not.
    OverwriteAll,
    /// Does nothing if the partition exists.
    IfAbsent,
    /// Fails if the directory exists.
    Create,
    /// Replaces some files with others that were made from them.
    Rewrite(NewFiles),
}

pub struct NewFile {
    staged: PathBuf,
    name: String,
    totals: Totals,
}

impl NewFile {
    pub fn new(staged: PathBuf, name: String, rows: Option<u64>) -> Result<Self> {
        let metadata =
            staged.metadata().map_err(|error| Error::execution(format!("The new file {name} is gone: {error}")))?;
        Ok(Self { staged, name, totals: Totals { files: 1, bytes: metadata.len(), rows } })
    }

    pub fn copy_of(file: &DataFile, staged: PathBuf, name: String) -> Self {
        Self { staged, name, totals: Totals { files: 1, bytes: file.identity.size, rows: None } }
    }
}

#[derive(Default)]
pub struct FolderChange {
    added: Vec<NewFile>,
    pub replaced: Vec<DataFile>,
}

pub struct Delivery {
    pub target: Target,
    pub mode: Mode,
    /// How the new files are written.
    pub storage: Storage,
    /// From a new file's number in its folder.
    pub file_name: fn(u32) -> String,
    /// By partition values, of which an unpartitioned target has none.
    pub folders: BTreeMap<Vec<String>, FolderChange>,
}

impl Delivery {
    /// A folder that the statement names outright is created or emptied even if no row goes to it.
    pub fn new(target: Target, mode: Mode, storage: Storage, partition: &[Option<String>]) -> Self {
        let named = partition.iter().cloned().collect::<Option<Vec<_>>>();
        Self {
            target,
            mode,
            storage,
            file_name: |number| format!("{number:06}_0"),
            folders: named.map(|values| (values, FolderChange::default())).into_iter().collect(),
        }
    }

    pub fn add(&mut self, partition_values: Vec<String>, file: NewFile) {
        self.folders.entry(partition_values).or_default().added.push(file);
    }

    /// Whether both name one folder outright, and one of them would replace what the other writes.
    pub fn clashes_with(&self, other: &Delivery) -> bool {
        let same_target = match (&self.target, &other.target) {
            (Target::Table(ours), Target::Table(theirs)) => ours.name == theirs.name,
            (Target::Directory(ours), Target::Directory(theirs)) => ours.contains(theirs) || theirs.contains(ours),
            _ => false,
        };
        let overwrites = self.mode != Mode::Append || other.mode != Mode::Append;
        same_target && overwrites && self.folders.keys().any(|values| other.folders.contains_key(values))
    }

    /// Scripts read an exported directory's `000000_0`, whether or not the query had rows.
    pub fn add_empty_file_if_due(&mut self, staging: &Staging) -> Result<()> {
        let is_whole = matches!(self.target, Target::Directory(_)) && self.mode != Mode::Append;
        if is_whole && self.folders.values().all(|folder| folder.added.is_empty()) {
            let path = staging.new_path();
            Layout::of(&self.storage, &Properties::new())?.write_empty(&path)?;
            self.add(vec![], NewFile::new(path, (self.file_name)(0), Some(0))?);
        }
        Ok(())
    }
}

impl fmt::Display for Delivery {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.target, self.mode) {
            (Target::Directory(folder), _) => write!(out, "Overwrite directory {folder}"),
            (Target::NewTable(table), _) => write!(out, "Create table {}", table.name),
            (Target::Table(table), Mode::Append) => write!(out, "Insert into table {}", table.name),
            (Target::Table(table), Mode::Rewrite(_)) => {
                let files: usize = self.folders.values().map(|folder| folder.replaced.len()).sum();
                write!(out, "Rewrite {files} file(s) of table {}", table.name)
            }
            (Target::Table(table), _) => write!(out, "Overwrite table {}", table.name),
        }
    }
}

impl Job {
    /// One commit for all the deliveries. It also removes `moved`: the sources of files that were staged by linking.
    pub fn deliver(&self, deliveries: &[Delivery], staged: Vec<Staging>, moved: &[DataFile]) -> Result<()> {
        let mut locked = Vec::new();
        for delivery in deliveries {
            locked.push(self.folder_of(&delivery.target)?);
            if let Target::Table(table) | Target::NewTable(table) = &delivery.target {
                locked.push(self.warehouse().table_folder(&table.name));
            }
            self.check_partition_limit(delivery.folders.len())?;
        }
        self.catalog.snapshot.release();
        self.transact_at(&locked, staged, |transaction| {
            moved.iter().try_for_each(|file| transaction.remove_file(file, Removal::Purge))?;
            deliveries.iter().try_for_each(|delivery| transaction.deliver(delivery))
        })
    }

    /// Hive's cap, which applies only when it is set.
    fn check_partition_limit(&self, partitions: usize) -> Result<()> {
        const KEY: &str = "hive.exec.max.dynamic.partitions";
        match self.settings.parsed::<usize>(KEY)? {
            Some(limit) if partitions > limit.max(1) => Err(Error::execution(format!(
                "Number of dynamic partitions created is {partitions}, which is more than {limit}. Raise {KEY}"
            ))),
            _ => Ok(()),
        }
    }
}

impl Transaction<'_> {
    fn deliver(&mut self, delivery: &Delivery) -> Result<()> {
        let mut table = match &delivery.target {
            Target::Directory(folder) => return self.deliver_directory(folder, delivery),
            Target::Table(seen) => self.refresh(seen)?,
            Target::NewTable(table) => {
                // Whoever took the name meanwhile, a second attempt says so or lets IF NOT EXISTS excuse it.
                if self.job.store(table)?.table(&table.name)?.is_some() {
                    return Err(self.job.catalog.conflict(&table.name));
                }
                let folder = self.locate(&table.storage.location)?;
                if !self.job.warehouse().data_files(&folder)?.is_empty() {
                    return Err(Error::execution(format!(
                        "Cannot create {} from a query in the non-empty directory {folder}: remove it, or give another LOCATION",
                        table.name
                    )));
                }
                self.create_table(table)?;
                table.clone()
            }
        };
        match delivery.mode {
            Mode::Append => {}
            Mode::Rewrite(new_files) => self.job.catalog.check_files(&self.files.lock, &table.name, new_files)?,
            _ => self.job.catalog.check_files(&self.files.lock, &table.name, NewFiles::Conflict)?,
        }
        if delivery.mode == Mode::OverwriteAll {
            let mut stale = self.job.partitions(&table, &[])?;
            stale.retain(|partition| !delivery.folders.contains_key(&partition.values));
            self.drop_partitions(&table, &stale, false)?;
        }
        for (values, change) in &delivery.folders {
            if table.is_partitioned() {
                self.deliver_partition(&table, values, delivery, change)?;
            } else {
                let mut properties = table.properties.clone();
                self.deliver_folder(&table, &table.storage, &mut properties, delivery.mode, change)?;
                table.edit().properties = properties;
                self.put_statistics(&table, None);
            }
        }
        Ok(())
    }

    fn deliver_partition(
        &mut self,
        table: &Relation,
        values: &[String],
        delivery: &Delivery,
        change: &FolderChange,
    ) -> Result<()> {
        let old = self.partition(table, values)?;
        let mut partition = match old.clone() {
            Some(_) if delivery.mode == Mode::IfAbsent => return Ok(()),
            Some(partition) => partition,
            None => self.new_partition(table, values, None)?,
        };
        let mut written = Storage { location: partition.storage.location.clone(), ..delivery.storage.clone() };
        // Hive keeps a partition's old columns, and so hides whatever is written to newer ones.
        if !self.job.settings.is_on("skep.text.check") && !matches!(delivery.mode, Mode::Rewrite(_)) {
            written.columns.clone_from(&partition.storage.columns);
        }
        let keeps_files = matches!(delivery.mode, Mode::Append | Mode::Rewrite(_));
        if partition.storage != written && !(keeps_files && change.added.is_empty()) {
            let files = self.job.warehouse().data_files(&self.locate(&written.location)?)?.len();
            let mixes = keeps_files && files > change.replaced.len();
            partition.storage = if mixes { shared_storage(table, &partition, written)? } else { written };
        }
        self.deliver_folder(table, &partition.storage, &mut partition.properties, delivery.mode, change)?;
        if old.is_some_and(|old| old.storage == partition.storage) {
            self.put_statistics(table, Some(partition));
        } else {
            self.put_partition(table, partition);
        }
        Ok(())
    }

    fn deliver_folder(
        &mut self,
        table: &Relation,
        storage: &Storage,
        properties: &mut Properties,
        mode: Mode,
        change: &FolderChange,
    ) -> Result<()> {
        let folder = self.locate(&storage.location)?;
        let mut totals = Totals::stored(properties);
        match mode {
            Mode::Append
                if is_true(&table.properties, "immutable") && !self.job.warehouse().data_files(&folder)?.is_empty() =>
            {
                return Err(Error::semantic(format!(
                    "Inserting into a non-empty immutable table is not allowed: {}",
                    table.name
                )));
            }
            Mode::Append => {}
            Mode::Rewrite(_) => {
                change.replaced.iter().try_for_each(|file| self.remove_file(file, removal(table, false)))?;
                totals = totals.without(&change.replaced);
            }
            _ => {
                self.empty_folder(&folder, removal(table, false))?;
                totals = Totals::EMPTY;
            }
        }
        for file in &change.added {
            self.files.add_file(&file.staged, &folder, &file.name)?;
            totals = totals.plus(file.totals);
        }
        totals.store(properties);
        Ok(())
    }

    fn deliver_directory(&mut self, folder: &Location, delivery: &Delivery) -> Result<()> {
        match delivery.mode {
            Mode::Create if self.files.exists(folder)? => {
                return Err(Error::execution(format!("The directory {folder} already exists")));
            }
            Mode::Create | Mode::Append => self.files.create_folder(folder)?,
            _ => {
                self.check_outside_managed_tables(folder)?;
                self.empty_folder(folder, Removal::Trash)?;
            }
        }
        let mut files = delivery.folders.values().flat_map(|change| &change.added);
        files.try_for_each(|file| self.files.add_file(&file.staged, folder, &file.name))
    }

    /// Overwriting an external table's folder is a common idiom. Overwriting a managed one's is a mistake.
    fn check_outside_managed_tables(&self, folder: &Location) -> Result<()> {
        let users = self.users_within(folder)?;
        match users.iter().find(|(user, _)| user.kind != TableKind::External && user.location == folder.uri()) {
            Some((user, _)) => Err(Error::semantic(format!(
                "Refusing to overwrite {folder}: it belongs to the managed table {}. Use INSERT OVERWRITE TABLE, \
                 or --hive-import --hive-overwrite in skep sqoop",
                user.table
            ))),
            None => Ok(()),
        }
    }

    /// The statement starts again if the file is no longer the one that it read.
    fn remove_file(&mut self, file: &DataFile, removal: Removal) -> Result<()> {
        let location = self.locate(&file.location)?;
        let current = self.files.entry(&location)?;
        if current.is_none_or(|entry| entry.metadata.identity != file.identity) {
            return Err(self.job.catalog.conflict(&file.location));
        }
        self.files.remove(&location, removal)
    }
}

/// A description that fits both a partition's old files and new ones written as `written`.
fn shared_storage(table: &Relation, partition: &Partition, mut written: Storage) -> Result<Storage> {
    let (old, name) = (&partition.storage, partition_name(&table.partition_columns, &partition.values));
    // These binary encodings have no types of their own, so an old file can be read only with the types it had.
    let retyped =
        old.serde.contains("LazyBinary") && old.columns.iter().zip(&written.columns).any(|(old, new)| old.ty != new.ty);
    let encoding = |storage: &Storage| {
        let mut properties = storage.serde_properties.clone();
        properties.remove(BLANK_LINES_ARE_ROWS);
        (storage.input_format.clone(), storage.serde.clone(), properties)
    };
    // An Avro file carries its own schema, whatever the properties say.
    let both_avro = old.serde.ends_with(".AvroSerDe") && old.serde == written.serde;
    if retyped || (encoding(old) != encoding(&written) && !both_avro) {
        return Err(Error::execution(format!(
            "The partition {name} of {} holds files in an older format than the table's. \
             Name it in full in a PARTITION clause, or overwrite it",
            table.name
        )));
    }
    keep_blank_rows(&mut written, old.columns.len() == 1 || old.serde_properties.contains_key(BLANK_LINES_ARE_ROWS));
    // Text that was written as one type can be parsed as a wider one, but as no other.
    let is_text = ["LazySimpleSerDe", "ColumnarSerDe"].iter().any(|serde| old.serde.ends_with(serde));
    for (old, new) in old.columns.iter().zip(&mut written.columns) {
        if !is_text || may_become(&old.ty, &new.ty) {
            continue;
        }
        let holds_new_values = may_become(&new.ty, &old.ty) && (old.ty == HiveType::String || old.ty.is_integer());
        if !holds_new_values {
            return Err(Error::execution(format!(
                "The partition {name} of {} holds {} as {}, so a new {} might not read back. \
                 Overwrite the partition, or change its column too with CASCADE",
                table.name, new.name, old.ty, new.ty
            )));
        }
        new.ty = old.ty.clone();
    }
    if old.buckets != written.buckets {
        written.buckets = None;
    }
    Ok(written)
}
