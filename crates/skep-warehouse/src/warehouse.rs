//! Opening a data folder.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use rustix::io::Errno;
use skep_metastore::Metastore;
use skep_types::Result;

use crate::file_system::{Doing, sync_all};
use crate::location::TRASH_FOLDER;
use crate::store::Routed;
use crate::{FileSystem, LocalAccess, Location, Snapshot, WAREHOUSE_FOLDER};

/// One process's handle on a data folder. Any number of processes may have one at once.
pub struct Warehouse {
    pub(crate) data_folder: PathBuf,
    /// The root of the namespace.
    pub(crate) root: PathBuf,
    pub(crate) local_access: LocalAccess,
    pub(crate) aliases: Vec<String>,
    pub(crate) file_system: Arc<dyn FileSystem>,
    pub(crate) metastore: Metastore,
    /// The name of this process's folder under `staging/`.
    pub(crate) process: String,
    /// The lock on that folder, by which others can tell that this process lives.
    _alive: File,
    pub(crate) last_tidied: Mutex<Instant>,
}

impl Warehouse {
    /// Creates the folder if need be, finishes the commits of dead processes, and sweeps up after them.
    pub fn open(
        data_folder: &Path,
        local_access: LocalAccess,
        aliases: Vec<String>,
        file_system: Arc<dyn FileSystem>,
    ) -> Result<Arc<Self>> {
        let file_system = Arc::new(Routed(file_system));
        let mut changed = Vec::new();
        let mut create = |folder: &Path| {
            let missing = folder.ancestors().take_while(|ancestor| !ancestor.exists());
            changed.extend(missing.filter_map(Path::parent).map(Path::to_owned));
            file_system.create_folder(folder).doing("create", folder.display())
        };
        create(&std::path::absolute(data_folder).doing("create", data_folder.display())?)?;
        let real = |path: &Path| path.canonicalize().doing("open", path.display());
        let data_folder = real(data_folder)?;
        let local_access = match local_access {
            LocalAccess::Roots(roots) => {
                LocalAccess::Roots(roots.iter().map(|root| real(root)).collect::<Result<_>>()?)
            }
            anywhere => anywhere,
        };

        let opening = locked_folder(&data_folder)?;
        let metastore = Metastore::open(&data_folder.join("metastore.db"))?;
        let process = unique_name();
        let folders = [format!("fs{WAREHOUSE_FOLDER}"), format!("fs{TRASH_FOLDER}"), format!("staging/{process}")];
        for name in folders.iter().map(String::as_str).chain(["locks", "retired"]) {
            create(&data_folder.join(name))?;
        }
        changed.sort();
        changed.dedup();
        sync_all(&*file_system, &changed)?;
        let alive = locked_folder(&data_folder.join("staging").join(&process))?;
        drop(opening);

        let warehouse = Arc::new(Self {
            root: real(&data_folder.join("fs"))?,
            data_folder,
            local_access,
            aliases,
            file_system,
            metastore,
            process,
            _alive: alive,
            last_tidied: Mutex::new(Instant::now()),
        });
        warehouse.tidy();
        Ok(warehouse)
    }

    pub fn metastore(&self) -> &Metastore {
        &self.metastore
    }

    /// The whole of a small file that no table holds.
    pub fn read(self: &Arc<Self>, location: &Location, max_bytes: u64) -> io::Result<Vec<u8>> {
        let snapshot = Snapshot::new(self);
        let listed = self.entry(location).and_then(|entry| entry.map(|it| Ok((snapshot.file(&it)?, it))).transpose());
        let (file, entry) = listed.map_err(|error| io::Error::other(error.message))?.ok_or(Errno::NOENT)?;
        if entry.metadata.is_dir() {
            return Err(Errno::ISDIR.into());
        }
        if file.identity.size > max_bytes {
            return Err(io::Error::other(format!("it is larger than {max_bytes} bytes")));
        }
        Ok(file.open()?.bytes_at(0, file.identity.size as usize)?.into())
    }

    /// For files that need not outlive this process, and that are removed once it has ended.
    pub fn process_folder(&self) -> PathBuf {
        self.data_folder.join("staging").join(&self.process)
    }
}

impl Drop for Warehouse {
    fn drop(&mut self) {
        if let Err(error) = self.sweep_process(&self.process) {
            tracing::warn!("{}", error.message);
        }
    }
}

pub(crate) fn locked_folder(path: &Path) -> Result<File> {
    File::open(path).and_then(|folder| folder.lock().map(|()| folder)).doing("lock", path.display())
}

pub(crate) fn unique_name() -> String {
    format!("{:016x}", uuid::Uuid::new_v4().as_u64_pair().1)
}
