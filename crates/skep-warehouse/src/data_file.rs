//! One version of one file, as a query saw it when it listed the folder.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::file_system::unless_missing;

/// Tells one version of a file from the next at the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileIdentity {
    pub size: u64,
    pub modified_nanos: i128,
    pub inode: u64,
}

impl FileIdentity {
    pub fn of(metadata: &Metadata) -> Self {
        let modified_nanos = i128::from(metadata.mtime()) * 1_000_000_000 + i128::from(metadata.mtime_nsec());
        Self { size: metadata.len(), modified_nanos, inode: metadata.ino() }
    }

    /// The name under which this version stays readable once a commit has replaced it.
    pub fn retired_name(&self) -> String {
        format!("{:x}-{:x}-{:x}", self.inode, self.size, self.modified_nanos)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DataFile {
    /// As it prints: `hdfs://skep/user/hive/warehouse/t/000000_0`.
    pub location: String,
    pub path: PathBuf,
    pub identity: FileIdentity,
    /// In whose subfolders commits keep the versions that running queries may still need.
    pub retired_folder: Arc<Path>,
}

impl DataFile {
    /// Opens the listed version, even if a commit has replaced or moved it since.
    pub fn open(&self) -> io::Result<File> {
        if let Ok(file) = File::open(&self.path)
            && FileIdentity::of(&file.metadata()?) == self.identity
        {
            return Ok(file);
        }
        let name = self.identity.retired_name();
        for generation in unless_missing(self.retired_folder.read_dir())?.into_iter().flatten() {
            if let Some(file) = unless_missing(File::open(generation?.path().join(&name)))? {
                return Ok(file);
            }
        }
        File::open(&self.path)?;
        Err(io::Error::other("the file changed while the query was running"))
    }

    pub fn name(&self) -> &str {
        self.location.rsplit('/').next().unwrap_or_default()
    }
}
