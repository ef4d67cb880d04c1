//! The operations that change files. Each is one commit of the warehouse.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use futures::TryStreamExt;
use skep_warehouse::{Removal, Staging};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::{Answer, Call, Failure, PREFIX, boolean, existing, pinned_file, unblock};
use crate::Server;

const BUFFER_BYTES: usize = 1 << 20;

/// Streams the body into a staged file, which only `commit` makes visible. An upload that breaks off leaves nothing.
pub async fn upload(
    server: &Arc<Server>,
    call: Arc<Call>,
    body: Body,
    commit: fn(&Call, Staging, &Path) -> Answer,
) -> Answer {
    server.refuse_if_draining()?;
    let staged = call.clone();
    let staging = unblock(server, move |_| Ok(staged.warehouse.stage(&staged.target)?)).await?;
    let path = staging.new_path();
    let mut file = BufWriter::with_capacity(BUFFER_BYTES, tokio::fs::File::create(&path).await?);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.try_next().await.map_err(Failure::failed)? {
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    unblock(server, move |_| commit(&call, staging, &path)).await
}

/// Asked before the client sends the file, and again under the commit's lock.
pub fn check_creatable(call: &Call) -> Answer<()> {
    let overwrites = call.is_on("overwrite")?
        || call.text("createflag").is_some_and(|flags| flags.to_ascii_lowercase().contains("overwrite"));
    match call.warehouse.entry(&call.target)? {
        Some(entry) if entry.metadata.is_dir() => Err(already_exists(call, " as a directory")),
        Some(_) if !overwrites => Err(already_exists(call, "")),
        Some(_) => Ok(()),
        None => check_parents(call),
    }
}

fn already_exists(call: &Call, how: &str) -> Failure {
    let message = format!("{} already exists{how}", call.target.short());
    Failure::io("org.apache.hadoop.fs.FileAlreadyExistsException", message)
}

fn check_parents(call: &Call) -> Answer<()> {
    for folder in std::iter::successors(call.target.parent(), |folder| folder.parent()) {
        if call.parsed("createparent")? == Some(false) {
            existing(&call.warehouse, &folder)?;
        }
        if call.warehouse.is_file(&folder)? {
            let message = format!("{} (is not a directory)", folder.short());
            return Err(Failure::io("org.apache.hadoop.fs.ParentNotDirectoryException", message));
        }
    }
    Ok(())
}

pub fn create(call: &Call, staging: Staging, uploaded: &Path) -> Answer {
    let mut commit = call.warehouse.begin([&call.target], vec![staging])?;
    check_creatable(call)?;
    commit.remove(&call.target, Removal::Trash)?;
    commit.add(uploaded, &call.target)?;
    commit.finish()?;
    let scheme = if call.visitor.scheme == "https" { "swebhdfs" } else { "webhdfs" };
    let path = call.uri.path().strip_prefix(PREFIX).unwrap_or_default();
    Ok((StatusCode::CREATED, [(LOCATION, format!("{scheme}://{}{path}", call.visitor.host))]).into_response())
}

/// Running queries rely on a file never changing, so a longer copy takes its place.
pub fn append(call: &Call, _staging: Staging, uploaded: &Path) -> Answer {
    loop {
        let (before, snapshot) = pinned_file(&call.warehouse, &call.target)?;
        let staging = call.warehouse.stage(&call.target)?;
        let longer = staging.copy(&before)?;
        drop(snapshot);
        io::copy(&mut File::open(uploaded)?, &mut File::options().append(true).open(&longer)?)?;

        let mut commit = call.warehouse.begin([&call.target], vec![staging])?;
        if existing(&call.warehouse, &call.target)?.metadata.identity == before.identity {
            commit.remove(&call.target, Removal::Purge)?;
            commit.add(&longer, &call.target)?;
            commit.finish()?;
            return Ok(StatusCode::OK.into_response());
        }
    }
}

pub fn make_folders(call: &Call) -> Answer {
    let mut commit = call.warehouse.begin([&call.target], vec![])?;
    if call.warehouse.is_file(&call.target)? {
        return Err(already_exists(call, " as a file"));
    }
    check_parents(call)?;
    commit.create_folder(&call.target)?;
    commit.finish()?;
    Ok(boolean(true))
}

/// As in HDFS, most reasons not to rename give `false` and no error.
pub fn rename(call: &Call) -> Answer {
    if call.text("renameoptions").is_some() {
        return Err(Failure::unsupported("skep's RENAME takes no renameoptions"));
    }
    let destination = call.text("destination").filter(|path| path.starts_with('/')).ok_or_else(|| {
        Failure::bad_request("Invalid value for webhdfs parameter \"destination\": it must be an absolute path")
    })?;
    let (from, mut to) = (&call.target, call.warehouse.locate(destination)?);
    let mut commit = call.warehouse.begin([from, &to], vec![])?;
    if !commit.exists(from)? || from.parent().is_none() {
        return Ok(boolean(false));
    }
    if call.warehouse.is_folder(&to)? {
        to = call.warehouse.child(&to, from.name())?;
    }
    let has_parent = to.parent().map_or(Ok(false), |folder| call.warehouse.is_folder(&folder))?;
    if from.contains(&to) || commit.exists(&to)? || !has_parent {
        return Ok(boolean(*from == to));
    }
    commit.rename(from, &to)?;
    commit.finish()?;
    Ok(boolean(true))
}

pub fn delete(call: &Call) -> Answer {
    let mut commit = call.warehouse.begin([&call.target], vec![])?;
    if !commit.exists(&call.target)? {
        return Ok(boolean(false));
    }
    if !call.is_on("recursive")? && call.warehouse.is_folder(&call.target)? && !commit.will_be_empty(&call.target)? {
        let message = format!("`{} is non empty': Directory is not empty", call.target.short());
        return Err(Failure::io("org.apache.hadoop.fs.PathIsNotEmptyDirectoryException", message));
    }
    commit.remove(&call.target, if call.is_on("skiptrash")? { Removal::Purge } else { Removal::Trash })?;
    commit.finish()?;
    Ok(boolean(true))
}
