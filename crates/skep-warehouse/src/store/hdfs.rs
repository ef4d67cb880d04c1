//! HDFS, through `hdfs-native`.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hdfs_native::acl::FsAction;
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use tokio::sync::OnceCell;

use super::Store;
use super::task::{next_part, run};
use crate::file_system::unless_missing;
use crate::{FileIdentity, Metadata};

const PART_BYTES: u64 = 8 << 20;
/// Of one call, so that a name node which says nothing holds no lock for ever.
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub struct NameNode {
    url: String,
    client: Arc<OnceCell<Client>>,
}

impl NameNode {
    pub fn new(authority: &str) -> Self {
        Self { url: format!("hdfs://{authority}"), client: Arc::default() }
    }

    fn ask<T: Send + 'static, F: Future<Output = Result<T, HdfsError>> + Send>(
        &self,
        path: &str,
        call: impl FnOnce(Client, String) -> F + Send + 'static,
    ) -> io::Result<T> {
        let (cell, builder, path) = (self.client.clone(), ClientBuilder::new().with_url(&self.url), format!("/{path}"));
        wait(async move { call(cell.get_or_try_init(|| builder.build_async()).await?.clone(), path).await })
    }
}

impl Store for NameNode {
    fn metadata(&self, path: &str) -> io::Result<Option<Metadata>> {
        let found = self.ask(path, async |client, path| client.get_file_info(&path).await);
        Ok(unless_missing(found)?.as_ref().map(metadata))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, Metadata)>> {
        let found = unless_missing(self.ask(folder, async |client, folder| client.list_status(&folder, false).await))?;
        // A file lists as itself.
        let inside = found.iter().flatten().filter(|status| status.path[1..] != *folder);
        Ok(inside.filter_map(|status| Some((status.path.rsplit('/').next()?.to_owned(), metadata(status)))).collect())
    }

    fn read(&self, path: &str, range: Range<u64>) -> io::Result<(Bytes, FileIdentity)> {
        self.ask(path, async move |client, path| {
            let file = client.read(&path).await?;
            let end = file.file_length().min(range.end as usize);
            let start = end.min(range.start as usize);
            let bytes = file.read_range(start, end - start).await?;
            // Asked afterwards: if it is still the version that was listed, it was that one all along.
            Ok((bytes, metadata(&client.get_file_info(&path).await?).identity))
        })
    }

    fn write(&self, path: &str, contents: &mut dyn Read, size: u64) -> io::Result<()> {
        let mut file = self.ask(path, async |client, path| client.create(&path, WriteOptions::default()).await)?;
        for _ in 0..size.div_ceil(PART_BYTES) {
            let part = next_part(contents, PART_BYTES.min(size))?;
            file = wait(async move { file.write_bytes(part).await.map(|_| file) })?;
        }
        wait(async move {
            match file.hsync().await {
                // Hadoop's own client does not sync these either.
                Err(HdfsError::OperationFailed(reason)) if reason.contains("erasure-coded") => {}
                synced => synced?,
            }
            file.close().await
        })
    }

    fn create_folder(&self, path: &str) -> io::Result<()> {
        self.ask(path, async |client, path| client.mkdirs(&path, 0o777, true).await)
    }

    fn has_atomic_rename(&self) -> bool {
        true
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let to = format!("/{to}");
        self.ask(from, async move |client, from| client.rename(&from, &to, false).await)
    }

    fn copy(&self, _: &str, _: &str, _: u64) -> io::Result<bool> {
        Ok(false)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.ask(path, async |client, path| client.delete(&path, true).await.map(drop))
    }

    fn check_writable(&self, folder: &str) -> io::Result<()> {
        match self.ask(folder, async |client, folder| client.check_access(&folder, FsAction::WriteExecute).await) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !folder.is_empty() => {
                self.check_writable(folder.rsplit_once('/').unwrap_or_default().0)
            }
            answer => answer,
        }
    }
}

fn metadata(status: &FileStatus) -> Metadata {
    let modified_millis = status.modification_time as i64;
    let modified_nanos = i128::from(modified_millis) * 1_000_000;
    Metadata {
        identity: FileIdentity { size: status.length as u64, modified_nanos, inode: 0 },
        modified_millis,
        permissions: u32::from(status.permission) & 0o777,
        is_dir: status.isdir,
    }
}

fn wait<T: Send + 'static>(call: impl Future<Output = Result<T, HdfsError>> + Send + 'static) -> io::Result<T> {
    run(async move {
        tokio::time::timeout(TIME_LIMIT, call).await?.map_err(|error| {
            let kind = match &error {
                HdfsError::FileNotFound(_) => io::ErrorKind::NotFound,
                HdfsError::RPCError(class, _) if class.ends_with(".ParentNotDirectoryException") => {
                    io::ErrorKind::NotADirectory
                }
                _ => io::ErrorKind::Other,
            };
            // A Java stack trace follows the first line.
            io::Error::new(kind, error.to_string().lines().next().unwrap_or_default())
        })
    })
}
