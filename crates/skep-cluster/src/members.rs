//! The workers that have joined. Each tells the server twice a second that it lives, and how far its tasks have come.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skep_planner::cluster::WorkerStatus;

pub const BEAT_EVERY: Duration = Duration::from_millis(500);
pub const BEAT_PATH: &str = "/beat";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A worker that is silent for so long has left.
pub const SILENCE: Duration = Duration::from_secs(4);

#[derive(Serialize, Deserialize)]
pub struct Beat {
    pub version: String,
    /// With an unspecified IP address, the one that the beat came from counts.
    pub listens_on: SocketAddr,
    pub status: WorkerStatus,
    /// The folder that the server last asked about, if the worker has it too.
    pub sees: Option<PathBuf>,
    /// For each run, the splits begun since the last beat.
    pub progress: Vec<(u64, usize)>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Joined,
    /// A folder of the server's. A worker that lacks it does not share the data folder.
    Find(PathBuf),
    Refused(String),
}

impl Beat {
    pub fn address(&self, sender: IpAddr) -> SocketAddr {
        let ip = if self.listens_on.ip().is_unspecified() { sender.to_canonical() } else { self.listens_on.ip() };
        SocketAddr::new(ip, self.listens_on.port())
    }
}

/// One stay of one worker. If it leaves and joins again, it is another member.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Member {
    pub address: SocketAddr,
    stay: u64,
}

#[derive(Default)]
pub struct Members {
    by_address: Mutex<BTreeMap<SocketAddr, (Member, WorkerStatus, Instant)>>,
    stays: AtomicU64,
}

impl Members {
    /// In order of address.
    pub fn all(&self) -> Vec<(Member, WorkerStatus)> {
        let mut by_address = self.by_address.lock();
        by_address.retain(|_, (.., heard)| heard.elapsed() < SILENCE);
        by_address.values().map(|(member, status, _)| (*member, *status)).collect()
    }

    /// Notes a sign of life. False if the worker has yet to join.
    pub fn renew(&self, address: SocketAddr, status: WorkerStatus) -> bool {
        let mut by_address = self.by_address.lock();
        let known = by_address.get_mut(&address).filter(|(_, known, _)| known.started == status.started);
        known.map(|(_, known, heard)| (*known, *heard) = (status, Instant::now())).is_some()
    }

    pub fn add(&self, address: SocketAddr, status: WorkerStatus) {
        tracing::info!(%address, "a worker has joined");
        let member = Member { address, stay: self.stays.fetch_add(1, Ordering::Relaxed) };
        self.by_address.lock().insert(address, (member, status, Instant::now()));
    }

    /// If the worker lives after all, it joins again with its next beat.
    pub fn remove(&self, address: &str) {
        self.by_address.lock().retain(|known, _| known.to_string() != address);
    }

    /// Returns when one of these has left.
    pub async fn first_to_leave(&self, watched: &[Member]) -> SocketAddr {
        loop {
            tokio::time::sleep(BEAT_EVERY / 5).await;
            let present = self.all();
            if let Some(gone) = watched.iter().find(|member| present.iter().all(|(it, _)| it != *member)) {
                return gone.address;
            }
        }
    }
}
