//! What is known of a file or folder, on the disk or in a store.

use std::os::unix::fs::MetadataExt;

use crate::FileIdentity;

#[derive(Clone, Copy, Debug)]
pub struct Metadata {
    pub identity: FileIdentity,
    pub modified_millis: i64,
    /// As `chmod` takes them.
    pub permissions: u32,
    pub(crate) is_dir: bool,
}

impl Metadata {
    /// A folder of which a store tells nothing more.
    pub(crate) const FOLDER: Self = Self {
        identity: FileIdentity { size: 0, modified_nanos: 0, inode: 0 },
        modified_millis: 0,
        permissions: 0o777,
        is_dir: true,
    };

    pub fn is_dir(&self) -> bool {
        self.is_dir
    }

    pub fn is_file(&self) -> bool {
        !self.is_dir
    }

    pub fn size(&self) -> u64 {
        self.identity.size
    }
}

impl From<std::fs::Metadata> for Metadata {
    fn from(found: std::fs::Metadata) -> Self {
        Self {
            identity: FileIdentity::of(&found),
            modified_millis: found.mtime() * 1000 + found.mtime_nsec() / 1_000_000,
            permissions: found.mode() & 0o777,
            is_dir: found.is_dir(),
        }
    }
}
