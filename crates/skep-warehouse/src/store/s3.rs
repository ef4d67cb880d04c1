//! S3, through `object_store`.
//!
//! A folder exists while a key starts with its name and a `/`. An empty one has the key that is just that, as Hadoop
//! and the consoles make it. Only listings by `/` are used, since in others such a key looks like an empty file.

use std::collections::{HashSet, VecDeque};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{
    ClientConfigKey, GetOptions, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig,
    StaticCredentialProvider,
};
use skep_types::{Error, Result};

use super::task::{Task, next_part, run};
use super::{Store, StoreOptions};
use crate::file_system::side_by_side;
use crate::staging::STAGING_PREFIX;
use crate::{FileIdentity, Metadata, OpenFile};

const PART_BYTES: u64 = 8 << 20;
const MAX_KEY_BYTES: usize = 1024;
const MAX_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 3;
/// The most that S3 copies in one request.
const MAX_COPY_BYTES: u64 = 5_000_000_000;
/// Beyond this, a request may take longer than the usual 30 seconds.
const LARGE_BYTES: u64 = 16 << 20;
const KEY_VARIABLES: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

pub struct Bucket {
    name: String,
    builder: AmazonS3Builder,
    /// The usual one, and one that waits longer. Making one reads the system's certificates.
    clients: [OnceLock<Result<AmazonS3, String>>; 2],
}

/// All that is at and under a folder.
struct Tree {
    /// The folders, the outermost first.
    levels: Vec<Vec<String>>,
    /// With their sizes.
    files: Vec<(String, u64)>,
}

impl Bucket {
    pub fn new(name: &str, options: &StoreOptions) -> Result<Self> {
        let retry = RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(60), ..RetryConfig::default() };
        // As `from_env` does, but a variable that is empty counts as unset.
        let names =
            std::env::vars_os().filter_map(|(name, _)| name.into_string().ok().filter(|it| it.starts_with("AWS_")));
        let settings = names.filter_map(|name| name.to_lowercase().parse().ok().zip(variable(&name)));
        let builder = settings.fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
        let mut builder = builder.with_bucket_name(name).with_allow_http(true).with_retry(retry);
        if let Some(endpoint) = &options.s3_endpoint {
            if !["http://", "https://"].iter().any(|scheme| endpoint.starts_with(scheme)) || endpoint.contains('@') {
                return Err(Error::semantic("--s3-endpoint must be http://HOST[:PORT] or https://HOST[:PORT]"));
            }
            builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint);
        }
        // Left without keys, the library would ask the machine's metadata service.
        let is_anonymous = variable("AWS_SKIP_SIGNATURE").is_some_and(|value| value == "true");
        let credential = match KEY_VARIABLES.map(variable) {
            [Some(key_id), Some(secret_key), token] => Some(AwsCredential { key_id, secret_key, token }),
            _ if is_anonymous => Some(AwsCredential { key_id: String::new(), secret_key: String::new(), token: None }),
            _ if options.s3_role => None,
            _ => {
                return Err(Error::semantic(format!(
                    "s3://{name} needs keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass --s3-role to use \
                     the machine's role, or set AWS_SKIP_SIGNATURE=true for a public bucket"
                )));
            }
        };
        if let Some(credential) = credential {
            builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(credential)));
        }
        Ok(Self { name: name.to_owned(), builder, clients: Default::default() })
    }

    /// For a request that moves this many bytes.
    fn client(&self, bytes: u64) -> io::Result<AmazonS3> {
        let is_large = bytes > LARGE_BYTES;
        let build = || {
            let mut builder = self.builder.clone();
            if is_large {
                builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "15m");
            }
            builder.build().map_err(|error| failed(error).to_string())
        };
        self.clients[usize::from(is_large)].get_or_init(build).clone().map_err(io::Error::other)
    }

    fn tree(&self, folder: &str) -> io::Result<Tree> {
        let (mut levels, mut files) = (vec![], vec![]);
        let mut level = vec![folder.to_owned()];
        while !level.is_empty() {
            let mut below = Vec::new();
            for (folder, entries) in level.iter().zip(side_by_side(&level, |folder| self.list(folder))?) {
                for (name, entry) in entries {
                    let path = format!("{folder}/{name}");
                    if entry.is_dir() { below.push(path) } else { files.push((path, entry.size())) }
                }
            }
            levels.push(std::mem::replace(&mut level, below));
        }
        Ok(Tree { levels, files })
    }

    /// The innermost first, for the servers that keep real folders.
    fn delete_tree(&self, Tree { levels, files }: &Tree) -> io::Result<()> {
        self.delete(files.iter().map(|(file, _)| key(file)))?;
        levels.iter().rev().try_for_each(|folders| self.delete(folders.iter().map(|folder| folder_key(folder))))
    }

    fn delete(&self, keys: impl IntoIterator<Item = io::Result<Key>>) -> io::Result<()> {
        let keys = stream::iter(keys.into_iter().collect::<io::Result<Vec<_>>>()?).map(Ok).boxed();
        wait(self.client(0)?.delete_stream(keys).try_for_each(async |_| Ok(())))
    }

    fn put(&self, key: Key, contents: Bytes) -> io::Result<()> {
        let client = self.client(0)?;
        wait(async move { client.put(&key, contents.into()).await.map(drop) })
    }

    fn copy_any_size(&self, from: &str, to: &str, size: u64) -> io::Result<()> {
        if self.copy(from, to, size)? {
            return Ok(());
        }
        let identity = self.metadata(from)?.ok_or(io::ErrorKind::NotFound)?.identity;
        self.write(to, &mut OpenFile::in_store(format!("s3://{}/{from}", self.name).as_ref(), identity, None), size)
    }
}

impl Store for Bucket {
    /// One listing tells a file, a folder and nothing apart.
    fn metadata(&self, path: &str) -> io::Result<Option<Metadata>> {
        let (client, wanted) = (self.client(0)?, key(path)?);
        wait(async move {
            let (mut page_token, mut file, as_folder) = (None, None, format!("{wanted}/"));
            loop {
                let (delimiter, max_keys) = (Some("/".into()), Some(32));
                let options = PaginatedListOptions { delimiter, max_keys, page_token, ..Default::default() };
                let page = client.list_paginated(Some(wanted.as_ref()), options).await?;
                let (folders, files) = (page.result.common_prefixes, page.result.objects);
                if folders.contains(&wanted) {
                    return Ok(Some(Metadata::FOLDER));
                }
                file = file.or(files.iter().find(|file| file.location == wanted).map(metadata));
                let mut names = folders.iter().chain(files.iter().map(|file| &file.location));
                page_token = page.page_token;
                if page_token.is_none() || names.any(|name| name.as_ref() > as_folder.as_str()) {
                    return Ok(file);
                }
            }
        })
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, Metadata)>> {
        let (client, folder) = (self.client(0)?, key(folder)?);
        wait(async move {
            let found = client.list_with_delimiter(Some(&folder)).await?;
            let folders: HashSet<_> = found.common_prefixes.iter().collect();
            let (twins, files): (Vec<_>, Vec<_>) =
                found.objects.iter().partition(|file| folders.contains(&file.location));
            // An empty one is how some programs mark the folder.
            if let Some(twin) = twins.iter().find(|twin| twin.size > 0) {
                let source = format!("{} is both a file and a folder", twin.location).into();
                return Err(object_store::Error::Generic { store: "S3", source });
            }
            let files = files.into_iter().map(|file| (&file.location, metadata(file)));
            let entries = files.chain(found.common_prefixes.iter().map(|inner| (inner, Metadata::FOLDER)));
            let inside = entries.filter(|(key, _)| **key != folder);
            Ok(inside.filter_map(|(key, metadata)| Some((key.filename()?.to_owned(), metadata))).collect())
        })
    }

    fn read(&self, path: &str, range: Range<u64>) -> io::Result<(Bytes, FileIdentity)> {
        let (client, key) = (self.client(range.end - range.start)?, key(path)?);
        wait(async move {
            let answer = client.get_opts(&key, GetOptions::new().with_range(Some(range))).await?;
            let identity = metadata(&answer.meta).identity;
            Ok((answer.bytes().await?, identity))
        })
    }

    fn write(&self, path: &str, contents: &mut dyn Read, size: u64) -> io::Result<()> {
        if size <= PART_BYTES {
            return self.put(key(path)?, next_part(contents, size)?);
        }
        let (client, key) = (self.client(size)?, key(path)?);
        let mut upload = wait(async move { client.put_multipart(&key).await })?;
        let sent = send_parts(&mut *upload, contents, size);
        let is_whole = sent.is_ok();
        sent.and(wait(async move { if is_whole { upload.complete().await.map(drop) } else { upload.abort().await } }))
    }

    fn create_folder(&self, path: &str) -> io::Result<()> {
        if path.is_empty() { Ok(()) } else { self.put(folder_key(path)?, Bytes::new()) }
    }

    fn has_atomic_rename(&self) -> bool {
        false
    }

    /// Nothing is deleted until all is copied.
    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let Some(source) = self.metadata(from)? else { return Ok(()) };
        if source.is_file() {
            return self.copy_any_size(from, to, source.size()).and_then(|()| self.delete([key(from)]));
        }
        let tree = self.tree(from)?;
        let moved = |path: &str| format!("{to}{}", &path[from.len()..]);
        side_by_side(&tree.levels.concat(), |folder| self.create_folder(&moved(folder)))?;
        side_by_side(&tree.files, |(file, size)| self.copy_any_size(file, &moved(file), *size))?;
        self.delete_tree(&tree)
    }

    fn copy(&self, from: &str, to: &str, size: u64) -> io::Result<bool> {
        if size > MAX_COPY_BYTES {
            return Ok(false);
        }
        let (client, from, to) = (self.client(size)?, key(from)?, key(to)?);
        wait(async move { client.copy(&from, &to).await.map(|()| true) })
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        if self.metadata(path)?.is_some_and(|found| found.is_file()) {
            return self.delete([key(path)]);
        }
        self.delete_tree(&self.tree(path)?)
    }

    /// Only trying tells.
    fn check_writable(&self, folder: &str) -> io::Result<()> {
        let probe = key(&format!("{folder}/{STAGING_PREFIX}probe"))?;
        self.put(probe.clone(), Bytes::new()).and_then(|()| self.delete([Ok(probe)]))
    }

    /// Other programs can write keys that no path names, such as `a//b`, or that have no room to grow.
    fn check_movable(&self, folder: &str, to: &str) -> io::Result<()> {
        let tree = self.tree(folder)?;
        let mut paths = tree.levels.iter().flatten().chain(tree.files.iter().map(|(file, _)| file));
        match paths.find(|path| to.len() + path.len() - folder.len() >= MAX_KEY_BYTES) {
            Some(path) => Err(io::Error::other(format!("the key {path} would become too long for S3"))),
            None => Ok(()),
        }
    }
}

fn send_parts(upload: &mut dyn MultipartUpload, contents: &mut dyn Read, size: u64) -> io::Result<()> {
    let part_bytes = PART_BYTES.max(size.div_ceil(MAX_PARTS));
    let mut pending = VecDeque::new();
    for _ in 0..size.div_ceil(part_bytes) {
        let part = upload.put_part(next_part(contents, part_bytes)?.into());
        pending.push_back(Task::start(async { part.await.map_err(failed) }));
        if pending.len() == PARTS_AT_ONCE {
            pending.pop_front().map_or(Ok(()), Task::wait)?;
        }
    }
    pending.into_iter().try_for_each(Task::wait)
}

/// `Key::from` would encode the `%` of a partition's name once more.
fn key(path: &str) -> io::Result<Key> {
    Key::parse(path).map_err(io::Error::other)
}

/// Joining an empty name is the one way to a key that ends in `/`.
fn folder_key(path: &str) -> io::Result<Key> {
    Ok(key(path)?.join(""))
}

/// The ETag alone tells versions apart: a listing and a read need not agree on the time.
fn metadata(object: &ObjectMeta) -> Metadata {
    let tag = object.e_tag.as_deref().unwrap_or_default().trim_matches('"');
    // FNV-1a, which is the same in every build of skep.
    let inode =
        tag.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    Metadata {
        identity: FileIdentity { size: object.size, modified_nanos: 0, inode },
        modified_millis: object.last_modified.timestamp_millis(),
        permissions: 0o666,
        is_dir: false,
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn wait<T: Send + 'static>(request: impl Future<Output = object_store::Result<T>> + Send + 'static) -> io::Result<T> {
    run(async { request.await.map_err(failed) })
}

/// Of the server's XML only the code is kept, since the rest can repeat the request with its keys.
fn failed(error: object_store::Error) -> io::Error {
    let text = error.to_string();
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    let cause = cause.map(ToString::to_string).unwrap_or_default();
    let message = format!("S3: {}", code.or(cause.split('<').next()).unwrap_or_default().trim());
    io::Error::other(KEY_VARIABLES.into_iter().filter_map(variable).fold(message, |text, key| hide(text, &key)))
}

/// A key of a few letters, as test servers have, would match the message's own words.
fn hide(text: String, key: &str) -> String {
    if key.len() < 8 { text } else { text.replace(key, "***") }
}
