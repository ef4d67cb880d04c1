//! The server's side of the cluster: it admits workers, and gives them plans.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use axum::Extension;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::post;
use datafusion::common::not_impl_datafusion_err;
use datafusion::error::Result as RunResult;
use parking_lot::Mutex;
use skep_planner::cluster::{Cluster, Distributed, Work, WorkerStatus};
use skep_types::{Progress, Result};
use tokio::net::TcpListener;
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};
use uuid::Uuid;

use crate::Key;
use crate::board::{BOARD_PATH, Posted, Request};
use crate::channel::Channels;
use crate::codec::{from_bytes, to_bytes};
use crate::members::{BEAT_PATH, Beat, Members, Reply, VERSION};
use crate::run::Run;

#[derive(Clone)]
pub struct Coordinator(Arc<Shared>);

pub(crate) struct Shared {
    /// In the data folder, and there for as long as this process is.
    pub process_folder: PathBuf,
    min_bytes: u64,
    pub channels: Arc<Channels>,
    pub members: Members,
    /// Those that are under way.
    pub runs: Mutex<HashMap<u64, (Progress, Posted)>>,
}

impl Coordinator {
    /// A statement that reads less than `min_bytes` stays on the server.
    pub fn new(data_folder: &Path, process_folder: PathBuf, min_bytes: u64) -> Result<Self> {
        let channels = Channels::new(Key::in_or_new(data_folder)?);
        let (members, runs) = Default::default();
        Ok(Self(Arc::new(Shared { process_folder, min_bytes, channels, members, runs })))
    }

    /// Answers the workers' beats, and keeps the board.
    pub async fn serve(self, listener: TcpListener) -> Result<()> {
        let routes = axum::Router::new().route(BEAT_PATH, post(answer)).route(BOARD_PATH, post(keys));
        let routes = routes.layer(DefaultBodyLimit::disable()).with_state(self.0.clone());
        self.0.channels.key.serve(listener, routes.into()).await
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    Extension(connection): Extension<TlsConnectInfo<TcpConnectInfo>>,
    body: Bytes,
) -> Result<Vec<u8>, StatusCode> {
    let reply = match (from_bytes::<Beat>(&body), connection.get_ref().remote_addr) {
        (Ok(beat), Some(sender)) if beat.version == VERSION => shared.hear(beat, sender.ip()).await,
        _ => Reply::Refused(format!("the server is skep {VERSION}, and its workers must be too")),
    };
    to_bytes(&reply).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

async fn keys(State(shared): State<Arc<Shared>>, body: Bytes) -> Result<Vec<u8>, StatusCode> {
    let request: Request = from_bytes(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    let set = shared.runs.lock().get_mut(&request.run).and_then(|(_, posted)| posted.answer(request));
    to_bytes(&set).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

impl Shared {
    async fn hear(&self, beat: Beat, sender: std::net::IpAddr) -> Reply {
        if beat.sees.as_ref() != Some(&self.process_folder) {
            return Reply::Find(self.process_folder.clone());
        }
        for (run, splits) in &beat.progress {
            self.runs.lock().get(run).inspect(|(progress, _)| progress.begin(*splits));
        }
        let address = beat.address(sender);
        if !self.members.renew(address, beat.status) {
            if let Err(cause) = self.channels.try_anew(address).await {
                return Reply::Refused(format!("the server cannot reach this worker at {address}: {cause}"));
            }
            self.members.add(address, beat.status);
        }
        Reply::Joined
    }
}

#[async_trait]
impl Cluster for Coordinator {
    fn min_bytes(&self) -> u64 {
        self.0.min_bytes
    }

    fn workers(&self) -> Vec<(String, WorkerStatus)> {
        self.0.members.all().into_iter().map(|(member, status)| (member.address.to_string(), status)).collect()
    }

    async fn distribute(&self, work: Work<'_>) -> RunResult<Arc<dyn Distributed>> {
        let mut members: Vec<_> = self.0.members.all().into_iter().map(|(member, _)| member).collect();
        if members.is_empty() {
            return Err(not_impl_datafusion_err!("every worker has left"));
        }
        if work.state.config().target_partitions() == 1 {
            members = vec![members[Uuid::new_v4().as_u128() as usize % members.len()]];
        }
        Ok(Arc::new(Run::new(self.0.clone(), members, work).await?))
    }
}
