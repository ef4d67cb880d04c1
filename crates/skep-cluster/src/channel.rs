//! The calls that the library makes to a worker, over the cluster's connections.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use axum::BoxError;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, Request};
use datafusion::common::internal_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    MaybeEncoded, SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use skep_formats::Options;
use skep_functions::to_datafusion;
use tonic::transport::Channel;
use tower::ServiceExt;
use url::Url;

use crate::Key;
use crate::codec::{Envelope, from_bytes, to_bytes};
use crate::coordinator::Shared;
use crate::failure::Failure;
use crate::key::explain;
use crate::members::SILENCE;
use crate::task::count_bad_fields;

/// A worker needs these two for a task's session, which it makes before it reads the plan.
pub const RUN_HEADER: &str = "skep-run";
pub const FRUGAL_HEADER: &str = "skep-frugal";

pub fn url_of(address: SocketAddr) -> Result<Url> {
    Url::parse(&format!("skep://{address}")).map_err(|error| DataFusionError::External(Box::new(error)))
}

/// One connection to each worker, shared by all statements.
pub struct Channels {
    pub key: Key,
    open: Mutex<HashMap<String, Channel>>,
}

impl Channels {
    pub fn new(key: Key) -> Arc<Self> {
        Arc::new(Self { key, open: Mutex::default() })
    }

    /// Whether a worker answers at `address`, whatever became of the one that was there before.
    pub async fn try_anew(&self, address: SocketAddr) -> Result<(), String> {
        self.open.lock().remove(&address.to_string());
        let asked = async { self.client(&address.to_string())?.get_worker_info(GetWorkerInfoRequest {}).await };
        asked.await.map(drop).map_err(|error| explain(&error))
    }

    /// One request of our own to the server, and its answer.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        address: &str,
        path: &str,
        request: &impl Serialize,
    ) -> Result<T, String> {
        let request = to_bytes(request);
        let exchange = async {
            let request = Request::post(path).body(tonic::body::Body::new(Body::from(request?)))?;
            let answer = Body::new(self.channel(address)?.oneshot(request).await?.into_body());
            Ok::<_, BoxError>(from_bytes(&axum::body::to_bytes(answer, usize::MAX).await?)?)
        };
        let answer = tokio::time::timeout(2 * SILENCE, exchange).await;
        answer.unwrap_or_else(|_| Err("it does not answer".into())).map_err(|error| {
            self.open.lock().remove(address);
            explain(&*error)
        })
    }

    fn client(&self, address: &str) -> Result<Box<dyn WorkerChannel>> {
        Ok(create_worker_client(BoxCloneSyncChannel::new(self.channel(address)?)))
    }

    fn channel(&self, address: &str) -> Result<Channel> {
        let mut open = self.open.lock();
        if !open.contains_key(address) {
            open.insert(address.to_owned(), self.key.channel(address).map_err(to_datafusion)?);
        }
        Ok(open[address].clone())
    }
}

#[derive(Clone)]
pub struct Resolver {
    pub channels: Arc<Channels>,
    /// `None` on a worker, which sends no plans.
    pub sender: Option<Arc<Sender>>,
}

/// What the server sends the plans of one run with.
pub struct Sender {
    pub envelope: Envelope,
    pub options: Options,
    pub cluster: Arc<Shared>,
}

#[async_trait]
impl ChannelResolver for Resolver {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        Ok(Box::new(Client { resolver: self.clone(), address: url.authority().to_owned() }))
    }
}

#[derive(Clone)]
struct Client {
    resolver: Resolver,
    address: String,
}

impl Client {
    fn inner(&self) -> Result<Box<dyn WorkerChannel>> {
        self.resolver.channels.client(&self.address)
    }

    /// Tells the failure of the connection from those that came over it.
    fn blame(&self, error: DataFusionError) -> DataFusionError {
        if !matches!(&error, DataFusionError::External(cause) if cause.is::<tonic::Status>()) {
            return error;
        }
        tracing::info!(worker = self.address, cause = explain(&error), "a connection failed");
        self.resolver.channels.open.lock().remove(&self.address);
        self.resolver.sender.iter().for_each(|sender| sender.cluster.members.remove(&self.address));
        Failure::WorkerLost(self.address.clone()).packed()
    }

    fn blaming<T: Send + 'static>(&self, stream: BoxStream<'static, Result<T>>) -> BoxStream<'static, Result<T>> {
        let client = self.clone();
        stream.map_err(move |error| client.blame(error)).boxed()
    }
}

#[async_trait]
impl WorkerChannel for Client {
    async fn coordinator_channel(
        &mut self,
        mut headers: HeaderMap,
        mut request: SetPlanRequest,
        messages: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        let (Some(sender), MaybeEncoded::Decoded(plan)) = (self.resolver.sender.clone(), request.plan) else {
            return Err(internal_datafusion_err!("only the server sends plans"));
        };
        request.plan = MaybeEncoded::Decoded(sender.envelope.around(plan, request.task_key)?);
        headers.insert(RUN_HEADER, HeaderValue::from(sender.envelope.run));
        if sender.envelope.is_frugal {
            headers.insert(FRUGAL_HEADER, HeaderValue::from(1));
        }
        let replies = self.inner()?.coordinator_channel(headers, request, messages, metrics, context).await;
        let replies = replies.map_err(|error| self.blame(error))?.inspect_ok(move |reply| {
            if let WorkerToCoordinatorMsg::TaskMetrics(metrics) = reply {
                count_bad_fields(&metrics.pre_order_plan_metrics, &sender.options);
            }
        });
        Ok(self.blaming(replies.boxed()))
    }

    /// Asks for each partition apart. In one stream, rows of a partition that is not being read would hold up the rest.
    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        let mut streams = Vec::new();
        for partition in request.target_partition_start..request.target_partition_end {
            let one = ExecuteTaskRequest {
                task_key: request.task_key,
                target_partition_start: partition,
                target_partition_end: partition + 1,
                producer_head: request.producer_head.clone(),
            };
            let answer = self.inner()?.execute_task(headers.clone(), one, metrics.clone(), context).await?;
            streams.extend(answer.into_iter().map(|stream| self.blaming(stream)));
        }
        Ok(streams)
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.inner()?.get_worker_info(request).await
    }
}
