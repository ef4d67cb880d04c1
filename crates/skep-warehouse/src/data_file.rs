//! One version of one file, as a query saw it when it listed the folder.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::file_system::unless_missing;
use crate::{OpenFile, store};

/// Tells one version of a file from the next at the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileIdentity {
    pub size: u64,
    pub modified_nanos: i128,
    /// In S3, a hash of the ETag.
    pub inode: u64,
}

impl FileIdentity {
    pub fn of(metadata: &Metadata) -> Self {
        let modified_nanos = i128::from(metadata.mtime()) * 1_000_000_000 + i128::from(metadata.mtime_nsec());
        Self { size: metadata.len(), modified_nanos, inode: metadata.ino() }
    }

    /// The name under which this version stays readable once a commit has replaced it.
    pub(crate) fn retired_name(&self, path: &Path) -> String {
        // HDFS tells no inode, so there two files can have one identity.
        let inode = match store::is_remote(path) {
            true => self.inode ^ u64::from(crc32fast::hash(path.as_os_str().as_encoded_bytes())),
            false => self.inode,
        };
        format!("{inode:x}-{:x}-{:x}", self.size, self.modified_nanos)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DataFile {
    /// As it prints: `hdfs://skep/user/hive/warehouse/t/000000_0`.
    pub location: String,
    /// On the disk, or else the URI.
    pub path: PathBuf,
    pub identity: FileIdentity,
    /// In whose subfolders commits keep the versions that running queries may still need.
    pub retired_folder: Arc<Path>,
}

impl DataFile {
    /// Opens the listed version, even if a commit has replaced or moved it since. A file in a store needs
    /// [`StoreOptions::mount`](crate::StoreOptions::mount), and its snapshot for as long as it is read.
    pub fn open(&self) -> io::Result<OpenFile> {
        if store::is_remote(&self.path) {
            return Ok(OpenFile::in_store(&self.path, self.identity, Some(self.retired_folder.clone())));
        }
        if let Ok(file) = File::open(&self.path)
            && FileIdentity::of(&file.metadata()?) == self.identity
        {
            return Ok(OpenFile::on_disk(file, self.identity.size));
        }
        for path in retired_paths(&self.retired_folder, &self.identity.retired_name(&self.path))? {
            if let Some(file) = unless_missing(File::open(path))? {
                return Ok(OpenFile::on_disk(file, self.identity.size));
            }
        }
        File::open(&self.path)?;
        Err(changed())
    }

    /// Whether it is on a `file:` path, outside the warehouse.
    pub fn is_local(&self) -> bool {
        self.location.starts_with(crate::location::LOCAL)
    }

    pub fn name(&self) -> &str {
        self.location.rsplit('/').next().unwrap_or_default()
    }
}

/// Where each generation would keep a replaced version.
pub(crate) fn retired_paths(retired_folder: &Path, name: &str) -> io::Result<Vec<PathBuf>> {
    let generations = unless_missing(retired_folder.read_dir())?.into_iter().flatten();
    generations.map(|generation| Ok(generation?.path().join(name))).collect()
}

pub(crate) fn changed() -> io::Error {
    io::Error::other("the file changed while the query was running")
}
