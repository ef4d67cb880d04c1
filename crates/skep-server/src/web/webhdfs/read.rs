//! The operations that only read.

use std::io::{self, Read};
use std::sync::Arc;

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::IntoResponse;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use skep_warehouse::{DataFile, Entry, Location, Snapshot, Warehouse};

use super::{Answer, Call, Failure, existing};
use crate::web::json;

/// Hadoop's default for `dfs.ls.limit`.
const BATCH_ENTRIES: usize = 1000;
/// Clients plan their splits by it.
const BLOCK_BYTES: u64 = 128 << 20;
const CHUNK_BYTES: usize = 256 << 10;

/// A file as it is now. It can be opened for as long as the snapshot lives.
pub fn pinned_file(warehouse: &Arc<Warehouse>, location: &Location) -> Answer<(DataFile, Snapshot)> {
    let (snapshot, _lock) = (Snapshot::new(warehouse), warehouse.read_lock([location])?);
    let entry = existing(warehouse, location)?;
    if entry.metadata.is_dir() {
        return Err(Failure::not_found(format!("Path is not a file: {}", location.short())));
    }
    Ok((snapshot.file(&entry)?, snapshot))
}

pub fn status(call: &Call) -> Answer {
    let _lock = call.warehouse.read_lock([&call.target])?;
    Ok(json(json!({"FileStatus": file_status(&existing(&call.warehouse, &call.target)?, "")})))
}

pub fn list(call: &Call) -> Answer {
    Ok(json(listing(call, "", usize::MAX)?.0))
}

pub fn list_batch(call: &Call) -> Answer {
    let (statuses, remaining) = listing(call, call.text("startafter").unwrap_or_default(), BATCH_ENTRIES)?;
    Ok(json(json!({"DirectoryListing": {"partialListing": statuses, "remainingEntries": remaining}})))
}

/// With the number of entries that come after these.
fn listing(call: &Call, after: &str, limit: usize) -> Answer<(Value, usize)> {
    let lock = call.warehouse.read_lock([&call.target])?;
    let entry = existing(&call.warehouse, &call.target)?;
    let is_file = entry.metadata.is_file();
    let (entries, remaining) =
        if is_file { (vec![entry], 0) } else { call.warehouse.entries_after(&call.target, after, limit)? };
    drop(lock);
    let mut listing = json!({});
    listing["FileStatuses"]["FileStatus"] =
        entries.iter().map(|it| file_status(it, if is_file { "" } else { it.location.name() })).collect();
    Ok((listing, remaining))
}

fn file_status(Entry { metadata, .. }: &Entry, name: &str) -> Value {
    let if_file = |value: u64| if metadata.is_file() { value } else { 0 };
    json!({
        "pathSuffix": name,
        "type": if metadata.is_file() { "FILE" } else { "DIRECTORY" },
        "length": if_file(metadata.size()),
        "modificationTime": metadata.modified_millis,
        "accessTime": 0,
        "blockSize": if_file(BLOCK_BYTES),
        "replication": if_file(1),
        "fileId": metadata.identity.inode & i64::MAX as u64,
        "owner": "hive",
        "group": "supergroup",
        "permission": format!("{:o}", metadata.permissions),
    })
}

pub fn content_summary(call: &Call) -> Answer {
    let _lock = call.warehouse.read_lock([&call.target])?;
    let (folders, files, bytes) = call.warehouse.totals(&existing(&call.warehouse, &call.target)?)?;
    Ok(json(json!({"ContentSummary": {
        "directoryCount": folders, "fileCount": files, "length": bytes, "spaceConsumed": bytes,
        "quota": -1, "spaceQuota": -1,
    }})))
}

/// `hdfs dfs -rm` asks for these. With no trash interval it just deletes, which moves the file to skep's trash.
pub fn server_defaults(_: &Call) -> Answer {
    Ok(json(json!({"FsServerDefaults": {
        "blockSize": BLOCK_BYTES, "replication": 1, "trashInterval": 0, "encryptDataTransfer": false,
        "bytesPerChecksum": 512, "checksumType": 0, "writePacketSize": 65536, "fileBufferSize": 4096,
    }})))
}

pub fn open(call: &Call) -> Answer {
    let (file, snapshot) = pinned_file(&call.warehouse, &call.target)?;
    let (size, offset) = (file.identity.size, call.parsed("offset")?.unwrap_or(0));
    let out_of_range =
        || Failure::failed(format!("Offset={offset} out of the range [0, {size}] of {}", call.target.short()));
    let rest = size.checked_sub(offset).ok_or_else(out_of_range)?;
    let length = rest.min(call.parsed("length")?.unwrap_or(rest));
    let opened = file.open()?.into_range(offset..offset + length)?;
    // A file on the disk stays readable once it is open.
    let snapshot = opened.get_ref().as_disk_file().is_none().then_some(snapshot);
    let chunks = futures::stream::try_unfold((opened, snapshot), async |(mut rest, snapshot)| {
        let next = move || {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            let count = (&mut rest).take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
            io::Result::Ok((count > 0).then_some((chunk, (rest, snapshot))))
        };
        tokio::task::spawn_blocking(next).await?
    });
    // Whatever the file holds, a browser saves it and never shows it.
    let name = utf8_percent_encode(file.name(), NON_ALPHANUMERIC);
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        (CONTENT_LENGTH, length.to_string()),
    ];
    Ok((headers, Body::from_stream(chunks)).into_response())
}
