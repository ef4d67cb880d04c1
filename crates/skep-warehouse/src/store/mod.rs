//! Buckets and name nodes.
//!
//! The rest of the crate names a place by a *path*: a path on the disk, or a URI such as `s3://bucket/a/b`, whose
//! levels `Path` takes apart just as well. [`of`] tells the two apart, and is the only way to a store. It knows only
//! the stores that the process was started with.

mod hdfs;
mod routed;
mod s3;
mod task;

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use skep_types::{Error, Result};

use crate::location::{NAMESPACE, split_scheme};
use crate::{FileIdentity, Metadata};
pub(crate) use routed::Routed;

/// Each path is the part of a URI after `bucket/` or `host:port/`. What a call has changed is durable when it returns.
pub(crate) trait Store: Send + Sync {
    fn metadata(&self, path: &str) -> io::Result<Option<Metadata>>;
    /// By name, in any order. Nothing, if there is no such folder.
    fn list(&self, folder: &str) -> io::Result<Vec<(String, Metadata)>>;
    /// With the version that the bytes are of.
    fn read(&self, path: &str, range: Range<u64>) -> io::Result<(Bytes, FileIdentity)>;
    /// With any missing parents.
    fn write(&self, path: &str, contents: &mut dyn Read, size: u64) -> io::Result<()>;
    fn create_folder(&self, path: &str) -> io::Result<()>;
    /// Without one, a rename copies and then deletes, a copy is another version, and a folder needs no parent.
    fn has_atomic_rename(&self) -> bool;
    /// If it is not atomic, repeating it finishes it.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// False if the store cannot do it by itself.
    fn copy(&self, from: &str, to: &str, size: u64) -> io::Result<bool>;
    /// A file, or a folder with all in it. Succeeds if there is none.
    fn remove(&self, path: &str) -> io::Result<()>;
    /// Whether entries may be added to the folder and removed from it.
    fn check_writable(&self, folder: &str) -> io::Result<()>;
    /// Whether all that is in the folder can go to `to`.
    fn check_movable(&self, _folder: &str, _to: &str) -> io::Result<()> {
        Ok(())
    }
}

/// The stores that a process may reach.
#[derive(Clone, Debug, Default)]
pub struct StoreOptions {
    /// Where paths without a scheme are, instead of in the data folder.
    pub default_fs: Option<String>,
    pub file_systems: Vec<String>,
    pub s3_endpoint: Option<String>,
    /// Whether S3's keys may come from the role of the machine, container or pod.
    pub s3_role: bool,
}

/// A folder under which statements may read and write. It counts as existing.
pub(crate) struct Root {
    pub uri: String,
    pub is_default: bool,
    store: Arc<dyn Store>,
}

static ROOTS: OnceLock<Vec<Root>> = OnceLock::new();

impl StoreOptions {
    /// Lets this process reach the stores, once and for all. No connection is made before a file is needed.
    pub fn mount(&self) -> Result<()> {
        let mut roots: Vec<Root> = Vec::new();
        for (number, text) in self.default_fs.iter().chain(&self.file_systems).enumerate() {
            let uri = root_uri(text)?;
            let (scheme, authority, _) = split_scheme(&uri).unwrap_or_default();
            let store: Arc<dyn Store> = match roots.iter().find(|root| is_same_store(root.uri.as_ref(), uri.as_ref())) {
                Some(root) => root.store.clone(),
                None if scheme == "s3" => Arc::new(s3::Bucket::new(authority, self)?),
                None => Arc::new(hdfs::NameNode::new(authority)),
            };
            roots.push(Root { uri, is_default: number == 0 && self.default_fs.is_some(), store });
        }
        // The innermost root of a path is its own.
        roots.sort_by_key(|root| std::cmp::Reverse(root.uri.len()));
        ROOTS.set(roots).map_err(|_| Error::internal("the stores are mounted twice"))
    }

    /// What this process may reach, for people to read.
    pub fn mounted() -> impl Iterator<Item = String> {
        roots().iter().map(|root| format!("{}{}", root.uri, if root.is_default { " (the default)" } else { "" }))
    }
}

fn root_uri(text: &str) -> Result<String> {
    let (scheme, authority, path) = split_scheme(text).unwrap_or_default();
    let names: Vec<_> = path.split('/').filter(|name| !name.is_empty()).collect();
    match top(scheme, authority)? {
        Some(top) if top != NAMESPACE && !authority.is_empty() && !names.iter().any(|it| [".", ".."].contains(it)) => {
            Ok(names.iter().fold(top, |uri, name| uri + "/" + name))
        }
        _ => Err(Error::semantic(format!("'{text}' is neither s3://BUCKET[/PREFIX] nor hdfs://HOST:PORT[/PREFIX]"))),
    }
}

/// The one spelling of a bucket or name node, if the scheme is that of a store.
pub(crate) fn top(scheme: &str, authority: &str) -> Result<Option<String>> {
    if authority.contains('@') {
        return Err(Error::semantic("A path cannot hold keys or a user name: skep takes them from its environment"));
    }
    Ok(match &*scheme.to_ascii_lowercase() {
        "s3" | "s3a" => Some(format!("s3://{authority}")),
        "hdfs" => Some(format!("hdfs://{}", authority.to_ascii_lowercase())),
        _ => None,
    })
}

/// The innermost first.
pub(crate) fn roots() -> &'static [Root] {
    ROOTS.get().map_or(&[], Vec::as_slice)
}

pub(crate) fn root_of(path: &Path) -> Option<&'static Root> {
    roots().iter().find(|root| path.starts_with(&root.uri))
}

pub(crate) fn is_remote(path: &Path) -> bool {
    [b"s3://".as_slice(), b"hdfs://"].iter().any(|scheme| path.as_os_str().as_encoded_bytes().starts_with(scheme))
}

pub(crate) fn is_same_store(a: &Path, b: &Path) -> bool {
    a.components().take(2).eq(b.components().take(2))
}

/// Whether a move from here is a copy and then a delete.
pub(crate) fn lacks_rename(path: &Path) -> bool {
    root_of(path).is_some_and(|root| !root.store.has_atomic_rename())
}

/// The store and the path in it, or `None` for a path on the disk.
pub(crate) fn of(path: &Path) -> io::Result<Option<(&'static dyn Store, &str)>> {
    if !is_remote(path) {
        return Ok(None);
    }
    let root =
        root_of(path).ok_or_else(|| io::Error::other("no --default-fs or --file-system of this process holds it"));
    let (_, _, inside) = path.to_str().and_then(split_scheme).ok_or(io::ErrorKind::InvalidFilename)?;
    Ok(Some((&*root?.store, inside.trim_matches('/'))))
}

/// Of a path in a store.
pub(crate) fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match of(path)? {
        _ if roots().iter().any(|root| Path::new(&root.uri).starts_with(path)) => Ok(Some(Metadata::FOLDER)),
        found => found.map_or(Ok(None), |(store, path)| store.metadata(path)),
    }
}

/// Of a folder in a store.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<(String, Metadata)>> {
    of(folder)?.map_or(Ok(vec![]), |(store, folder)| store.list(folder))
}

pub(crate) fn check_writable(folder: &Path) -> io::Result<()> {
    of(folder)?.map_or(Ok(()), |(store, folder)| store.check_writable(folder))
}

pub(crate) fn check_movable(folder: &Path, to: &Path) -> io::Result<()> {
    of(folder)?.zip(of(to)?).map_or(Ok(()), |((store, folder), (_, to))| store.check_movable(folder, to))
}

/// Refuses a URI that its store could not hold, even in the trash.
pub(crate) fn check_name(uri: &str) -> Result<()> {
    /// S3 allows 1,024, and the trash and a file's name need the rest.
    const MAX_KEY_BYTES: usize = 768;
    const MAX_NAME_BYTES: usize = 255;
    let (scheme, _, path) = split_scheme(uri).unwrap_or_default();
    let reason = if path.contains(|c: char| c.is_ascii_control() || ['\u{FFFE}', '\u{FFFF}'].contains(&c)) {
        "it holds a control character".to_owned()
    } else if path.len() > MAX_KEY_BYTES || path.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
        format!("a name has at most {MAX_NAME_BYTES} bytes there, and a path at most {MAX_KEY_BYTES}")
    } else if scheme == "hdfs" && path.contains(':') {
        "HDFS allows no ':' in a name".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::semantic(format!("{uri} cannot be a path: {reason}")))
}
