//! Location locks. They are the operating system's file locks, so they hold between processes and end with one.
//!
//! A location is locked through its *domain*: in the warehouse the folder of its table, and elsewhere its first two
//! levels. Domains hash to a fixed set of lock files, and a location above a domain takes all of them. So any two
//! locations of which one contains the other share a file, however many tables and partitions there are.
//!
//! A domain depends on the URI alone, so that processes with different flags agree on it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::File;

use skep_types::Result;

use crate::file_system::Doing;
use crate::{Location, WAREHOUSE_FOLDER, Warehouse};

pub(crate) const STRIPES: u32 = 64;

/// While it is held, no commit on its locations is under way or half done.
pub struct Lock<'a> {
    warehouse: &'a Warehouse,
    exclusive: bool,
    /// Each domain ends in `/`, and each location above a domain in `/*`.
    pub(crate) scope: BTreeSet<String>,
    missing: RefCell<BTreeSet<String>>,
    files: Vec<File>,
}

impl Warehouse {
    /// Keeps writers out. Hold it only to list files.
    pub fn read_lock<'l>(&self, locations: impl IntoIterator<Item = &'l Location>) -> Result<Lock<'_>> {
        self.lock(locations.into_iter().map(domain).collect(), false)
    }

    pub(crate) fn lock(&self, scope: BTreeSet<String>, exclusive: bool) -> Result<Lock<'_>> {
        let mut lock = Lock { warehouse: self, exclusive, scope, missing: RefCell::default(), files: vec![] };
        lock.acquire()?;
        Ok(lock)
    }

    pub(crate) fn lock_files(&self, scope: &BTreeSet<String>, exclusive: bool) -> Result<Vec<File>> {
        // In order, so that no two holders wait for each other.
        let lock = |stripe: u32| {
            let path = self.data_folder.join(format!("locks/{stripe}"));
            let file = File::options().create(true).append(true).open(&path).doing("open", path.display())?;
            if exclusive { file.lock() } else { file.lock_shared() }.doing("lock", path.display())?;
            Ok(file)
        };
        stripes(scope).into_iter().map(lock).collect()
    }
}

impl Lock<'_> {
    /// Whether the location is locked. If not, it will be after `widen`.
    pub fn require(&self, location: &Location) -> bool {
        let covered = self.covers(location);
        if !covered {
            self.missing.borrow_mut().insert(domain(location));
        }
        covered
    }

    /// Takes in the locations that were required and not locked. If there were any, it lets go for a moment and
    /// returns true: whatever was done under the lock must be done again.
    pub fn widen(&mut self) -> Result<bool> {
        if self.is_complete() {
            return Ok(false);
        }
        self.scope.append(self.missing.get_mut());
        self.acquire()?;
        Ok(true)
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.missing.borrow().is_empty()
    }

    fn covers(&self, location: &Location) -> bool {
        let domain = domain(location);
        let above = |held: &String| held.strip_suffix('*').is_some_and(|folder| domain.starts_with(folder));
        self.scope.contains(&domain) || self.scope.iter().any(above)
    }

    fn acquire(&mut self) -> Result<()> {
        loop {
            self.files.clear();
            self.files = self.warehouse.lock_files(&self.scope, self.exclusive)?;
            // A live commit holds its locks until its entry is gone, so an entry in our scope has been abandoned.
            let entries = self.warehouse.metastore.unfinished_commits()?;
            let ours = |theirs: &String| self.scope.iter().any(|ours| overlap(ours, theirs));
            let Some(abandoned) = entries.into_iter().find(|(_, _, scope)| scope.iter().any(ours)) else {
                return Ok(());
            };
            self.files.clear();
            self.warehouse.recover(abandoned)?;
        }
    }
}

pub(crate) fn domain(location: &Location) -> String {
    let all: Vec<&str> = location.names().collect();
    let warehouse: Vec<&str> = WAREHOUSE_FOLDER.split('/').skip(1).collect();
    // In a store the warehouse may lie under a prefix, as in `s3://bucket/prefix/user/hive/warehouse`.
    let prefix = usize::from(location.is_remote() && all.get(1) == warehouse.first());
    let names = &all[prefix..];
    let towards_warehouse = !location.is_local() && names.iter().zip(&warehouse).all(|(ours, its)| ours == its);
    let depth = match names.get(warehouse.len()) {
        Some(name) if towards_warehouse && name.ends_with(".db") => warehouse.len() + 2,
        _ if towards_warehouse => warehouse.len() + 1,
        _ if !location.is_local() && names.starts_with(&warehouse[..2]) => 3,
        _ if location.is_temporary() => 4,
        _ => 2,
    };
    let folder: String = all.iter().take(prefix + depth).flat_map(|name| [name, "/"]).collect();
    format!("{}/{folder}{}", location.top(), if names.len() < depth { "*" } else { "" })
}

fn overlap(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim_end_matches('*'), b.trim_end_matches('*'));
    a.starts_with(b) || b.starts_with(a)
}

pub(crate) fn stripes<'a>(scope: impl IntoIterator<Item = &'a String>) -> BTreeSet<u32> {
    let of = |domain: &String| {
        // The hash must be the same in every build of skep, which the standard library's is not.
        let stripe = crc32fast::hash(domain.as_bytes()) % STRIPES;
        if domain.ends_with('*') { 0..STRIPES } else { stripe..stripe + 1 }
    };
    scope.into_iter().flat_map(of).collect()
}
